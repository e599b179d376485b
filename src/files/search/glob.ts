import { basename } from "node:path/posix";
import type { FileInfo } from "../status.ts";
import type { Entry } from "../walk.ts";
import { wildcard } from "./wildcard.ts";

export interface GlobQuery {
  /** Tested against the name and against the relative path, as is `exclude`. */
  pattern: string;
  /** Excluding a directory does not hide what is in it. */
  exclude?: readonly string[];
  /** `file` is all that is not a directory. */
  type?: "any" | "file" | "directory";
  maxResults?: number;
}

export interface GlobMatch extends FileInfo {
  /** Relative to the directory searched. */
  path: string;
}

export async function* glob(entries: AsyncIterable<Entry>, query: GlobQuery): AsyncGenerator<GlobMatch> {
  const [wanted, excluded] = [wildcard([query.pattern]), wildcard(query.exclude ?? [])];
  for await (const { relative, type, size, modified, mode } of entries) {
    if (query.type === (type === "directory" ? "file" : "directory")) continue;
    const names = [basename(relative), relative];
    if (names.some(wanted) && !names.some(excluded)) yield { path: relative, type, size, modified, mode };
  }
}
