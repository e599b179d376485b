import { randomBytes } from "node:crypto";
import { KIB } from "../protocol/limits.ts";
import { partialMatchLength } from "./utf8.ts";

/**
 * A mark is `ESC ] 7770 ; nonce ; count ; kind ; payload ; nonce BEL`. Each terminal has a random nonce, and each of its
 * shells a longer one that begins with that. The closing nonce lets a payload, such as a directory's name, hold any
 * character. A shell's marks count upward. tagent's own bear the terminal's nonce and the count 0,
 * and those of a shell's lookout bear the shell's nonce and the count 0.
 */
export interface Mark {
  kind: MarkKind;
  payload: string;
  nonce: string;
  count: number;
}

const SHELL_KINDS = [
  "typed", // The shell has accepted a line, and starts to run it. Payload: the start of the line, if known.
  "more", // It has accepted a line, and wants the rest of the command.
  "refused", // It has not accepted a line, and prompts again with no hook. Its editor may keep the line.
  "run", // A staged command starts to run.
  "end", // The command's output is over. Payload: `status;directory`, as far as known.
  "unread", // The command left input unread, which has been thrown away.
  "done", // The shell is back, and runs the user's prompt hooks next. Payload: `status;directory`.
  "prompt", // The user's hooks are over. Payload: `pid;keys|none;[early];[names]`, which `state/apply/shells.ts` reads.
  "ready", // The prompt is drawn. Payload: the last status, if known.
  "cleared", // The line editor has emptied its line, as tagent's key asked.
  "dialect", // A shell that is named `sh` has loaded another dialect's hooks. Payload: that dialect.
  "restarted", // The shell starts itself again in the same process, since errexit would have ended it.
  "seen", // The lookout says what the foreground job waits for. `steps/verdict/lookout.ts` reads the payload.
] as const;
const OWN_KINDS = [
  "launched", // The program is about to start inside a runtime. Payload: `pid;device`.
  "sync", // All earlier output has arrived. Payload: a serial number.
] as const;
export type MarkKind = (typeof SHELL_KINDS | typeof OWN_KINDS)[number];

const START = "\x1b]7770;";
/** Several times the longest path. A mark that has not ended within this length is treated as output. */
const MAX_MARK_BYTES = 32 * KIB;

/** The text before and after the payload of one of tagent's own marks. */
export function markFrame(nonce: string, kind: (typeof OWN_KINDS)[number]): [string, string] {
  return [`${START}${nonce};0;${kind};`, `;${nonce}\x07`];
}

/** The status with which a payload begins, if it has one. */
export function statusOf(payload: string): number | undefined {
  return /^\d+/.test(payload) ? Number.parseInt(payload, 10) : undefined;
}

export function shellNonce(terminalNonce: string): string {
  return terminalNonce + randomBytes(8).toString("hex");
}

export interface MarkListener {
  /** Whether a mark with this nonce and count is a shell's, and new. */
  admits(nonce: string, count: number): boolean;
  data(chunk: Buffer): void;
  mark(mark: Mark): void;
}

/** Takes the marks out of a terminal's output, however it is split into chunks. */
export class MarkScanner {
  readonly #opening: Buffer;
  readonly #nonce: string;
  readonly #listener: MarkListener;
  #held: Buffer | undefined;

  constructor(nonce: string, listener: MarkListener) {
    this.#opening = Buffer.from(START + nonce);
    this.#nonce = nonce;
    this.#listener = listener;
  }

  get isHolding(): boolean {
    return this.#held !== undefined;
  }

  push(chunk: Buffer): void {
    let rest = this.#held ? Buffer.concat([this.#held, chunk]) : chunk;
    this.#held = undefined;
    for (let start = this.#findOpening(rest); start >= 0; start = this.#findOpening(rest)) {
      this.#emit(rest.subarray(0, start));
      rest = rest.subarray(start);
      const window = rest.subarray(0, MAX_MARK_BYTES);
      const nonceEnd = window.indexOf(";", this.#opening.length);
      const closing = `;${window.toString("latin1", START.length, nonceEnd)}\x07`;
      const end = nonceEnd < 0 ? -1 : window.indexOf(closing, nonceEnd, "latin1");
      const next = window.indexOf(this.#opening, 1);
      if (next >= 0 && (end < 0 || next < end)) {
        // An interrupt made the terminal throw away the rest of this mark.
        rest = rest.subarray(next);
      } else if (end >= 0) {
        this.#accept(rest.toString("utf8", START.length, end));
        rest = rest.subarray(end + closing.length);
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

  /** Call at the end of the output. Passes on held bytes that only looked like the start of a mark. */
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
    const [, nonce = "", count, name, payload = ""] = /^(\w+);(\d+);(\w+);(.*)$/s.exec(body) ?? [];
    const isOwn = nonce === this.#nonce && count === "0";
    const kind = (isOwn ? OWN_KINDS : SHELL_KINDS).find((known) => known === name);
    if (!kind || !(isOwn || this.#listener.admits(nonce, Number(count)))) return;
    this.#listener.mark({ kind, nonce, count: Number(count), payload: payload.replaceAll("\r\n", "\n") });
  }
}
