/**
 * Numbers the lines that have left the screen, and leaves out frames that only repeat.
 *
 * A frame is what a program prints between two clears of the screen. Every frame is output: a build tool may well
 * clear the screen just after it has printed an error. But `while :; do clear; cat status; done` prints the same frame
 * without end. So a finished frame is held back until the next one is complete, and is dropped if that one begins with
 * all of its text. The later frame is the one that stays, so that a step still sees that the program has drawn again.
 */
import { createId } from "./line.ts";

/** A larger frame is not compared with its neighbours, and its lines go on at once. */
const MAX_FRAME = { lines: 1000, length: 1024 * 1024 };

/** Receives a line that can no longer change. Lines count from 1. Only a line that was open before has an id. */
export type LineSink = (text: string, number: number, id?: number) => void;

/** Ends a line that was too long to hold, and that continues in the next. The character occurs nowhere else. */
export const CONTINUED = "\0";

export interface HeldLine {
  text: string;
  id: number;
}

export class Scrollback {
  sink: LineSink = () => {};
  /** How many lines the sink has had. */
  count = 0;
  #previous: HeldLine[] = [];
  #previousEnded = true;
  /** The lines of the present frame that have left the screen, while they are held back. */
  #current: HeldLine[] | undefined;
  #currentLength = 0;

  clone(): Scrollback {
    const copy = new Scrollback();
    copy.count = this.count;
    copy.#previous = this.#previous;
    copy.#previousEnded = this.#previousEnded;
    copy.#current = this.#current && [...this.#current];
    copy.#currentLength = this.#currentLength;
    return copy;
  }

  add(text: string, id?: number): void {
    if (!this.#current) {
      this.sink(text, ++this.count, id);
      return;
    }
    this.#current.push({ text, id: id ?? createId() });
    this.#currentLength += text.length;
    if (this.#current.length <= MAX_FRAME.lines && this.#currentLength <= MAX_FRAME.length) return;
    this.#pass([...this.#previous, ...this.#current]);
    this.#previous = [];
    this.#current = undefined;
    this.#currentLength = 0;
  }

  /** Ends the frame. `addRest` adds its remaining lines, and `ended` says whether the last has its line end. */
  endFrame(addRest: () => void, ended: boolean): void {
    this.#current ??= [];
    addRest();
    const frame = this.#current?.slice(0, this.#current.findLastIndex(({ text }) => text !== "") + 1) ?? [];
    this.#current = [];
    this.#currentLength = 0;
    if (frame.length === 0) return;
    if (!this.#isRepeatedBy(frame)) this.#pass(this.#previous);
    this.#previous = frame;
    this.#previousEnded = ended;
  }

  /** The held lines that come before `onScreen`, which is the rest of the present frame. */
  held(onScreen: readonly HeldLine[]): HeldLine[] {
    const current = this.#current ?? [];
    return this.#isRepeatedBy([...current, ...onScreen]) ? current : [...this.#previous, ...current];
  }

  #isRepeatedBy(frame: readonly HeldLine[]): boolean {
    // A last line without its line end, such as a prompt, may be longer in the next frame.
    const growing = this.#previousEnded ? -1 : this.#previous.length - 1;
    return this.#previous.every(({ text }, index) =>
      index === growing ? frame[index]?.text.startsWith(text) : text === frame[index]?.text,
    );
  }

  #pass(lines: readonly HeldLine[]): void {
    for (const { text, id } of lines) this.sink(text, ++this.count, id);
  }
}
