import { BLANK } from "../protocol/blanking.ts";
import { partialMatchLength } from "./utf8.ts";

/** Replacing anything shorter would shred ordinary output. */
export const MIN_REDACTED_BYTES = 4;
const REPLACEMENT = Buffer.from(BLANK);

/** Blanks out secrets that a program prints back, however they are split into chunks. */
export class Redactor {
  #secrets = new Set<string>();
  /** The secrets' lines, longest first. A program may print each line by itself. */
  #lines: Buffer[] = [];
  #held: Buffer = Buffer.alloc(0);

  get isHolding(): boolean {
    return this.#held.length > 0;
  }

  add(secret: string): void {
    this.#secrets.add(secret);
    this.#splitLines();
  }

  /** From now on, these are the only secrets. */
  set(secrets: readonly string[]): void {
    this.#secrets = new Set(secrets);
    this.#splitLines();
  }

  /** Blanks the secrets in a complete text that is not part of the output stream. */
  blank(text: string): string {
    return this.#lines.length === 0 ? text : this.#lines.reduce(replaceAll, Buffer.from(text)).toString();
  }

  #splitLines(): void {
    this.#lines = [...new Set([...this.#secrets].flatMap((text) => text.split(/[\r\n]+/)))]
      .map((line) => Buffer.from(line))
      .filter((line) => line.length >= MIN_REDACTED_BYTES)
      .sort((one, other) => other.length - one.length);
  }

  push(chunk: Buffer): Buffer {
    if (this.#lines.length === 0 && !this.isHolding) return chunk;
    const bytes = this.#lines.reduce(replaceAll, Buffer.concat([this.#held, chunk]));
    const cut = bytes.length - this.#lines.reduce((most, line) => Math.max(most, partialMatchLength(bytes, line)), 0);
    this.#held = bytes.subarray(cut);
    return bytes.subarray(0, cut);
  }

  /** Returns the output that was held back because it began like a secret. */
  flush(): Buffer {
    const held = this.#held;
    this.#held = held.subarray(held.length);
    return held;
  }
}

function replaceAll(bytes: Buffer, secret: Buffer): Buffer {
  const parts: Buffer[] = [];
  let from = 0;
  for (let at = bytes.indexOf(secret); at >= 0; at = bytes.indexOf(secret, from)) {
    parts.push(bytes.subarray(from, at), REPLACEMENT);
    from = at + secret.length;
  }
  return from === 0 ? bytes : Buffer.concat([...parts, bytes.subarray(from)]);
}
