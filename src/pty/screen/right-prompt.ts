import { advance } from "../reader/cells.ts";

/** A right-hand prompt ends at most this many columns before the margin. */
const MAX_INDENT = 3;

/**
 * `line` without the prompt that a line editor has put at its right margin. That prompt follows the widest gap after
 * `cursor`, which is an index into the line.
 */
export function withoutRightPrompt(line: string, cursor: number, cols: number): string {
  const text = line.trimEnd();
  const width = advance(0, text);
  if (width < cols - MAX_INDENT || width > cols + MAX_INDENT) return line;
  const [gap] = [...text.slice(cursor).matchAll(/ {3,}/g)].sort((one, other) => other[0].length - one[0].length);
  return gap ? text.slice(0, cursor + gap.index) : line;
}
