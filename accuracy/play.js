// Plays one program's script, and returns a result for each of its moments.
import { setTimeout as sleep } from "node:timers/promises";
import { judge, lacking, textOf } from "./judge.js";
import { withSession } from "./places.js";

/** A question that is not reported within this time is missed. */
const STEP_TIMEOUT_MS = 15_000;
/** How often the screen is read while catching up, and how long the program then gets to finish drawing. */
const POLL_MS = 100;
const SETTLE_MS = 500;

/** A result has the `step` and its `truth`. If it was reached it also has the `reply`, its times and any `fault`. */
export function play(rig, place, program) {
  return withSession(rig, place, program, async (call, id) => {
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
      const delayMs = Math.max(0, answered - Math.max(asked, (await describe()).last_activity));
      const verdict = judge(truth, reply);
      if (verdict) onTrack = await catchUp(call, truth, reply, Math.max(operands.timeout_ms, STEP_TIMEOUT_MS) + asked);
      results.push({ step, truth, reply, callMs: answered - asked, delayMs, ...verdict, onTrack });
    }
    return results;
  });
}

/**
 * After a wrong reply, waits until the program is where the script expects it, so that one error is counted once.
 * It goes by the text alone, since the states have just proved unreliable. Returns whether the program got there.
 */
async function catchUp(call, truth, reply, deadline) {
  if (reply.error) return false;
  let printed = textOf(reply);
  for (;;) {
    const { screen, app_active } = await call("screen");
    if (app_active && truth.state === "running") return true;
    printed += (await call("wait", { timeout_ms: POLL_MS })).output;
    if (!app_active) return truth.state === "done";
    if (truth.state !== "done" && !lacking(truth, `${printed}\n${screen}`)) break;
    if (Date.now() > deadline) return false;
    await sleep(POLL_MS);
  }
  await sleep(SETTLE_MS);
  await call("wait", { timeout_ms: POLL_MS });
  return true;
}
