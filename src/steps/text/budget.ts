import { KIB, LIMITS } from "../../protocol/limits.ts";
import { ErrorLines } from "./error-lines.ts";
import { bytes, clip, firstBytes, NOTICE_BYTES, type Passage } from "./passage.ts";

/** Shares of the budget once output has to be cut. The tail gets the rest. */
const SHARE = { head: 0.25, errors: 0.25 };
/**
 * The bytes of head and tail that are left of a cut output if the caller has set no budget. More lines of a flood tell no
 * more. After an error the end usually explains it, so more of that is kept.
 */
const BRIEF = { head: 0.5 * KIB, tail: 1.5 * KIB, tailAfterErrors: 6 * KIB };
/** A large budget joins short lines into about this many passages: an object for each would dwarf their text. */
const PASSAGES = 65_536;

export interface Budgeted {
  output: string;
  omittedLines: number;
  truncated: boolean;
}

/** Keeps, of any amount of output, what fits a number of bytes: the head, the tail and the errors between. */
export class Budget {
  readonly #maxBytes: number;
  readonly #isBrief: boolean;
  readonly #passageLength: number;
  readonly #head: Passage[] = [];
  #headLength = 0;
  #tail: Passage[] = [];
  #tailLength = 0;
  readonly #errors: ErrorLines;
  /** Neighbours that will become one passage. */
  #joining: { texts: string[]; length: number; number: number } | undefined;
  #count = 0;

  constructor(budget: number | undefined) {
    const maxBytes = budget ?? LIMITS.defaultStepOutputBytes;
    this.#isBrief = budget === undefined;
    this.#maxBytes = maxBytes;
    this.#passageLength = maxBytes / PASSAGES;
    this.#errors = new ErrorLines(maxBytes * SHARE.errors);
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
    const all = [...this.#head, ...this.#tail];
    const whole = linesIn(all) === this.#count ? all.map(({ text }) => text).join("") : undefined;
    if (whole !== undefined && bytes(whole) <= this.#maxBytes)
      return { output: whole, omittedLines: 0, truncated: false };

    const room = this.#maxBytes - 2 * NOTICE_BYTES;
    const headRoom = this.#isBrief ? BRIEF.head : room * SHARE.head;
    const head = takeWithin(all.slice(0, Math.min(this.#head.length, all.length - 1)), headRoom);
    const rest = all.slice(head.length).reverse();
    const takeTail = (errorBytes: number): Passage[] => takeWithin(rest, room - sizeOf(head) - errorBytes).reverse();
    const certainTail = this.#isBrief ? [] : takeTail(room * SHARE.errors);
    this.#errors.search(rest.slice(certainTail.length).reverse());
    const errors = this.#errors.choose(room * SHARE.errors);
    const tail = this.#isBrief
      ? takeWithin(rest, this.#errors.hasMessages ? BRIEF.tailAfterErrors : BRIEF.tail).reverse()
      : takeTail(sizeOf(errors) + errors.length * NOTICE_BYTES);
    const kept = [...head, ...errors.filter(({ index }) => index < (tail[0]?.index ?? this.#count)), ...tail];
    const output = withNotices(kept, this.#count, all[0]?.number ?? 1);
    // Only a budget too small for the notices themselves is still exceeded.
    return { output: firstBytes(output, this.#maxBytes), omittedLines: this.#count - linesIn(kept), truncated: true };
  }

  #join(): void {
    if (!this.#joining) return;
    const { texts, number } = this.#joining;
    this.#joining = undefined;
    this.#keep(texts.join(""), number, texts.length);
  }

  /** Lengths stand in for bytes here. They are never larger, so nothing is let go that could have fitted. */
  #keep(text: string, number: number, lines: number): void {
    const passage = { text, number, index: this.#count, lines };
    this.#count += lines;
    if (this.#headLength < this.#maxBytes * SHARE.head) {
      this.#head.push(passage);
      this.#headLength += text.length;
      return;
    }
    this.#tail.push(passage);
    this.#tailLength += text.length;
    if (this.#tailLength > 4 * this.#maxBytes) this.#trimTail();
  }

  #trimTail(): void {
    let cut = 0;
    for (const { text } of this.#tail) {
      if (this.#tailLength - text.length < this.#maxBytes) break;
      this.#tailLength -= text.length;
      cut++;
    }
    this.#errors.search(this.#tail.slice(0, cut));
    this.#tail = this.#tail.slice(cut);
  }
}

/** As many neighbours as fit. One that would leave much of the room unused is clipped instead of left out. */
function takeWithin(passages: readonly Passage[], room: number): Passage[] {
  const taken: Passage[] = [];
  let left = room;
  for (const passage of passages) {
    const size = bytes(passage.text);
    if (size > left) return left > Math.max(room / 2, NOTICE_BYTES) ? [...taken, clip(passage, left)] : taken;
    taken.push(passage);
    left -= size;
  }
  return taken;
}

function withNotices(kept: readonly Passage[], count: number, firstNumber: number): string {
  let output = "";
  let next = { index: 0, number: firstNumber };
  const noteOmitted = (upTo: number): void => {
    const omitted = upTo - next.index;
    if (omitted > 0) output += `[… omitted: --lines ${next.number}:${next.number + omitted - 1} …]\n`;
  };
  for (const { text, index, number, lines } of kept) {
    noteOmitted(index);
    output += text;
    next = { index: index + lines, number: number + lines };
  }
  noteOmitted(count);
  return output;
}

function sizeOf(passages: readonly Passage[]): number {
  return passages.reduce((sum, { text }) => sum + bytes(text), 0);
}

function linesIn(passages: readonly Passage[]): number {
  return passages.reduce((sum, { lines }) => sum + lines, 0);
}
