import { LIMITS } from "../../protocol/limits.ts";
import { checkLimit, FileError } from "../file-error.ts";

/** From 1, both ends included. */
export interface LineRange {
  startLine?: number;
  endLine?: number;
}

export function checkRange({ startLine = 1, endLine = 1 }: LineRange): void {
  if (![startLine, endLine].every((line) => Number.isInteger(line) && line >= 1)) {
    throw new FileError("invalid", "A line number is a whole number, at least 1");
  }
}

export function withLineFeeds(text: string): string {
  return text.replace(/\r\n?/g, "\n");
}

async function* streamWithLineFeeds(texts: AsyncIterable<string>): AsyncGenerator<string> {
  let afterReturn = false;
  for await (const text of texts) {
    if (text === "") continue;
    yield withLineFeeds(afterReturn && text.startsWith("\n") ? text.slice(1) : text);
    afterReturn = text.endsWith("\r");
  }
}

/**
 * Counts every line and keeps only those in the range. Once it has more than `enough` characters, it keeps no more. With
 * `mayStop` it then reads no further, nor past the range, so `totalLines` is only the count so far.
 */
export async function selectLines(
  texts: AsyncIterable<string>,
  { startLine = 1, endLine = Number.POSITIVE_INFINITY }: LineRange,
  { enough = Number.POSITIVE_INFINITY, mayStop = false } = {},
): Promise<{ content: string; totalLines: number; hasStopped?: boolean }> {
  let content = "";
  let line = 1;
  let totalLines = 0;
  for await (const text of streamWithLineFeeds(texts)) {
    let from: number | undefined;
    let to = 0;
    for (let start = 0; start < text.length; ) {
      const feed = text.indexOf("\n", start);
      const end = feed < 0 ? text.length : feed + 1;
      if (line >= startLine && line <= endLine) [from, to] = [from ?? start, end];
      totalLines = feed < 0 ? line : line++;
      start = end;
    }
    if (content.length <= enough) content += text.slice(from, to);
    if (mayStop && (content.length > enough || line > endLine)) return { content, totalLines, hasStopped: true };
    checkLimit("The length of the lines asked for", content.length, LIMITS.fileTextBytes);
  }
  return { content, totalLines };
}

/** Yields batches of lines, without line ends. Of a line over the limit, only the start is kept. */
export async function* splitLines(texts: AsyncIterable<string>): AsyncGenerator<string[]> {
  let unfinished = "";
  for await (const text of streamWithLineFeeds(texts)) {
    const lines = text.split("\n");
    lines[0] = unfinished.length < LIMITS.fileTextBytes ? unfinished + lines[0] : unfinished;
    unfinished = lines.pop() ?? "";
    yield lines;
  }
  if (unfinished !== "") yield [unfinished];
}
