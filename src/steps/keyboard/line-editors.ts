import { TagentError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Screen } from "../../pty/screen/screen.ts";
import { dialectOf } from "../../shell/dialects.ts";
import type { StepSession } from "../step-session.ts";
import { findMessageField } from "../verdict/chat-cues.ts";
import { asks, endsInPromptSign, showsMenu } from "../verdict/cues.ts";
import { mayTakeOneKey } from "./single-keys.ts";

// What the kernel's line editor and those of programs would do to text, and how to get it past them unchanged.

const PASTE = { start: "\x1b[200~", end: "\x1b[201~" };
export const BACKSPACE = "\x7f";

export function pasted(text: string): string {
  return PASTE.start + text + PASTE.end;
}

export function canPaste({ modes }: Screen, text: string): boolean {
  return modes.bracketedPaste && !text.includes(PASTE.end);
}

/**
 * Whether the cursor stands after unfinished output, and not after a prompt. The editor does not know of that output, so
 * it would draw a paste over it.
 */
export function followsOutput({ terminal: { screen }, watcher: { foreground } }: StepSession): boolean {
  if (foreground?.job.wait !== "read" || foreground.job.isThreaded || dialectOf(foreground.process.name)) return false;
  const { beforeCursor, isAlternate, isCursorHidden } = screen.frame();
  if (isAlternate || isCursorHidden || asks(beforeCursor) || !/(?:\S|\w )$/.test(beforeCursor)) return false;
  return !beforeCursor.split(" ").some((word) => endsInPromptSign(word) || word === "...");
}

/**
 * The keys for a line of tagent's own. A paste gets past whatever the user has bound to its characters. The space in front
 * keeps the line out of the history, and is typed because fish would trim it off a paste.
 */
export function typedOrPasted({ modes }: Screen, line: string): string {
  return `${modes.bracketedPaste ? ` ${pasted(line.trimStart())}` : line}\n`;
}

export function checkLineLength(line: string): void {
  const bytes = Buffer.byteLength(line);
  if (bytes <= LIMITS.canonicalLineBytes) return;
  const message = `The terminal would cut this line of ${bytes} bytes at ${LIMITS.canonicalLineBytes}, so it was not typed`;
  throw new TagentError("line_too_long", message, "Send shorter lines, or pass the text in a file or with `run`.");
}

/**
 * Whether a line should be pasted and not typed. A typed tab would complete, and editors redraw a wrapped line for each
 * character. Some also take any fast typing for a paste that includes its Enter, unless they are told where the paste ends.
 */
export async function isBetterPasted({ terminal: { screen }, watcher }: StepSession, text: string): Promise<boolean> {
  const program = watcher.foreground?.process.name ?? "";
  if (!canPaste(screen, text)) return false;
  if (text.includes("\t")) return true;
  const frame = screen.frame();
  // In a chat's empty field `?` is a shortcut, and during a burst of keys the field may still seem empty. A hidden
  // cursor rules out an editor.
  if (frame.isCursorHidden && findMessageField(frame) && /^\p{L}.*\s/u.test(text)) return true;
  // In an editor, a single line may be a command such as `:s/a/b/`, which a paste would insert as text.
  if (screen.isAlternate) return false;
  if (screen.cursor.x + Buffer.byteLength(text) >= screen.size.cols - 1) return true;
  // A shell expands abbreviations only when they are typed, and one may be at the far end of a relay.
  const isPlainField = !showsMenu(frame) && !mayTakeOneKey(frame) && !dialectOf(program);
  return text.length > 1 && isPlainField && !(await watcher.isAtRelay());
}
