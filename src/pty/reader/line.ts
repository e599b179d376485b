import { advance, toCells } from "./cells.ts";

/** One line of output. Unlike a row of the screen, it has any length and keeps its tabs and trailing spaces. */
export interface Line {
  /** Stays the same while lines are inserted and deleted above this one, which its number does not. */
  id: number;
  text: string;
  /** A text that is known to take a column for each character. While it is the line's, that need not be checked. */
  narrowText: string;
  /** The columns that the text takes. */
  width: number;
  /** The rows of the screen that it takes. */
  rows: number;
  /** How many more of its rows, the first ones, have scrolled out of the program's reach. */
  rowsGone: number;
  /** A line end was printed on it. An empty line without one is only an unused row, and is no part of the output. */
  ended: boolean;
  /** False if it was printed with automatic wrapping off, and so takes one row whatever its width. */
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
