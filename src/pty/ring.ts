const FIRST_SIZE = 1024;

/** The newest output that `read` has not taken yet. It grows to its capacity only as it fills. */
export class RingBuffer {
  readonly #capacity: number;
  #bytes: Buffer = Buffer.alloc(0);
  /** Bytes pushed since the last `take`. The next one goes to this position, modulo the capacity. */
  #pushed = 0;

  constructor(capacity: number) {
    this.#capacity = capacity;
  }

  get isEmpty(): boolean {
    return this.#pushed === 0;
  }

  push(chunk: Buffer): void {
    const needed = Math.min(this.#pushed + chunk.length, this.#capacity);
    if (needed > this.#bytes.length) {
      this.#bytes = Buffer.concat([this.#bytes], Math.min(Math.max(needed * 2, FIRST_SIZE), this.#capacity));
    }
    for (let from = 0; from < chunk.length; ) {
      const copied = chunk.copy(this.#bytes, this.#pushed % this.#capacity, from);
      from += copied;
      this.#pushed += copied;
    }
  }

  /** Empties the buffer. `dropped` counts the older bytes that did not fit. */
  take(): { text: string; dropped: number } {
    const overflow = Math.max(0, this.#pushed - this.#capacity);
    const oldest = overflow % this.#capacity;
    const kept = Buffer.concat([this.#bytes.subarray(oldest, this.#pushed), this.#bytes.subarray(0, oldest)]);
    let start = 0;
    while (overflow > 0 && start < 3 && ((kept[start] ?? 0) & 0xc0) === 0x80) start++;
    this.#bytes = Buffer.alloc(0);
    this.#pushed = 0;
    return { text: kept.toString("utf8", start), dropped: overflow + start };
  }
}
