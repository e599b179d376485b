import type { Terminal as Emulator } from "@xterm/headless";
import type { Highlight, Size } from "../../protocol/terminal.ts";
import { findEmphasised, findSuggestion } from "./emphasis.ts";
import { createEmulator } from "./emulator.ts";
import { Feed, type FlowControl } from "./feed.ts";
import { type Frame, readLines } from "./frame.ts";
import { type Grid, readGrid } from "./grid.ts";
import { findHighlights, markRow } from "./highlights.ts";
import { SGR_MOUSE, SHOW_CURSOR, trackPrivateModes } from "./private-modes.ts";
import { snapshotOf } from "./snapshot.ts";

/** CAN ends an unfinished escape sequence; SI and `ESC ( B` leave the line-drawing character set. */
export const RECOVERY = Buffer.from("\x18\x0f\x1b(B");

export interface ScreenSource extends FlowControl {
  reply(text: string): void;
}

/** The switches by which a program chooses how input is encoded. */
export interface InputModes {
  applicationCursor: boolean;
  bracketedPaste: boolean;
  mouse: "none" | "presses" | "clicks";
  sgrMouse: boolean;
}

/** What a person would see. Await `settled` before reading. */
export class Screen {
  readonly #emulator: Emulator;
  readonly #feed: Feed;
  readonly #privateModes: ReadonlySet<number>;
  #scrolledRows = 0;
  /** Where the command began and where the last line was submitted, as rows counted from the start of the session. */
  #commandRow = 0;
  #answerRow = -1;
  /** Where the last move along a row has left the cursor. The row is counted in the same way. */
  #placed = { row: -1, col: 0 };

  constructor(size: Size, source: ScreenSource) {
    this.#emulator = createEmulator(size, source.reply);
    this.#feed = new Feed(this.#emulator, source);
    this.#privateModes = trackPrivateModes(this.#emulator);
    this.#emulator.onScroll(() => this.#scrolledRows++);
    // A program that jumps to a row, as dialogs and monitors do, may draw anywhere. Then every row counts as its
    // output.
    this.#emulator.parser.registerCsiHandler({ final: "H" }, ([row]) => {
      const target = this.#scrolledRows + Math.max(0, Number(row) - 1);
      if (target < this.#commandRow && !this.isAlternate) this.#commandRow = this.#scrolledRows;
      if (target < this.#answerRow && !this.isAlternate) this.#answerRow = -1;
      return false;
    });
    for (const final of ["G", "C"]) {
      this.#emulator.parser.registerCsiHandler({ final }, ([count]) => {
        const { x, y } = this.cursor;
        this.#placed = { row: this.#scrolledRows + y, col: (Number(count) || 1) + (final === "C" ? x : -1) };
        return false;
      });
    }
  }

  get size(): Size {
    return { rows: this.#emulator.rows, cols: this.#emulator.cols };
  }

  get cursor(): { x: number; y: number } {
    const { cursorX, cursorY } = this.#emulator.buffer.active;
    return { x: Math.min(cursorX, this.#emulator.cols - 1), y: cursorY };
  }

  get isCursorHidden(): boolean {
    return !this.#privateModes.has(SHOW_CURSOR);
  }

  get isAlternate(): boolean {
    return this.#emulator.buffer.active.type === "alternate";
  }

  get modes(): InputModes {
    const { applicationCursorKeysMode, bracketedPasteMode, mouseTrackingMode } = this.#emulator.modes;
    return {
      applicationCursor: applicationCursorKeysMode,
      bracketedPaste: bracketedPasteMode,
      mouse: mouseTrackingMode === "none" ? "none" : mouseTrackingMode === "x10" ? "presses" : "clicks",
      sgrMouse: this.#privateModes.has(SGR_MOUSE),
    };
  }

  write(data: Buffer): void {
    this.#feed.write(data);
  }

  /** Undoes what binary output may have left behind, so that it cannot swallow or garble the next prompt. */
  recover(): void {
    this.write(RECOVERY);
  }

  /** Resolves once all that was written so far is on the screen. */
  settled(): Promise<void> {
    return this.#feed.settled();
  }

  resize({ cols, rows }: Size): void {
    this.#emulator.resize(cols, rows);
  }

  /** The visible rows, after up to `scrollback` earlier ones. `marked` puts «» around highlights. */
  rows({ scrollback = 0, marked = false } = {}): string[] {
    const buffer = this.#emulator.buffer.active;
    const highlights = marked ? this.highlights() : [];
    const rows: string[] = [];
    for (let row = -Math.min(scrollback, buffer.baseY); row < this.#emulator.rows; row++) {
      const line = buffer.getLine(buffer.baseY + row);
      const spans = highlights.filter((highlight) => highlight.row === row);
      rows.push(line ? markRow(line, spans) : "");
    }
    return rows;
  }

  /** A copy of the visible cells, with their colours and styles. */
  grid(): Grid {
    return readGrid(this.#emulator, this.isCursorHidden ? undefined : this.cursor);
  }

  /** The row on which the present command's output begins, or 0 if that has scrolled away or been cleared. */
  get commandRow(): number {
    const row = this.#commandRow - this.#scrolledRows;
    return this.isAlternate || row > this.cursor.y ? 0 : Math.max(0, row);
  }

  /** The spans that stand out by their background, and on other rows the menu items that stand out by text style. */
  highlights(): Highlight[] {
    const byGround = findHighlights(this.#emulator, this.isCursorHidden);
    const byLetters = findEmphasised(this.#emulator, this.isCursorHidden);
    const others = byLetters.filter(({ row }) => !byGround.some((highlight) => highlight.row === row));
    return [...byGround, ...others].sort((one, other) => one.row - other.row);
  }

  /** The faint text at the end of the cursor's line, which nobody has typed. */
  get suggestion(): string {
    return findSuggestion(this.#emulator);
  }

  /** Notes that a command starts at the cursor. The rows above belong to earlier commands. */
  noteCommand(): void {
    this.#commandRow = this.#scrolledRows + this.cursor.y;
    this.#answerRow = -1;
  }

  /** Notes that Enter has been typed on the cursor's row. */
  noteAnswer(): void {
    this.#answerRow = this.#scrolledRows + this.cursor.y;
  }

  /**
   * The rows that can hold an open question: this command's rows since its last answer. A program that hides the cursor
   * draws over earlier rows, so then all of the command's rows count.
   */
  frame({ hasHighlights = !this.isAlternate } = {}): Frame {
    const { isAlternate, isCursorHidden, cursor } = this;
    const answerRow = this.#answerRow - this.#scrolledRows;
    const isAfterAnswer = !isAlternate && !isCursorHidden && answerRow <= cursor.y;
    const firstRow = Math.max(this.commandRow, isAfterAnswer ? Math.min(answerRow + 1, cursor.y) : 0);
    return {
      isAlternate,
      isCursorHidden,
      takesPastes: this.modes.bracketedPaste,
      isCursorPlaced: this.#placed.row === this.#scrolledRows + cursor.y && this.#placed.col === cursor.x,
      ...readLines(this.#emulator, firstRow, hasHighlights ? this.highlights() : []),
      top: this.#scrolledRows + firstRow,
    };
  }

  /** The cells at which `text` starts on the visible screen. */
  find(text: string): { col: number; row: number }[] {
    const buffer = this.#emulator.buffer.active;
    return this.rows().flatMap((content, row) => {
      const line = content.includes(text) ? buffer.getLine(buffer.baseY + row) : undefined;
      const columns = Array.from({ length: line?.length ?? 0 }, (_, col) => col);
      return columns
        .filter((col) => line?.getCell(col)?.getWidth() && line.translateToString(false, col).startsWith(text))
        .map((col) => ({ col, row }));
    });
  }

  /** Output that draws this screen on another terminal of the same size. */
  snapshot(): string {
    return snapshotOf(this.#emulator, this.#privateModes);
  }
}

/** Rows as one text, without the empty rows at the end. */
export function joinRows(rows: readonly string[]): string {
  return rows.slice(0, rows.findLastIndex((row) => row !== "") + 1).join("\n");
}
