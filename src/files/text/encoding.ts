import { isAscii } from "node:buffer";
import { TextDecoder } from "node:util";
import iconv from "iconv-lite";
import { KIB } from "../../protocol/limits.ts";
import { FileError } from "../file-error.ts";

export type Encoding = "utf-8" | "utf-16le" | "utf-16be" | "windows-1252";

export interface TextFormat {
  encoding: Encoding;
  bom: boolean;
}

export const BOM = "\uFEFF";
/** How much of a file tells its encoding, and whether it is text at all. */
const HEAD_BYTES = 8 * KIB;
const LONGEST_CHARACTER = 4;
const MARKS: readonly [hex: string, Encoding | "UTF-32"][] = [
  ["fffe0000", "UTF-32"],
  ["0000feff", "UTF-32"],
  ["efbbbf", "utf-8"],
  ["fffe", "utf-16le"],
  ["feff", "utf-16be"],
];
const CONTROL = /[\0-\x06\x0e-\x19\x1c-\x1f]/;
/** Any bytes decode as Windows-1252. These show that they were written as something else. */
const NOT_WESTERN = new RegExp(
  [
    /[\x81\x83\x8d\x8f\x90\x9d]/, // unassigned, or the lead of Shift JIS katakana
    /[\xc0-\xff]{4}|([\xa1-\xff])(?!\1)[\xa1-\xff]{4}|\x82[\x9f-\xf1]/, // words of another script
    /[a-z][\xa3\xa5\xb1\xb3\xb6\xb9\xbc\xbe\xbf][a-z]/, // Central European letters, which would show as symbols
    /[\xc2\xc3][\x80-\xbf]|\xe2\x80/, // UTF-8 mixed in
  ]
    .map((sign) => sign.source)
    .join("|"),
);

/** Finds out a file's encoding while it decodes. It throws a `FileError` for whatever it would garble. */
export class Decoder implements TextFormat {
  encoding: Encoding = "utf-8";
  bom = false;
  readonly #path: string;
  /** `ascii` while all so far is the same in UTF-8 and Windows-1252. */
  #stage: "head" | "ascii" | "known" = "head";
  #held: Buffer = Buffer.alloc(0);
  #unicode = strictDecoder("utf-8");
  /** The end of the last chunk, so that `NOT_WESTERN` sees across the cut. */
  #tail = "";

  constructor(path: string) {
    this.#path = path;
  }

  /** Yields the text without its BOM. */
  async *decode(chunks: AsyncIterable<Buffer>): AsyncGenerator<string> {
    for await (const chunk of chunks) yield this.#write(chunk, false);
    yield this.#write(Buffer.alloc(0), true);
  }

  #write(chunk: Buffer, last: boolean): string {
    const bytes = this.#held.length > 0 ? Buffer.concat([this.#held, chunk]) : chunk;
    this.#held = bytes;
    if (this.#stage === "head") {
      if (bytes.length < HEAD_BYTES && !last) return "";
      this.#readHead(bytes.subarray(0, HEAD_BYTES));
    }
    if (this.#stage === "ascii" && !isAscii(bytes)) {
      if (!last && isAscii(bytes.subarray(0, -LONGEST_CHARACTER))) return "";
      this.#stage = "known";
      if (attempt(strictDecoder("utf-8"), bytes, last) === undefined) this.encoding = "windows-1252";
    }
    this.#held = Buffer.alloc(0);
    if (this.#stage === "ascii") return bytes.toString("latin1");
    if (this.encoding === "windows-1252") return this.#western(bytes);
    const text = attempt(this.#unicode, bytes, last);
    if (text === undefined) throw this.#refusal(`starts as ${this.encoding.toUpperCase()} but has invalid bytes`);
    return text;
  }

  #readHead(head: Buffer): void {
    const marked = MARKS.find(([mark]) => head.toString("hex", 0, 4).startsWith(mark))?.[1];
    if (marked === "UTF-32") throw this.#refusal("is UTF-32 text, which is not supported");
    const encoding = marked ?? unmarkedUtf16(head);
    if (!encoding && looksBinary(head)) throw this.#binary();
    this.#stage = encoding ? "known" : "ascii";
    this.bom = marked !== undefined;
    this.encoding = encoding ?? "utf-8";
    if (encoding) this.#unicode = new TextDecoder(this.encoding, { fatal: true });
  }

  #western(bytes: Buffer): string {
    const raw = this.#tail + bytes.toString("latin1");
    this.#tail = raw.slice(-LONGEST_CHARACTER);
    if (CONTROL.test(raw)) throw this.#binary();
    if (NOT_WESTERN.test(raw)) throw this.#refusal("is not UTF-8 or UTF-16, and does not read as Windows-1252");
    return iconv.decode(bytes, "windows-1252");
  }

  #binary(): FileError {
    return new FileError("binary", `${this.#path} is a binary file`);
  }

  #refusal(reason: string): FileError {
    return new FileError("unsupported_encoding", `${this.#path} ${reason}`);
  }
}

/** Undefined if the encoding lacks one of the characters. */
export function encode(text: string, { encoding, bom }: TextFormat): Buffer | undefined {
  const bytes = iconv.encode(bom ? BOM + text : text, encoding);
  const lossy = encoding === "windows-1252" && (text.includes("\uFFFD") || iconv.decode(bytes, encoding) !== text);
  return lossy ? undefined : bytes;
}

/** A stray NUL, as a crash leaves in a log, does not make text binary. */
function looksBinary(head: Buffer): boolean {
  if (!head.includes(0)) return false;
  const rest = head.toString("latin1").replaceAll("\0", "");
  return head.length - rest.length > Math.ceil(head.length / 100) || CONTROL.test(rest);
}

/** Without a BOM, UTF-16 shows in its Latin characters, where every other byte is zero. */
function unmarkedUtf16(head: Buffer): Encoding | undefined {
  if (head.length < 4 || head.length % 2 !== 0 || !head.includes(0)) return undefined;
  return (["utf-16le", "utf-16be"] as const).find((encoding) => {
    const text = attempt(strictDecoder(encoding), head, false);
    return text && !CONTROL.test(text) && text.replace(/[^\t-~]/g, "").length > text.length / 2;
  });
}

/** Takes U+FEFF for a character, since it may begin in the middle of a file. */
function strictDecoder(encoding: Encoding): TextDecoder {
  return new TextDecoder(encoding, { fatal: true, ignoreBOM: true });
}

function attempt(decoder: TextDecoder, bytes: Buffer, last: boolean): string | undefined {
  try {
    return decoder.decode(bytes, { stream: !last });
  } catch {
    return undefined;
  }
}
