import { Disguise } from "../pty/disguise.ts";
import type { Foreground } from "../runtime/processes/probe.ts";
import { readArguments } from "../runtime/processes/table.ts";
import { type Dialect, dialectOf, isInteractiveShell } from "../shell/dialects.ts";
import { hookLate, wasStartedWithHooks } from "../shell/hooks.ts";
import { holdsWitness } from "../shell/witness.ts";
import { type Command, isOver } from "../state/command.ts";
import type { ShellStack } from "../state/stack.ts";
import { readsAtPrompt } from "./after-gap.ts";
import { typedOrPasted } from "./keyboard/line-editors.ts";
import type { StepSession } from "./step-session.ts";
import { endsInPromptSign } from "./verdict/cues.ts";
import type { Verdict } from "./verdict/watcher.ts";

// Before anything is typed to a shell, it has to be certain that the shell is what reads. Its startup files or prompt
// hooks may be running or asking a question. They may also have started another shell, with or without `exec` and
// perhaps behind a terminal wrapper: such a shell has no hooks, and gets them here.

/** bash and zsh mark their prompt, usually within a millisecond. Only after this long is it worth asking the kernel. */
const MARK_MS = 10;
/** How long a prompt gets to be drawn before the other possibilities are looked at again. */
const PROMPT_MS = 50;
/** A shell that has replaced the hooked one gets this long to show its prompt. */
const NEW_SHELL_MS = 1000;

/**
 * - `prompt`: the hooked shell reads at its prompt.
 * - `command`: one of its commands is active.
 * - `repl`: the session's program is no shell, or such a program has taken the shell's place.
 * - `question`, `hooks`: the startup files or prompt hooks are waiting for input, or are still running.
 */
export type Standing = "prompt" | "command" | "repl" | "question" | "hooks";

export interface StandingLimits {
  /** How long to wait in all, and how long for a question to go away by itself, as one with a timeout does. */
  totalMs: number;
  questionMs: number;
}

export async function awaitStanding(
  session: StepSession,
  limits: StandingLimits,
  signal?: AbortSignal,
): Promise<Standing> {
  const { commands, terminal, shells } = session;
  if (!shells) return "repl";
  const started = performance.now();
  for (;;) {
    session.requireAlive();
    await awaitPrompt(session, PROMPT_MS, signal);
    await session.shellImage.known();
    const { markCount } = terminal;
    const { active } = commands;
    if (commands.line.isDrawn && !active) return "prompt";
    const isAlive = await session.shellImage.isAlive();
    const isCommand = active !== undefined && active.phase !== "maybe_answer" && !isOver(active);
    if (isCommand && isAlive && !shells.top.isPromptUnmarked && active === commands.active) return "command";

    const question = await askWatcher(session);
    if (markCount !== terminal.markCount || active !== commands.active || commands.line.isDrawn) continue;
    const newcomer = question && !isAlive ? await meetNewcomer(session, shells, question.foreground) : undefined;
    if (newcomer === "repl") return "repl";
    if (newcomer === "shell") continue;
    const waitedMs = performance.now() - started;
    if (isCommand && (question || isAlive || waitedMs >= NEW_SHELL_MS)) return "command";
    if (question && waitedMs >= limits.questionMs) return "question";
    if (waitedMs >= limits.totalMs) return isCommand ? "command" : "hooks";
    await terminal.bell.until(() => markCount !== terminal.markCount, session.watcher.pauseMs, signal);
  }
}

/** Makes a new command the active one, and returns it. */
export function openCommand({ state, commands }: StepSession, source: "run" | "program", text: string): Command {
  state.change({ type: "command_opened", source, text });
  return commands.active as Command;
}

/** Waits until a shell whose prompt hooks are over has drawn its prompt, and reads there. */
export async function awaitPrompt(session: StepSession, timeoutMs: number, signal?: AbortSignal): Promise<void> {
  const { commands, terminal, watcher, shells } = session;
  const isSettled = (): boolean =>
    commands.line.isDrawn || !!commands.interlude || (!!commands.active && commands.active.phase !== "maybe_answer");
  if (!shells?.isHooked) return;
  if (shells.top.dialect === "bash" || shells.top.dialect === "zsh")
    await terminal.bell.until(isSettled, MARK_MS, signal);
  if (watcher.isFar) await awaitPromptText(session, Math.min(timeoutMs, PROMPT_MS), isSettled, signal);
  const { markCount } = terminal;
  if (!(await watcher.awaitReading(timeoutMs, isSettled, signal)) || isSettled()) return;
  if (markCount === terminal.markCount && isHookedShell(session, watcher.foreground))
    session.state.change({ type: "prompt_seen" });
}

/** Waits for a far shell to draw its prompt. The kernel cannot tell that, but a cursor off the left margin can. */
async function awaitPromptText(
  { terminal }: StepSession,
  timeoutMs: number,
  giveUp: () => boolean,
  signal?: AbortSignal,
): Promise<void> {
  const deadline = performance.now() + timeoutMs;
  while (!giveUp() && performance.now() < deadline) {
    await terminal.screen.settled();
    if (terminal.screen.cursor.x > 0) return;
    await terminal.bell.next(MARK_MS, signal);
  }
}

/** The watcher's verdict, unless what waits is only the hooked shell's own prompt. */
export async function askWatcher(session: StepSession): Promise<Verdict | undefined> {
  const { commands, terminal, watcher } = session;
  const { markCount } = terminal;
  // Until an entered shell has started its command, the reader is only `shell/receive.sh`.
  if (commands.stack.entered && commands.active?.source === "run" && !commands.active.record) return undefined;
  const verdict = await watcher.verdict();
  const isPrompt = verdict && isHookedShell(session, verdict.foreground) && (await isOwnPrompt(session));
  if (markCount !== terminal.markCount) return undefined;
  if (isPrompt) session.state.change({ type: "prompt_seen" });
  else if (verdict && session.shells && !isHookedShell(session, verdict.foreground))
    session.state.change({ type: "question_seen" });
  return isPrompt ? undefined : verdict;
}

/** Whether the hooked shell itself is in the foreground. Also true if the kernel names no foreground group. */
export function isHookedShell(session: StepSession, foreground: Foreground | undefined): boolean {
  if (!foreground) return false;
  const { pid, foreground: group } = foreground.process;
  return pid === session.shells?.top.pid || group <= 0 || isHookedShell(session, foreground.far);
}

/** Whether the hooked shell waits at its prompt, and not in its built-in `read` in a command or a prompt hook. */
async function isOwnPrompt(session: StepSession): Promise<boolean> {
  const { commands, watcher, shells } = session;
  const { active, interlude, line } = commands;
  if (shells?.top.hasGap && (active ? active.hasGap : interlude)) return readsAtPrompt(session, shells.top);
  if (!shells?.top.isPromptUnmarked) return !interlude && (active ? active.phase === "maybe_answer" : !line.hasTyped);
  // With no mark to go by, the modes tell: only a line editor turns off both line mode and echo.
  const modes = shells.top.trigger === "key" ? await watcher.modes() : undefined;
  if (modes?.canonical || modes?.echo) return false;
  return Boolean(active ? active.isConfirmed || active.phase === "maybe_answer" : !line.hasTyped || interlude);
}

/** Identifies a waiting program that is not the hooked shell, and hooks it if it is a shell at its prompt. */
async function meetNewcomer(
  session: StepSession,
  shells: ShellStack,
  { process }: Foreground,
): Promise<"shell" | "repl" | undefined> {
  const { commands, terminal, tty, watcher } = session;
  // A shell that has been told to load the hooks once, and has not, would not do so a second time.
  if (!shells.isHooked && (shells.top.isLate || (await isFirstShell(session, shells, process)))) return undefined;
  const dialect = dialectOf(process.name);
  if (dialect) {
    if (commands.hasOpenLine || !(await showsShellPrompt(session, dialect, process.pid))) return undefined;
    await hook(session, shells, dialect, process.name);
    return "shell";
  }
  // A multiplexer that a startup file has started has shells inside, although they cannot be hooked.
  const isMultiplexer = !shells.isHooked && terminal.screen.isAlternate && (await watcher.isAtRelay());
  if (process.pid !== (shells.top.pid ?? tty.leader) && !isMultiplexer) return undefined;
  if (!commands.active) openCommand(session, "program", process.name);
  return "repl";
}

/** Whether the process is the session's first shell or its subshell. If so, a startup file is asking. */
async function isFirstShell(
  { tty }: StepSession,
  { top }: ShellStack,
  process: Foreground["process"],
): Promise<boolean> {
  if (tty.system.machine) return wasStartedWithHooks(tty.system, top, process.pid);
  if (top.dialect === "bash" || top.dialect === "zsh") return holdsWitness(tty.system, top.directory, process.pid);
  return process.pid === tty.leader && dialectOf(process.name) === top.dialect;
}

/** Whether a shell process is at its prompt. Its startup files may be asking instead, or it may be running a script. */
export async function showsShellPrompt(
  { terminal, tty, watcher }: StepSession,
  dialect: Dialect,
  pid: number,
): Promise<boolean> {
  const { takesPastes, beforeCursor, isAlternate } = terminal.screen.frame();
  if (takesPastes || isAlternate) return !isAlternate;
  const given = watcher.isFar ? undefined : await readArguments(tty.system, pid);
  const argv = given
    ?.join("\0")
    .replace(/^-|^[^\0]*busybox\0/, "")
    .split("\0");
  const plainArgv = argv?.filter((argument) => argument !== "--noediting");
  const hasLineEditor = dialect !== "sh" && plainArgv?.length === argv?.length;
  if (hasLineEditor && (await watcher.modes())?.echo) return false;
  const setsStartupFile = argv?.some((argument) => /^--(rcfile|init-file)$/.test(argument));
  return endsInPromptSign(beforeCursor) && (!plainArgv || setsStartupFile === true || isInteractiveShell(plainArgv));
}

async function hook(session: StepSession, shells: ShellStack, dialect: Dialect, name: string): Promise<void> {
  const { commands, terminal, tty, briefing, state } = session;
  // The `exec` that led here has no exit code, and its end is no news.
  if (commands.active) briefing.noteReply(commands.active, undefined);
  const { top, isHooked } = shells;
  // A top shell that has shown a prompt has been replaced. One that has not is in its startup files, and waits for the
  // new shell.
  if (isHooked) state.change({ type: "shell_dropped", shell: top });
  state.change({ type: "shell_added", shell: { dialect, name, directory: top.directory, cwd: top.cwd, isLate: true } });
  const line = await hookLate(tty.system, shells.top);
  state.change({ type: "shell_starting" });
  terminal.writeDisguised(typedOrPasted(terminal.screen, line), new Disguise(line, ""));
}
