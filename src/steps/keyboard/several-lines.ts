// Several lines may be one text, such as a function or a message, or they may be the answers to several questions.
// Every editor that takes pastes accepts a line break in one. But most serve a program that expects a single line, which
// then takes all the answers for one, or drops all but the first. An editor that is made for several lines gives itself
// away: it starts the next row with a margin or a prompt of its own. So the first line and its break are pasted alone.
import { constants } from "node:os";
import type { Frame } from "../../pty/screen/frame.ts";
import type { Terminal } from "../../pty/terminal.ts";
import type { Foreground } from "../../runtime/processes/probe.ts";
import { dialectOf } from "../../shell/dialects.ts";
import { isHookedShell } from "../standing.ts";
import type { StepSession } from "../step-session.ts";
import { findMessageField } from "../verdict/chat-cues.ts";
import { asks, findQuestion, isCommandPrompt, isShellPrompt, offersKeys } from "../verdict/cues.ts";
import { STILL_MS } from "../verdict/facts.ts";
import { BACKSPACE, pasted } from "./line-editors.ts";
import { rowOf, show, type Typing } from "./reactions.ts";

const LABEL = /\p{L}:(?:\s|$)/u;
/** The first prompt that each nested shell showed, by its process id. */
const firstPrompts = new WeakMap<Terminal, Map<number, string>>();

/** How a program wants several lines: as one `block`, or as separate `lines`. If `unknown`, only `tryLineBreak` can tell. */
export type LineTaking = "block" | "lines" | "unknown";

/** How a program that takes pastes wants several lines. */
export async function howLinesAreTaken(session: StepSession): Promise<LineTaking> {
  const frame = session.terminal.screen.frame();
  if (frame.isAlternate || findMessageField(frame)) return "block";
  const { isSigned, text = "", line } = findQuestion(frame) ?? {};
  if (offersKeys(text)) return "lines";
  // If the program draws a cursor of its own, the real one tells nothing, and only the wording is left.
  if (frame.isCursorHidden)
    return isSigned || (line === frame.cursorLine && (asks(text) || LABEL.test(text))) ? "lines" : "block";
  // A shell may draw no margin, but runs every line of a paste.
  return (await isAtOtherShell(session)) ? "block" : "unknown";
}

/** Remembers a nested shell's first prompt. Later ones may look like anything, but tend to begin with the same word. */
export function noteShellPrompt(session: StepSession): void {
  const {
    terminal,
    watcher: { foreground },
  } = session;
  if (!foreground || isHookedShell(session, foreground) || !isInteractiveShell(foreground)) return;
  const { beforeCursor, takesPastes } = terminal.screen.frame();
  const prompts = firstPrompts.get(terminal) ?? new Map<number, string>();
  if (!takesPastes || !beforeCursor.trim() || asks(beforeCursor) || prompts.has(foreground.process.pid)) return;
  firstPrompts.set(terminal, prompts.set(foreground.process.pid, beforeCursor));
}

/** Whether a nested shell, or one behind a relay, shows its prompt. In the session's own shell, a `read` would be asking. */
export async function isAtOtherShell(session: StepSession): Promise<boolean> {
  const { watcher, terminal } = session;
  const frame = terminal.screen.frame();
  const firstWord = (text: string): string | undefined => /\S+/.exec(text)?.[0];
  const isPlain = isShellPrompt(frame.beforeCursor);
  // Many questions end in `>` too, so that sign counts only in a prompt that has been seen before.
  const isThemed = isCommandPrompt(frame) && !/>\s*$/.test(frame.beforeCursor);
  const known = [...(firstPrompts.get(terminal) ?? [])].filter(
    ([, first]) => firstWord(first) === firstWord(frame.beforeCursor),
  );
  const foreground = isPlain || isThemed || known.length > 0 ? await watcher.look() : undefined;
  if (!foreground || isHookedShell(session, foreground)) return false;
  if (isPlain) return dialectOf(foreground.process.name) !== undefined || watcher.isAtRelay();
  return isInteractiveShell(foreground) && (isThemed || known.some(([pid]) => pid === foreground.process.pid));
}

/** A shell that takes commands ignores Ctrl+Z. One that runs a script does not, and any prompt of its is a question. */
function isInteractiveShell({ process: { name, ignoredSignals = 0 } }: Foreground): boolean {
  return dialectOf(name) !== undefined && (ignoredSignals & (1 << (constants.signals.SIGTSTP - 1))) !== 0;
}

/**
 * Pastes a line break after the first line, and says what has become of it:
 * - `continued`: the editor has opened a second line, and waits for the rest.
 * - `removed`: the editor is one for single lines. It holds the first line, without the break.
 * - `submitted`: the program has taken the break for an Enter.
 */
export async function tryLineBreak(typing: Typing): Promise<"continued" | "removed" | "submitted"> {
  const before = typing.session.terminal.screen.frame();
  const after = await show(typing, pasted("\r"));
  if (!after.takesPastes || typing.isGone()) return "submitted";
  const hasMoved = rowOf(after) !== rowOf(before);
  // A sign for the break, such as ^J, may have wrapped onto the next row.
  if (hasMoved && !/^\^?[JM]?$/.test(after.beforeCursor)) return "continued";
  if (!hasMoved && after.beforeCursor === before.beforeCursor) return "removed";
  const erased = await show(typing, BACKSPACE);
  return hasMoved && JSON.stringify(erased) === JSON.stringify(after) ? "submitted" : "removed";
}

/** Whether the program has opened a new prompt since `answered`, in the same kind of editor. */
export function showsNextPrompt(answered: Frame, now: Frame): boolean {
  const isLikeBefore = now.takesPastes === answered.takesPastes && now.isCursorHidden === answered.isCursorHidden;
  return isLikeBefore && rowOf(now) > rowOf(answered) && /\S $/.test(now.beforeCursor);
}

/**
 * Waits for the question that follows the one of `answered`. A program with an event loop, and any relay, reads all the
 * time, and a line that comes between two questions may be thrown away. Returns false if the time runs out first.
 */
export async function awaitNextQuestion(typing: Typing, answered: Frame, timeoutMs: number): Promise<boolean> {
  const { watcher, terminal } = typing.session;
  const deadline = performance.now() + timeoutMs;
  const isRepl = isCommandPrompt(answered) || /^\W+ $/.test(answered.beforeCursor);
  const hasAsked = answered.beforeCursor.trim() !== "" || answered.isCursorHidden;
  if (!hasAsked || answered.isAlternate) return true;
  while (!typing.isGone()) {
    const { job } = watcher.foreground ?? {};
    if (job?.wait === "read" && !job.isThreaded) return true;
    await terminal.screen.settled();
    if ((isRepl || answered.takesPastes) && showsNextPrompt(answered, terminal.screen.frame())) return true;
    if (await watcher.verdict()) return true;
    // What follows may be data that is read with no prompt.
    if (terminal.quietMs > STILL_MS.patience && (await watcher.isReading())) return true;
    if (performance.now() >= deadline) break;
    await terminal.bell.next(watcher.pauseMs, typing.signal);
  }
  return false;
}
