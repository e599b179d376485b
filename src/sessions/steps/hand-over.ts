import { TagentError } from "../../protocol/errors.ts";
import type { Command } from "../commands.ts";
import { KEYS } from "../hooks.ts";
import type { Session } from "../session.ts";
import { findQuestion } from "../waiting/cues.ts";
import { awaitStanding } from "./standing.ts";
import type { Step } from "./step.ts";

// `run` writes the command to a file, and has the shell run a short line, the trigger, that evaluates it. Where the
// shell has a line editor, the hooks have bound a key that puts the trigger in place of the line and runs it. So tagent
// types neither text nor Enter: no binding of the user's fires, the editor's mode does not matter, and a key that goes
// astray runs nothing. Only a shell without such an editor is typed the trigger.

const [CTRL_C, CTRL_U] = ["\x03", "\x15"];
/** A command that `exec` typed a moment ago gets this long to end before it makes the session busy. */
const JUST_TYPED_MS = 300;
/** How long a prompt may take to draw, a startup file may ask for input, and a shell may take to accept the trigger. */
const PATIENCE_MS = 5000;
/** How long a line editor that reads again may still take to confirm an empty line. */
const CONFIRM_MS = 100;

/** Gives `text` to the session's shell as one command. Undefined, with nothing typed, if the program is no shell. */
export async function handOver(step: Step, text: string): Promise<Command | undefined> {
  const { session } = step;
  const { commands, terminal, hooks } = session;
  if (!hooks) return undefined;
  const { active } = commands;
  if (active?.source === "typed") {
    const leftMs = active.createdAt + JUST_TYPED_MS - performance.now();
    await terminal.bell.until(() => !commands.active, leftMs, step.signal);
  }
  if (!(await awaitShellPrompt(step))) return undefined;
  // Unread replies to queries, surplus answers and half-typed lines may all be standing on the line.
  if (terminal.inputCount !== session.cleanInputCount) await clearLine(step);
  requireIdle(session);
  await hooks.handOver(text);
  requireIdle(session);
  step.previous = commands.takeUnreported();
  const command = commands.open("run", text);
  terminal.writeDisguised(commands.shell?.hasKeys ? KEYS.run : `${hooks.trigger}\n`, hooks.trigger, command.text);
  session.cleanInputCount = terminal.inputCount;
  return command;
}

/** Throws if the shell has not started the step's handed-over command and is not going to. */
export async function checkHandOver({ session, subject }: Step): Promise<void> {
  if (subject?.source !== "run" || subject.record) return;
  const { commands, watcher, terminal, hooks } = session;
  const isIgnored = !subject.accepted && performance.now() - subject.createdAt > PATIENCE_MS;
  if (!subject.ended && !(isIgnored && (await watcher.isReading()))) return;
  // Withdrawn first, so that it cannot start after the caller has been told that it did not.
  if (!commands.active || commands.active === subject) await hooks?.handOver("");
  await watcher.drain.isDrained(false);
  if (subject.record || terminal.exitCode !== undefined) return;
  if (commands.active === subject) commands.finish(null);
  commands.noteReply(subject, undefined);
  terminal.endDisguise();
  session.cleanInputCount = -1;
  const hint = "It was interrupted, or a setting of the shell is in the way: see `screen`. `send` types it instead.";
  throw new TagentError("not_run", "The shell did not start the command", hint);
}

/** False if a REPL has taken the shell's place. */
async function awaitShellPrompt({ session, timeLeftMs, signal }: Step): Promise<boolean> {
  const { commands, terminal } = session;
  const isKnown = commands.interlude !== undefined && commands.told?.turn === commands.interlude;
  const patience = { totalMs: Math.max(timeLeftMs, PATIENCE_MS), questionMs: isKnown ? 0 : PATIENCE_MS };
  const standing = await awaitStanding(session, patience, signal);
  if (standing === "prompt" || standing === "repl") return standing === "prompt";
  if (standing === "command") throw busy(session, `Command already active: ${commands.active?.text}`);
  const what = `The shell's ${commands.shell ? "prompt hooks" : "startup files"}`;
  if (standing === "hooks") throw busy(session, `${what} are still running`);
  throw busy(session, `${what} are waiting for input: ${findQuestion(terminal.screen.frame())?.text ?? ""}`);
}

async function clearLine(step: Step): Promise<void> {
  const { session } = step;
  const { commands, watcher } = session;
  await awaitTaken(step);
  requireIdle(session);
  // A line typed ahead starts a command that POSIX shells do not report.
  const { foreground } = watcher;
  if (foreground && !session.isShell(foreground))
    throw busy(session, `Command already active: ${foreground.process.name}`);
  await (commands.shell?.hasKeys ? clearWithKey(step) : clearWithoutKey(step));
}

/** The first key may only complete a sequence that someone has begun. A search or a menu may yield only to Ctrl+C. */
async function clearWithKey(step: Step): Promise<void> {
  const { session } = step;
  const { commands, watcher, terminal } = session;
  const { clearCount } = commands;
  const isClear = (): boolean => commands.clearCount !== clearCount;
  for (const attempt of ["first", "again", "after an interrupt"]) {
    if (attempt === "after an interrupt") await interrupt(step, () => watcher.type(CTRL_C, { wakes: true }));
    watcher.type(KEYS.clear, { wakes: true });
    await session.awaitReading(PATIENCE_MS, () => isClear() || commands.active !== undefined, step.signal);
    requireIdle(session);
    if (await terminal.bell.until(isClear, CONFIRM_MS, step.signal)) return;
  }
  throw busy(session, "The shell's line editor is in a state in which it takes no command");
}

/** The kernel's line editor and the simple ones all know Ctrl+U. After keys of someone else's, that may not suffice. */
async function clearWithoutKey(step: Step): Promise<void> {
  const { session } = step;
  const { commands, watcher } = session;
  const isRaw = (await watcher.modes())?.canonical === false;
  // A shell with no editor, on a terminal that a program has left raw, has taken each byte as it came.
  const hasNoEditor = isRaw && watcher.foreground?.isInRead;
  if (hasNoEditor) return interrupt(step, () => session.signal("SIGINT"));
  if (isRaw && commands.hasTyped) return interrupt(step, () => watcher.type(CTRL_C, { wakes: true }));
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
  return session.awaitReading(PATIENCE_MS, () => session.commands.active !== undefined, signal);
}

function requireIdle(session: Session): void {
  session.requireAlive();
  if (session.commands.active) throw busy(session, `Command already active: ${session.commands.active.text}`);
}

function busy(session: Session, message: string): TagentError {
  const summary = message.length > 200 ? `${message.slice(0, 200)}…` : message;
  const hint = `Nothing was typed. Use \`wait\`, answer with \`send\`, or interrupt with \`press ${session.id} Ctrl+C\`.`;
  return new TagentError("busy", summary, hint);
}
