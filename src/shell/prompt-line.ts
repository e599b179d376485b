import { KIB, LIMITS } from "../protocol/limits.ts";
import type { Size } from "../protocol/terminal.ts";
import { plainText } from "../pty/reader/output-reader.ts";

/** Enough for the echo of any line that a person types. */
const MAX_ECHO_BYTES = 16 * KIB;
/** The hooks cut a line here, so that it fits into a mark. */
const MAX_MARKED_LENGTH = 8000;

export interface LineState {
  isDrawn: boolean;
  keys: string | undefined;
  /** Missing in the state of an older build. */
  accepted?: string[];
}

/** The line at a shell's prompt: whether it has been drawn, what has been typed on it, and what the shell made of that. */
export class PromptLine {
  #isDrawn = false;
  #hasTyped = false;
  #isInPaste = false;
  #isRefused = false;
  #keys = "";
  /** Keys that came before the prompt may be on the line. */
  #hasTypeAhead = false;
  #prompt: Buffer[] = [];
  #echo: Buffer[] = [];
  #echoBytes = 0;
  /** What the shell has said that it runs, or "" where it did not know. bash takes a paste one command at a time. */
  #accepted: string[] = [];
  #clearCount = 0;
  #cleanInputCount = 0;

  get isDrawn(): boolean {
    return this.#isDrawn;
  }

  get hasTyped(): boolean {
    return this.#hasTyped;
  }

  /** The shell has refused the last line and may still hold it. Nobody has typed since. */
  get holdsRefused(): boolean {
    return this.#isRefused && !this.#hasTyped;
  }

  /** Nothing but text has been typed, so the keys are the line. */
  get isPlain(): boolean {
    return this.#keys !== "" && !this.#hasTypeAhead && !/[\x00-\x1f\x7f]/.test(this.#keys);
  }

  get state(): LineState {
    return { isDrawn: this.#isDrawn, keys: this.#hasTyped ? this.#keys : undefined, accepted: this.#accepted };
  }

  /** Goes on from an earlier server, which may have typed something just before it died. */
  inherit({ isDrawn, keys, accepted = [] }: LineState): void {
    this.#accepted = accepted;
    this.#isDrawn = isDrawn;
    if (keys !== undefined) this.type(keys);
    this.noteClean();
  }

  /** How often the line editor has confirmed an empty line. */
  get clearCount(): number {
    return this.#clearCount;
  }

  /** Whether the terminal has had no input since the line was last known to be empty. Any input may end up on it. */
  isClean(inputCount: number): boolean {
    return inputCount === this.#cleanInputCount;
  }

  /** The line is empty at this count of the terminal's inputs; or, with none, it may hold anything. */
  noteClean(inputCount = -1): void {
    this.#cleanInputCount = inputCount;
  }

  noteCleared(): void {
    this.#clearCount++;
  }

  noteRefused(): void {
    this.#isRefused = true;
  }

  noteDrawn(): void {
    this.#isDrawn = true;
  }

  /** The line has been submitted. What was typed stays known until `reset`. */
  noteLeft(): void {
    this.#isDrawn = false;
  }

  /** The shell starts to run a typed line, whose text it may know. */
  noteAccepted(text: string): void {
    if (this.#accepted.join("").length > LIMITS.recordedCommandLength) return;
    this.#accepted.push(text.length >= MAX_MARKED_LENGTH ? `${text}…` : text);
  }

  /** The part of `text` before its first Enter. A line end inside a paste is no Enter. */
  beforeEnter(text: string): string {
    for (const { 0: key, index } of text.matchAll(/\x1b\[20[01]~|[\r\n]/g)) {
      if (key.length > 1) this.#isInPaste = key.endsWith("0~");
      else if (!this.#isInPaste) return text.slice(0, index);
    }
    return text;
  }

  type(keys: string): void {
    if (!this.#hasTyped && !this.#hasTypeAhead) this.forget();
    if (this.#keys.length < MAX_ECHO_BYTES) this.#keys += keys;
    this.#hasTyped = true;
  }

  echo(data: Buffer): void {
    if (this.#echoBytes >= MAX_ECHO_BYTES) return;
    this.#echo.push(data);
    this.#echoBytes += data.length;
  }

  /** The shell's own word, if it has given it. Otherwise a guess: plain keys, or what editing has left on the screen. */
  text(size: Size): string {
    if (this.#accepted.length > 0 && !this.#accepted.includes("")) return this.#accepted.join("\n").trim();
    return (this.isPlain ? this.#keys : this.#shown(size)).trim();
  }

  /** What has been echoed so far was the prompt. */
  forget(): void {
    if (this.#echo.length > 0) this.#prompt = this.#echo;
    this.#keys = "";
    this.#echo = [];
    this.#echoBytes = 0;
  }

  /** A new prompt is coming. */
  reset(hasTypeAhead: boolean): void {
    this.#isDrawn = this.#hasTyped = this.#isInPaste = this.#isRefused = false;
    this.#hasTypeAhead = hasTypeAhead;
    this.forget();
    this.#prompt = [];
    this.#accepted = [];
  }

  /** The echo is drawn behind the prompt, which decides where it wraps. A list of completions is followed by both again. */
  #shown(size: Size): string {
    // A line editor may step from a full row to the next with a line feed of its own.
    const fullRows = new RegExp(`^((?:.{${size.cols}})+)\\n`, "gmu");
    const linesOf = (chunks: Buffer[]): string[] =>
      plainText(Buffer.concat(chunks), size).replace(fullRows, "$1").split("\n");
    const [prompt, lines] = [linesOf(this.#prompt), linesOf([...this.#prompt, ...this.#echo])];
    const head = prompt.at(-1)?.trimEnd() ?? "";
    const start = head === "" ? -1 : lines.findLastIndex((line) => line.startsWith(head));
    if (start < 0) return lines.slice(prompt.length - 1).join("\n");
    return lines.slice(start).join("\n").slice(head.length);
  }
}
