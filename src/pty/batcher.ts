import { KIB } from "../protocol/limits.ts";

/** A PTY gives at most 4 KiB a read. Past `afterBytes` with no pause, reads are joined, for at most `holdMs`. */
const BURST = { afterBytes: 16 * KIB, pauseMs: 5, batchBytes: 64 * KIB, holdMs: 3 };

/** Passes output on at once, except in a flood, where each chunk's cost downstream would add up. */
export class Batcher {
  readonly #deliver: (chunk: Buffer) => void;
  readonly #onIdle: () => void;
  #burstBytes = 0;
  #lastAt = 0;
  #batch: Buffer | undefined;
  #length = 0;
  #timer: NodeJS.Timeout | undefined;

  /** `onIdle` is called when a batch has been passed on because `holdMs` ran out. */
  constructor(deliver: (chunk: Buffer) => void, onIdle = (): void => {}) {
    this.#deliver = deliver;
    this.#onIdle = onIdle;
  }

  get isHolding(): boolean {
    return this.#batch !== undefined;
  }

  /** Copies the first `length` bytes of `source`, which the caller may then use again. */
  push(source: Buffer, length: number): void {
    const now = performance.now();
    this.#burstBytes = length + (now - this.#lastAt < BURST.pauseMs ? this.#burstBytes : 0);
    this.#lastAt = now;
    const gathers = this.#burstBytes > BURST.afterBytes && length < BURST.batchBytes;
    if (!gathers || this.#length + length > BURST.batchBytes) this.flush();
    if (!gathers) {
      this.#deliver(Buffer.from(source.subarray(0, length)));
      return;
    }
    this.#batch ??= Buffer.allocUnsafeSlow(BURST.batchBytes);
    this.#length += source.copy(this.#batch, this.#length, 0, length);
    this.#timer ??= setTimeout(() => {
      this.flush();
      this.#onIdle();
    }, BURST.holdMs);
  }

  flush(): void {
    const batch = this.#batch?.subarray(0, this.#length);
    clearTimeout(this.#timer);
    this.#batch = this.#timer = undefined;
    this.#length = 0;
    // A small part of a batch is copied, so that whoever keeps it does not keep the whole.
    if (batch) this.#deliver(batch.length < BURST.batchBytes / 2 ? Buffer.from(batch) : batch);
  }
}
