import { TagentError } from "../protocol/errors.ts";
import type { Attempt } from "../protocol/handover.ts";
import type { Input, Reply } from "../protocol/operations.ts";
import type { StepReply } from "../protocol/replies.ts";
import { encodeClick, encodeKey } from "../pty/keys.ts";
import type { Screen } from "../pty/screen/screen.ts";
import { notAnswering } from "../runtime/silence.ts";
import { hasEnded } from "../state/command.ts";
import { enterShell, notAShell, requireShellPrompt } from "./entering/enter-shell.ts";
import { seemsToBeShell, whyNoShell } from "./entering/gate.ts";
import { awaitHandBack } from "./hand-back.ts";
import { TYPING_WAIT_MS } from "./keyboard/keyboard.ts";
import { Sender } from "./keyboard/sender.ts";
import { Typist } from "./keyboard/typist.ts";
import { reachOutcome } from "./outcome.ts";
import { report } from "./replies/report.ts";
import type { Outcome } from "./settle.ts";
import { startCommand } from "./start-command.ts";
import { Step, type StepCall, type StepOptions } from "./step.ts";
import type { StepSession } from "./step-session.ts";
import { Reading } from "./text/reading.ts";
import { asks, findCue } from "./verdict/cues.ts";

/** The budget of a reading whose output nobody gets. */
const NO_OUTPUT = 1;
/** Ctrl+C, Ctrl+D and Ctrl+\. */
const INTERRUPTS = ["\x03", "\x04", "\x1c"];

export async function run(session: StepSession, input: Input<"pty/run">, call?: StepCall): Promise<StepReply> {
  const step = new Step(session, input, call);
  return inOrder(step, "run", async () => {
    await typeOnce(step, async () => {
      step.subject = await startCommand(step, input.command);
      if (!step.subject) await new Sender(step).send(input.command, { enter: true, enterDelayMs: 0, secret: false });
    });
    return input.enter ? enterWhatOpens(step) : finish(step);
  });
}

export function enter(session: StepSession, input: Input<"pty/enter">, call?: StepCall): Promise<StepReply> {
  return act(session, input, call, async (step) => {
    await requireShellPrompt(step);
    await enterShell(step);
  });
}

export async function send(session: StepSession, input: Input<"pty/send">, call?: StepCall): Promise<StepReply> {
  const { text, enter = true, enter_delay_ms: enterDelayMs = 0, secret = false } = input;
  const step = new Step(session, input, call);
  return inOrder(step, "send", async () => {
    await typeOnce(step, () => new Sender(step, input.if_prompt).send(text, { enter, enterDelayMs, secret }));
    return finish(step);
  });
}

export function press(session: StepSession, input: Input<"pty/press">, call?: StepCall): Promise<StepReply> {
  const keys = input.keys.map((name) => (): string => encodeKey(name, session.terminal.screen.modes));
  // Every name is checked first, so that no key is sent if one is unknown.
  const encoded = keys.map((encode) => encode());
  return act(session, input, call, (step) => {
    step.isInterrupt = encoded.some((key) => INTERRUPTS.includes(key));
    return new Typist(step, input.if_prompt).press(keys);
  });
}

export function click(session: StepSession, input: Input<"pty/click">, call?: StepCall): Promise<StepReply> {
  const { screen } = session.terminal;
  const encode = (): Buffer => {
    const { col, row } = locate(screen, input);
    return encodeClick(col, row, screen.modes);
  };
  return act(session, input, call, (step) => new Typist(step).press([encode]));
}

export function wait(session: StepSession, input: Input<"pty/wait">, call?: StepCall): Promise<StepReply> {
  const step = new Step(session, input, call);
  if (input.handed_back) return awaitHandBack(step);
  if (!step.isResumed) session.keyboard.refuseAfterShellEnd();
  step.noteProgress();
  return finish(step);
}

export async function poll(
  session: StepSession,
  input: Input<"pty/poll">,
  { signal, attempt }: { signal?: AbortSignal; attempt?: Attempt },
): Promise<Reply<"pty/poll">> {
  const { id, commands, briefing, journal } = session;
  if (journal.hasReplyTo(attempt)) return { ok: true, id, ready: true, reported: false };
  const step = new Step(session, { ...input, max_bytes: NO_OUTPUT }, { signal });
  const { state, evidence } = await outcomeOf(step);
  const { subject } = step;
  // A shell's exit counts as unreported even if the end of its last command has been reported.
  const isOver = state === "done" || (state === "exited" && subject?.source === "program");
  const isKnown = subject === undefined || subject.isReported === true;
  const hasNotice = briefing.now.hasFreshShell || commands.stack.hasLost(briefing.now.shell);
  const reported = isOver && isKnown && !hasNotice;
  return {
    ok: true,
    id,
    ready: evidence !== "timeout",
    reported,
    fresh_shell: briefing.now.hasFreshShell || undefined,
  };
}

async function act(
  session: StepSession,
  options: StepOptions,
  call: StepCall | undefined,
  type: (step: Step) => Promise<void>,
): Promise<StepReply> {
  const step = new Step(session, options, call);
  await typeOnce(step, () => type(step));
  return finish(step);
}

function inOrder(step: Step, verb: "run" | "send", work: () => Promise<StepReply>): Promise<StepReply> {
  return step.isResumed ? work() : step.session.keyboard.inOrder(step, verb, work);
}

async function typeOnce(step: Step, type: () => Promise<void>): Promise<void> {
  if (!step.isResumed) await typeExclusively(step, type);
}

/** Runs `type` with the keyboard held. The wait that follows does not hold it, so others can answer or interrupt. */
async function typeExclusively(step: Step, type: () => Promise<void>): Promise<void> {
  const { session, signal } = step;
  const typing = step.unlessSilent(() =>
    session.keyboard.exclusively({ timeLeftMs: Math.max(step.timeLeftMs, TYPING_WAIT_MS), signal }, async () => {
      if (step.hasGivenUp) return;
      session.requireAlive();
      session.keyboard.refuseAfterShellEnd(step.shell);
      await skipGreeting(step);
      await session.journal.whileTyping(step.entry, type);
      step.noteProgress();
    }),
  );
  await session.attend(typing);
  if (step.hasGivenUp) throw notAnswering(step.hasTyped ? "Only part of the input was typed." : "Nothing was typed.");
}

async function finish(step: Step): Promise<StepReply> {
  return report(step, await outcomeOf(step));
}

async function outcomeOf(step: Step): Promise<Outcome> {
  const { session } = step;
  const outcome = await session.attend(step.unlessSilent(() => reachOutcome(step)));
  // A link that has dropped is no exit.
  if (session.terminal.lostReason) session.requireAlive();
  if (outcome) return outcome;
  if (hasEnded(step.subject)) return { state: "done", evidence: "mark" };
  return { state: "running", evidence: "timeout", turn: session.commands.turn };
}

/**
 * Enters the shell that the command opens. Status 0 has to mean that it is entered. A question, a failure or a timeout
 * is reported as in any `run`.
 */
async function enterWhatOpens(step: Step): Promise<StepReply> {
  const { session } = step;
  const outcome = await outcomeOf(step);
  if (outcome.state === "input" && outcome.turn === step.subject && (await seemsToBeShell(session))) {
    await typeExclusively(step, () => enterShell(step));
    return finish(step);
  }
  const reply = await report(step, outcome);
  // An earlier sidecar has entered the shell.
  if (step.subject?.phase === "opened_shell") return reply;
  if (reply.exit_code === 0)
    throw notAShell("The command ended without opening a shell", "`output` has what it printed.");
  const frame = session.terminal.screen.frame();
  const isRepl =
    reply.state === "input" &&
    !reply.secret &&
    !frame.isAlternate &&
    findCue(frame) === "prompt" &&
    !asks(frame.beforeCursor);
  const cause = isRepl && (await whyNoShell(session));
  if (cause) throw notAShell(cause, "It is still running. `send` and `press` work in any program.");
  return reply;
}

/** Skips what a REPL printed before its first prompt, since that is not its answer to the first input. */
async function skipGreeting({ session, signal }: Step): Promise<void> {
  const greetedAt = session.briefing.swap("greetedAt", undefined);
  const command = session.commands.active;
  if (!command?.record || greetedAt !== session.terminal.lastOutputAt) return;
  const reading = new Reading(session, { command, record: command.record }, NO_OUTPUT);
  await reading.catchUp(signal);
  reading.commit({ prompting: true });
}

function locate(screen: Screen, { text, col, row }: Input<"pty/click">): { col: number; row: number } {
  const { cols, rows } = screen.size;
  const byCell = col !== undefined && row !== undefined;
  if (byCell === (text !== undefined)) {
    throw new TagentError("invalid_argument", "A click needs a label or a cell", "Give --text, or a column and a row.");
  }
  if (byCell && (col >= cols || row >= rows)) {
    throw new TagentError(
      "invalid_argument",
      `The cell ${col},${row} is outside ${cols}x${rows}`,
      "Both count from 0.",
    );
  }
  const [first, second] = byCell ? [{ col, row }] : screen.find(text ?? "");
  if (!first)
    throw new TagentError("not_found", `${JSON.stringify(text)} is not on the screen`, "`screen` shows what is.");
  if (!second) return first;
  const places = screen.find(text ?? "").map((place) => `${place.col} ${place.row}`);
  const hint = `Click one by its column and row: ${places.slice(0, 10).join(", ")}.`;
  throw new TagentError("invalid_argument", `${JSON.stringify(text)} is on the screen ${places.length} times`, hint);
}
