// The searches of a file picker: plain text in any case, with the best match first. A rank depends only on the path, so
// the entries are sorted first, and files are then read in that order only until a page is full.
import { basename } from "node:path/posix";
import { LIMITS } from "../../protocol/limits.ts";
import { readFiles } from "../contents.ts";
import { checkLimit, FileError } from "../file-error.ts";
import type { ScriptScope } from "../script.ts";
import { Decoder } from "../text/encoding.ts";
import { splitLines } from "../text/lines.ts";
import type { Entry } from "../walk.ts";
import { escaped } from "./grep.ts";

const RANKS = { wholeName: 0, startOfName: 1, inName: 2, inPath: 3, none: 4 };

interface Query {
  text: string;
  limit: number;
  showHidden: boolean;
}

export interface NameQuery extends Query {
  /** `file` is all that is not a directory. */
  type: "any" | "file" | "directory";
}

export interface ProjectQuery extends Query {
  offset: number;
}

export interface Ranked<Result> {
  results: Result[];
  /** There were too many entries to look at them all. */
  truncated: boolean;
}

export interface ProjectPage extends Ranked<{ entry: Entry; isNameMatch: boolean; lines: MatchingLine[] }> {
  hasMore: boolean;
}

interface MatchingLine {
  line: number;
  /** From 1, in UTF-16 code units. */
  column: number;
  text: string;
}

interface Candidate {
  entry: Entry;
  rank: number;
  /** Within a rank, candidates sort by `length` and then by `path`. */
  length: number;
  path: string;
}

export async function searchNames(entries: AsyncIterable<Entry>, query: NameQuery): Promise<Ranked<Entry>> {
  const isWanted = ({ type }: Entry, rank: number): boolean =>
    rank <= RANKS.inName && query.type !== (type === "directory" ? "file" : "directory");
  const { results, truncated } = await ranked(entries, query.text, isWanted, (path) => basename(path).length);
  return { results: results.slice(0, query.limit).map(({ entry }) => entry), truncated };
}

export async function searchProject(
  scope: ScriptScope,
  entries: AsyncIterable<Entry>,
  { text, offset, limit }: ProjectQuery,
): Promise<ProjectPage> {
  checkLimit("The length of the query", text.length, LIMITS.patternLength);
  const isWanted = (entry: Entry, rank: number): boolean => rank < RANKS.none || hasContent(entry);
  const { results: candidates, truncated } = await ranked(entries, text, isWanted, (path) => path.length);
  const named = candidates.filter(({ rank }) => rank < RANKS.none);
  // Take one result more than a page holds, to learn whether there is a next page.
  const page = new Map<Entry, ProjectPage["results"][number]>(
    named.slice(offset, offset + limit + 1).map(({ entry }) => [entry, { entry, isNameMatch: true, lines: [] }]),
  );
  const others = page.size > limit ? [] : candidates.slice(named.length).map(({ entry }) => entry);
  const unread = [...page.keys()].filter(hasContent).concat(others);
  // macOS saves an accent as a separate combining character.
  const pattern = new RegExp([text, text.normalize("NFC"), text.normalize("NFD")].map(escaped).join("|"), "iu");
  let toSkip = offset - named.length;
  for await (const [entry, bytes] of readFiles(scope, () => unread, "skip")) {
    const lines = await matchingLines(entry, bytes, pattern);
    const isNameMatch = page.has(entry);
    if (isNameMatch || (lines.length > 0 && toSkip-- <= 0)) page.set(entry, { entry, isNameMatch, lines });
    if (!isNameMatch && page.size > limit) break;
  }
  return { results: [...page.values()].slice(0, limit), hasMore: page.size > limit, truncated };
}

async function ranked(
  entries: AsyncIterable<Entry>,
  text: string,
  isWanted: (entry: Entry, rank: number) => boolean,
  lengthOf: (path: string) => number,
): Promise<Ranked<Candidate>> {
  const wanted = folded(text);
  const results: Candidate[] = [];
  let seen = 0;
  for await (const entry of entries) {
    if (++seen > LIMITS.rankedEntries) break;
    const path = folded(entry.relative);
    const rank = rankOf(path, wanted);
    if (isWanted(entry, rank)) results.push({ entry, rank, length: lengthOf(path), path });
  }
  results.sort((a, b) => a.rank - b.rank || a.length - b.length || Number(a.path > b.path) - Number(a.path < b.path));
  return { results, truncated: seen > LIMITS.rankedEntries };
}

function rankOf(path: string, text: string): number {
  const name = basename(path);
  if (name === text) return RANKS.wholeName;
  if (name.startsWith(text)) return RANKS.startOfName;
  if (name.includes(text)) return RANKS.inName;
  return path.includes(text) ? RANKS.inPath : RANKS.none;
}

function folded(text: string): string {
  return text.toLowerCase().normalize();
}

/** Whether to search an entry's content. Links are skipped, since the content is found under the target's name. */
function hasContent({ type, size, isLink }: Entry): boolean {
  return type === "file" && size > 0 && !isLink;
}

/** The first lines of a file that match. A file that a read would not show as text has none. */
async function matchingLines(entry: Entry, bytes: AsyncIterable<Buffer>, pattern: RegExp): Promise<MatchingLine[]> {
  const found: MatchingLine[] = [];
  let line = 0;
  try {
    for await (const texts of splitLines(new Decoder(entry.relative).decode(bytes))) {
      for (const whole of texts) {
        line++;
        const index = whole.search(pattern);
        if (index < 0) continue;
        // A copy, since a slice would keep the whole file's text in memory.
        const text = Buffer.from(whole.slice(0, LIMITS.matchedLineLength)).toString();
        if (found.push({ line, column: index + 1, text }) === LIMITS.previewedLines) return found;
      }
    }
  } catch (error) {
    if (!(error instanceof FileError)) throw error;
  }
  return found;
}
