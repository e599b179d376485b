import { MIB } from "../../protocol/limits.ts";
import { type Excerpt, excerpt } from "./excerpt.ts";
import { FailureSieve } from "./failures.ts";
import { bytes, type Passage, textOf } from "./passage.ts";

/** A large budget joins short lines into about this many passages: an object for each line would cost too much. */
const PASSAGES = 32_768;
/**
 * Each end of the output is kept up to twice the budget, so that other lines can replace repetition that is cut. The
 * extra part is at most this long.
 */
const MAX_SPARE_LENGTH = MIB;

export interface Budgeted extends Excerpt {
  truncated: boolean;
}

/** Takes any amount of output in bounded memory, and gives what fits a number of bytes. */
export class Budget {
  readonly #maxBytes: number;
  readonly #endLength: number;
  readonly #passageLength: number;
  readonly #head: Passage[] = [];
  #headLength = 0;
  readonly #middle: FailureSieve;
  #tail: Passage[] = [];
  #tailLength = 0;
  /** Neighbouring short lines that will become one passage. */
  #joining: { texts: string[]; length: number; number: number } | undefined;
  #count = 0;

  constructor(maxBytes: number) {
    const spare = Math.min(maxBytes, MAX_SPARE_LENGTH);
    this.#maxBytes = maxBytes;
    this.#endLength = maxBytes + spare;
    this.#passageLength = maxBytes / PASSAGES;
    this.#middle = new FailureSieve(spare);
  }

  add(text: string, number: number): void {
    const joins = text.length < this.#passageLength && text.indexOf("\n") === text.length - 1;
    if (this.#joining && !(joins && number === this.#joining.number + this.#joining.texts.length)) this.#join();
    if (!joins) {
      this.#keep(text, number, 1);
      return;
    }
    this.#joining ??= { texts: [], length: 0, number };
    this.#joining.texts.push(text);
    this.#joining.length += text.length;
    if (this.#joining.length >= this.#passageLength) this.#join();
  }

  finish(): Budgeted {
    this.#join();
    const whole = this.#headLength <= this.#maxBytes ? textOf(this.#head) : undefined;
    if (whole !== undefined && bytes(whole) <= this.#maxBytes)
      return { output: whole, omittedLines: 0, truncated: false };
    this.#trimTail();
    return { ...excerpt([...this.#head, ...this.#middle.kept, ...this.#tail], this.#maxBytes), truncated: true };
  }

  #join(): void {
    if (!this.#joining) return;
    const { texts, number } = this.#joining;
    this.#joining = undefined;
    this.#keep(texts.join(""), number, texts.length);
  }

  /** Keeps a passage. Lengths stand in for bytes: they are never larger, so nothing is dropped that could have fit. */
  #keep(text: string, number: number, lines: number): void {
    const passage = { text, number, index: this.#count, lines };
    this.#count += lines;
    if (this.#headLength < this.#endLength) {
      this.#head.push(passage);
      this.#headLength += text.length;
      return;
    }
    this.#tail.push(passage);
    this.#tailLength += text.length;
    if (this.#tailLength > 2 * this.#endLength) this.#trimTail();
  }

  #trimTail(): void {
    let cut = 0;
    for (const { text } of this.#tail) {
      if (this.#tailLength - text.length < this.#endLength) break;
      this.#tailLength -= text.length;
      cut++;
    }
    this.#middle.sift(this.#tail.slice(0, cut));
    this.#tail = this.#tail.slice(cut);
  }
}
