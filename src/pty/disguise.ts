import { KIB } from "../protocol/limits.ts";

/** A line editor's echo is far smaller than this. More is some background job's output, which must not be held up. */
const MAX_HELD_BYTES = 64 * KIB;
const CURSOR_MOVE = /\x1b\[[\d;]*[A-DGH]/;
/** Mode switches and queries, which take effect whatever is shown. */
export const MODES_AND_QUERIES = /\x1b(?:\[\?[\d;]*[hl]|[=>]|\[[<=>?][\d;]*[umc]|\[\d*[cn]|\[\d* q)/g;

/** Shells put the line that they run into the window's title. */
const TITLE = /\x1b\][012];[^\x07\x1b]*(?:\x07|\x1b\\)/g;

/** Holds back the echo of the short line that starts a staged command, and shows the command in its place. */
export class Disguise {
  readonly #typed: string;
  readonly #shown: string;
  readonly #withoutData: (echo: string) => string;
  #held = "";

  /** `withoutData` removes the echo of data that is typed after the line for the shell to read, such as a message. */
  constructor(typed: string, shown: string, withoutData = (echo: string): string => echo) {
    this.#withoutData = withoutData;
    this.#typed = typed;
    this.#shown = Buffer.from(caretNotation(shown).replaceAll("\n", "\r\n")).toString("latin1");
  }

  get isFull(): boolean {
    return this.#held.length > MAX_HELD_BYTES;
  }

  hold(chunk: Buffer): void {
    this.#held += chunk.toString("latin1");
    if (this.isFull) this.#held = this.#withoutData(this.#held);
  }

  release(): Buffer {
    const echo = this.#withoutData(this.#held);
    const at = echo.indexOf(this.#typed.trimStart());
    if (at >= 0 && at === echo.lastIndexOf(this.#typed.trimStart()) && !CURSOR_MOVE.test(echo)) {
      const before = echo.slice(0, at).replace(/(?: \x08)? $/, "");
      return Buffer.from(before + this.#shown + echo.slice(at + this.#typed.trimStart().length), "latin1");
    }
    if (this.isFull) return Buffer.from(echo, "latin1");
    // The editor wrapped or coloured the line, so its text cannot be told from its drawing: leave out both.
    // What follows the last line end is no longer the editor's, and may be a question.
    const end = echo.lastIndexOf("\n") + 1 || echo.length;
    const modes = echo.slice(0, end).match(MODES_AND_QUERIES)?.join("") ?? "";
    return Buffer.from(`${this.#shown}\r\n${modes}${echo.slice(end).replace(TITLE, "")}`, "latin1");
  }
}

/** Spells control characters as the kernel echoes them: `^C`. */
export function caretNotation(text: string): string {
  return text.replace(
    /[\x00-\x08\x0b-\x1f\x7f]/g,
    (control) => `^${String.fromCharCode(control.charCodeAt(0) ^ 0x40)}`,
  );
}
