// A REPL has no marks, so its output is simply given to whichever step reads it first. If a second caller typed before
// the first had its reply, either could get the other's. So steps that type a line take turns, from the typing to the
// reply. `press` and `signal` take none, and can always interrupt.
import { TagentError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { handleOf } from "../../protocol/step-text.ts";
import { Bell } from "../../pty/bell.ts";
import type { Step } from "../step.ts";
import type { StepSession } from "../step-session.ts";

const queues = new WeakMap<StepSession, { steps: Set<Step>; bell: Bell }>();

/** Runs `work` once the steps that came earlier have replied. Past that, a `run` is refused, and a `send` goes ahead. */
export async function inTurn<Reply>(step: Step, verb: "run" | "send", work: () => Promise<Reply>): Promise<Reply> {
  const { session, timeLeftMs } = step;
  if (step.isResumed) return work();
  // A shell marks each command, and refuses a second one.
  if (verb === "run" && session.commands.active?.source !== "program") return work();
  const queue = queues.get(session) ?? { steps: new Set(), bell: new Bell() };
  queues.set(session, queue);
  const { steps, bell } = queue;
  steps.add(step);
  try {
    // The earlier step may be waiting for just what this `send` has to say.
    const patienceMs = verb === "run" ? timeLeftMs : Math.min(timeLeftMs / 2, LIMITS.sendTurnMs);
    const isFirst = await bell.until(() => steps.values().next().value === step, patienceMs, step.signal);
    if (isFirst || verb === "send") return await work();
    const hint = `Nothing was typed. Try again, or interrupt with \`press ${handleOf(session)} Ctrl+C\`.`;
    throw new TagentError("busy", "Another caller is still waiting for the program's answer", hint);
  } finally {
    steps.delete(step);
    bell.ring();
  }
}
