import type { Frame } from "../../pty/screen/frame.ts";
import { findMessageField } from "../verdict/chat-cues.ts";

/** How much of a message has to be on its first line, which may be wrapped early. */
const OPENING_LENGTH = 16;
const DECORATION = /^[\s\u2500-\u259f]*$/;
/** Text behind a wide gap, which is a side panel or a note such as the time. */
const BESIDE = /(?<=\S)\s{3,}.*/;

export interface Message {
  text: string;
  /** The sign in front of the field into which the message was typed, if there was one. */
  sign: string | undefined;
}

export interface ChatAnswer {
  lines: string[];
  /** The message was found above `lines`. If not, they are the whole screen, which may be too little or too much. */
  isWhole: boolean;
}

/** The lines of a chat's screen between the latest echo of `message` and the field. */
export function findAnswer(frame: Frame, message: Message): ChatAnswer {
  const field = findMessageField(frame);
  const signs = [field?.sign, message.sign].filter((sign) => sign !== undefined);
  let end = field?.line ?? frame.lines.length;
  while (field && frame.lines[end - 1]?.startsWith(field.sign)) end--;
  const lines = frame.lines.slice(0, end);

  const signOf = (line: string): string => signs.find((sign) => line.startsWith(sign)) ?? "";
  /** The start of `text`, as far as the line shows it. Undefined if the line shows something else. */
  const partOf = (text: string, line = ""): string | undefined => {
    const words = line.slice(signOf(line).length);
    return [words, words.replace(BESIDE, "")].map(squeeze).find((part) => text.startsWith(part));
  };
  let rest = squeeze(message.text);
  const least = Math.min(OPENING_LENGTH, squeeze(message.text.trim().replace(/[\r\n].*/s, "")).length);
  const echo = lines.findLastIndex((line) => signOf(line) !== "" && (partOf(rest, line)?.length ?? 0) >= least);
  // Some interfaces pin the message to the top row while its answer scrolls below.
  if (echo <= 0) return { lines: tidy(lines.slice(echo + 1)), isWhole: false };

  let start = echo;
  for (; start < end && rest !== ""; start++) {
    const part = partOf(rest, lines[start]);
    if (part === undefined) break;
    rest = rest.slice(part.length);
  }
  return { lines: tidy(lines.slice(start)), isWhole: true };
}

/** Removes the borders around the lines, and the empty rows that fill a tall screen. */
function tidy(lines: readonly string[]): string[] {
  const hasText = (line: string): boolean => !DECORATION.test(line);
  const inner = lines.slice(Math.max(0, lines.findIndex(hasText)), lines.findLastIndex(hasText) + 1);
  return inner.filter((_, index) => index < 2 || inner.slice(index - 2, index + 1).some(Boolean));
}

function squeeze(text: string): string {
  return text.replace(/\s+/g, "");
}
