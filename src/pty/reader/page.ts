import { LIMITS } from "../../protocol/limits.ts";
import type { Size } from "../../protocol/terminal.ts";
import { type Cells, erase, overwrite, toCells } from "./cells.ts";

/** Receives a line that can no longer change. Lines count from 1. */
export type LineSink = (text: string, number: number) => void;

const END = -1;
/** What zsh and fish print, before a row of spaces, after output that lacks its final line end. */
const NO_NEWLINE_SIGN = /^[%#⏎¶]$/;

/**
 * The last screenful of lines, which a program can still redraw, and a cursor among them. Unlike a screen's rows,
 * lines never wrap, and they keep their tabs and trailing spaces.
 */
export class Page {
  size: Size;
  sink: LineSink;
  /** The number of the first line that is still open. */
  first = 1;
  #lines = [""];
  #row = 0;
  /** A column, or END while text is only being appended, which needs no widths. */
  #col = END;
  /** The cursor's line while it is being drawn over. */
  #cells: Cells | undefined;
  /** Where on a wrapped line the last carriage return came from. It goes to the line's start, not the row's. */
  #returnedFrom: number | undefined;
  /** Which of a wrapped line's rows the cursor is on, where its column no longer tells. */
  #wrap: number | undefined;
  #savedCol = 0;

  constructor(size: Size, sink: LineSink) {
    this.size = size;
    this.sink = sink;
  }

  get cursorLine(): number {
    return this.first + this.#row;
  }

  get lines(): readonly string[] {
    if (this.#cells) this.#lines[this.#row] = this.#cells.join("");
    return this.#lines;
  }

  /** The cursor is at the start of an empty last line. */
  get isAtEnd(): boolean {
    return this.#col === 0 && !this.#cells && this.#row === this.#lines.length - 1 && this.#lines[this.#row] === "";
  }

  clone(): Page {
    const copy = new Page(this.size, this.sink);
    copy.first = this.first;
    copy.#lines = [...this.lines];
    copy.#row = this.#row;
    copy.#col = this.#col;
    copy.#cells = this.#cells && [...this.#cells];
    copy.#returnedFrom = this.#returnedFrom;
    copy.#wrap = this.#wrap;
    copy.#savedCol = this.#savedCol;
    return copy;
  }

  print(text: string): void {
    const line = this.#lines[this.#row] ?? "";
    const room = LIMITS.lineLength - (this.#cells?.length ?? line.length);
    if (text.length > room && (this.#col === END || this.#col >= LIMITS.lineLength)) {
      if (room > 0) this.print(text.slice(0, room));
      this.newLine();
      this.print(text.slice(Math.max(room, 0)));
    } else if (!this.#cells && (this.#col === END || (this.#col === 0 && line === ""))) {
      this.#lines[this.#row] = line + text;
      this.#col = END;
    } else {
      this.#resumeAfterForcedWrap();
      this.#col = overwrite(this.#edit(), this.#col, text);
    }
    this.#returnedFrom = this.#wrap = undefined;
  }

  /** Adds whole lines, while `isAtEnd`. */
  append(lines: readonly string[]): void {
    const all = this.#lines.slice(0, -1).concat(lines, "");
    const leaving = Math.max(0, all.length - this.size.rows);
    for (let index = 0; index < leaving; index++) this.sink(all[index] ?? "", this.first++);
    this.#lines = all.slice(leaving);
    this.#row = this.#lines.length - 1;
  }

  newLine(): void {
    this.#goToRow(this.#row + 1);
    this.#col = 0;
  }

  carriageReturn(): void {
    this.#returnedFrom ??= this.#col;
    this.#col = (this.#wrap ?? 0) * this.size.cols;
  }

  /** Moves along the line, but not past the right margin. */
  moveBy(columns: number): void {
    this.#edit();
    this.#resumeAfterForcedWrap();
    const margin = Math.max(this.#col, this.#rowStart() + this.size.cols - 1);
    this.#col = Math.max(0, Math.min(this.#col + Math.min(columns, this.size.cols), margin));
  }

  /** Moves to a column of the screen's row. */
  moveTo(col: number): void {
    if (col === 0) {
      this.carriageReturn();
      return;
    }
    this.#col = this.#rowStart() + Math.min(col, this.size.cols - 1);
    this.#returnedFrom = undefined;
  }

  saveColumn(): void {
    this.#edit();
    this.#savedCol = this.#col;
  }

  restoreColumn(): void {
    this.#col = this.#savedCol;
    this.#returnedFrom = this.#wrap = undefined;
  }

  /** Moves by rows of the screen, of which a long line takes several. */
  moveRows(count: number): void {
    const { cols, rows } = this.size;
    let wrap = this.#rowStart() / cols;
    const col = this.#returnedFrom === undefined ? Math.max(0, this.#col - wrap * cols) : 0;
    for (let left = Math.min(Math.abs(count), rows); left > 0; left--) {
      if (count < 0 && wrap === 0 && this.#row === 0) break;
      if (count < 0 ? wrap > 0 : wrap < this.#lastWrap()) {
        wrap += Math.sign(count);
      } else {
        this.#goToRow(this.#row + Math.sign(count));
        wrap = count < 0 ? this.#lastWrap() : 0;
      }
    }
    this.#col = wrap * cols + col;
    this.#wrap = wrap;
    this.#returnedFrom = undefined;
  }

  /** `part` is as in the erase-in-line sequence: 0 to the end, 1 to the cursor, 2 all. */
  eraseInLine(part: number): void {
    if (part === 0 && this.#col === END) return;
    this.#resumeAfterForcedWrap();
    const cells = this.#edit();
    // A program that erases a line it has just written means all of it, however that has wrapped.
    const rowStart = (this.#wrap ?? 0) * this.size.cols;
    if (part === 2) this.#wrap = this.#rowStart() / this.size.cols;
    const start = part === 0 ? this.#col : rowStart;
    erase(cells, start, part === 1 ? this.#col + 1 : Number.POSITIVE_INFINITY);
  }

  eraseBelow(): void {
    this.eraseInLine(0);
    this.#lines.length = this.#row + 1;
  }

  /** Takes `removed` cells out at the cursor and puts `inserted` spaces in. What passes the last row's margin is lost. */
  splice(removed: number, inserted: number): void {
    const cells = this.#edit();
    const spaces = Array<string>(Math.min(inserted, this.size.cols)).fill(" ");
    const margin = (this.#lastWrap() + 1) * this.size.cols;
    if (this.#col < cells.length) cells.splice(this.#col, removed, ...spaces);
    erase(cells, margin, Number.POSITIVE_INFINITY);
  }

  eraseCells(count: number): void {
    erase(this.#edit(), this.#col, this.#col + count);
  }

  /** Goes to an empty line below all the others. */
  startFreshLine(): void {
    const lines = this.lines;
    this.#goToRow(lines.at(-1) === "" ? lines.length - 1 : lines.length);
    this.#col = 0;
  }

  #edit(): Cells {
    this.#cells ??= toCells(this.#lines[this.#row] ?? "");
    if (this.#col === END) this.#col = this.#cells.length;
    if (this.#returnedFrom === END) this.#returnedFrom = this.#cells.length;
    return this.#cells;
  }

  /** The column at which the screen's row of the cursor begins. */
  #rowStart(): number {
    const { length } = this.#edit();
    if (this.#wrap !== undefined) return this.#wrap * this.size.cols;
    const col = this.#returnedFrom ?? this.#col;
    const pendingWrap = col > 0 && col === length;
    return Math.floor((pendingWrap ? col - 1 : col) / this.size.cols) * this.size.cols;
  }

  #lastWrap(): number {
    return Math.floor(Math.max(0, this.#edit().length - 1) / this.size.cols);
  }

  /** Line editors get onto the next row by printing spaces past the right margin, and then a carriage return. */
  #resumeAfterForcedWrap(): void {
    const cells = this.#edit();
    const { cols } = this.size;
    const from = this.#returnedFrom ?? 0;
    if (this.#col !== 0 || from <= cols || cells[from - 1] !== " ") return;
    const textEnd = cells.findLastIndex((cell) => cell !== " ") + 1;
    if (from - textEnd >= cols - 2 && NO_NEWLINE_SIGN.test(cells[textEnd - 1] ?? "")) {
      cells.length = textEnd - 1;
      this.newLine();
    } else if (from % cols === 1) {
      this.#col = from - 1;
      this.#returnedFrom = undefined;
    }
  }

  #goToRow(row: number): void {
    if (this.#cells) this.#lines[this.#row] = this.#cells.join("");
    this.#cells = this.#returnedFrom = this.#wrap = undefined;
    this.#row = row;
    if (row === this.#lines.length) this.#lines.push("");
    while (this.#lines.length > this.size.rows && this.#row > 0) {
      this.sink(this.#lines.shift() ?? "", this.first++);
      this.#row--;
    }
  }
}
