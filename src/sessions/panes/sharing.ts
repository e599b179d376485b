// How a model shares a pane with the person who sits there. It looks and types through the native operations, so it waits
// as steps do, and the command policy judges what it types at a prompt.
import { TagentError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Call, StepReply } from "../../protocol/operations.ts";
import { splitKeys } from "../../pty/keys.ts";
import type { Turn } from "../../shell/command.ts";
import { type Glance, glance } from "../../steps/glance.ts";
import type { Pane } from "./pane.ts";

/** With less time, a step could stop halfway through its typing. */
const MIN_STEP_MS = 1000;
const START_MS = 10_000;

/** What was asking for input at the model's latest look. */
const questions = new WeakMap<Pane, Turn | undefined>();

interface Patience {
  timeoutMs?: number;
  signal: AbortSignal;
}

/**
 * A look that is no step. Open WebUI takes one before each message and throws the reply away, so it must not count as
 * telling the model that a command has ended: a late answer to that command would then go to the shell.
 */
export async function lookAt(pane: Pane): Promise<Glance> {
  const seen = await glance(pane.session);
  questions.set(pane, seen.state === "input" ? pane.session.commands.turn : undefined);
  return seen;
}

export function waitOn(pane: Pane, call: Call, { timeoutMs, signal }: Patience): Promise<StepReply> {
  questions.delete(pane);
  return call("pty/wait", { id: pane.session.id, timeout_ms: atLeastAMoment(timeoutMs) }, { signal });
}

/** Types raw input, a step for each run of text or keys. The reply is the last step's, with the output of them all. */
export async function typeInto(pane: Pane, input: string, call: Call, patience: Patience): Promise<StepReply> {
  const { id, terminal } = pane.session;
  const { signal } = patience;
  // `send` pastes several lines, and an editor would then insert the commands among them as text.
  const parts = (terminal.screen.isAlternate ? input.split(/(?<=\n)/) : [input]).flatMap(splitKeys);
  if (parts.length > LIMITS.keys) {
    throw new TagentError("too_large", `The input has over ${LIMITS.keys} parts`, "Write it to a file instead.");
  }
  if (questions.get(pane)?.isOver) {
    return { ...(await waitOn(pane, call, { timeoutMs: MIN_STEP_MS, signal })), unsent: parts.length || undefined };
  }
  questions.delete(pane);
  await awaitStart(pane, signal);
  let [earlier, wasCut] = ["", false];
  for (const [index, part] of parts.entries()) {
    const left = parts.length - 1 - index;
    const step = { id, timeout_ms: left > 0 ? MIN_STEP_MS : atLeastAMoment(patience.timeoutMs) };
    const typing =
      "keys" in part
        ? call("pty/press", { ...step, ...part }, { signal })
        : call("pty/send", { ...step, ...part }, { signal });
    const reply = await typing.catch((error: unknown) => {
      if (index === 0 || !(error instanceof TagentError)) throw error;
      throw new TagentError(
        error.code,
        `Only the start of the input was typed. ${error.message}`,
        "Read the terminal.",
      );
    });
    const output = earlier + reply.output;
    // After a key such as Ctrl-C, the rest is meant for the shell. After text it may be meant for what has just ended.
    const hasEnded = reply.state === "exited" || (reply.state === "done" && "text" in part);
    if (left === 0 || reply.unsent || hasEnded) {
      const unsent = (reply.unsent ?? 0) + left;
      return { ...reply, output, truncated: reply.truncated || wasCut || undefined, unsent: unsent || undefined };
    }
    earlier = output.slice(-LIMITS.defaultStepOutputBytes);
    wasCut ||= reply.truncated === true || earlier !== output;
  }
  return waitOn(pane, call, patience);
}

/** A pane is handed out before its shell is up. Until then, a step may take a command for an answer to a startup file. */
async function awaitStart({ session }: Pane, signal: AbortSignal): Promise<void> {
  const { terminal, record } = session;
  const isUp = (): boolean => session.shells?.isHooked !== false || terminal.exitCode !== undefined;
  await terminal.bell.until(isUp, record.started_at + START_MS - Date.now(), signal);
}

function atLeastAMoment(timeoutMs: number | undefined): number | undefined {
  return timeoutMs === undefined ? undefined : Math.max(MIN_STEP_MS, Math.round(timeoutMs));
}
