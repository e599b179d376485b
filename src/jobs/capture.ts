import type { Readable } from "node:stream";
import { StringDecoder } from "node:string_decoder";
import { setTimeout as delay, setImmediate as nextTurn } from "node:timers/promises";
import { KIB, MIB } from "../protocol/limits.ts";
import type { Bell } from "../pty/bell.ts";
import { Utf8Aligner } from "../pty/utf8.ts";

/** How long the outputs may stay open after the command ends. After that, only a background child can hold them. */
const LINGER_MS = 200;

export type Channel = "stdout" | "stderr";

export interface OutputOptions {
  /** How much of each output the result keeps. Default: nothing. */
  maxOutputBytes?: number;
  /**
   * Gets output as it happens, cut between characters. If it returns a promise, the job waits for that promise, which
   * must therefore resolve when `over` aborts.
   */
  onOutput?(channel: Channel, text: string, over: AbortSignal): void | Promise<void>;
}

/** One output of a job. */
export class Capture {
  overflowed = false;
  finished = false;
  readonly #kept: Buffer[] = [];
  readonly #closed: Promise<void>;
  readonly #take: (data: Buffer) => Promise<void>;
  #room: number;
  #delivering: void | Promise<void> = undefined;
  #received = 0;

  constructor(channel: Channel, stream: Readable, request: OutputOptions, bell: Bell, over: AbortSignal) {
    this.#room = request.maxOutputBytes ?? 0;
    const aligner = new Utf8Aligner();
    this.#take = async (data): Promise<void> => {
      this.#keep(data);
      bell.ring();
      this.#delivering = request.onOutput?.(channel, data.toString(), over);
      await this.#delivering;
    };
    const take = async (data: Buffer): Promise<void> => {
      if (!this.finished && data.length > 0) await this.#take(data);
    };
    this.#closed = (async () => {
      for await (const chunk of stream as AsyncIterable<Buffer>) await take(aligner.push(chunk));
      await take(aligner.flush());
    })().catch(() => {});
  }

  /** Waits for what the program left in the pipe, but not for a background child. */
  async finish(): Promise<void> {
    const closed = new AbortController();
    void this.#closed.then(() => closed.abort());
    const limit = this.#received + MIB;
    for (let before = -1; before !== this.#received && this.#received < limit && !closed.signal.aborted; ) {
      before = this.#received;
      await Promise.resolve(this.#delivering).catch(() => {});
      await delay(LINGER_MS, undefined, { signal: closed.signal }).then(nextTurn, () => {});
      // Stop at a trickle: a background child that writes a little at a time would take too long to reach the limit.
      if (this.#received - before < 4 * KIB) break;
    }
    this.finished = true;
  }

  /** Adds a line of tagent's own after the program's output. */
  async remark(sentence: string): Promise<void> {
    await this.#take(Buffer.from(`tagent: ${sentence}\n`)).catch(() => {});
  }

  text(): string {
    return new StringDecoder().write(Buffer.concat(this.#kept));
  }

  #keep(data: Buffer): void {
    if (this.#room > 0) this.#kept.push(data.subarray(0, this.#room));
    this.overflowed ||= data.length > this.#room;
    this.#room = Math.max(0, this.#room - data.length);
    this.#received += data.length;
  }
}
