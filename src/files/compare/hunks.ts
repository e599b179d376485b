import { diffArrays } from "diff";

const CONTEXT_LINES = 3;
/** Longer lines get no marked words, since finding those takes up to the square of a line's length. */
const MAX_MARKED_LENGTH = 4096;
const WORD = /[\p{L}\p{M}\p{N}_]+|\s+|./gsu;

export interface Comparison {
  original: string[];
  revised: string[];
  ignoreWhitespace: boolean;
}

export interface Hunk {
  /** As in a unified diff. */
  header: string;
  lines: HunkLine[];
}

interface HunkLine {
  type: "context" | "removed" | "added";
  oldNumber: number | null;
  newNumber: number | null;
  content: string;
  /** A context line as the revised text has it. Its whitespace may differ. */
  revisedContent?: string;
  /** The content in pieces. `changed` marks the words that differ from the matching line on the other side. */
  segments: { text: string; changed: boolean }[];
}

export function hunksOf(comparison: Comparison): Hunk[] {
  const lines = align(comparison);
  const isNearChange = (index: number): boolean =>
    lines.slice(Math.max(0, index - CONTEXT_LINES), index + CONTEXT_LINES + 1).some(({ type }) => type !== "context");
  const groups: { before: HunkLine | undefined; lines: HunkLine[] }[] = [];
  for (const [index, line] of lines.entries()) {
    if (!isNearChange(index)) continue;
    if (index === 0 || !isNearChange(index - 1)) groups.push({ before: lines[index - 1], lines: [] });
    groups.at(-1)?.lines.push(line);
  }
  return groups.map(({ before, lines }) => {
    const range = (side: "oldNumber" | "newNumber"): string => {
      const numbers = lines.flatMap((line) => line[side] ?? []);
      return `${numbers[0] ?? before?.[side] ?? 0},${numbers.length}`;
    };
    return { header: `@@ -${range("oldNumber")} +${range("newNumber")} @@`, lines };
  });
}

/** Every line of both texts, in the order of a diff. */
function align({ original, revised, ignoreWhitespace }: Comparison): HunkLine[] {
  const key = (line: string): string => (ignoreWhitespace ? line.replace(/\s+/g, "") : line);
  const lines: HunkLine[] = [];
  let [oldCount, newCount] = [0, 0];
  const add = (type: HunkLine["type"], count: number): void => {
    for (let left = count; left > 0; left--) {
      const [oldNumber, newNumber] = [type === "added" ? null : ++oldCount, type === "removed" ? null : ++newCount];
      const content = (type === "added" ? revised[newCount - 1] : original[oldCount - 1]) ?? "";
      const revisedContent = type === "context" ? revised[newCount - 1] : undefined;
      lines.push({
        type,
        oldNumber,
        newNumber,
        content,
        revisedContent,
        segments: [{ text: content, changed: false }],
      });
    }
  };
  for (const [oldIndex, newIndex] of commonLines(original.map(key), revised.map(key))) {
    const [start, removed, added] = [lines.length, oldIndex - oldCount, newIndex - newCount];
    add("removed", removed);
    add("added", added);
    for (let pair = start; pair < start + Math.min(removed, added); pair++)
      markWords(lines[pair], lines[pair + removed]);
    if (oldIndex < original.length) add("context", 1);
  }
  return lines;
}

/**
 * The pair of indexes of each line that both texts keep, and last the pair of the texts' lengths. A diff takes
 * quadratic time, so it is given only the lines that occur on both sides. Two unrelated files then cost next to
 * nothing.
 */
function commonLines(original: string[], revised: string[]): [number, number][] {
  const shared = (lines: string[], others: Set<string>): { text: string; index: number }[] =>
    lines.flatMap((text, index) => (others.has(text) ? { text, index } : []));
  const [olds, news] = [shared(original, new Set(revised)), shared(revised, new Set(original))];
  const pairs: [number, number][] = [];
  let oldCount = 0;
  for (const { added, removed, value } of diffArrays(olds, news, { comparator: (a, b) => a.text === b.text })) {
    if (removed) oldCount += value.length;
    // For a common part, `value` holds the revised side's lines.
    else if (!added) for (const { index } of value) pairs.push([olds[oldCount++]?.index ?? 0, index]);
  }
  return [...pairs, [original.length, revised.length]];
}

function markWords(removed: HunkLine | undefined, added: HunkLine | undefined): void {
  if (!removed || !added || Math.max(removed.content.length, added.content.length) > MAX_MARKED_LENGTH) return;
  const changes = diffArrays<string>(removed.content.match(WORD) ?? [], added.content.match(WORD) ?? []);
  const without = (side: "added" | "removed"): HunkLine["segments"] =>
    changes.flatMap((part) => (part[side] ? [] : { text: part.value.join(""), changed: part.added || part.removed }));
  removed.segments = without("added");
  added.segments = without("removed");
}
