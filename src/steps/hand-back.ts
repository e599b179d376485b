import { describeCommand } from "../log/history.ts";
import { TagentError } from "../protocol/errors.ts";
import type { StepReply } from "../protocol/replies.ts";
import { reachOutcome } from "./outcome.ts";
import { report } from "./replies/report.ts";
import type { Outcome } from "./settle.ts";
import { Step } from "./step.ts";

/** After the hand-back, a command that the person's last keys started gets this long to end or to ask. */
const SETTLE_MS = 1000;

/** Waits until no person has the keyboard, and tells what they ran and how they left the session. */
export async function awaitHandBack(step: Step): Promise<StepReply> {
  const { session, options, signal } = step;
  if (options.exit || options.new || options.idle_ms !== undefined || step.until) {
    const hint = "Wait for the hand-back first, and then for the rest.";
    throw new TagentError("invalid_argument", "A wait for the hand-back cannot wait for anything else", hint);
  }
  const { keyboard, briefing, history } = session;
  // A session that ends disconnects its viewers, and so ends their control.
  if (!(await session.attend(keyboard.bell.until(() => !keyboard.isControlled, step.timeLeftMs, signal)))) {
    // The reply says nothing new of any command, so the caller goes on believing what it did.
    step.subject = briefing.told?.command;
    return report(step, { state: "running", evidence: "timeout", turn: briefing.told?.turn });
  }
  const look = new Step(
    session,
    { max_bytes: options.max_bytes, diff: options.diff, timeout_ms: SETTLE_MS },
    { signal },
  );
  const outcome = await look.unlessSilent(() => settleTypeAhead(look));
  if (session.terminal.lostReason) session.requireAlive();
  const records = await history.list();
  if (briefing.told?.command !== look.subject) look.previous = briefing.takeUnreported(undefined);
  const atWork: Outcome = { state: "running", evidence: "handed_back", turn: session.commands.turn };
  const reply = await report(look, outcome && outcome.state !== "running" ? outcome : atWork);
  return { ...reply, commands: briefing.takePersonCommands(records).map(describeCommand) };
}

/** Waits as a step does, but goes on past a command's end if the person has typed another command ahead. */
async function settleTypeAhead(step: Step): Promise<Outcome> {
  const { commands, watcher } = step.session;
  for (;;) {
    const outcome = await reachOutcome(step);
    if (outcome.state !== "done") return outcome;
    const { last } = commands;
    const hasNext = (): boolean => commands.active !== undefined || commands.last !== last;
    await watcher.awaitReading(step.timeLeftMs, hasNext, step.signal);
    const isNewest = !hasNext() && (!step.subject?.record || step.subject === last);
    if (isNewest || step.timeLeftMs <= 0) return outcome;
    step.subject = step.reading = undefined;
  }
}
