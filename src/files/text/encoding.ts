import { isAscii } from "node:buffer";
import iconv from "iconv-lite";
import { KIB } from "../../protocol/limits.ts";
import { FileError } from "../file-error.ts";
import { detectFormat, type TextFormat, tellingLines } from "./detect.ts";

export const BOM = "\uFEFF";
/** The detector sees at least this much after the first byte that is not ASCII, unless the file ends sooner. */
const SAMPLE_BYTES = 8 * KIB;

/**
 * Turns a file's bytes into text as they arrive. ASCII reads the same in every encoding that it can be part of, so the
 * encoding is asked for only where the ASCII ends. A byte that is invalid in that encoding becomes U+FFFD.
 */
export class Decoder implements TextFormat {
  encoding = "utf-8";
  bom = false;
  readonly #path: string;
  #isAtStart = true;
  #codec: ReturnType<typeof iconv.getDecoder> | undefined;

  constructor(path: string) {
    this.#path = path;
  }

  /** Yields the text without its BOM. Throws a `FileError` for a binary file. */
  async *decode(chunks: AsyncIterable<Buffer> | Iterable<Buffer>): AsyncGenerator<string> {
    let held: Buffer = Buffer.alloc(0);
    for await (const chunk of chunks) {
      held = Buffer.concat([held, chunk]);
      if (held.length < 2 * SAMPLE_BYTES) continue;
      yield await this.#decodeUpTo(held, held.length - SAMPLE_BYTES);
      held = held.subarray(-SAMPLE_BYTES);
    }
    yield (await this.#decodeUpTo(held, held.length)) + (this.#codec?.end() ?? "");
  }

  /** The bytes after `end` only help to tell the encoding. */
  async #decodeUpTo(bytes: Buffer, end: number): Promise<string> {
    const part = bytes.subarray(0, end);
    const mayHaveSignature = this.#isAtStart && (!isAscii(part.subarray(0, 1)) || isFullOfNuls(part));
    this.#isAtStart = false;
    if (!this.#codec) {
      if (!mayHaveSignature && isAscii(part)) return part.toString("latin1");
      const format = await detectFormat(mayHaveSignature ? bytes : tellingLines(bytes));
      if (!format) throw new FileError("binary", `${this.#path} is a binary file`);
      Object.assign(this, format);
      this.#codec = iconv.getDecoder(format.encoding as iconv.Encoding, { stripBOM: format.bom });
    }
    return this.#codec.write(part);
  }
}

/** UTF-16 and binary files are. A stray NUL, as a crash leaves in a log, does not count. */
function isFullOfNuls(bytes: Buffer): boolean {
  const head = bytes.subarray(0, SAMPLE_BYTES);
  return head.includes(0) && head.filter((byte) => byte === 0).length > Math.ceil(head.length / 100);
}

export function canEncode(text: string, { encoding }: TextFormat): boolean {
  if (encoding.startsWith("utf-")) return true;
  return !text.includes("\uFFFD") && iconv.decode(iconv.encode(text, encoding), encoding) === text;
}

export function encode(text: string, { encoding, bom }: TextFormat): Buffer {
  return iconv.encode(bom ? BOM + text : text, encoding, { addBOM: false });
}
