// Chooses which parts of an output stay when it is over its budget. The budget is used up, since every cut may cost the
// reader another call. Only a flood of repetition is cut deeper.
import { isDetail, isSourceCode, type Message, messageIn } from "./failures.ts";
import { areNeighbours, bytes, clip, firstBytes, NOTICE_BYTES, type Passage } from "./passage.ts";
import { findRepetition, type Repetition } from "./repetition.ts";

/** The share of the budget that each part is guaranteed. The rest goes to the first failure, or else to one end. */
const SHARE = { tail: 0.25, head: 0.1, beforeFailure: 0.1, failure: 0.35, otherMessages: 0.15 };
/** The most bytes that a quoted message gets, and the fewest for which a long line is clipped rather than left out. */
const QUOTE_BYTES = 400;

export interface Excerpt {
  output: string;
  omittedLines: number;
}

/** Cuts output to `maxBytes`. `passages` has the output's first and last lines, but may lack some in between. */
export function excerpt(passages: readonly Passage[], maxBytes: number): Excerpt {
  const choice = new Choice(passages, maxBytes);
  const isSource = isSourceCode(passages);
  const messages = isSource ? [] : passages.map(messageIn);
  const failure = messages.indexOf(messages.includes("report") ? "report" : "label");
  const [head, tail] = [
    { from: 0, step: 1 },
    { from: passages.length - 1, step: -1 },
  ];
  const rest = isSource ? [head, tail] : [tail, head];
  choice.take(tail, maxBytes * SHARE.tail);
  choice.take(head, maxBytes * (failure < 0 ? SHARE.tail : SHARE.head));
  if (failure >= 0) {
    const onward = { from: failure, step: 1 };
    choice.take(onward, maxBytes * SHARE.failure);
    choice.take({ from: failure, step: -1 }, maxBytes * SHARE.beforeFailure);
    const placesOf = (kind: Message): number[] => messages.flatMap((message, at) => (message === kind ? at : []));
    choice.quote([placesOf("report"), placesOf("label")].flatMap(outermostFirst), maxBytes * SHARE.otherMessages);
    rest.unshift(onward);
  }
  for (const walk of rest) choice.take(walk, maxBytes);
  for (const walk of rest) choice.take(walk, maxBytes, "some");
  return choice.render();
}

/** Orders messages from both ends inwards, since the first is often the cause, and the last the summary. */
function outermostFirst(places: readonly number[]): number[] {
  return places.flatMap((_, turn) => places.at(turn % 2 ? -(turn + 1) / 2 : turn / 2) ?? []);
}

/** The passages that are kept. Counts their bytes, and those of a notice for each stretch that is left out. */
class Choice {
  readonly #passages: readonly Passage[];
  readonly #maxBytes: number;
  readonly #sizes: number[];
  readonly #repetition: (Repetition | undefined)[];
  /** The bytes that each passage has been given. A passage with fewer than its size is clipped. */
  readonly #given: number[];
  #used = NOTICE_BYTES;

  constructor(passages: readonly Passage[], maxBytes: number) {
    this.#passages = passages;
    this.#maxBytes = maxBytes;
    this.#sizes = passages.map(({ text }) => bytes(text));
    this.#repetition = findRepetition(passages);
    this.#given = passages.map(() => 0);
  }

  /** Takes passages in one direction for up to `room` more bytes. Skips repetition, except of the `wanted` kind. */
  take({ from, step }: { from: number; step: number }, room: number, wanted?: Repetition): void {
    const limit = Math.min(this.#used + room, this.#maxBytes);
    for (let at = from; ; at += step) {
      const isRepetition = this.#repetition[at] !== undefined && this.#repetition[at] !== wanted;
      if (!isRepetition && !this.#give(at, limit)) return;
      if (!this.#touches(at, at + step)) return;
    }
  }

  /** Takes the messages at these places for up to `room` more bytes, and then the details under them. */
  quote(places: readonly number[], room: number): void {
    const limit = Math.min(this.#used + room, this.#maxBytes);
    const quoteOne = (at: number): boolean => {
      if (!this.#repetition[at]) this.#give(at, limit, QUOTE_BYTES);
      return this.#has(at);
    };
    for (const message of places.filter(quoteOne)) {
      for (let at = message + 1; this.#touches(at - 1, at); at++) {
        if (!isDetail(this.#passages[at] as Passage, at - message) || !quoteOne(at)) break;
      }
    }
  }

  render(): Excerpt {
    let [output, omittedLines] = ["", 0];
    let next = { index: 0, number: this.#passages[0]?.number ?? 1 };
    let passedOver: Passage[] = [];
    const leaveOut = (count: number): void => {
      const notice = `[… omitted: --lines ${next.number}:${next.number + count - 1} …]\n`;
      const isKnown = passedOver.reduce((sum, { lines }) => sum + lines, 0) === count;
      const text = passedOver.map((passage) => passage.text).join("");
      const isShorter = isKnown && bytes(text) <= bytes(notice);
      output += isShorter ? text : notice;
      omittedLines += isShorter ? 0 : count;
      passedOver = [];
    };
    for (const [at, passage] of this.#passages.entries()) {
      const { text, index, number, lines } = passage;
      if (!this.#has(at)) {
        passedOver.push(passage);
        if (at === this.#passages.length - 1) leaveOut(index + lines - next.index);
        continue;
      }
      leaveOut(index - next.index);
      output += clip(text, this.#given[at] ?? 0);
      next = { index: index + lines, number: number + lines };
    }
    // This last cut matters only for a budget that is too small for a notice.
    return { output: firstBytes(output, this.#maxBytes), omittedLines };
  }

  /** Gives a passage as many bytes as fit before `limit` are used. Returns whether the whole passage fits. */
  #give(at: number, limit: number, most = Number.POSITIVE_INFINITY): boolean {
    const [size = 0, given = 0] = [this.#sizes[at], this.#given[at]];
    if (given === size) return true;
    const notices = given > 0 ? 0 : (1 - this.#closedSides(at)) * NOTICE_BYTES;
    const isOneLine = this.#passages[at]?.lines === 1;
    const amount = Math.floor(Math.min(size, isOneLine ? most : size, limit - this.#used - notices + given));
    const isWorthClipping = isOneLine && amount > NOTICE_BYTES && amount >= Math.min(QUOTE_BYTES, this.#maxBytes / 5);
    if (amount <= given || (amount < size && !isWorthClipping)) return false;
    this.#given[at] = amount;
    this.#used += amount - given + notices;
    return amount === size;
  }

  /** How many sides of a passage need no notice, because they meet a kept passage or an end of the output. */
  #closedSides(at: number): number {
    const isClosed = (side: number): boolean => !this.#passages[side] || (this.#has(side) && this.#touches(at, side));
    return [at - 1, at + 1].filter(isClosed).length;
  }

  #has(at: number): boolean {
    return (this.#given[at] ?? 0) > 0;
  }

  #touches(one: number, other: number): boolean {
    return areNeighbours(this.#passages[Math.min(one, other)], this.#passages[Math.max(one, other)]);
  }
}
