// A pane's client counts output in bytes, while the log counts events. So this follows the log, and notes every so often
// how many bytes came before an event. A reader starts at the nearest note, and needs no copy of the output.
import type { EventLog } from "../../log/event-log.ts";
import { KIB, LIMITS } from "../../protocol/limits.ts";
import { Bell } from "../../pty/bell.ts";

const BYTES_BETWEEN_NOTES = 64 * KIB;

/** The output has `offset` bytes up to and including event `seq`. */
interface EventOffset {
  seq: number;
  offset: number;
}

export interface OutputPiece {
  /** The offset of the piece's first byte. If output was skipped, it is past the end of the previous piece. */
  start: number;
  data: Buffer;
}

export class OutputBytes {
  readonly #log: EventLog;
  readonly #bell = new Bell();
  /** The offsets where a reader can start. The first is the latest that is at least a whole replay old. */
  #notes: [EventOffset, ...EventOffset[]] = [{ seq: 0, offset: 0 }];
  #end: EventOffset = { seq: 0, offset: 0 };
  #isComplete = false;

  constructor(log: EventLog) {
    this.#log = log;
    void Promise.allSettled([this.#count()]).then(() => {
      this.#isComplete = true;
      this.#bell.ring();
    });
  }

  get length(): number {
    return this.#end.offset;
  }

  /** The output from an offset on, until the session ends. A reader that is too far behind skips ahead. */
  async *read(from: number, signal: AbortSignal): AsyncGenerator<OutputPiece> {
    let next = from;
    while (next < this.length || !this.#isComplete) {
      next = Math.max(next, this.length - LIMITS.paneReplayBytes, this.#notes[0].offset);
      const note = this.#notes.findLast(({ offset }) => offset <= next) ?? this.#notes[0];
      for await (const { start, data } of this.#readAfter(note, signal)) {
        if (start + data.length > next)
          yield { start: Math.max(start, next), data: data.subarray(Math.max(0, next - start)) };
        next = Math.max(next, start + data.length);
        if (this.length - next > LIMITS.paneLagBytes) break;
      }
    }
  }

  /** Reads until the session ends or the log has a gap. At a gap, drops the notes before it. */
  async *#readAfter(note: EventOffset, signal: AbortSignal): AsyncGenerator<OutputPiece> {
    let { seq, offset } = note;
    while (await this.#hasMoreThan(seq, signal)) {
      const last = this.#end.seq;
      for await (const entries of this.#log.read(seq, last, signal)) {
        const gap = entries.find(({ type }) => type === "gap");
        if (gap) return this.#keepNotes(({ seq }) => seq >= gap.seq);
        const data = Buffer.concat(entries.flatMap((entry) => (entry.type === "output" ? [entry.data] : [])));
        yield { start: offset, data };
        offset += data.length;
      }
      seq = last;
    }
  }

  async #hasMoreThan(seq: number, signal: AbortSignal): Promise<boolean> {
    await this.#bell.until(() => this.#end.seq > seq || this.#isComplete, Number.POSITIVE_INFINITY, signal);
    return this.#end.seq > seq;
  }

  async #count(): Promise<void> {
    for await (const entries of this.#log.read(0)) {
      for (const entry of entries) {
        // The size of a gap is not known. One byte makes readers see that they have missed something.
        const length = entry.type === "output" ? entry.data.length : entry.type === "gap" ? 1 : 0;
        this.#end = { seq: entry.seq, offset: this.length + length };
        if (this.length - (this.#notes.at(-1)?.offset ?? 0) >= BYTES_BETWEEN_NOTES) this.#notes.push(this.#end);
      }
      const oldest = this.length - LIMITS.paneReplayBytes;
      this.#keepNotes((_, index) => (this.#notes[index + 1]?.offset ?? this.length + 1) > oldest);
      this.#bell.ring();
    }
  }

  #keepNotes(isKept: (note: EventOffset, index: number) => boolean): void {
    const [first = this.#end, ...rest] = this.#notes.filter(isKept);
    this.#notes = [first, ...rest];
  }
}
