// Reads as much of a file as a reader can take at once: a picture, or some lines of a text.
import { LIMITS, MIB } from "../protocol/limits.ts";
import { readAtMost } from "../protocol/read-at-most.ts";
import { FileError } from "./file-error.ts";
import type { Files } from "./files.ts";
import { Decoder } from "./text/encoding.ts";
import { type LineRange, selectLines } from "./text/lines.ts";

/** A larger file is read only as far as the page goes, so its lines are not counted. */
const COUNTED_BYTES = 8 * MIB;

/** The formats that models take, by their first bytes. A model's provider refuses a picture whose type is misstated. */
const PICTURES = Object.entries({
  "image/png": /^\x89PNG\r\n\x1a\n/,
  "image/jpeg": /^\xff\xd8\xff/,
  "image/gif": /^GIF8[79]a.*\0/s,
  "image/webp": /^RIFF.{4}WEBP/s,
});

export interface Picture {
  mediaType: string;
  data: Buffer;
}

export interface TextPage {
  /** Without a BOM, and with every line end as LF. */
  content: string;
  encoding: string;
  /** Undefined for a large file that goes on after this page. */
  totalLines?: number;
  /** The number of the page's last line. */
  endLine: number;
  /** Whether the page is only the start of one line, which is too long for it. */
  isCut: boolean;
  /** The line at which the next page starts, if the range has more. */
  next?: number;
}

export async function readPage(
  files: Files,
  path: string,
  { maxBytes, ...range }: LineRange & { maxBytes: number },
  signal?: AbortSignal,
): Promise<{ size: number } & (Picture | TextPage)> {
  const { startLine = 1, endLine: lastLine = Number.POSITIVE_INFINITY } = range;
  if (lastLine < startLine) throw new FileError("invalid", `The last line, ${lastLine}, is before the first`);
  const { size, stream } = await files.read(path, signal);
  const isSmall = size <= LIMITS.filePictureBytes;
  const whole = isSmall ? await readAtMost(stream, LIMITS.filePictureBytes) : undefined;
  if (isSmall && !whole) throw new FileError("changed", `${path} grew while it was read`);
  const [mediaType] = PICTURES.find(([, start]) => start.test(whole?.toString("latin1", 0, 64) ?? "")) ?? [];
  if (whole && mediaType) return { size, mediaType, data: whole };

  const decoder = new Decoder(path);
  const texts = decoder.decode(whole ? [whole] : stream);
  const lines = await selectLines(texts, range, { enough: maxBytes, mayStop: size > COUNTED_BYTES });
  const totalLines = lines.hasStopped ? undefined : lines.totalLines;
  if (startLine > Math.max(lines.totalLines, 1))
    throw new FileError("invalid", `There is no line ${startLine}: ${path} has ${lines.totalLines}`);
  const { read } = new TextEncoder().encodeInto(lines.content, new Uint8Array(maxBytes));
  const fitting = lines.content.slice(0, read);
  const isAll = read === lines.content.length;
  const isCut = !isAll && !fitting.includes("\n");
  const content = isAll || isCut ? fitting : fitting.slice(0, fitting.lastIndexOf("\n") + 1);
  const endLine = startLine - 1 + content.split("\n").length - Number(/(^|\n)$/.test(content) && !isCut);
  const hasMore = !isAll && endLine < Math.min(lastLine, totalLines ?? lastLine);
  return {
    size,
    content,
    encoding: decoder.encoding,
    totalLines,
    endLine,
    isCut,
    next: hasMore ? endLine + 1 : undefined,
  };
}
