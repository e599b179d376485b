/**
 * All that a command has put on one of the terminal's two screens.
 *
 * A command starts at an unknown row, so its first text has no row number. When the program then names a row, nobody
 * can tell whether that is above, on or below this text, and a wrong guess would draw over lines that a terminal still
 * shows. So there are two pages. The floating page has the text from the start, and the fixed page has whatever is
 * drawn at named rows. Neither draws over the other, and the floating page comes first in the output. Restoring a saved
 * cursor leads back to it, which is how a log goes on above a status bar.
 *
 * Clearing the screen deletes nothing: it ends a frame, which goes to the scrollback.
 */
import type { Size } from "../../protocol/terminal.ts";
import { isUsed, type Line } from "./line.ts";
import { type CursorPosition, Page } from "./page.ts";
import type { Outlet } from "./rows.ts";
import { Scrollback } from "./scrollback.ts";

/** A line that a program could still redraw, or that is held back. */
export interface OpenLine {
  number: number;
  /** Identifies the line. Unlike `number`, the id stays the same when lines come or go above. */
  id?: number;
  text: string;
  /** Whether a line end follows. */
  ended: boolean;
}

/** The open lines, and where the cursor is among them. */
export interface Listing {
  lines: OpenLine[];
  cursor: OpenLine;
}

interface State {
  onFixedPage: boolean;
  /** Whether the cursor reached its row by absolute position, and has not printed since. */
  hasJumped: boolean;
  /** Whether row numbers count from the top of the scroll region. */
  originMode: boolean;
  /** From this row down, the fixed page is taken to lie below the floating one. Set by a scroll region's bottom. */
  footerRow?: number;
  /** The saved cursor. On the floating page, its row is counted as if the page had never scrolled. */
  saved?: CursorPosition & { onFixedPage: boolean };
}

export class Display {
  scrollback = new Scrollback();
  #size: Size;
  #floating: Page;
  #fixed: Page;
  #state: State = { onFixedPage: false, hasJumped: false, originMode: false };
  /** Whether the floating page may have text. That text must reach the scrollback before the fixed page's does. */
  #floatingIsOpen = true;
  readonly #floatingOutlet: Outlet = (text, id) => this.scrollback.add(text, id);
  readonly #fixedOutlet: Outlet = (text, id) => {
    if (this.#floatingIsOpen && this.#state.onFixedPage) this.#floating.handOver();
    this.#floatingIsOpen = !this.#state.onFixedPage;
    this.scrollback.add(text, id);
  };

  constructor(size: Size) {
    this.#size = size;
    this.#floating = Page.create(size, this.#floatingOutlet, { floats: true });
    this.#fixed = Page.create(size, this.#fixedOutlet, { floats: false });
  }

  get size(): Size {
    return this.#size;
  }

  /** The page that has the cursor. */
  get page(): Page {
    return this.#state.onFixedPage ? this.#fixed : this.#floating;
  }

  clone(): Display {
    const copy = new Display({ rows: 1, cols: 1 });
    copy.scrollback = this.scrollback.clone();
    copy.#size = this.#size;
    copy.#floating = this.#floating.clone(copy.#floatingOutlet);
    copy.#fixed = this.#fixed.clone(copy.#fixedOutlet);
    copy.#state = { ...this.#state };
    return copy;
  }

  resize(size: Size): void {
    const { saved } = this.#state;
    this.#floating.settle();
    const rowBefore = this.#floating.cursor.row;
    this.#size = size;
    this.#floating.resize(size);
    this.#fixed.resize(size);
    this.#state.footerRow = undefined;
    if (saved && !saved.onFixedPage) {
      this.#state.saved = { ...saved, row: saved.row + this.#floating.cursor.row - rowBefore };
    }
  }

  list(): Listing {
    const { cursorLine } = this.page;
    const [floating, fixed] = [trim(this.#floating.lines(), cursorLine), trim(this.#fixed.lines(), cursorLine)];
    const onScreen = [...floating, ...fixed];
    const last = onScreen.at(-1);
    const shown = onScreen.filter((line) => isUsed(line) || line === last);
    const held = this.scrollback.held(shown);
    const first = this.scrollback.count + 1;
    const lines = [...held, ...shown].map(({ text, id }, index) => ({ number: first + index, id, text, ended: true }));
    const final = lines.at(-1);
    if (final && last) final.ended = last.ended && last !== cursorLine;

    const above = onScreen.slice(0, onScreen.indexOf(cursorLine));
    const number = first + held.length + above.filter(isUsed).length;
    const cursor = { number, id: cursorLine.id, text: cursorLine.text, ended: false };
    return { lines, cursor };
  }

  print(text: string, wraps: boolean): void {
    this.#state.hasJumped = false;
    this.page.print(text, wraps);
  }

  /** Moves down, or up if `count` is negative. */
  moveRows(count: number): void {
    const { page } = this;
    // A move down by a whole screen always ends on the last row, so it counts as naming that row.
    if (count >= this.#size.rows && page === this.#floating) {
      this.#goTo(this.#fixed.region.bottom, page.cursor.column);
      return;
    }
    this.#state.hasJumped = false;
    page.moveRows(count);
  }

  reverseLineFeed(): void {
    this.page.reverseLineFeed();
  }

  /** Goes to a row that the program has named. Takes two numbers: in some processes, V8 read an object very slowly. */
  jump(row: number, column: number): void {
    const { region } = this.#fixed;
    const target = this.#state.originMode ? Math.min(region.top + row, region.bottom) : row;
    // Text that has been scrolling by is output to keep, not an earlier frame to draw over.
    if (target === 0 && this.#fixed.scrolled > 0) this.clear();
    this.#goTo(target, column);
  }

  /** Sets the scroll region, which also sends the cursor home. */
  setRegion(top: number, bottom: number): void {
    if (top >= bottom) return;
    this.#fixed.setRegion({ top, bottom });
    if (bottom < this.#size.rows - 1) this.#state.footerRow = bottom + 1;
    if (top > 0 || bottom < this.#size.rows - 1) this.#fixed.scrolled = 0;
    this.#goTo(this.#state.originMode ? top : 0, 0);
  }

  setOriginMode(on: boolean): void {
    this.#state.originMode = on;
    this.#goTo(on ? this.#fixed.region.top : 0, 0);
  }

  /** Forgets the scroll region and the origin mode. The cursor stays. */
  resetModes(): void {
    this.#state.originMode = false;
    this.#fixed.setRegion({ top: 0, bottom: this.#size.rows - 1 });
  }

  saveCursor(): void {
    this.page.settle();
    const { onFixedPage } = this.#state;
    const { row, column } = this.page.cursor;
    this.#state.saved = { onFixedPage, row: onFixedPage ? row : row + this.#floating.scrolled, column };
  }

  restoreCursor(): void {
    const { saved } = this.#state;
    if (!saved) return;
    const page = saved.onFixedPage ? this.#fixed : this.#floating;
    const row = saved.onFixedPage ? saved.row : saved.row - page.scrolled;
    this.page.settle();
    this.#state.onFixedPage = saved.onFixedPage;
    this.#state.hasJumped = false;
    this.#floatingIsOpen = true;
    page.jump(row, saved.column);
  }

  /** Erases from the cursor down. After a jump to the top left corner, that counts as clearing the screen. */
  eraseBelow(): void {
    const { onFixedPage, hasJumped, footerRow = this.#size.rows - 1 } = this.#state;
    const { row, column } = this.page.cursor;
    if (hasJumped && row === 0 && column === 0) {
      this.clear();
      return;
    }
    this.page.eraseBelow();
    if (!onFixedPage) this.#fixed.eraseFrom(footerRow);
  }

  /** Clears the screen from the top to the cursor. The cursor's whole row is cleared, so that its line is not split. */
  clearAbove(): void {
    this.#endFrame(() => {
      if (this.#state.onFixedPage) this.#floating.handOver();
      this.page.handOver(this.page.cursor.row + 1);
    });
  }

  /** Clears the screen. The cursor stays. */
  clear(): void {
    this.#endFrame(() => {
      this.#floating.handOver();
      this.#fixed.handOver();
    });
    this.#fixed.scrolled = 0;
  }

  /** Clears the screen, forgets every mode and goes home. */
  reset(): void {
    this.clear();
    this.resetModes();
    this.#state.saved = this.#state.footerRow = undefined;
    this.#goTo(0, 0);
  }

  #endFrame(handOver: () => void): void {
    const last = [...this.#floating.lines(), ...this.#fixed.lines()].findLast(({ text }) => text !== "");
    this.scrollback.endFrame(handOver, last?.ended ?? true);
  }

  #goTo(row: number, column: number): void {
    this.#state.onFixedPage = this.#state.hasJumped = true;
    this.#fixed.jump(row, column);
  }
}

/** A page's lines without the unused rows before its text and the empty ones after it. The cursor's line stays. */
function trim(lines: Line[], cursorLine: Line): Line[] {
  const first = lines.findIndex((line) => isUsed(line) || line === cursorLine);
  const last = lines.findLastIndex((line) => line.text !== "" || line === cursorLine);
  return lines.slice(first, last + 1);
}
