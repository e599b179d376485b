const NOTHING: Buffer = Buffer.alloc(0);

/**
 * Cuts a byte stream only between characters, so that each piece can be decoded alone. `StringDecoder` cuts the same way,
 * but gives strings: output would be converted twice, and bytes that are not UTF-8 would be lost.
 */
export class Utf8Aligner {
  #held = NOTHING;

  get isHolding(): boolean {
    return this.#held.length > 0;
  }

  push(chunk: Buffer): Buffer {
    const bytes = this.#held.length > 0 ? Buffer.concat([this.#held, chunk]) : chunk;
    const end = bytes.length - unfinishedLength(bytes);
    this.#held = end < bytes.length ? bytes.subarray(end) : NOTHING;
    return end < bytes.length ? bytes.subarray(0, end) : bytes;
  }

  /** Returns the held start of a character that will never be finished. */
  flush(): Buffer {
    const held = this.#held;
    this.#held = NOTHING;
    return held;
  }
}

function unfinishedLength(bytes: Buffer): number {
  for (let back = 1; back <= Math.min(3, bytes.length); back++) {
    const byte = bytes[bytes.length - back] ?? 0;
    if (byte < 0x80) return 0;
    if (byte >= 0xc0) return back < (byte >= 0xf0 ? 4 : byte >= 0xe0 ? 3 : 2) ? back : 0;
  }
  return 0;
}

/** How many bytes at the end of `bytes` could be the start of `needle`. */
export function partialMatchLength(bytes: Buffer, needle: Buffer): number {
  const first = needle[0] ?? 0;
  let at = bytes.indexOf(first, Math.max(0, bytes.length - needle.length + 1));
  while (at >= 0 && bytes.compare(needle, 0, bytes.length - at, at) !== 0) at = bytes.indexOf(first, at + 1);
  return at < 0 ? 0 : bytes.length - at;
}
