/**
 * A screenful of lines that a program can still redraw, with the cursor and the scroll region.
 *
 * A fixed page is the terminal's screen, row for row. A floating page holds text whose row is not known. Its cursor
 * starts on the last row, which leaves the most room for moving up. There may really be room below too, so on a
 * floating page a move or an insertion that meets the bottom scrolls the page instead of stopping or pushing text out.
 */
import { LIMITS } from "../../protocol/limits.ts";
import type { Size } from "../../protocol/terminal.ts";
import { heightOf, type Line, rowsNeeded } from "./line.ts";
import { Pen } from "./pen.ts";
import { type Outlet, type Region, Rows } from "./rows.ts";
import { CONTINUED } from "./scrollback.ts";

/** A place on the page, from 0. */
export interface CursorPosition {
  row: number;
  column: number;
}

export class Page {
  /** How many rows the whole page has scrolled up. */
  scrolled = 0;
  readonly #floats: boolean;
  readonly #rows: Rows;
  #region: Region;
  #pen: Pen;
  /** The row at which the pen's line starts, counting the rows that have scrolled away. So it may be negative. */
  #penStart = 0;

  constructor(rows: Rows, floats: boolean) {
    this.#floats = floats;
    this.#rows = rows;
    this.#region = { top: 0, bottom: this.#lastRow };
    this.#pen = this.#penAt(floats ? this.#lastRow : 0, 0);
  }

  static create(size: Size, outlet: Outlet, { floats }: { floats: boolean }): Page {
    return new Page(new Rows(size, outlet), floats);
  }

  get cursor(): CursorPosition {
    return { row: this.#row, column: this.#pen.column };
  }

  get cursorLine(): Line {
    return this.#pen.line;
  }

  get region(): Region {
    return this.#region;
  }

  /** Whether `append` may be used: the cursor starts a row, and nothing is in the way from there down. */
  get isAtEnd(): boolean {
    const { offset, line } = this.#pen;
    return this.#scrollsSimply && offset === 0 && line.width === 0 && this.#rows.isUnusedFrom(this.#row);
  }

  get #row(): number {
    return Math.max(0, this.#penStart + this.#pen.row);
  }

  get #lastRow(): number {
    return this.#rows.size.rows - 1;
  }

  get #scrollsWhole(): boolean {
    return this.#region.top === 0 && this.#region.bottom === this.#lastRow;
  }

  /** Whether rows leave only at the top of the page, so that any number of them can go at once. */
  get #scrollsSimply(): boolean {
    return this.#scrollsWhole && !this.#rows.hasWaitingLines;
  }

  clone(outlet: Outlet): Page {
    this.#pen.flush();
    const copy = new Page(this.#rows.clone(outlet), this.#floats);
    copy.scrolled = this.scrolled;
    copy.#region = this.#region;
    copy.#pen = this.#pen.clone(copy.#rows.at(this.#penStart + this.#pen.line.rowsGone).line);
    copy.#penStart = this.#penStart;
    return copy;
  }

  /** All lines in the order of output, unused ones too. */
  lines(): Line[] {
    this.#pen.flush();
    return this.#rows.all();
  }

  resize(size: Size): void {
    const { line, offset } = this.#pen;
    this.#pen.release();
    this.settle();
    const start = this.#rows.resize(size, line, this.#floats || this.scrolled > 0 ? "above" : "below");
    const row = Math.min(Math.floor(offset / size.cols), rowsNeeded(line, size.cols) - 1);
    this.#region = { top: 0, bottom: this.#lastRow };
    this.#pen = this.#penAt(start + row, Math.min(offset - row * size.cols, size.cols));
  }

  /** With `wraps` off, text past the margin is kept but takes no further row. */
  print(text: string, wraps: boolean): void {
    if (text.length > 1 && text.includes("\t") && !this.#rows.isUnusedFrom(this.#penStart + heightOf(this.#pen.line))) {
      // A tab steps over existing text. Print piece by piece, so that each tab sees the rows that earlier text wrapped
      // onto.
      for (const piece of text.match(/\t|[^\t]+/g) ?? []) this.print(piece, wraps);
      return;
    }
    if (this.#pen.takeNoNewlineSign()) this.#replaceSign();
    const { line, offset } = this.#pen;
    const room = LIMITS.lineLength - Math.max(offset, offset === line.width ? line.text.length : 0);
    if (text.length > room) {
      if (room > 0) this.print(text.slice(0, room), wraps);
      this.#pen.release();
      line.text += CONTINUED;
      this.handOver(this.#row + 1);
      this.#pen.carriageReturn();
      this.print(text.slice(Math.max(room, 0)), wraps);
      return;
    }
    if (line.width <= this.#rows.size.cols && heightOf(line) === 1) line.wraps = wraps;
    this.#pen.print(text);
    while (heightOf(this.#pen.line) < rowsNeeded(this.#pen.line, this.#rows.size.cols)) this.#wrap();
  }

  /** Adds whole lines. Allowed only while `isAtEnd`. */
  append(texts: readonly string[]): void {
    let printed = 0;
    for (const text of texts) {
      if (this.#row === this.#lastRow) break;
      if (text !== "") this.print(text, true);
      this.lineFeed();
      printed++;
    }
    if (printed === texts.length) return;
    this.#rows.append(printed > 0 ? texts.slice(printed) : texts);
    this.scrolled += texts.length - printed;
    this.#pen = this.#penAt(this.#lastRow, 0);
  }

  /** The pen, for a move or an edit within the cursor's line. */
  get pen(): Pen {
    return this.#pen;
  }

  /**
   * Moves down a row. A terminal keeps the column, which matters to a program that moves through what it has drawn. On
   * an empty row the cursor goes to the margin instead, so that output in raw mode does not become a staircase.
   */
  lineFeed(): void {
    this.#endLineAtCursorRow();
    this.#pen.line.ended = true;
    const { row, column } = this.#liftToGoDown();
    const next = this.#rowAfter(row);
    this.#pen = this.#penAt(next, column > 0 && this.#rows.at(next).line.width > 0 ? column : 0);
  }

  /** Moves up a row, or scrolls the region down if the cursor is at its top. */
  reverseLineFeed(): void {
    if (this.#row === this.#region.top) this.insertRows(1, this.#pen.column);
    else this.moveRows(-1);
  }

  /** Brings `scrolled` up to date, and gives the outlet every line that is due. */
  settle(): void {
    this.scrolled += this.#rows.measure();
  }

  jump(row: number, column: number): void {
    this.#lift();
    this.#pen = this.#penAt(row, Math.min(column, this.#rows.size.cols - 1));
  }

  /** Moves down, or up if `count` is negative. The edges of the region stop the cursor. */
  moveRows(count: number): void {
    const { top, bottom } = this.#region;
    let { row, column } = this.#lift();
    if (count < 0) row = Math.max(row + count, row >= top ? top : 0);
    else if (!this.#floats) row = Math.min(row + count, row <= bottom ? bottom : this.#lastRow);
    else {
      for (let left = count; left > 0; left--) {
        this.#rows.at(row).line.ended = true;
        row = this.#rowAfter(row);
      }
    }
    this.#pen = this.#penAt(row, column);
  }

  /** Moves the region's text up, or down if `count` is negative. The cursor stays where it is. */
  scroll(count: number): void {
    if (this.#floats) {
      this.moveRows(count);
      return;
    }
    const { row, column } = this.#lift();
    for (let left = count; left > 0; left--) this.#scrollUp();
    for (let left = -count; left > 0; left--) this.#rows.scrollDown(this.#region);
    this.#pen = this.#penAt(row, column);
  }

  setRegion(region: Region): void {
    const { row, column } = this.#lift();
    this.#region = region;
    // Text wraps at the region's last row by scrolling, so no line may lead past it.
    this.#rows.cut(region.bottom + 1);
    this.#pen = this.#penAt(row, column);
  }

  insertRows(count: number, column = 0): void {
    if (!this.#isInRegion()) return;
    let { row } = this.#lift();
    for (let left = count; left > 0; left--) {
      if (this.#floats && row > 0 && !this.#rows.isUnusedFrom(this.#lastRow)) {
        this.#scrollUp();
        row--;
      }
      this.#rows.scrollDown({ top: row, bottom: this.#region.bottom });
    }
    this.#pen = this.#penAt(row, column);
  }

  deleteRows(count: number): void {
    if (!this.#isInRegion()) return;
    const { row } = this.#lift();
    this.#rows.delete({ top: row, bottom: this.#region.bottom }, count);
    this.#pen = this.#penAt(row, 0);
  }

  /** `part` is as in the erase-in-line sequence: 0 from the cursor on, 1 up to the cursor, 2 all. */
  eraseInLine(part: number): void {
    if (this.#pen.takeNoNewlineSign()) this.#replaceSign();
    if (part !== 1) this.#endLineAtCursorRow();
    this.#pen.erase(part);
  }

  eraseBelow(): void {
    this.eraseInLine(0);
    if (!this.#rows.isUnusedFrom(this.#row + 1)) this.#rows.erase(this.#row + 1, this.#lastRow + 1);
  }

  /** Gives the outlet the lines above row `end`, up to the last that has text, and leaves those rows unused. */
  handOver(end = this.#lastRow + 1): void {
    const { row, column } = this.#lift();
    this.#rows.handOver(end);
    this.#pen = this.#penAt(row, column);
  }

  /** Erases the rows from `start` down. */
  eraseFrom(start: number): void {
    const { row, column } = this.#lift();
    this.#rows.erase(start, this.#lastRow + 1);
    this.#pen = this.#penAt(row, column);
  }

  #isInRegion(): boolean {
    return this.#row >= this.#region.top && this.#row <= this.#region.bottom;
  }

  /** Returns the row below `row`. At the bottom of the region, scrolls instead. */
  #rowAfter(row: number): number {
    if (row !== this.#region.bottom) return Math.min(row + 1, this.#lastRow);
    this.#scrollUp();
    return row;
  }

  #scrollUp(): void {
    this.#rows.scrollUp(this.#region);
    if (this.#scrollsWhole) this.scrolled++;
  }

  /** Gives the pen's line one more row. At the bottom of a page that scrolls simply, gives all the rows it needs. */
  #wrap(): void {
    const last = this.#penStart + heightOf(this.#pen.line) - 1;
    if (last === this.#lastRow && this.#scrollsSimply) {
      const count = rowsNeeded(this.#pen.line, this.#rows.size.cols) - heightOf(this.#pen.line);
      this.#rows.extend(count);
      this.#penStart -= count;
      this.scrolled += count;
      return;
    }
    const scrolls = last === this.#region.bottom;
    // Below the region there is nothing to scroll, so a terminal draws over the last row again.
    const top = scrolls ? this.#region.top : this.#lastRow;
    if (scrolls || last === this.#lastRow) {
      this.#startPenLineAt(top);
      this.#penStart--;
      if (top === last) {
        this.#pen.line.rowsGone++;
        return;
      }
      this.#scrollUp();
    }
    const height = heightOf(this.#pen.line);
    const old = this.#rows.wrapOnto(this.#penStart + height);
    if (old !== "") this.#pen.showThrough(height, old);
  }

  /** Splits the pen's line at `row`. The part above becomes a line of its own. */
  #startPenLineAt(row: number): void {
    if (this.#penStart + this.#pen.line.rowsGone >= row) return;
    this.#pen.release();
    this.#rows.cut(row);
    this.#pen = this.#pen.continueOn(this.#rows.at(row).line, row - this.#penStart);
    this.#penStart = row;
  }

  /** Splits the cursor's line below the cursor's row. The later rows become a line of their own. */
  #endLineAtCursorRow(): void {
    const { line, row } = this.#pen;
    if (row + 1 >= heightOf(line)) return;
    this.#pen.release();
    this.#rows.cut(this.#row + 1);
  }

  /** Starts a new line on the row onto which a shell's no-newline padding had wrapped. */
  #replaceSign(): void {
    this.#pen.line.ended = true;
    this.jump(this.#row, 0);
  }

  /** Takes the pen off its line, so that rows may move, and returns where it was. */
  #lift(): CursorPosition {
    const cursor = this.#liftToGoDown();
    this.settle();
    return cursor;
  }

  /** Like `#lift`, but does not measure the rows above, for callers to which those do not matter. */
  #liftToGoDown(): CursorPosition {
    const { cursor } = this;
    const pen = this.#pen;
    pen.release();
    if (heightOf(pen.line) > 1) this.#rows.shrink(pen.line, pen.hasRewound);
    return cursor;
  }

  #penAt(wanted: number, column: number): Pen {
    const row = Math.max(0, Math.min(wanted, this.#lastRow));
    const { line, start } = this.#rows.at(row);
    this.#penStart = start - line.rowsGone;
    return new Pen(line, this.#rows.size.cols, row - this.#penStart, column);
  }
}
