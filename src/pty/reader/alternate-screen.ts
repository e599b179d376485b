import type { Size } from "../../protocol/terminal.ts";
import { Display, type OpenLine } from "./display.ts";

/** How much is kept of what has scrolled off the alternate screen or was cleared from it. The oldest goes first. */
const MAX_KEPT = { lines: 10_000, length: 4 * 1024 * 1024 };

/**
 * What a program has drawn on the alternate screen. This text is not output if the program leaves that screen again, as
 * editors and pagers do. But a program that dies there has usually printed why, so the text is kept until it leaves or
 * ends.
 */
export class AlternateScreen {
  readonly display: Display;
  #kept: string[] = [];
  /** The index in `#kept` of the oldest line that is within the limits, and the length of the text from there on. */
  #first = 0;
  #length = 0;

  constructor(display: Display) {
    this.display = display;
    display.scrollback.sink = (text) => this.#keep(text);
  }

  static create(size: Size): AlternateScreen {
    return new AlternateScreen(new Display(size));
  }

  clone(): AlternateScreen {
    const copy = new AlternateScreen(this.display.clone());
    copy.#kept = this.#kept.slice(this.#first);
    copy.#length = this.#length;
    return copy;
  }

  /** All the screen's text, beginning with a notice if some had to be dropped. */
  lines(): Pick<OpenLine, "text" | "ended">[] {
    const kept = this.#kept.slice(this.#first);
    const dropped = this.display.scrollback.count - kept.length;
    if (dropped > 0) kept.unshift(`[… ${dropped} earlier lines on the alternate screen were not kept …]`);
    return [...kept.map((text) => ({ text, ended: true })), ...this.display.list().lines];
  }

  #keep(text: string): void {
    this.#kept.push(text);
    this.#length += text.length;
    while (this.#kept.length - this.#first > MAX_KEPT.lines || this.#length > MAX_KEPT.length) {
      this.#length -= this.#kept[this.#first]?.length ?? 0;
      this.#kept[this.#first++] = "";
    }
    if (this.#first < MAX_KEPT.lines) return;
    this.#kept = this.#kept.slice(this.#first);
    this.#first = 0;
  }
}
