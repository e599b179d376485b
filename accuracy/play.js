// Plays one program's script, and returns a result for each of its moments.
import { setTimeout as sleep } from "node:timers/promises";
import { judge, lacking, textOf } from "./judge.js";
import { STEP_TIMEOUT_MS } from "./moments.js";
import { withSession } from "./places.js";
import { promptsOn } from "./stray.js";

/** While catching up: for how long, how often the screen is read, and the time left for the last of the drawing. */
const CATCH_UP_MS = 20_000;
const POLL_MS = 100;
const SETTLE_MS = 500;
/** In a recording each question is looked at for this much longer. The pattern never matches, so no answer ends that. */
const PAUSE = { timeout_ms: 3000, expect: "(?!)" };

/** A result has the `step` and its `truth`. If it was reached it also has the `reply`, its times and any `fault`. */
export function play(rig, program, { pausesAtQuestions }) {
  return withSession(rig, program, async (call, id, port) => {
    const describe = async () => (await rig.call("list")).sessions.find((session) => session.id === id);
    const results = [];
    const promptsNow = async (reply) => promptsOn(await call("screen"), reply?.prompt);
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
      const before = results.at(-1);
      const answered = verb === "run" || before?.truth.state !== "running" ? await promptsNow(before?.reply) : [];
      const asked = Date.now();
      const reply = await call(verb, operands).catch((error) => ({ error: error.message }));
      const replied = Date.now();
      const { last_activity, pid } = await describe();
      const delayMs = Math.max(0, replied - Math.max(asked, last_activity));
      const waiting = truth.state === "input" || truth.state === "done" ? await promptsNow(reply) : [];
      const verdict = judge({ step, truth, reply, port, answered, waiting });
      // A reply that is wrong in a detail has left the program where it should be.
      const isThere = !verdict || (reply.state === truth.state && !lacking(truth, textOf(reply)));
      if (!isThere) onTrack = await catchUp(call, truth, reply);
      const pausedAt = Date.now();
      if (onTrack && pausesAtQuestions && truth.state === "input" && !truth.thenShows) await call("wait", PAUSE);
      const times = { asked, callMs: replied - asked, delayMs, pausedAt, ended: Date.now() };
      if (onTrack && truth.thenShows) onTrack = await catchUp(call, { shows: [truth.thenShows] }, reply);
      results.push({ step, truth, reply, pid, ...times, ...verdict, onTrack });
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
