import type { Frame } from "../../pty/screen/frame.ts";
import { findMessageField } from "../verdict/chat-cues.ts";
import { mayAskForSecret, selectedLines, showsChoices } from "../verdict/cues.ts";

/**
 * Whether a menu has not taken `text` as a choice or a search, so that an Enter would pick an item that nobody meant. Keys
 * such as j and k inside a word may have moved the selection, which makes it no better.
 */
export function isIgnoredByMenu(text: string, before: Frame, after: Frame): boolean {
  if (text === "" || !showsChoices(before) || mayAskForSecret(before) || findMessageField(before)) return false;
  const wordsOf = (line: string): string =>
    ` ${line
      .toLowerCase()
      .replace(/[^\p{L}\p{N}]+/gu, " ")
      .trim()}`;
  const wanted = wordsOf(text);
  if (wanted !== " " && selectedLines(after).some((line) => wordsOf(line).includes(wanted))) return false;
  const isOneKey = new Set(text).size === 1 || /^\d+$/.test(text);
  if (isOneKey || wanted === " ") return JSON.stringify(before) === JSON.stringify(after);
  return wordsOf(before.lines.join(" ")) === wordsOf(after.lines.join(" "));
}
