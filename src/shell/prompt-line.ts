import { KIB } from "../protocol/limits.ts";
import type { Size } from "../protocol/terminal.ts";
import { plainText } from "../pty/reader/output-reader.ts";

/** Enough for the echo of any line that a person types. */
const MAX_ECHO_BYTES = 16 * KIB;

export interface LineState {
  isDrawn: boolean;
  keys: string | undefined;
}

/** The line at a shell's prompt: whether it has been drawn, what has been typed on it, and what that looked like. */
export class PromptLine {
  #isDrawn = false;
  #hasTyped = false;
  #keys = "";
  #echo: Buffer[] = [];
  #echoBytes = 0;
  #clearCount = 0;
  #cleanInputCount = 0;

  get isDrawn(): boolean {
    return this.#isDrawn;
  }

  get hasTyped(): boolean {
    return this.#hasTyped;
  }

  get state(): LineState {
    return { isDrawn: this.#isDrawn, keys: this.#hasTyped ? this.#keys : undefined };
  }

  /** Goes on from an earlier server, which may have typed something just before it died. */
  inherit({ isDrawn, keys }: LineState): void {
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

  noteDrawn(): void {
    this.#isDrawn = true;
  }

  /** The line has been submitted. What was typed stays known until `reset`. */
  noteLeft(): void {
    this.#isDrawn = false;
  }

  type(keys: string): void {
    if (!this.#hasTyped) this.forget();
    if (this.#keys.length < MAX_ECHO_BYTES) this.#keys += keys;
    this.#hasTyped = true;
  }

  echo(data: Buffer): void {
    if (this.#echoBytes >= MAX_ECHO_BYTES) return;
    this.#echo.push(data);
    this.#echoBytes += data.length;
  }

  /** Plain keys are the line. Only the echo tells what editing, completion or history has made of others. */
  text(size: Size): string {
    const isPlain = this.#keys !== "" && !/[\x00-\x1f\x7f]/.test(this.#keys);
    return (isPlain ? this.#keys : plainText(Buffer.concat(this.#echo), size)).trim();
  }

  /** What has been echoed so far was the prompt. */
  forget(): void {
    this.#keys = "";
    this.#echo = [];
    this.#echoBytes = 0;
  }

  /** A new prompt is coming. */
  reset(): void {
    this.#isDrawn = this.#hasTyped = false;
    this.forget();
  }
}
