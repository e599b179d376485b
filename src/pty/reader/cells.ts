import { eastAsianWidth } from "get-east-asian-width";

const TAB_STOP = 8;
const ZERO_WIDTH = /[\p{Mn}\p{Me}\p{Cf}]/u;
/** No script stacks more marks than this on one letter. */
const MAX_CELL_LENGTH = 64;
/** Every character before this one takes one column, except the tab. */
const FIRST_MARK = 0x300;
const NOT_ONE_COLUMN = /[^ -\u02ff]/;
/** A cache of character widths for the first two planes of Unicode, emoji included. -1 means not looked up yet. */
const knownWidths = new Int8Array(0x20000).fill(-1);
/** Fills the cells that a tab or a wide character covers after its first. */
const COVERED = "";

/** A line of text by columns, for the moments when a program draws over it. */
export type Cells = string[];

export function toCells(text: string): Cells {
  const cells: Cells = [];
  overwrite(cells, 0, text);
  return cells;
}

/** Whether each character of `text` takes one column, so that it can be cut by columns without making cells. */
export function isNarrow(text: string): boolean {
  return !NOT_ONE_COLUMN.test(text);
}

/** The column after `text`, when it is added to the end of a line that is `col` columns wide. */
export function advance(col: number, text: string): number {
  if (!NOT_ONE_COLUMN.test(text)) return col + text.length;
  let at = col;
  for (let index = 0; index < text.length; index++) {
    const unit = text.charCodeAt(index);
    if (unit < FIRST_MARK) {
      at += unit === 0x09 ? TAB_STOP - (at % TAB_STOP) : 1;
      continue;
    }
    const code = text.codePointAt(index) as number;
    if (code > 0xffff) index++;
    // A mark with no letter before it takes a column of its own.
    at = Math.max(1, at + widthOf(code));
  }
  return at;
}

/** The text of a line's first `col` columns. */
export function textBefore({ text, width }: { text: string; width: number }, col: number): string {
  return col >= width ? text + " ".repeat(col - width) : toCells(text).slice(0, col).join("");
}

/** Draws `text` from `col` on, and returns the column after it. */
export function overwrite(cells: Cells, col: number, text: string): number {
  let at = col;
  for (const character of text) {
    const width = character === "\t" ? TAB_STOP - (at % TAB_STOP) : widthOf(character.codePointAt(0) as number);
    if (width === 0 && at > 0 && at <= cells.length) {
      if ((cells[at - 1]?.length ?? 0) < MAX_CELL_LENGTH) cells[at - 1] += character;
      continue;
    }
    // A tab over existing text only moves the cursor.
    if (character !== "\t" || at >= cells.length) {
      blank(cells, at, at + width);
      while (cells.length < at) cells.push(" ");
      for (let offset = 0; offset < Math.max(width, 1); offset++) cells[at + offset] = offset ? COVERED : character;
    }
    at += Math.max(width, 1);
  }
  return at;
}

/** Erases the columns from `start` up to `end`. What is erased at the end of the line leaves no spaces. */
export function erase(cells: Cells, start: number, end: number): void {
  blank(cells, start, end);
  if (end >= cells.length) cells.length = Math.min(cells.length, start);
}

/** Turns the columns into spaces, along with the rest of any tab or wide character that they cut. */
function blank(cells: Cells, start: number, end: number): void {
  let from = start;
  let to = Math.min(end, cells.length);
  while (from > 0 && cells[from] === COVERED) from--;
  while (cells[to] === COVERED) to++;
  for (let at = from; at < to; at++) cells[at] = " ";
}

function widthOf(code: number): number {
  if (code < FIRST_MARK) return 1;
  const known = knownWidths[code] ?? -1;
  if (known >= 0) return known;
  const width = ZERO_WIDTH.test(String.fromCodePoint(code)) ? 0 : eastAsianWidth(code);
  knownWidths[code] = width;
  return width;
}
