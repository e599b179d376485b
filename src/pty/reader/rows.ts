/**
 * The lines on a screen, found and moved by row.
 *
 * Terminals scroll, insert and delete rows, but output is made of lines, and a long line takes several rows. So each
 * line knows its number of rows, and is cut in two only when a program changes some of its rows and not the others.
 *
 * Whatever scrolls out is kept, at either edge and from any region, although a terminal keeps only what leaves at the
 * very top. Lines that scroll out below a fixed heading wait here, so that the heading can still change and yet comes
 * before them in the output.
 */
import type { Size } from "../../protocol/terminal.ts";
import { advance } from "./cells.ts";
import { createLine, heightOf, isUsed, type Line, rowsNeeded, splitLine, unusedRows } from "./line.ts";

/** Past either limit, the lines that wait below a heading are output ahead of the heading. */
const MAX_WAITING = { lines: 1000, length: 1024 * 1024 };

const UNMEASURED = -1;

/** Receives a line that no program can reach any more. A line that was never on a screen has no id. */
export type Outlet = (text: string, id?: number) => void;

/** The rows that scroll, counted from 0. Both ends are included. */
export interface Region {
  top: number;
  bottom: number;
}

export class Rows {
  size: Size;
  readonly #outlet: Outlet;
  /** The lines on the screen. Their `rows` add up to its height. */
  #lines: Line[];
  #isMeasured = true;
  /** Lines that have scrolled out below a heading, the length of their text, and the row that they come before. */
  #waiting = { lines: [] as Line[], length: 0, row: 0 };

  constructor(size: Size, outlet: Outlet, lines: Line[] = unusedRows(size.rows)) {
    this.size = size;
    this.#outlet = outlet;
    this.#lines = lines;
  }

  get hasWaitingLines(): boolean {
    return this.#waiting.lines.length > 0;
  }

  clone(outlet: Outlet): Rows {
    const lines = this.#lines.map((line) => ({ ...line }));
    const copy = new Rows(this.size, outlet, lines);
    copy.#isMeasured = this.#isMeasured;
    copy.#waiting = { ...this.#waiting, lines: [...this.#waiting.lines] };
    return copy;
  }

  /** Every line that the outlet has not had, in the order of output. */
  all(): Line[] {
    const { lines, row } = this.#waiting;
    return lines.length > 0 ? this.#lines.toSpliced(this.#find(row).index, 0, ...lines) : [...this.#lines];
  }

  /** The line on `row`, and the row at which it starts. */
  at(row: number): { line: Line; start: number } {
    return this.#find(row);
  }

  /** Whether the rows from `row` down are all unused. */
  isUnusedFrom(row: number): boolean {
    for (let left = this.size.rows - row, index = this.#lines.length - 1; left > 0; left--, index--) {
      const line = this.#lines[index] as Line;
      if (isUsed(line) || line.rows > 1) return false;
    }
    return true;
  }

  /** Makes sure that a line starts at `row`, and returns its index. */
  cut(row: number): number {
    if (row >= this.size.rows) return this.#lines.length;
    const { line, start, index } = this.#find(row);
    if (start === row) return index;
    this.#lines.splice(index + 1, 0, splitLine(line, line.rowsGone + row - start, this.size.cols));
    return index + 1;
  }

  scrollUp({ top, bottom }: Region): void {
    const index = this.cut(top);
    if (bottom === this.size.rows - 1) this.#lines.push(createLine());
    else this.#lines.splice(this.cut(bottom + 1), 0, createLine());
    const line = this.#lines[index] as Line;
    if (top < this.#waiting.row) this.#waiting.row--;
    if (line.rows > 1) {
      line.rows--;
      line.rowsGone++;
    } else {
      if (index === 0) this.#lines.shift();
      else this.#lines.splice(index, 1);
      this.#keep(line, top);
    }
    if (this.#waiting.row === 0 && this.hasWaitingLines) this.#stopWaiting();
  }

  scrollDown({ top, bottom }: Region): void {
    const first = this.cut(top);
    this.#lines[first] = this.#withoutRowsGone(this.#lines[first] as Line, top);
    const last = this.cut(bottom);
    this.cut(bottom + 1);
    for (const line of this.#lines.splice(last, 1)) if (line.text !== "") this.#keep(line, top);
    this.#lines.splice(first, 0, createLine());
  }

  /** Deletes the first `count` rows of the region. The others move up. */
  delete({ top, bottom }: Region, count: number): void {
    const deleted = Math.min(count, bottom + 1 - top);
    this.erase(top, top + deleted);
    const [first, end] = [this.cut(top), this.cut(bottom + 1)];
    this.#lines.splice(end, 0, ...unusedRows(deleted));
    this.#lines.splice(first, deleted);
  }

  /** Makes the rows from `start` up to `end` unused, and returns the lines that stood there. */
  erase(start: number, end: number): Line[] {
    const first = this.cut(start);
    const erased = this.#lines.slice(first, this.cut(end)).map((line) => this.#withoutRowsGone(line, start));
    // A row keeps its id, so that a redraw with the same text does not count as new output.
    const blanks = erased.flatMap(({ id, rows }) => [{ ...createLine(), id }, ...unusedRows(rows - 1)]);
    this.#lines.splice(first, erased.length, ...blanks);
    return erased;
  }

  /** Gives the outlet the lines above row `end`, up to the last that has text, and leaves those rows unused. */
  handOver(end: number): void {
    const count = this.cut(end);
    const staying = this.#lines.slice(count);
    this.#lines.length = count;
    const leaving = this.all();
    const last = leaving.findLastIndex(({ text }) => text !== "");
    this.#lines = [...unusedRows(end), ...staying];
    this.#waiting = { lines: [], length: 0, row: 0 };
    for (const line of leaving.slice(0, last + 1)) this.#keep(line, 0);
  }

  /** Gives `row` to the line that ends above it, and returns the text that stood there. */
  wrapOnto(row: number): string {
    const { line, index } = this.#find(row - 1);
    const next = this.#lines[index + 1] as Line;
    const [old = next] = heightOf(next) > 1 ? this.erase(row, row + 1) : [];
    this.#lines.splice(index + 1, 1);
    line.rows++;
    return old.text;
  }

  /** Gives the last line `count` more rows, by scrolling the whole screen. */
  extend(count: number): void {
    (this.#lines.at(-1) as Line).rows += count;
    this.#dropFromTop(count);
  }

  /** Frees the rows that a shortened line no longer needs: its first rows with `fromTop`, else its last. */
  shrink(line: Line, fromTop: boolean): void {
    const needed = rowsNeeded(line, this.size.cols);
    if (fromTop) line.rowsGone = Math.max(0, Math.min(line.rowsGone, needed - line.rows));
    const spare = Math.min(line.rows - 1, heightOf(line) - needed);
    if (spare <= 0) return;
    line.rows -= spare;
    this.#lines.splice(this.#lines.indexOf(line) + (fromTop ? 0 : 1), 0, ...unusedRows(spare));
  }

  /**
   * Prints whole lines on the last row, which is unused, and scrolls after each. In a flood they will soon scroll off
   * the top, so they count as one row each until `measure` is called.
   */
  append(texts: readonly string[]): void {
    const passing = Math.max(0, texts.length - (this.size.rows - 1));
    this.#lines.pop();
    this.#dropFromTop(texts.length - passing);
    for (let index = 0; index < passing; index++) this.#outlet(texts[index] as string);
    for (let index = passing; index < texts.length; index++) {
      this.#lines.push(createLine(texts[index], true, UNMEASURED));
    }
    this.#lines.push(createLine());
    this.#isMeasured = false;
  }

  /** Gives appended lines their true number of rows, and returns how many more rows have therefore scrolled off. */
  measure(): number {
    if (this.#isMeasured) return 0;
    this.#isMeasured = true;
    let excess = 0;
    for (const line of this.#lines.filter(({ width }) => width === UNMEASURED)) {
      line.width = advance(0, line.text);
      line.rows = rowsNeeded(line, this.size.cols);
      excess += line.rows - 1;
    }
    this.#dropFromTop(excess);
    return excess;
  }

  /** Wraps the lines anew, and returns the row at which `anchor` then starts. `gain` says where new rows go. */
  resize(size: Size, anchor: Line, gain: "above" | "below"): number {
    this.size = size;
    const last = this.#lines.findLastIndex((line) => line === anchor || line.text !== "");
    const lines = this.#lines.slice(0, last + 1);
    let [height, start] = [0, 0];
    for (const line of lines) {
      if (line === anchor) start = height;
      line.rowsGone = 0;
      line.rows = rowsNeeded(line, size.cols);
      height += line.rows;
    }
    const spare = size.rows - height;
    const below = Math.max(0, gain === "below" ? spare : Math.min(spare, this.#lines.length - lines.length));
    this.#lines = [...unusedRows(spare - below), ...lines, ...unusedRows(below)];
    this.#dropFromTop(-spare);
    return start + spare - below;
  }

  /** Lets `count` rows leave at the top, with nothing in their place. */
  #dropFromTop(count: number): void {
    let left = count;
    let gone = 0;
    for (const line of this.#lines) {
      if (left <= 0) break;
      if (line.rows > left) {
        line.rows -= left;
        line.rowsGone += left;
        break;
      }
      left -= line.rows;
      gone++;
      this.#keep(line, 0);
    }
    this.#lines.splice(0, gone);
  }

  /** Returns the part of a line that is still on the screen, and passes the part before it to `#keep`. */
  #withoutRowsGone(line: Line, top: number): Line {
    if (line.rowsGone === 0) return line;
    const rest = splitLine(line, line.rowsGone, this.size.cols);
    this.#keep(line, top);
    return rest;
  }

  /** Keeps a line that has left the region starting at `top`. Below a heading it waits; else the outlet gets it. */
  #keep(line: Line, top: number): void {
    if (!isUsed(line)) return;
    if (top === 0) {
      this.#outlet(line.text, line.id);
      return;
    }
    const waiting = this.#waiting;
    waiting.lines.push(line);
    waiting.length += line.text.length;
    waiting.row = top;
    if (waiting.lines.length > MAX_WAITING.lines || waiting.length > MAX_WAITING.length) this.#stopWaiting();
  }

  #stopWaiting(): void {
    for (const { text, id } of this.#waiting.lines) this.#outlet(text, id);
    this.#waiting = { lines: [], length: 0, row: 0 };
  }

  #find(row: number): { line: Line; start: number; index: number } {
    const lines = this.#lines;
    let start = 0;
    let index = 0;
    for (; index < lines.length - 1; index++) {
      const end = start + (lines[index] as Line).rows;
      if (end > row) break;
      start = end;
    }
    return { line: lines[index] as Line, start, index };
  }
}
