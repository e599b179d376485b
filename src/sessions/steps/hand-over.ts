import { TagentError } from "../../protocol/errors.ts";
import type { Command } from "../commands.ts";
import { dialectOf, type Hooks } from "../hooks.ts";
import type { Session } from "../session.ts";
import type { Step } from "./step.ts";

/** Ctrl-E, Ctrl-U: empties the line in every line editor, and in the kernel's. */
const CLEAR_LINE = "\x05\x15";
/** A command that `exec` typed a moment ago gets this long to end before it makes the session busy. */
const JUST_TYPED_MS = 300;
/** How long a prompt may take to draw, and a startup file may ask for input. */
const PATIENCE_MS = 5000;

/** Gives `text` to the session's shell as one command. Undefined, with nothing typed, if the program is no shell. */
export async function handOver(session: Session, text: string, step: Step): Promise<Command | undefined> {
  const { commands, terminal, hooks } = session;
  if (!hooks) return undefined;
  const { active } = commands;
  if (active?.source === "typed") {
    await terminal.bell.until(
      () => !commands.active,
      active.createdAt + JUST_TYPED_MS - performance.now(),
      step.signal,
    );
  }
  if (commands.active || !commands.isHooked) {
    if (!(await awaitHookedShell(session, hooks, step))) return undefined;
  }
  await session.awaitPrompt(PATIENCE_MS, step.signal);
  // Unread replies to queries, surplus answers and half-typed lines would all end up in front of the trigger.
  if (terminal.inputCount !== session.cleanInputCount) await clearLine(session, step);
  requireIdle(session);
  await hooks.handOver(text);
  requireIdle(session);
  const command = commands.open("run", text);
  terminal.writeDisguised(hooks.trigger, command.text);
  session.cleanInputCount = terminal.inputCount;
  return command;
}

/** Waits out the startup files, and hooks a shell that has replaced the first. False if a REPL has replaced it. */
async function awaitHookedShell(session: Session, hooks: Hooks, step: Step): Promise<boolean> {
  const { commands, terminal, watcher } = session;
  const started = performance.now();
  for (let rehooked = false; commands.active || !commands.isHooked; ) {
    session.requireAlive();
    const foreground = await watcher.look();
    const waiting = foreground !== undefined && foreground.wait !== "none";
    if (waiting && !rehooked && (await session.isReplacedBy(foreground.process))) {
      session.replacedBy = foreground.process.name;
      const dialect = dialectOf(foreground.process.name);
      if (!dialect) return false;
      const line = await hooks.reinject(dialect, terminal.markCount);
      commands.finish(null);
      commands.isHooked = false;
      rehooked = true;
      terminal.writeDisguised(line, "");
    }
    if (commands.active) throw busy(session, `Command already active: ${commands.active.text}`);
    if (step.timeLeftMs <= 0 || (waiting && performance.now() - started > PATIENCE_MS)) {
      throw busy(session, `The shell's startup files ${waiting ? "are waiting for input" : "are still running"}`);
    }
    await terminal.bell.until(() => commands.isHooked, 50, step.signal);
  }
  return true;
}

async function clearLine(session: Session, step: Step): Promise<void> {
  const { commands, watcher, tty } = session;
  const interrupted = (): boolean => commands.active !== undefined;
  await session.awaitReading(PATIENCE_MS, interrupted, step.signal);
  requireIdle(session);
  const { process, wait } = watcher.foreground ?? {};
  // A line typed ahead starts a command that POSIX shells do not report.
  if (process && process.group !== tty.leader) throw busy(session, `Command already active: ${process.name}`);
  const wakes = session.hooks?.dialect !== "sh" && wait !== "unknown";
  watcher.type(CLEAR_LINE, { wakes });
  await session.awaitReading(PATIENCE_MS, interrupted, step.signal);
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
