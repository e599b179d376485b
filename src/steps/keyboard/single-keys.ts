import type { Frame } from "../../pty/screen/frame.ts";
import {
  asks,
  asksForPassword,
  findCue,
  findQuestion,
  hasSelection,
  isCommandPrompt,
  isSameQuestion,
  offersKeys,
  showsMenu,
} from "../verdict/cues.ts";

// Many questions take a single key and need no Enter. Whatever is typed after that key would answer the next question:
// the "es" of "yes", or the Enter. Nothing tells such a question from one that wants a line, except how the program
// reacts. So the first key is typed alone, and the screen is compared before and after it.

const MASK = /[*•▪●]$/;

/** Whether the question may take a single key. False where the program plainly wants a line of text. */
export function mayTakeOneKey(frame: Frame): boolean {
  if (!frame.isAlternate && asks(findQuestion(frame)?.text ?? "")) return !asksForPassword(frame);
  return !frame.takesPastes && !isCommandPrompt(frame) && !asksForPassword(frame) && findCue(frame) !== "none";
}

export interface Typing {
  typed: string;
  /** More of the answer is still to be typed. */
  hasMore: boolean;
  /** The program has printed something since the key, and is not one that prints by itself. */
  hasReacted: boolean;
}

/** Whether the question of `before` is no longer the open one, now that something has been typed at it. */
export function hasMovedOn(before: Frame, after: Frame, { typed, hasMore, hasReacted }: Typing): boolean {
  // A key that brings a full screen back may also start a command line there, as `:` does in an editor.
  if (before.isAlternate !== after.isAlternate) return after.isCursorHidden || after.beforeCursor !== typed;
  const lastKey = [...typed].at(-1) ?? "";
  const showsKey = (text: string): boolean => text.endsWith(lastKey) || MASK.test(text);
  if (!after.isCursorHidden && showsKey(after.beforeCursor) && after.beforeCursor !== before.beforeCursor) return false;
  // The next question may look just like this one. What gives it away is a reaction to the key that is not its echo.
  const hasActed = hasReacted && typed === lastKey && (!hasMore || before.lines.slice(-2).some(offersKeys));
  if (before.isAlternate) {
    // In an editor every key changes the screen, so there has to have been a question.
    const isGone = (line: string): boolean => !after.lines.some((now) => now.startsWith(line));
    return before.lines.some((line) => offersKeys(line) && (hasActed || isGone(line)));
  }

  const [old, open] = [findQuestion(before), findQuestion(after)];
  if (!old) return open !== undefined;
  const isSameWording = isSameQuestion(old.text, open?.text);
  const isSame = isSameWording && before.top + old.line === after.top + (open?.line ?? 0);
  // A program that hides the cursor draws the echo itself, with a cursor of its own and perhaps a border after it.
  const newLines = after.lines.filter((line) => !before.lines.includes(line));
  const isEchoed = newLines.some((line) => showsKey(line.replace(/[\s│┃_█]+$/, "")));
  if (old.isSigned && open?.isSigned) return !isSame;
  if (old.isSigned) return !isEchoed || after.lines.some((line) => isSameQuestion(old.text, line));
  if (after.isCursorHidden) {
    if (hasActed && offersKeys(old.text) && !showsKey(open?.text ?? "")) return true;
    return !isEchoed && typed === lastKey && (!isSame || (hasActed && !hasSelection(before)));
  }
  if (before.top + before.cursorLine !== after.top + after.cursorLine || (hasActed && !showsMenu(before))) return true;
  if (!isSameWording) return asks(open?.text ?? "");
  // The next question follows on the same line.
  const added = after.beforeCursor.slice(before.beforeCursor.length);
  return /\p{L}/u.test(added.replace(typed, "")) && !typed.startsWith(added);
}
