import { KIB } from "../protocol/limits.ts";
import { partialMatchLength } from "./utf8.ts";

/**
 * A mark is `ESC ] 7770 ; nonce ; count ; kind ; payload ; nonce BEL`. Only the session's shell knows the nonce. The
 * closing nonce lets a payload, such as a directory's name, hold any character. Marks of the shell count upward, so
 * one that comes again (a redrawn prompt, a replayed log) means nothing; tagent's own marks have the count 0.
 */
export interface Mark {
  kind: MarkKind;
  payload: string;
}

const SHELL_KINDS = [
  "typed", // The shell has accepted a line, and starts to run it.
  "more", // It has accepted a line, and wants the rest of the command.
  "run", // A handed-over command starts to run.
  "end", // The command's output is over. Payload: `status;directory`, as far as known.
  "unread", // The command left input unread, which has been thrown away.
  "done", // The shell is back, and runs the user's prompt hooks next. Payload: `status;directory`.
  "prompt", // Those hooks are over. Payload: `dialect;pid;keys|none;`, then `early` if it cannot wait for them.
  "ready", // The prompt is drawn. Payload: the last status, if known.
  "cleared", // The line editor has emptied its line, as tagent's key asked.
] as const;
const OWN_KINDS = [
  "launched", // The program is about to start inside a runtime. Payload: `pid;device`.
  "sync", // All earlier output has arrived. Payload: a serial number.
] as const;
export type MarkKind = (typeof SHELL_KINDS | typeof OWN_KINDS)[number];

/** Several times the longest path. What has not ended by then is output. */
const MAX_MARK_BYTES = 32 * KIB;

/** The text before and after the payload of one of tagent's own marks. */
export function markFrame(nonce: string, kind: (typeof OWN_KINDS)[number]): [string, string] {
  return [`\x1b]7770;${nonce};0;${kind};`, `;${nonce}\x07`];
}

export interface MarkListener {
  data(chunk: Buffer): void;
  mark(mark: Mark): void;
}

/** Takes the marks out of a terminal's output, however it is split into chunks. */
export class MarkScanner {
  readonly #opening: Buffer;
  readonly #closing: Buffer;
  readonly #listener: MarkListener;
  #held: Buffer | undefined;
  #count = 0;

  constructor(nonce: string, listener: MarkListener) {
    this.#opening = Buffer.from(`\x1b]7770;${nonce};`);
    this.#closing = Buffer.from(`;${nonce}\x07`);
    this.#listener = listener;
  }

  /** The count of the shell's latest mark. */
  get count(): number {
    return this.#count;
  }

  push(chunk: Buffer): void {
    let rest = this.#held ? Buffer.concat([this.#held, chunk]) : chunk;
    this.#held = undefined;
    for (let start = this.#findOpening(rest); start >= 0; start = this.#findOpening(rest)) {
      this.#emit(rest.subarray(0, start));
      rest = rest.subarray(start);
      const window = rest.subarray(0, MAX_MARK_BYTES);
      const end = window.indexOf(this.#closing, this.#opening.length);
      const next = window.indexOf(this.#opening, 1);
      if (next >= 0 && (end < 0 || next < end)) {
        // An interrupt made the terminal throw away the rest of this mark.
        rest = rest.subarray(next);
      } else if (end >= 0) {
        this.#accept(rest.toString("utf8", this.#opening.length, end));
        rest = rest.subarray(end + this.#closing.length);
      } else if (rest.length < MAX_MARK_BYTES) {
        this.#held = rest;
        return;
      } else {
        rest = rest.subarray(this.#opening.length);
      }
    }
    const cut = rest.length - partialMatchLength(rest, this.#opening);
    if (cut < rest.length) this.#held = rest.subarray(cut);
    this.#emit(cut < rest.length ? rest.subarray(0, cut) : rest);
  }

  /** The output has ended, so what looked like the start of a mark was none. */
  flush(): void {
    const held = this.#held;
    this.#held = undefined;
    if (held && held.length < this.#opening.length) this.#emit(held);
  }

  /** Searches for the part after `ESC ]`: coloured output has an ESC every few bytes, which slows a search for one. */
  #findOpening(bytes: Buffer): number {
    const tail = this.#opening.subarray(2);
    for (let at = bytes.indexOf(tail, 2); at >= 0; at = bytes.indexOf(tail, at + 1)) {
      if (bytes[at - 2] === 0x1b && bytes[at - 1] === 0x5d) return at - 2;
    }
    return -1;
  }

  #emit(data: Buffer): void {
    if (data.length > 0) this.#listener.data(data);
  }

  #accept(body: string): void {
    const [, count, name, payload = ""] = /^(\d+);(\w+);(.*)$/s.exec(body) ?? [];
    const kinds: readonly MarkKind[] = count === "0" ? OWN_KINDS : Number(count) > this.#count ? SHELL_KINDS : [];
    const kind = kinds.find((known) => known === name);
    if (!kind) return;
    this.#count = Math.max(this.#count, Number(count));
    this.#listener.mark({ kind, payload: payload.replaceAll("\r\n", "\n") });
  }
}
