/**
 * Turns a command's bytes into lines of plain text.
 *
 * Reading the text off the emulator's screen would not do: a screen wraps lines, expands tabs, and forgets what is
 * cleared or scrolls out of a region. So the reader applies the control sequences to lines of its own. Plain text stays
 * exact, and a redraw in place leaves its last frame. Text that is cleared or scrolls away is kept. Where the reader
 * cannot know what a terminal would show, it keeps a stale line rather than risk losing a real one.
 *
 * This file only says what each sequence means. `Display` carries it out.
 */
import { LIMITS } from "../../protocol/limits.ts";
import type { Size } from "../../protocol/terminal.ts";
import { AlternateScreen } from "./alternate-screen.ts";
import { textBefore } from "./cells.ts";
import { Display, type Listing, type OpenLine } from "./display.ts";
import { type Opening, OpeningTracker } from "./opening.ts";
import { plainLines } from "./plain-lines.ts";
import { CONTINUED, type LineSink } from "./scrollback.ts";
import { type SequenceListener, SequenceParser } from "./sequence-parser.ts";

export type { LineSink, Listing, OpenLine };

const [BS, LF, VT, FF, CR] = [0x08, 0x0a, 0x0b, 0x0c, 0x0d];
const MODE = { origin: 6, autoWrap: 7, showCursor: 25, alternateScreen: [47, 1047, 1049], bracketedPaste: 2004 };
/** What the characters from a backtick to a tilde show in the set with which curses draws boxes. */
const LINE_DRAWING = "◆▒␉␌␍␊°±␤␋┘┐┌└┼⎺⎻─⎼⎽├┤┴┬│≤≥π≠£·";

export class OutputReader implements SequenceListener {
  isCursorHidden = false;
  #parser = new SequenceParser();
  #main: Display;
  #alternate: AlternateScreen | undefined;
  #opening = new OpeningTracker();
  #wraps = true;
  #drawsLines = false;
  #savedDrawsLines = false;
  /** The text just before the present sequence, whose last character a program may ask to repeat. */
  #lastText = "";

  constructor(size: Size) {
    this.#main = new Display(size);
  }

  get isFullscreen(): boolean {
    return this.#alternate !== undefined;
  }

  get size(): Size {
    return this.#main.size;
  }

  /** The part of the cursor's line that stands before the cursor. */
  get beforeCursor(): string {
    const { pen } = this.#main.page;
    pen.flush();
    return textBefore(pen.line, pen.offset);
  }

  /** Where the prompt began, if a line editor is reading and has shown that. */
  get opening(): Opening | undefined {
    const { current } = this.#opening;
    return current?.isCertain ? current : undefined;
  }

  /** Stays the same for as long as a line editor reads one entry, if it takes pastes. */
  get editorTurn(): number | undefined {
    return this.#opening.turn;
  }

  get #display(): Display {
    return this.#alternate?.display ?? this.#main;
  }

  clone(): OutputReader {
    const copy = new OutputReader({ rows: 1, cols: 1 });
    copy.#parser = this.#parser.clone();
    copy.#main = this.#main.clone();
    copy.#alternate = this.#alternate?.clone();
    copy.#opening = this.#opening.clone();
    copy.isCursorHidden = this.isCursorHidden;
    copy.#wraps = this.#wraps;
    copy.#drawsLines = this.#drawsLines;
    copy.#savedDrawsLines = this.#savedDrawsLines;
    copy.#lastText = this.#lastText;
    return copy;
  }

  /** `sink` gets the lines for which a smaller screen has no room. */
  resize({ rows, cols }: Size, sink: LineSink): void {
    this.#main.scrollback.sink = sink;
    this.#main.resize({ rows, cols });
    this.#alternate?.display.resize({ rows, cols });
  }

  /** `data` must not end inside a character. `sink` gets each line once it can no longer change. */
  write(data: Buffer, sink: LineSink): void {
    this.#main.scrollback.sink = sink;
    const [start, end] = [data.indexOf(LF) + 1, data.lastIndexOf(LF) + 1];
    this.#parser.parse(data.toString("utf8", 0, start), this);
    const { page } = this.#display;
    const appends = start < end && this.#parser.isBetweenSequences && this.#wraps && !this.#drawsLines && page.isAtEnd;
    const lines = appends && end - start < LIMITS.lineLength ? plainLines(data.subarray(start, end)) : undefined;
    if (lines) page.append(lines);
    if (lines && this.#opening.current) this.#opening.add(`${lines.join("\n")}\n`);
    this.#parser.parse(data.toString("utf8", lines ? end : start), this);
  }

  /** Adds whole lines of plain text to the output, while the program is on the alternate screen. */
  insert(text: string, sink: LineSink): void {
    const { scrollback, page } = this.#main;
    scrollback.sink = sink;
    const endLine = (): void => {
      page.lineFeed();
      page.pen.carriageReturn();
    };
    if (page.cursor.column > 0) endLine();
    for (const line of text.split("\n").slice(0, -1)) {
      if (line !== "") this.#main.print(line, true);
      endLine();
    }
  }

  /** Ends the command's output. If the program never left the alternate screen, the text there now counts as output. */
  end(sink: LineSink): void {
    const lines = this.#alternate?.lines() ?? [];
    this.#alternate = undefined;
    if (!lines.some(({ text }) => text !== "")) return;
    this.#main.scrollback.sink = sink;
    this.#main.reset();
    for (const { text, ended } of lines) {
      this.#main.print(text, true);
      if (ended) this.#newLine();
    }
  }

  /** The lines that no sink has had yet, and the cursor. The alternate screen is left out. */
  list(): Listing {
    return this.#main.list();
  }

  /** Notes that the prompt is complete. What the editor prints from here on is no part of it. */
  closeOpening(): void {
    this.#opening.current = undefined;
  }

  print(text: string): void {
    this.#display.print(this.#drawsLines ? asLineDrawing(text) : text, this.#wraps);
    this.#opening.add(text);
    this.#lastText = text;
  }

  charset(name: string): void {
    this.#drawsLines = name === "0";
  }

  control(code: number): void {
    const { page } = this.#display;
    if (code === CR) page.pen.carriageReturn();
    else if (code === LF) page.lineFeed();
    else if (code === BS) page.pen.moveBy(-1);
    else if (code === VT || code === FF) this.print(String.fromCharCode(code));
    if (code === LF) this.#opening.add("\n");
    this.#lastText = "";
  }

  escape(final: string): void {
    const display = this.#display;
    if (final === "7") this.#saveCursor();
    else if (final === "8") this.#restoreCursor();
    else if (final === "D") display.page.lineFeed();
    else if (final === "E") this.#newLine();
    else if (final === "M") display.reverseLineFeed();
    else if (final === "c") this.#reset();
    this.#lastText = "";
  }

  numeric(final: string, first: number, second: number): void {
    // Cursor jumps and line erasures are tested first, since a redraw consists mostly of them.
    if (final === "H" || final === "f") this.#display.jump((first || 1) - 1, (second || 1) - 1);
    else if (final === "K" && first <= 2) this.#display.page.eraseInLine(first);
    else {
      this.#move(final, first || 1);
      this.#edit(final, first, second);
    }
    this.#lastText = "";
  }

  csi(parameters: string, final: string): void {
    if (parameters.startsWith("?") && (final === "h" || final === "l")) {
      for (const mode of parameters.slice(1).split(";")) this.#setMode(Number(mode), final === "h");
    } else if (parameters === "!" && final === "p") {
      this.#display.resetModes();
      this.#wraps = true;
      this.#drawsLines = false;
    }
    this.#lastText = "";
  }

  #move(final: string, count: number): void {
    const display = this.#display;
    if (final === "A" || final === "F") display.moveRows(-count);
    if (final === "B" || final === "E" || final === "e") display.moveRows(count);
    if (final === "d") display.jump(count - 1, display.page.cursor.column);
    if (final === "s") this.#saveCursor();
    if (final === "u") this.#restoreCursor();
    const { pen } = display.page;
    if (final === "E" || final === "F") pen.carriageReturn();
    if (final === "C" || final === "a") pen.moveBy(count);
    if (final === "D") pen.moveBy(-count);
    if (final === "G" || final === "`") pen.moveTo(count - 1);
  }

  #edit(final: string, first: number, second: number): void {
    const display = this.#display;
    const { page, size } = display;
    const [columns, rows] = [Math.min(first || 1, size.cols), Math.min(first || 1, size.rows)];
    if (final === "X") page.pen.eraseCells(columns);
    if (final === "P") page.pen.splice(columns, 0);
    if (final === "@") page.pen.splice(0, columns);
    if (final === "b") this.#repeat(columns);
    if (final === "L") page.insertRows(rows);
    if (final === "M") page.deleteRows(rows);
    if (final === "S" || final === "T") page.scroll(final === "S" ? rows : -rows);
    if (final === "r") display.setRegion((first || 1) - 1, Math.min(second || size.rows, size.rows) - 1);
    // `CSI 3 J` is ignored, since it empties only the terminal's scrollback.
    if (final === "J" && first === 0) this.#eraseBelow();
    if (final === "J" && first === 1) display.clearAbove();
    if (final === "J" && first === 2) display.clear();
  }

  #eraseBelow(): void {
    this.#display.eraseBelow();
    this.#opening.erasedBelow(this.#main.page.cursorLine);
  }

  #setMode(mode: number, on: boolean): void {
    if (mode === MODE.showCursor) this.isCursorHidden = !on;
    if (mode === MODE.bracketedPaste) {
      this.#main.page.pen.flush();
      this.#opening.setPasteMode(on, this.#main.page.cursorLine);
    }
    if (mode === MODE.origin) this.#display.setOriginMode(on);
    if (mode === MODE.autoWrap) this.#wraps = on;
    if (MODE.alternateScreen.includes(mode)) {
      this.#alternate = on ? (this.#alternate ?? AlternateScreen.create(this.#main.size)) : undefined;
      this.#drawsLines = false;
    }
  }

  #saveCursor(): void {
    this.#display.saveCursor();
    this.#savedDrawsLines = this.#drawsLines;
  }

  #restoreCursor(): void {
    this.#display.restoreCursor();
    this.#drawsLines = this.#savedDrawsLines;
  }

  #repeat(count: number): void {
    const character = [...this.#lastText.slice(-2)].at(-1);
    if (character) this.print(character.repeat(count));
  }

  #newLine(): void {
    const { page } = this.#display;
    page.lineFeed();
    page.pen.carriageReturn();
  }

  #reset(): void {
    this.#alternate = undefined;
    this.#wraps = true;
    this.#drawsLines = false;
    this.#main.reset();
  }
}

function asLineDrawing(text: string): string {
  return text.replace(/[`-~]/g, (character) => LINE_DRAWING.charAt(character.charCodeAt(0) - 0x60));
}

/** The plain text of a short piece of terminal output. */
export function plainText(output: Buffer, size: Size): string {
  const reader = new OutputReader(size);
  let text = "";
  const sink = (line: string): void => {
    text += line.endsWith(CONTINUED) ? line.slice(0, -1) : `${line}\n`;
  };
  reader.write(output, sink);
  reader.end(sink);
  for (const line of reader.list().lines) text += line.ended ? `${line.text}\n` : line.text;
  return text;
}
