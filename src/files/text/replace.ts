import { setImmediate as nextTurn } from "node:timers/promises";
import { LIMITS } from "../../protocol/limits.ts";
import { checkLimit, FileError } from "../file-error.ts";
import { canEncode, Decoder, encode } from "./encoding.ts";
import { checkRange, type LineRange, withLineFeeds } from "./lines.ts";

export interface Replacement extends LineRange {
  target: string;
  replacement: string;
  allowMultiple?: boolean;
}

type Span = readonly [start: number, end: number];

const LINE_END = /\r\n?|\n/g;
const QUOTED_LENGTH = 100;

/** A file's bytes after each replacement in turn. Every byte outside a match stays as it was. */
export async function replaceIn(
  bytes: AsyncIterable<Buffer>,
  path: string,
  replacements: readonly Replacement[],
  signal?: AbortSignal,
): Promise<Buffer> {
  const decoder = new Decoder(path);
  const original: Buffer[] = [];
  async function* kept(): AsyncGenerator<Buffer> {
    for await (const chunk of bytes) {
      original.push(chunk);
      yield chunk;
    }
  }
  let oldText = "";
  for await (const part of decoder.decode(kept())) {
    oldText += part;
    checkLimit(`The length of ${path}`, oldText.length, LIMITS.fileTextBytes);
  }
  let text = oldText;
  for (const replacement of replacements) {
    text = apply(text, replacement);
    await nextTurn(undefined, { signal });
  }
  const refusal = (reason: string): FileError =>
    new FileError("unsupported_encoding", `${path} is ${decoder.encoding.replace(/^w/, "W")} text, ${reason}`);
  if (!replacements.every(({ replacement }) => canEncode(replacement, decoder))) {
    throw refusal("which lacks a character of the new text");
  }
  const edited = withOriginalTail(Buffer.concat(original), encode(oldText, decoder), encode(text, decoder));
  if (edited) return edited;
  throw refusal("with invalid bytes before the end of the change");
}

/**
 * Decoding loses invalid bytes, such as a last character that was cut off, so `before` may differ from `original`. From
 * the first difference on, the original bytes are kept. Undefined if the edit reaches into that part.
 */
function withOriginalTail(original: Buffer, before: Buffer, after: Buffer): Buffer | undefined {
  if (original.equals(before)) return after;
  let same = 0;
  while (same < before.length && before[same] === original[same]) same++;
  const cut = after.length - (before.length - same);
  if (cut < 0 || !after.subarray(cut).equals(before.subarray(same))) return undefined;
  return Buffer.concat([after.subarray(0, cut), original.subarray(same)]);
}

function apply(text: string, item: Replacement): string {
  checkRange(item);
  if (item.target === "") throw new FileError("invalid", "The target string is empty");
  const from = skipLines(text, (item.startLine ?? 1) - 1);
  const to = item.endLine === undefined ? text.length : Math.max(from, skipLines(text, item.endLine));
  const region = text.slice(from, to);
  // A target that has the file's own carriage returns is matched literally: the caller may want to remove them.
  const literal = item.target.includes("\r") && region.includes(item.target);
  // An accent may be saved as a separate combining character, as macOS does. The caller cannot see the difference.
  const spellings = new Set([item.target, item.target.normalize("NFD"), item.target.normalize("NFC")]);
  let spans: Span[] = [];
  for (const target of spellings) if (spans.length === 0) spans = (literal ? find : findAcrossLineEnds)(region, target);
  if (spans.length === 0) throw new FileError("target_not_found", `Target string not found: ${quote(item.target)}`);
  if (spans.length > 1 && !item.allowMultiple) {
    const message = `Found ${spans.length} occurrences of target string but allow_multiple is false`;
    throw new FileError("ambiguous_target", message);
  }
  const growth = spans.length * (item.replacement.length - item.target.length);
  checkLimit("The length of the new text", text.length + growth, LIMITS.fileTextBytes);

  const [first = "", ...later] = literal ? [item.replacement] : item.replacement.split(/\r?\n/);
  const lineEndAt = lineEndFinder(text);
  let result = "";
  let copied = 0;
  for (const [start, end] of spans) {
    result += text.slice(copied, from + start) + first;
    copied = from + end;
    if (later.length === 0) continue;
    const ends = region.slice(start, end).match(LINE_END) ?? [];
    result += later.map((line, index) => (ends[index] ?? ends.at(-1) ?? lineEndAt(copied)) + line).join("");
  }
  return result + text.slice(copied);
}

/** The offset after `count` lines. */
function skipLines(text: string, count: number): number {
  const ends = new RegExp(LINE_END);
  for (let line = 0; line < count; line++) if (!ends.test(text)) return text.length;
  return ends.lastIndex;
}

function find(text: string, target: string): Span[] {
  const spans: Span[] = [];
  for (let at = text.indexOf(target); at >= 0; at = text.indexOf(target, at + target.length)) {
    checkLimit("The number of occurrences", spans.push([at, at + target.length]), LIMITS.replacedOccurrences);
  }
  return spans;
}

/** Searches the text with every line end as LF, as a read shows it. The offsets refer to the original text. */
function findAcrossLineEnds(text: string, target: string): Span[] {
  let pairs = 0;
  let nextPair = text.indexOf("\r\n");
  const original = (offset: number): number => {
    for (; nextPair >= 0 && nextPair < offset + pairs; pairs++) nextPair = text.indexOf("\r\n", nextPair + 2);
    return offset + pairs;
  };
  return find(withLineFeeds(text), withLineFeeds(target)).map(([start, end]) => [original(start), original(end)]);
}

/** Makes a lookup of the line end at or after an offset, else the last in the text. Offsets must not decrease. */
function lineEndFinder(text: string): (offset: number) => string {
  const ends = text.matchAll(LINE_END);
  let latest = { index: -1, end: "\n" };
  return (offset) => {
    while (latest.index < offset) {
      const { value } = ends.next();
      if (!value) break;
      latest = { index: value.index, end: value[0] };
    }
    return latest.end;
  };
}

function quote(target: string): string {
  const start = [...target.slice(0, 2 * QUOTED_LENGTH)].slice(0, QUOTED_LENGTH).join("");
  return `'${JSON.stringify(start).slice(1, -1).replaceAll('\\"', '"').replaceAll("'", "\\'")}'`;
}
