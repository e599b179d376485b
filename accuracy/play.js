// Plays one program's script, and returns a result for each of its moments.
import { setTimeout as sleep } from "node:timers/promises";
import { judge, lacking, textOf } from "./judge.js";
import { STEP_TIMEOUT_MS } from "./moments.js";
import { withSession } from "./places.js";

/** While catching up: for how long, how often the screen is read, and the time left for the last of the drawing. */
const CATCH_UP_MS = 20_000;
const POLL_MS = 100;
const SETTLE_MS = 500;

/** A result has the `step` and its `truth`. If it was reached it also has the `reply`, its times and any `fault`. */
export function play(rig, place, program) {
  return withSession(rig, place, program, async (call, id, port) => {
    const describe = async () => (await rig.call("list")).sessions.find((session) => session.id === id);
    const results = [];
    let onTrack = true;
    for (const [step, ...facts] of program.moments) {
      const truth = Object.assign({}, ...facts);
      // A script that has lost its way can go on at its next command, if the shell is free.
      onTrack ||= step.verb === "run" && !(await describe()).app_active;
      if (!onTrack) {
        results.push({ step, truth });
        continue;
      }
      const { verb, ...operands } = { timeout_ms: STEP_TIMEOUT_MS, ...step };
      const asked = Date.now();
      const reply = await call(verb, operands).catch((error) => ({ error: error.message }));
      const answered = Date.now();
      const { last_activity, pid } = await describe();
      const delayMs = Math.max(0, answered - Math.max(asked, last_activity));
      const verdict = judge(truth, reply, { port });
      if (verdict) onTrack = await catchUp(call, truth, reply);
      if (onTrack && truth.thenShows) onTrack = await catchUp(call, { shows: [truth.thenShows] }, reply);
      results.push({ step, truth, reply, pid, asked, callMs: answered - asked, delayMs, ...verdict, onTrack });
    }
    return results;
  });
}

/**
 * After a wrong reply, waits until the program is where the script expects it, so that one error is counted once.
 * It does not go by `input` or `running`, which have just proved unreliable. Returns whether the program got there.
 */
async function catchUp(call, truth, reply) {
  if (reply.error) return false;
  if (truth.state === "running") return reply.state === "input" || reply.state === "running";
  const deadline = Date.now() + CATCH_UP_MS;
  let printed = textOf(reply);
  while (Date.now() < deadline) {
    const { state, exit_code, output } = await call("wait", { timeout_ms: POLL_MS });
    printed += output;
    const hasShown = !lacking(truth, `${printed}\n${(await call("screen")).screen}`);
    if (state === "done" || state === "exited") return state === truth.state && exit_code === truth.code && hasShown;
    if (hasShown && truth.state !== "done") {
      await sleep(SETTLE_MS);
      // The rest of the output belongs to this moment, and must not count for the next.
      await call("wait", { timeout_ms: POLL_MS });
      return true;
    }
    await sleep(POLL_MS);
  }
  return false;
}
