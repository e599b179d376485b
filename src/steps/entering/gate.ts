import type { Frame } from "../../pty/screen/frame.ts";
import { dialectOf } from "../../shell/dialects.ts";
import { isHookedShell, showsShellPrompt } from "../standing.ts";
import type { StepSession } from "../step-session.ts";
import { findMessageField } from "../verdict/chat-cues.ts";
import { asks, asksForPassword, endsInPromptSign, findCue, findQuestion, hasSelection } from "../verdict/cues.ts";

// Even the harmless test would be taken for an answer by a password prompt or a question. So it is typed only where
// both the screen and the kernel, as far as it can see, allow that this is a shell.

/** How interpreters, databases and debuggers prompt, and how a shell asks for the rest of a command. */
const OTHER_PROMPT = /(?:>>>|\.\.\.|\w[=-][*!]?[#>]|^>|^\(+\w+\)+|^In \[\d+\]:) ?$/;

/** Why the program of the watcher's latest look is no shell at its prompt. Undefined if it may be one. */
export async function whyNoShell(session: StepSession): Promise<string | undefined> {
  const { terminal, watcher, shells, commands } = session;
  const { foreground } = watcher;
  if (!foreground || foreground.job.wait === "none") return `${foreground?.process.name ?? "The program"} is at work`;
  const { name, pid } = foreground.process;
  const frame = terminal.screen.frame();
  if (frame.isAlternate) return `${name} shows a full screen`;
  const shown = `${name} shows ${JSON.stringify((findQuestion(frame)?.text ?? "").slice(-200))}`;
  if (!mayBePrompt(frame)) return `${shown}, which is no shell's prompt`;
  if (await watcher.isAtRelay()) return undefined;
  const dialect = name === "busybox" ? "sh" : dialectOf(name);
  if (!dialect) return `${shown}, but it is no shell that tagent can hook`;
  // If the hooked shell's own process reads, that is its built-in `read`, unless `exec` has put another shell there.
  const isReplaced = dialect !== shells?.top.dialect || /\bexec\b/.test(commands.active?.text ?? "");
  const isOwnRead = isHookedShell(session, foreground) && (await session.shellImage.isAlive()) && !isReplaced;
  return !isOwnRead && (await showsShellPrompt(session, dialect, pid)) ? undefined : `${shown}, which a script asks`;
}

/** Whether the program looks like a shell at its prompt. Stricter than `whyNoShell`, since no caller has said so. */
export async function seemsToBeShell(session: StepSession): Promise<boolean> {
  const frame = session.terminal.screen.frame();
  const isPrompt = (frame.takesPastes || endsInPromptSign(frame.beforeCursor)) && !findMessageField(frame);
  return isPrompt && (await whyNoShell(session)) === undefined;
}

function mayBePrompt(frame: Frame): boolean {
  const { beforeCursor, takesPastes, isCursorHidden } = frame;
  if (findCue(frame) === "none" || isCursorHidden || asksForPassword(frame) || OTHER_PROMPT.test(beforeCursor))
    return false;
  // A theme may put a question mark in the prompt, for untracked files.
  if (endsInPromptSign(beforeCursor) && (takesPastes || !asks(beforeCursor))) return true;
  // A label may ask for a password in any language.
  return !asks(beforeCursor) && !hasSelection(frame) && (takesPastes || /[^\s:：]\s*$/.test(beforeCursor));
}
