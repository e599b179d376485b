import type { Frame } from "../../pty/screen/frame.ts";
import {
  asks,
  asksForPassword,
  findCue,
  findQuestion,
  isCommandPrompt,
  isSameQuestion,
  offersKeys,
} from "../verdict/cues.ts";

// Many questions take a single key and need no Enter. Whatever is typed after that key would answer the next question:
// the "es" of "yes", or the Enter. Nothing tells such a question from one that wants a line, except how the program
// reacts. So the first key is typed alone, and the screen is compared before and after it.

const MASK = /[*•▪●]$/;

/** False where the program plainly wants a line of text. */
export function mayTakeOneKey(frame: Frame): boolean {
  if (!frame.isAlternate && asks(findQuestion(frame)?.text ?? "")) return !asksForPassword(frame);
  return !frame.takesPastes && !isCommandPrompt(frame) && !asksForPassword(frame) && findCue(frame) !== "none";
}

/** Whether the question of `before` is no longer the open one, now that `typed` has been typed at it. */
export function hasMovedOn(before: Frame, after: Frame, typed: string): boolean {
  if (before.isAlternate !== after.isAlternate) return true;
  // In an editor every key changes the screen, so only a question that has gone counts.
  if (before.isAlternate)
    return before.lines.some((line) => offersKeys(line) && !after.lines.some((now) => now.startsWith(line)));
  const [old, open] = [findQuestion(before), findQuestion(after)];
  const lastKey = [...typed].at(-1) ?? "";
  if (!old) return open !== undefined && !after.beforeCursor.endsWith(lastKey) && !MASK.test(after.beforeCursor);
  const isSameLine = open !== undefined && before.top + old.line === after.top + open.line;
  const isSameWording = isSameQuestion(old.text, open?.text);
  const showsKey = (text: string): boolean => text.endsWith(lastKey) || MASK.test(text);
  const isEchoed = after.lines.some((line) => !before.lines.includes(line) && showsKey(line.replace(/[\s│┃_█]+$/, "")));
  if (old.isSigned) {
    if (open?.isSigned) return !isSameLine || !isSameWording;
    return !isEchoed || after.lines.some((line) => isSameQuestion(old.text, line));
  }
  if (after.isCursorHidden) return !isEchoed && typed === lastKey && (!isSameLine || !isSameWording);
  if (showsKey(after.beforeCursor) && after.beforeCursor !== before.beforeCursor) return false;
  const isSameRow = before.top + before.cursorLine === after.top + after.cursorLine;
  if (!isSameRow) return true;
  const added = after.beforeCursor.startsWith(before.beforeCursor)
    ? after.beforeCursor.slice(before.beforeCursor.length)
    : "";
  return isSameWording ? /\p{L}/u.test(added.replace(typed, "")) && !typed.startsWith(added) : asks(open?.text ?? "");
}
