import { advance, toCells } from "./cells.ts";

/** One line of output. Unlike a row of the screen, it has any length and keeps its tabs and trailing spaces. */
export interface Line {
  /** Identifies the line. Unlike its number, the id stays the same when lines are inserted and deleted above. */
  id: number;
  text: string;
  /** The last text known to take one column for each character. While `text` equals it, no check is needed. */
  narrowText: string;
  /** The columns that the text takes. */
  width: number;
  /** The rows of the screen that the line takes. */
  rows: number;
  /** How many of the line's first rows have scrolled out of the program's reach. `rows` does not count them. */
  rowsGone: number;
  /** Whether a line end was printed. An empty line without one is only an unused row, and is not output. */
  ended: boolean;
  /** False if the line was printed with automatic wrapping off, and so takes one row whatever its width. */
  wraps: boolean;
}

let lastId = 0;

export function createId(): number {
  return ++lastId;
}

export function createLine(text = "", ended = false, width: number = advance(0, text)): Line {
  return { id: createId(), text, narrowText: "", width, rows: 1, rowsGone: 0, ended, wraps: true };
}

export function unusedRows(count: number): Line[] {
  return Array.from({ length: count }, () => createLine());
}

export function isUsed(line: Line): boolean {
  return line.ended || line.text !== "";
}

/** The rows that a line has been given, counting those that are gone. */
export function heightOf(line: Line): number {
  return line.rowsGone + line.rows;
}

/** The rows that the whole text needs on a screen of `cols` columns. */
export function rowsNeeded(line: Line, cols: number): number {
  return line.wraps && line.width > cols ? Math.ceil(line.width / cols) : 1;
}

/** Shortens a wrapped line to its first `count` rows, counting those that are gone, and returns the rest. */
export function splitLine(line: Line, count: number, cols: number): Line {
  const cells = toCells(line.text);
  const rest = createLine(cells.splice(count * cols).join(""));
  rest.ended = line.ended && rest.text !== "";
  rest.rows = heightOf(line) - count;
  line.text = cells.join("");
  line.width = cells.length;
  line.rows -= rest.rows;
  return rest;
}
