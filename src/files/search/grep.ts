import { basename, join } from "node:path/posix";
import { Pattern } from "../../patterns/pattern.ts";
import { KIB, LIMITS } from "../../protocol/limits.ts";
import { readFiles } from "../contents.ts";
import { FileError } from "../file-error.ts";
import type { ScriptScope } from "../script.ts";
import { Decoder } from "../text/encoding.ts";
import { splitLines } from "../text/lines.ts";
import type { Entry } from "../walk.ts";
import { wildcard } from "./wildcard.ts";

/** How much text goes to the regex's thread at a time. */
const BATCH_LENGTH = 256 * KIB;
/** Python's regex syntax, and its JavaScript equivalent. Each text is one line, so `\A` and `\Z` are `^` and `$`. */
const PYTHON: Record<string, string> = { "\\A": "^", "\\Z": "$", "(?P<": "(?<", "{,": "{0," };

export interface GrepQuery {
  query: string;
  /** Default true. The syntax is JavaScript's, plus Python's `(?i)`, `(?P<name>`, `(?P=name)`, `\A`, `\Z`, `{,n}`. */
  regex?: boolean;
  caseInsensitive?: boolean;
  /** Globs for file names. */
  include?: readonly string[];
  /** Default true. If false, only the first match of each file. */
  matchPerLine?: boolean;
  maxResults?: number;
}

export interface GrepMatch {
  /** Absolute. */
  file: string;
  line: number;
  content: string;
}

/** Searches each file that a read would show as text, and passes over the others. */
export async function* grep(
  scope: ScriptScope,
  root: string,
  files: (scope: ScriptScope) => AsyncIterable<Entry>,
  { query, regex = true, caseInsensitive, include = [], matchPerLine = true }: GrepQuery,
): AsyncGenerator<GrepMatch> {
  const pattern = new Pattern(regex ? fromPython(query) : escaped(query), { ignoreCase: caseInsensitive });
  const included = wildcard(include.length > 0 ? include : ["*"]);
  async function* chosen(inner: ScriptScope): AsyncGenerator<Entry> {
    for await (const file of files(inner)) if (included(basename(join(root, file.relative)))) yield file;
  }
  let lastFile: string | undefined;
  for await (const batch of batches(readFiles(scope, chosen, "skip"), root)) {
    const texts = batch.map(({ content }) => content);
    for (const [index] of await pattern.match(texts, scope.signal)) {
      const match = batch[index];
      if (!match || (!matchPerLine && match.file === lastFile)) continue;
      lastFile = match.file;
      // A copy, since a slice would keep the whole file's text in memory.
      yield { ...match, content: Buffer.from(match.content.slice(0, LIMITS.matchedLineLength)).toString() };
    }
  }
}

async function* batches(
  files: AsyncIterable<[Entry, AsyncIterable<Buffer>]>,
  root: string,
): AsyncGenerator<GrepMatch[]> {
  let batch: GrepMatch[] = [];
  let length = 0;
  for await (const [{ relative }, bytes] of files) {
    const file = join(root, relative);
    let line = 0;
    try {
      for await (const lines of splitLines(new Decoder(file).decode(bytes))) {
        for (const content of lines) {
          batch.push({ file, line: ++line, content });
          length += content.length + 1;
          if (length < BATCH_LENGTH) continue;
          yield batch;
          [batch, length] = [[], 0];
        }
      }
    } catch (error) {
      if (!(error instanceof FileError)) throw error;
    }
  }
  yield batch;
}

export function escaped(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}

/** Translates Python's regex syntax. Escapes and sets are matched whole, so nothing in them is taken for syntax. */
function fromPython(source: string): string {
  if (source.length > LIMITS.patternLength) return source;
  return source.replace(/\\.|\[(?:\\.|[^\\\]])*\]|\(\?P<|\(\?P=(\w+)\)|\{,(?=\d+\})/gs, (token, name?: string) =>
    name ? `\\k<${name}>` : (PYTHON[token] ?? token),
  );
}
