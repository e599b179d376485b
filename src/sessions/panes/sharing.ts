// How a model shares a pane with the person who sits there. It looks and types through the native operations, so it waits
// as steps do, and the command policy judges what it types at a prompt.
import { TagentError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Call, Input } from "../../protocol/operations.ts";
import type { StepReply } from "../../protocol/replies.ts";
import { splitKeys } from "../../pty/keys.ts";
import { type Glance, glance } from "../../steps/glance.ts";
import type { Pane } from "./pane.ts";

/** With less time, a step could stop halfway through its typing. */
const MIN_STEP_MS = 1000;
const START_MS = 10_000;
/** How long a program gets to end on a key such as Ctrl+C. After that, the rest of the input goes to the program. */
const ENDING_MS = 10_000;

/** After one of these has ended a program, the rest of the input is meant for the shell. */
const ENDING_KEYS = ["\x03", "\x04", "\x1a"];
/** Ctrl-U and Ctrl-C. */
const ERASES_LINE = /^[\x15\x03]/;

interface WaitOptions {
  timeoutMs?: number;
  signal: AbortSignal;
}

/**
 * Looks at a pane without a step. Open WebUI looks before each message and throws the reply away, so a look must not
 * count as telling the model that a question is over, or that a program has taken the shell's place.
 */
export async function lookAt(pane: Pane): Promise<Glance> {
  const seen = await glance(pane.session);
  pane.session.keyboard.noteSeenGlance(seen.state === "input");
  return seen;
}

export async function waitOn(pane: Pane, call: Call, { timeoutMs, signal }: WaitOptions): Promise<StepReply> {
  return noteReply(pane, await call("pty/wait", stepIn(pane, timeoutMs), { signal }));
}

/** Types raw input, a step for each run of text or keys. The reply is the last step's, with the output of them all. */
export async function typeInto(pane: Pane, input: string, call: Call, options: WaitOptions): Promise<StepReply> {
  const { session } = pane;
  const { terminal, commands } = session;
  const { signal } = options;
  // `send` pastes several lines, and an editor would then insert the commands among them as text.
  const parts = (terminal.screen.isAlternate ? input.split(/(?<=\n)/) : [input]).flatMap(splitKeys);
  if (parts.length > LIMITS.keys) {
    throw new TagentError("too_large", `The input has over ${LIMITS.keys} parts`, "Write it to a file instead.");
  }
  await awaitStart(pane, signal);
  if (await hasChangedHands(pane)) {
    return { ...(await waitOn(pane, call, { timeoutMs: MIN_STEP_MS, signal })), unsent: parts.length || undefined };
  }
  // A step refuses only text, but a key or a bare Enter would also take over the person's unfinished line.
  if (input !== "" && !ERASES_LINE.test(input)) await session.keyboard.requireFinishedLine();
  let [earlier, wasCut] = ["", false];
  for (const [index, part] of parts.entries()) {
    const hadProgram = session.keyboard.unlessHooks(commands.turn, false) !== undefined;
    const left = parts.length - 1 - index;
    const isEnding = "keys" in part && ENDING_KEYS.includes(part.keys.at(-1) ?? "");
    const pauseMs = isEnding ? Math.min(ENDING_MS, options.timeoutMs ?? ENDING_MS) : MIN_STEP_MS;
    const step = stepIn(pane, left > 0 ? pauseMs : options.timeoutMs);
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
    noteReply(pane, reply);
    const output = earlier + reply.output;
    // The rest may be meant for what has just ended. Keys at the shell's prompt end nothing.
    const mayGoOn = isEnding || ("keys" in part && !hadProgram);
    const hasEnded = reply.state === "exited" || (reply.state === "done" && !mayGoOn);
    if (left === 0 || reply.unsent || hasEnded) {
      const unsent = (reply.unsent ?? 0) + left;
      return { ...reply, output, truncated: reply.truncated || wasCut || undefined, unsent: unsent || undefined };
    }
    earlier = output.slice(-LIMITS.readerBytes);
    wasCut ||= reply.truncated === true || earlier !== output;
  }
  return waitOn(pane, call, options);
}

function noteReply({ session }: Pane, reply: StepReply): StepReply {
  session.keyboard.noteSeenReply(reply.state === "input");
  return reply;
}

async function hasChangedHands({ session }: Pane): Promise<boolean> {
  const areHooksAsking = session.commands.interlude !== undefined && (await glance(session)).state === "input";
  return session.keyboard.hasChangedHands(areHooksAsking);
}

/**
 * Waits for a pane's shell, since a pane is handed out before that is up. A step that came sooner might take a command
 * for an answer to a startup file.
 */
async function awaitStart({ session }: Pane, signal: AbortSignal): Promise<void> {
  const { terminal, record } = session;
  const isUp = (): boolean => session.shells?.isHooked !== false || terminal.exitCode !== undefined;
  await terminal.bell.until(isUp, record.started_at + START_MS - Date.now(), signal);
}

function stepIn({ session }: Pane, timeoutMs: number | undefined): Input<"pty/wait"> {
  const timeout_ms = timeoutMs === undefined ? undefined : Math.max(MIN_STEP_MS, Math.round(timeoutMs));
  return { id: session.id, timeout_ms, max_bytes: LIMITS.readerBytes };
}
