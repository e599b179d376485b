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

  /** Decodes the bytes before `end`. The rest only help to detect the encoding. */
  async #decodeUpTo(bytes: Buffer, end: number): Promise<string> {
    const part = bytes.subarray(0, end);
    if (this.#codec) return this.#codec.write(part);
    // Such a start may be a byte order mark, UTF-16 or a binary format. To see that, the detector needs all the bytes.
    const isOddStart =
      this.#isAtStart && ((part[0] ?? 0) > 0x7f || looksBinary(part.toString("latin1", 0, SAMPLE_BYTES)));
    this.#isAtStart = false;
    if (!isOddStart && isAscii(part)) return part.toString("latin1");
    const format = await detectFormat(isOddStart ? bytes : tellingLines(bytes));
    if (format) {
      Object.assign(this, format);
      this.#codec = iconv.getDecoder(format.encoding as iconv.Encoding, { stripBOM: format.bom });
      const text = this.#codec.write(part);
      // jschardet finds an encoding for some binary files, such as UTF-16 for a small PNG.
      const head = text.slice(0, SAMPLE_BYTES);
      const isNoise = format.encoding.startsWith("utf-16") && head.replace(/[\t-~]/g, "").length > head.length / 2;
      if (!isOddStart || format.bom || !(isNoise || looksBinary(head))) return text;
    }
    throw new FileError("binary", `${this.#path} is a binary file`);
  }
}

/** A stray NUL, as a crash leaves in a log, does not make text binary. */
function looksBinary(head: string): boolean {
  const nuls = head.split("\0").length - 1;
  return nuls > Math.ceil(head.length / 100) || (nuls > 0 && /[\x01-\x06\x0e-\x19\x1c-\x1f]/.test(head));
}

export function canEncode(text: string, { encoding }: TextFormat): boolean {
  if (encoding.startsWith("utf-")) return true;
  return !text.includes("\uFFFD") && iconv.decode(iconv.encode(text, encoding), encoding) === text;
}

export function encode(text: string, { encoding, bom }: TextFormat): Buffer {
  return iconv.encode(bom ? BOM + text : text, encoding, { addBOM: false });
}
