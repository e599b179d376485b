/**
 * The cursor within one line, and all that it can do there without moving to another.
 *
 * Most text is only ever appended, so a line stays a string until something draws over it. Only then, and unless it
 * is simple, is it split into cells. Columns count from the start of the line, not of the screen's row, so a line that wraps stays in one piece.
 *
 * The pen differs from a terminal in one way. A program that returns to the start of a line which it has just
 * printed, to redraw or erase it, means the whole line even if that has wrapped. A terminal would leave the first rows
 * of every frame behind, and a progress bar that is too wide would flood the output.
 */
import { LIMITS } from "../../protocol/limits.ts";
import { advance, type Cells, erase, isNarrow, overwrite, toCells } from "./cells.ts";
import type { Line } from "./line.ts";

/** What zsh and fish print, before a row of spaces, after output that lacks its final line end. */
const NO_NEWLINE_SIGN = /^[%#⏎¶]$/;

const SPACES = " ".repeat(LIMITS.cols);

export class Pen {
  readonly line: Line;
  readonly #cols: number;
  /** The row of the line, from 0, on which the pen was put down. The pen never goes back above that row. */
  readonly #firstRow: number;
  #row: number;
  #col: number;
  /** The line's cells while it is being drawn over. The line's `text` is then out of date until `flush`. */
  #cells: Cells | undefined;
  /** The column that a carriage return came from, until something else happens. */
  #returnedFrom: number | undefined;
  /** The lowest row from which the pen has gone back up. A terminal's cursor would have stayed on that row. */
  #rewoundFrom = 0;

  constructor(line: Line, cols: number, row: number, column: number) {
    this.line = line;
    this.#cols = cols;
    this.#firstRow = this.#row = row;
    this.#col = row * cols + column;
  }

  /** The row of the line on which a terminal has its cursor. */
  get row(): number {
    return Math.max(this.#row, this.#rewoundFrom);
  }

  /** The column of the screen. */
  get column(): number {
    return Math.min(this.#col - this.#row * this.#cols, this.#cols - 1);
  }

  /** The column within the whole line. */
  get offset(): number {
    return this.#col;
  }

  get hasRewound(): boolean {
    return this.#rewoundFrom > 0;
  }

  /** Whether the line is short, with one character for each column. Editing its text is then cheaper than cells. */
  get #isSimple(): boolean {
    const { width, text, narrowText } = this.line;
    return !this.#cells && width <= this.#cols && (text === narrowText || isNarrow(text));
  }

  /** A pen in the same state on `line`, which is a copy of this pen's line after a `flush`. */
  clone(line: Line): Pen {
    const copy = new Pen(line, this.#cols, this.#firstRow, 0);
    copy.#row = this.#row;
    copy.#col = this.#col;
    copy.#cells = this.#cells && [...this.#cells];
    copy.#returnedFrom = this.#returnedFrom;
    copy.#rewoundFrom = this.#rewoundFrom;
    return copy;
  }

  /** A pen in the same place on `rest`, which is the part of this pen's line after its first `rows` rows. */
  continueOn(rest: Line, rows: number): Pen {
    const pen = new Pen(rest, this.#cols, Math.max(0, this.#firstRow - rows), 0);
    pen.#row = this.#row - rows;
    pen.#col = this.#col - rows * this.#cols;
    return pen;
  }

  /** Brings the line's text up to date. */
  flush(): void {
    if (this.#cells) this.line.text = this.#cells.join("");
  }

  /** Flushes and drops the cells. Call it before other code changes the line. */
  release(): void {
    this.flush();
    this.#cells = undefined;
  }

  print(text: string): void {
    const { line } = this;
    this.#rewind();
    if (!this.#cells && this.#col === line.width) {
      line.text += text;
      line.width = this.#col = advance(this.#col, text);
    } else if (this.#col <= SPACES.length && this.#isSimple && isNarrow(text)) {
      const start = this.#col;
      line.text = line.narrowText = withText(line.text, start, text);
      line.width = line.text.length;
      this.#col = start + text.length;
    } else {
      const cells = this.#edit();
      this.#col = overwrite(cells, this.#col, text);
      line.width = cells.length;
    }
    if (line.wraps) this.#row = Math.max(this.#row, Math.ceil(this.#col / this.#cols) - 1);
  }

  /** After the line has wrapped onto its row `row`, keeps the part of that row's `old` text that it did not cover. */
  showThrough(row: number, old: string): void {
    const cells = this.#edit();
    const covered = cells.length - row * this.#cols;
    const showing = toCells(old);
    erase(showing, 0, covered);
    cells.push(...showing.slice(covered));
    this.line.width = cells.length;
  }

  carriageReturn(): void {
    this.#returnedFrom ??= this.#col;
    this.#col = this.#row * this.#cols;
  }

  /** Moves along the line, but not past the right margin. */
  moveBy(columns: number): void {
    const margin = Math.max(this.#col, (this.#row + 1) * this.#cols - 1);
    this.#col = Math.max(this.#firstRow * this.#cols, Math.min(this.#col + columns, margin));
    this.#returnedFrom = undefined;
    if (this.#col < this.#row * this.#cols) this.#goBackTo(Math.floor(this.#col / this.#cols));
  }

  /** Moves to a column of the screen. */
  moveTo(column: number): void {
    this.carriageReturn();
    if (column > 0) this.moveBy(column);
  }

  /** `part` is as in the erase-in-line sequence: 0 from the cursor on, 1 up to the cursor, 2 all. */
  erase(part: number): void {
    this.#rewind();
    const start = part === 0 ? this.#col : this.#firstRow * this.#cols;
    if (part === 2 && this.#row > this.#firstRow) this.#rewoundFrom = this.row;
    if (start < this.line.width) this.#erase(start, part === 1 ? this.#col + 1 : Number.POSITIVE_INFINITY);
  }

  eraseCells(count: number): void {
    this.#rewind();
    this.#erase(this.#col, Math.min(this.#col + count, (this.#row + 1) * this.#cols));
  }

  /** Takes `removed` cells out and puts `inserted` spaces in. What is pushed past the margin is lost. */
  splice(removed: number, inserted: number): void {
    this.#rewind();
    const cells = this.#edit();
    const margin = this.line.wraps ? (this.#row + 1) * this.#cols : Math.max(cells.length, this.#cols);
    const laterRows = cells.splice(margin);
    const spaces = Array<string>(Math.min(inserted, this.#cols)).fill(" ");
    if (this.#col < cells.length) cells.splice(this.#col, removed, ...spaces);
    this.#erase(margin, Number.POSITIVE_INFINITY);
    if (laterRows.length === 0) return;
    this.#cells = cells.concat(Array<string>(margin - cells.length).fill(" "), laterRows);
    this.line.width = this.#cells.length;
  }

  /**
   * A shell gets to a fresh row by printing a sign, enough spaces to wrap, and a carriage return. If that has just
   * happened, removes the sign and the spaces, and returns true.
   */
  takeNoNewlineSign(): boolean {
    if (!this.#hasReturnedAfterPadding()) return false;
    const cells = this.#edit();
    const textEnd = cells.findLastIndex((cell) => cell !== " ") + 1;
    if ((this.#returnedFrom ?? 0) - textEnd < this.#cols - 2) return false;
    if (!NO_NEWLINE_SIGN.test(cells[textEnd - 1] ?? "")) return false;
    this.#erase(textEnd - 1, Number.POSITIVE_INFINITY);
    return true;
  }

  #hasReturnedAfterPadding(): boolean {
    const from = this.#returnedFrom ?? 0;
    return from > this.#cols && this.#edit()[from - 1] === " ";
  }

  /** Drawing right after a carriage return starts over at the beginning of the line. */
  #rewind(): void {
    if (this.#returnedFrom === undefined) return;
    // Line editors get onto the next row with one space past the margin and a carriage return, and mean to stay there.
    const forcedWrap = this.#returnedFrom % this.#cols === 1 && this.#hasReturnedAfterPadding();
    this.#returnedFrom = undefined;
    if (forcedWrap || this.#row === this.#firstRow) return;
    this.#goBackTo(this.#firstRow);
    this.#col = this.#firstRow * this.#cols;
  }

  #goBackTo(row: number): void {
    this.#rewoundFrom = this.row;
    this.#row = row;
  }

  #erase(start: number, end: number): void {
    if (this.#isSimple && end >= this.line.width) {
      this.line.text = this.line.narrowText = this.line.text.slice(0, start);
      this.line.width = this.line.text.length;
      return;
    }
    const cells = this.#edit();
    erase(cells, start, end);
    this.line.width = cells.length;
  }

  #edit(): Cells {
    this.#cells ??= toCells(this.line.text);
    return this.#cells;
  }
}

function withText(line: string, column: number, text: string): string {
  if (column >= line.length) return line + SPACES.slice(0, column - line.length) + text;
  return line.slice(0, column) + text + line.slice(column + text.length);
}
