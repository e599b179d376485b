import { LIMITS } from "../../protocol/limits.ts";
import type { Size } from "../../protocol/terminal.ts";
import { type LineSink, Page } from "./page.ts";
import { plainLines } from "./plain-lines.ts";
import { type SequenceListener, SequenceParser } from "./sequence-parser.ts";

const LF = 0x0a;
const ALTERNATE_SCREEN = /^\?(?:\d*;)*(?:47|1047|1049)(?:;|$)/;

/** A line that a program could still redraw. */
export interface OpenLine {
  number: number;
  text: string;
  /** Whether a line end follows. */
  ended: boolean;
}

interface Drawing {
  fullscreen: boolean;
  /** The cursor has gone back up: the program redraws in place, as menus do. */
  redraws: boolean;
  /** The screen's row of the cursor, from 1. Unknown until the program names one. */
  row?: number;
  /** Whether lines have left the screen since then. */
  scrolled?: boolean;
  /** The line on which the cursor was saved. */
  savedLine?: number;
  /** Between a jump away from a saved position and the return to it, a program paints a status bar. */
  inStatusBar?: boolean;
}

/**
 * Turns a command's bytes into lines of plain text. Plain text stays exact, a redraw leaves its last frame, and what
 * is drawn on the alternate screen is left out.
 */
export class OutputReader implements SequenceListener {
  #parser = new SequenceParser();
  #page: Page;
  #drawing: Drawing = { fullscreen: false, redraws: false };

  constructor(size: Size) {
    this.#page = new Page(size, () => {});
  }

  get isFullscreen(): boolean {
    return this.#drawing.fullscreen;
  }

  get redraws(): boolean {
    return this.#drawing.redraws;
  }

  get cursorLine(): number {
    return this.#page.cursorLine;
  }

  clone(): OutputReader {
    const copy = new OutputReader(this.#page.size);
    copy.#parser = this.#parser.clone();
    copy.#page = this.#page.clone();
    copy.#drawing = { ...this.#drawing };
    return copy;
  }

  resize(size: Size): void {
    this.#page.size = size;
  }

  /** `data` must not end inside a character. `sink` gets each line as it scrolls out of the program's reach. */
  write(data: Buffer, sink: LineSink): void {
    this.#page.sink = sink;
    const [start, end] = [data.indexOf(LF) + 1, data.lastIndexOf(LF) + 1];
    this.#parser.parse(data.toString("utf8", 0, start), this);
    const appends = start < end && this.#parser.isBetweenSequences && !this.#isHidden() && this.#page.isAtEnd;
    const lines = appends && end - start < LIMITS.lineLength ? plainLines(data.subarray(start, end)) : undefined;
    if (lines) {
      this.#page.append(lines);
      this.#trackRow(lines.length);
    }
    this.#parser.parse(data.toString("utf8", lines ? end : start), this);
  }

  /** The lines that no sink has had yet. */
  openLines(): OpenLine[] {
    const { lines, first, cursorLine } = this.#page;
    const last = Math.max(
      cursorLine - first,
      lines.findLastIndex((text) => text !== ""),
    );
    return lines.slice(0, last + 1).map((text, index) => ({ number: first + index, text, ended: index < last }));
  }

  print(text: string): void {
    if (!this.#isHidden()) this.#page.print(text);
  }

  control(code: number): void {
    if (this.#isHidden()) return;
    if (code === 0x0d) this.#page.carriageReturn();
    else if (code === LF) this.#newLine();
    else if (code === 0x08) this.#page.moveBy(-1);
    else if (code === 0x0b || code === 0x0c) this.#page.print(String.fromCharCode(code));
  }

  escape(final: string): void {
    if (final === "c") this.#drawing.fullscreen = false;
    if (this.#drawing.fullscreen) return;
    if (final === "7") this.#saveCursor();
    else if (final === "8") this.#restoreCursor();
    else if (final === "c") this.#clearScreen();
    else if (this.#isHidden()) return;
    else if (final === "M" || final === "D") this.#moveRows(final === "M" ? -1 : 1);
    else if (final === "E") this.#newLine();
  }

  csi(parameters: string, final: string): void {
    if ((final === "h" || final === "l") && ALTERNATE_SCREEN.test(parameters)) this.#drawing.fullscreen = final === "h";
    if (this.#drawing.fullscreen || !/^[\d;]*$/.test(parameters)) return;
    const [first = 0, second = 0] = parameters.split(";").map(Number);
    if (final === "s" || final === "u") this.escape(final === "s" ? "7" : "8");
    else if (final === "H" || final === "f") this.#jump(first || 1, second || 1);
    else if (!this.#isHidden()) this.#edit(final, first);
  }

  #edit(final: string, parameter: number): void {
    const page = this.#page;
    const count = parameter || 1;
    if (final === "A" || final === "F") this.#moveRows(-count);
    if (final === "B" || final === "E") this.#moveRows(count);
    if (final === "E" || final === "F") page.carriageReturn();
    if (final === "C" || final === "D") page.moveBy(final === "C" ? count : -count);
    if (final === "G" || final === "`") page.moveTo(count - 1);
    if (final === "K") page.eraseInLine(parameter);
    if (final === "X") page.eraseCells(count);
    if (final === "P") page.splice(count, 0);
    if (final === "@") page.splice(0, count);
    if (final === "J" && parameter === 0) page.eraseBelow();
    if (final === "J" && parameter === 2) this.#clearScreen();
  }

  #isHidden(): boolean {
    return this.#drawing.fullscreen || this.#drawing.inStatusBar === true;
  }

  #newLine(): void {
    this.#page.newLine();
    this.#trackRow(1);
  }

  #moveRows(count: number): void {
    if (count < 0) this.#drawing.redraws = true;
    if (count !== 0) this.#page.moveRows(count);
    this.#trackRow(count);
  }

  #trackRow(count: number): void {
    const drawing = this.#drawing;
    if (drawing.row === undefined) return;
    if (drawing.row + count > this.#page.size.rows) drawing.scrolled = true;
    drawing.row = Math.max(1, Math.min(drawing.row + count, this.#page.size.rows));
  }

  #jump(row: number, col: number): void {
    const drawing = this.#drawing;
    if (drawing.savedLine === this.#page.cursorLine && row >= this.#page.size.rows - 1) drawing.inStatusBar = true;
    if (drawing.inStatusBar) return;
    // Going home opens a new frame. What has scrolled by is output to keep, not an earlier frame to draw over.
    if (row === 1 && (drawing.row === undefined || drawing.scrolled)) this.#startFrame();
    drawing.row ??= Math.min(row, this.#page.size.rows);
    this.#moveRows(Math.min(row, this.#page.size.rows) - drawing.row);
    this.#page.moveTo(col - 1);
  }

  #clearScreen(): void {
    this.#jump(1, 1);
    this.#page.eraseBelow();
  }

  #startFrame(): void {
    this.#page.startFreshLine();
    this.#drawing.row = 1;
    this.#drawing.scrolled = false;
  }

  #saveCursor(): void {
    this.#drawing.savedLine = this.#page.cursorLine;
    this.#page.saveColumn();
  }

  #restoreCursor(): void {
    const { savedLine, inStatusBar } = this.#drawing;
    this.#drawing.inStatusBar = false;
    if (inStatusBar || savedLine === undefined) return;
    this.#moveRows(savedLine - this.#page.cursorLine);
    this.#page.restoreColumn();
  }
}

/** The plain text of a short piece of terminal output. */
export function plainText(output: Buffer, size: Size): string {
  const reader = new OutputReader(size);
  const lines: string[] = [];
  reader.write(output, (text) => lines.push(text));
  return [...lines, ...reader.openLines().map((line) => line.text)].join("\n");
}
