import { TagentError } from "../protocol/errors.ts";
import { LIMITS, MIB } from "../protocol/limits.ts";
import { handleOf } from "../protocol/step-text.ts";
import { Disguise } from "../pty/disguise.ts";
import { SYNTAX } from "../shell/dialects.ts";
import { KEYS, stageCommand, triggerKeys } from "../shell/trigger.ts";
import { withoutMessages } from "../shell/wire.ts";
import { type Command, hasEnded } from "../state/command.ts";
import { seemsToBeShell } from "./entering/gate.ts";
import { askWatcher, awaitStanding, isHookedShell, openCommand } from "./standing.ts";
import type { Step } from "./step.ts";
import type { StepSession } from "./step-session.ts";
import { findQuestion } from "./verdict/cues.ts";

// Starts the command of a `run`: makes sure that the shell is at an empty prompt, stages the command, and notices if
// the shell does not take it. `shell/trigger.ts` explains the trigger and its keys.

const [CTRL_C, CTRL_Q, CTRL_U] = ["\x03", "\x11", "\x15"];
/** A command that `exec` typed a moment ago gets this long to end before it makes the session busy. */
const JUST_TYPED_MS = 300;
/** How long a prompt may take to draw, a startup file may ask for input, and a shell may take to accept the trigger. */
const PATIENCE_MS = 5000;
/** How long a line editor that reads again may still take to confirm an empty line. */
const CONFIRM_MS = 100;

/** Gives `text` to the session's shell as one command. Undefined, with nothing typed, if the program is no shell. */
export async function startCommand(step: Step, text: string): Promise<Command | undefined> {
  const { session } = step;
  const { commands, terminal, shells, tty, briefing } = session;
  if (!shells) return undefined;
  if (step.shell && Buffer.byteLength(text) > LIMITS.enteredCommandBytes) {
    const message = `In an entered shell, a command may have at most ${LIMITS.enteredCommandBytes / MIB} MiB`;
    throw new TagentError("too_large", message, "Nothing was typed. Split it, or copy it there as a file.");
  }
  // A relay passes the key on to the terminal at its far end.
  if (terminal.takeStopKey() && (step.shell || (await tty.modes())?.flowControl)) terminal.write(CTRL_Q);
  const { active } = commands;
  if (active?.source === "typed") {
    const leftMs = active.createdAt + JUST_TYPED_MS - performance.now();
    await terminal.bell.until(() => !commands.active, leftMs, step.signal);
  }
  if (!(await awaitShellPrompt(step))) return undefined;
  // Unread replies to queries, surplus answers and half-typed lines may all be standing on the line.
  if (commands.line.cleanAt !== terminal.inputCount) await clearLine(step);
  requireIdle(session);
  await stageCommand(tty.system, shells.top, text);
  requireIdle(session);
  if (step.hasGivenUp) return undefined;
  session.keyboard.refuseAfterShellEnd(step.shell);
  step.previous = briefing.takeUnreported(commands.last);
  const command = openCommand(session, "run", text);
  const { top } = shells;
  const disguise = new Disguise(SYNTAX[top.dialect].trigger, command.text, top.entered && withoutMessages);
  terminal.writeDisguised(triggerKeys(top, text), disguise);
  session.state.change({ type: "line_clean", at: terminal.inputCount });
  return command;
}

/** Whether the shell has not started the step's staged command, and seems not to be going to. */
export async function isNotStarted({ session, subject }: Step): Promise<boolean> {
  if (subject?.source !== "run" || subject.record) return false;
  if (hasEnded(subject)) return true;
  // A command that has been typed to an entered shell cannot be withdrawn, and a slow link may still deliver it.
  const isIgnored = subject.phase === "sent" && performance.now() - subject.createdAt > PATIENCE_MS;
  return isIgnored && !session.shells?.top.entered && session.watcher.isReading();
}

/**
 * Withdraws a command that the shell has not started, and throws `not_run`. Returns only if the command has started
 * after all, or the session has ended.
 */
export async function withdrawCommand({ session, subject, signal }: Step): Promise<void> {
  const { commands, watcher, terminal, shells, tty, briefing } = session;
  // Withdrawn first, so that it cannot start after the caller has been told that it did not.
  if (shells && (commands.active ?? subject) === subject) await stageCommand(tty.system, shells.top, "");
  await watcher.drain.awaitDrained(PATIENCE_MS, signal);
  if (subject?.record || terminal.exitCode !== undefined) return;
  if (commands.active === subject) session.state.change({ type: "command_abandoned" });
  briefing.noteReply(subject, undefined);
  terminal.endDisguise();
  session.state.change({ type: "line_clean", at: undefined });
  const hint = "It was interrupted, or a setting of the shell is in the way: see `screen`. `send` types it instead.";
  throw new TagentError("not_run", "The shell did not start the command", hint);
}

/** Waits for the shell's prompt, or throws `busy`. Returns false if a REPL has taken the shell's place. */
async function awaitShellPrompt({ session, timeLeftMs, signal }: Step): Promise<boolean> {
  const { commands, terminal } = session;
  const isKnown = commands.interlude !== undefined && session.briefing.told?.turn === commands.interlude;
  const limits = { totalMs: Math.max(timeLeftMs, PATIENCE_MS), questionMs: isKnown ? 0 : PATIENCE_MS };
  const standing = await awaitStanding(session, limits, signal);
  if (standing === "prompt" || standing === "repl") return standing === "prompt";
  if (standing === "command") {
    const canEnter = (await askWatcher(session)) !== undefined && (await seemsToBeShell(session));
    const hint = canEnter
      ? `It seems to show a shell's prompt: after \`enter ${handleOf(session)}\`, \`run\` goes there.`
      : undefined;
    throw busy(session, `Command already active: ${commands.active?.text ?? commands.last?.text}`, hint);
  }
  const what = `The shell's ${session.shells?.isHooked ? "prompt hooks" : "startup files"}`;
  if (standing === "hooks") throw busy(session, `${what} are still running`);
  throw busy(session, `${what} are waiting for input: ${findQuestion(terminal.screen.frame())?.text ?? ""}`);
}

async function clearLine(step: Step): Promise<void> {
  const { session } = step;
  const { watcher } = session;
  await awaitTaken(step);
  requireIdle(session);
  // A line typed ahead starts a command that POSIX shells do not report.
  const { foreground } = watcher;
  if (foreground && !isHookedShell(session, foreground))
    throw busy(session, `Command already active: ${foreground.process.name}`);
  await (session.shells?.top.trigger === "key" ? clearWithKey(step) : clearWithoutKey(step));
}

/**
 * Clears the line with the hooks' key, in up to three tries. The first key may only complete a sequence that someone
 * has begun, and a search or a menu may yield only to Ctrl+C.
 */
async function clearWithKey(step: Step): Promise<void> {
  const { session } = step;
  const { commands, watcher, terminal } = session;
  const { clearCount } = commands.line;
  const isClear = (): boolean => commands.line.clearCount !== clearCount;
  for (const attempt of ["first", "again", "after an interrupt"]) {
    if (attempt === "after an interrupt") await interrupt(step, () => watcher.type(CTRL_C, { wakes: true }));
    session.keyboard.refuseAfterShellEnd(step.shell);
    watcher.type(KEYS.clear, { wakes: true });
    if (watcher.isFar) await awaitReaction(step, isClear);
    await session.watcher.awaitReading(PATIENCE_MS, () => isClear() || commands.active !== undefined, step.signal);
    requireIdle(session);
    if (await terminal.bell.until(isClear, CONFIRM_MS, step.signal)) return;
  }
  throw busy(session, "The shell's line editor is in a state in which it takes no command");
}

/** Waits for a far shell to react to a key. Nothing else shows that the key has arrived, and the link may hang. */
async function awaitReaction({ session, timeLeftMs, signal, shell }: Step, isClear: () => boolean): Promise<void> {
  const { terminal, shells } = session;
  const hasReacted = (): boolean => isClear() || terminal.hasReacted;
  const patienceMs = Math.max(Math.min(timeLeftMs, PATIENCE_MS), 2 * (shells?.top.roundTripMs ?? 0) + CONFIRM_MS);
  // A key that only completes someone else's sequence gets no reaction, so this fails only if the step's time is up.
  if ((await terminal.bell.until(hasReacted, patienceMs, signal)) || timeLeftMs > patienceMs) return;
  const hint = "The command was not typed. Try again when the link is back, or end the link with `signal KILL`.";
  throw new TagentError("not_answering", `The shell on ${shell?.host} does not answer`, hint);
}

/** Clears the line with Ctrl+U, which the kernel's editor and simple ones know. After others' keys it may interrupt. */
async function clearWithoutKey(step: Step): Promise<void> {
  const { session } = step;
  const { commands, watcher } = session;
  const isRaw = (await watcher.modes())?.canonical === false;
  // A shell with no editor, on a terminal that a program has left raw, has taken each byte as it came.
  const hasNoEditor = isRaw && watcher.foreground?.isInRead;
  if (hasNoEditor) return interrupt(step, () => session.signal("SIGINT"));
  if (isRaw && commands.line.hasTyped) return interrupt(step, () => watcher.type(CTRL_C, { wakes: true }));
  watcher.type(CTRL_U, { wakes: isRaw });
  if (isRaw) await awaitTaken(step);
}

/** Makes the shell give up its line, and waits for its next prompt. */
async function interrupt(step: Step, send: () => unknown): Promise<void> {
  const { terminal } = step.session;
  const { markCount } = terminal;
  await send();
  await terminal.bell.until(() => terminal.markCount !== markCount, PATIENCE_MS / 5, step.signal);
  await awaitShellPrompt(step);
}

function awaitTaken({ session, signal }: Step): Promise<boolean> {
  return session.watcher.awaitReading(PATIENCE_MS, () => session.commands.active !== undefined, signal);
}

function requireIdle(session: StepSession): void {
  session.requireAlive();
  if (session.commands.active) throw busy(session, `Command already active: ${session.commands.active.text}`);
}

function busy(session: StepSession, message: string, move?: string): TagentError {
  const summary = message.length > 200 ? `${message.slice(0, 200)}…` : message;
  const usual = `Use \`wait\`, answer with \`send\`, or interrupt with \`press ${handleOf(session)} Ctrl+C\`.`;
  return new TagentError("busy", summary, `Nothing was typed. ${move ?? usual}`);
}
