import type { Pattern } from "../../patterns/pattern.ts";
import type { OpenLine } from "../../pty/reader/output-reader.ts";
import type { CommandLines } from "./command-lines.ts";

/** Without a pattern, every line of the range is a match. */
export interface Selection {
  from?: number;
  to?: number;
  pattern?: Pattern;
  /** How many matches are wanted. */
  head?: number;
  /** How many lines of the range are wanted on each side of a match. */
  context?: number;
  /** A match before the range, whose context may reach into it. */
  lastMatch?: number;
  signal?: AbortSignal;
}

/** Gives `take` the matches and their context, each line once and in order, until it returns false. */
export async function selectLines(
  lines: CommandLines,
  selection: Selection,
  take: (line: OpenLine, isMatch: boolean) => boolean,
): Promise<void> {
  const { from = 1, to = Number.POSITIVE_INFINITY, context = 0, pattern, lastMatch, signal } = selection;
  let wanted = selection.head ?? Number.POSITIVE_INFINITY;
  /** The last line of the latest match's context. */
  let owedTo = lastMatch === undefined ? 0 : lastMatch + context;
  /** The latest lines that were not taken. They are the context before the next match. */
  let before: OpenLine[] = [];
  if (from > to || (wanted === 0 && owedTo < from)) return;
  for await (const batch of lines.from(from)) {
    const inRange = batch.filter(({ number }) => number <= to);
    const found = await pattern?.match(
      inRange.map(({ text }) => text),
      signal,
    );
    const matches = found && new Set(found.map(([index]) => index));
    for (const [index, line] of inRange.entries()) {
      const isMatch = wanted > 0 && (matches?.has(index) ?? true);
      if (!isMatch && line.number > owedTo) {
        if (context > 0 && before.push(line) > context) before.shift();
        continue;
      }
      if (!before.every((earlier) => take(earlier, false))) return;
      before = [];
      if (isMatch) [wanted, owedTo] = [wanted - 1, line.number + context];
      if (!take(line, isMatch) || (wanted === 0 && line.number >= owedTo)) return;
    }
    if (inRange.length < batch.length) return;
  }
}
