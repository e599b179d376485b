import type { Foreground } from "../../runtime/processes/probe.ts";
import { type Dialect, dialectOf, isInteractiveShell } from "../hooks.ts";
import type { Session } from "../session.ts";
import type { Verdict } from "../waiting/watcher.ts";
import { PASTE } from "./line-editors.ts";

// Before anything is typed to a shell, it has to be certain that the shell is what reads. Its startup files or prompt
// hooks may be running or asking a question. They may also have started another shell, with or without `exec` and
// perhaps behind a terminal wrapper: that one has no hooks, and gets them here.

/** How long a prompt gets to be drawn before the other possibilities are looked at again. */
const PROMPT_MS = 50;
/** A shell that has replaced the hooked one gets this long to show its prompt. */
const NEW_SHELL_MS = 1000;
/** For a shell whose line editor does not announce itself by turning pastes on. */
const SHELL_PROMPT = /[$#%>❯›»→λ] ?$/;

/**
 * - `prompt`: the hooked shell reads at its prompt.
 * - `command`: one of its commands is active.
 * - `repl`: a program that is no shell has taken its place.
 * - `question`, `hooks`: its startup files or prompt hooks are waiting for input, or are still running.
 */
export type Standing = "prompt" | "command" | "repl" | "question" | "hooks";

export interface Patience {
  /** How long to wait in all, and how long for a question to go away by itself, as one with a timeout does. */
  totalMs: number;
  questionMs: number;
}

export async function awaitStanding(session: Session, patience: Patience, signal?: AbortSignal): Promise<Standing> {
  const { commands, terminal } = session;
  const started = performance.now();
  for (;;) {
    session.requireAlive();
    await session.awaitPrompt(PROMPT_MS, signal);
    if (commands.isPromptDrawn && !commands.active) return "prompt";
    const { markCount } = terminal;
    const { active } = commands;
    const isHooked = await session.isShellAlive();
    const isCommand = active !== undefined && !active.mayBeAnswer;
    if (isCommand && isHooked && !commands.isPromptUnmarked && active === commands.active) return "command";

    const question = await askWatcher(session);
    if (markCount !== terminal.markCount || active !== commands.active || commands.isPromptDrawn) continue;
    const successor = question && !isHooked ? await takeOver(session, question.foreground) : undefined;
    if (successor === "repl") return "repl";
    if (successor === "shell") continue;
    const waitedMs = performance.now() - started;
    if (isCommand && (question || isHooked || waitedMs >= NEW_SHELL_MS)) return "command";
    if (question && waitedMs >= patience.questionMs) return "question";
    if (waitedMs >= patience.totalMs) return isCommand ? "command" : question ? "question" : "hooks";
    await terminal.bell.until(() => markCount !== terminal.markCount, session.watcher.pauseMs, signal);
  }
}

/** The watcher's verdict, unless what waits is only the hooked shell's own prompt. */
export async function askWatcher(session: Session): Promise<Verdict | undefined> {
  const { commands, terminal, watcher } = session;
  const { markCount } = terminal;
  const verdict = await watcher.verdict();
  if (!verdict || markCount !== terminal.markCount) return undefined;
  if (!session.isShell(verdict.foreground)) return verdict;
  const { active, interlude, isPromptUnmarked, hasTyped, shell } = commands;
  const modes = isPromptUnmarked && shell?.hasKeys ? await watcher.modes() : undefined;
  const isPrompt = isPromptUnmarked
    ? !(modes?.canonical || modes?.echo) && (active ? active.confirmed || active.mayBeAnswer : !hasTyped || interlude)
    : !interlude && (active ? active.mayBeAnswer : !hasTyped);
  if (!isPrompt) return verdict;
  if (markCount === terminal.markCount) commands.notePrompt();
  return undefined;
}

/** Something waits for input, and it is not the hooked shell. Hooks it if it is a shell at its prompt. */
async function takeOver(session: Session, foreground: Foreground): Promise<"shell" | "repl" | undefined> {
  const { commands, terminal, tty, hooks, watcher } = session;
  const { pid, name } = foreground.process;
  if (!hooks) return undefined;
  const isStartingUp = !commands.shell && !commands.active;
  if (isStartingUp && (await isStillStarting(session, foreground))) return undefined;
  const dialect = dialectOf(name);
  if (dialect) {
    if (commands.isHooking || commands.hasOpenLine || !(await showsShellPrompt(session, pid))) return undefined;
    await hook(session, dialect);
    return "shell";
  }
  // A multiplexer that a startup file has started has shells inside, although they cannot be hooked.
  const isMultiplexer = !commands.shell && terminal.screen.isAlternate && (await watcher.isAtRelay());
  if (pid !== (commands.shell?.pid ?? tty.leader) && !isMultiplexer) return undefined;
  session.replacedBy = name;
  if (!commands.active) commands.open("program", name);
  return "repl";
}

/** Whether it is the first shell that reads, or a subshell of it: then one of its startup files is asking. */
async function isStillStarting({ tty, hooks }: Session, { process }: Foreground): Promise<boolean> {
  if (tty.system.machine) return (await hooks?.startedWithHooks(process.pid)) === true;
  return process.pid === tty.leader && dialectOf(process.name) === hooks?.dialect;
}

/** A new shell's own startup files may be asking something, and a script's interpreter is a shell too. */
async function showsShellPrompt({ terminal, tty }: Session, pid: number): Promise<boolean> {
  const { takesPastes, beforeCursor, isAlternate } = terminal.screen.frame();
  if (takesPastes || isAlternate) return !isAlternate;
  const argv = (await tty.system.readText(`/proc/${pid}/cmdline`))?.replace(/^-|\0$/g, "").split("\0");
  const setsStartupFile = argv?.some((argument) => /^--(rcfile|init-file)$/.test(argument));
  return SHELL_PROMPT.test(beforeCursor) && (!argv || setsStartupFile === true || isInteractiveShell(argv));
}

async function hook(session: Session, dialect: Dialect): Promise<void> {
  const { commands, terminal, hooks } = session;
  const line = (await hooks?.reinject(dialect, terminal.markCount)) ?? "";
  commands.expectNewShell();
  // A paste gets past whatever the user has bound to the line's characters.
  const keys = terminal.screen.modes.bracketedPaste ? PASTE.start + line + PASTE.end : line;
  terminal.writeDisguised(`${keys}\n`, line, "");
}
