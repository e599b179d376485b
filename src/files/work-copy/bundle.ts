// A bundle carries a box's changes to `apply`. A patch would not do: merging needs each old and new file whole.
// It is a line of JSON that lists the changes, followed by the content of each file in that order.
import { constants } from "node:fs";
import { parseObject } from "../../protocol/attempt.ts";
import type { ChangedFile } from "../../protocol/box-operations.ts";
import { TagentError } from "../../protocol/errors.ts";
import { asText } from "../copy/header.ts";
import type { Change } from "./changes.ts";
import { isInGit, shown } from "./paths.ts";
import { contentOf, type Stored } from "./store.ts";

const VERSION = 1;

export interface Entry {
  /** As in `stat`, with the type. */
  mode: number;
  /** A link's content is its target. */
  content: Buffer;
}

type Listed = Pick<Stored, "mode" | "size">;

export function describeChange({ path, from, old, new: next }: Change<unknown>): ChangedFile {
  if (from !== undefined) return { path: asText(path), status: "renamed", from: asText(from) };
  return { path: asText(path), status: old && next ? "modified" : next ? "added" : "deleted" };
}

export function* bundleOf(changes: readonly Change<Stored>[]): Generator<Buffer> {
  const fields = ["version", "changes", "path", "from", "old", "new", "mode", "size"];
  yield Buffer.from(`${JSON.stringify({ version: VERSION, changes }, fields)}\n`);
  for (const change of changes) for (const file of [change.old, change.new]) if (file) yield* contentOf(file);
}

/** Reads bundles that follow one another. Their paths are checked here, whatever the server has checked. */
export function* readBundles(data: Buffer, umask: number): Generator<Change<Entry>[]> {
  let at = 0;
  const take = (size: number): Buffer => {
    if (!Number.isInteger(size) || size < 0 || at + size > data.length) throw unreadable();
    at += size;
    return data.subarray(at - size, at);
  };
  const entryOf = ({ mode, size }: Listed): Entry => {
    const isLink = (mode & constants.S_IFMT) === constants.S_IFLNK;
    const permissions = (mode & 0o777 & ~umask) | 0o600;
    return { mode: (isLink ? constants.S_IFLNK : constants.S_IFREG) | permissions, content: take(size) };
  };
  while (at < data.length) {
    const line = take(data.indexOf("\n", at) + 1 - at).toString();
    const { version, changes } = parseObject<{ version: number; changes: Change<Listed>[] }>(line) ?? {};
    if (version !== VERSION || !changes) throw unreadable();
    yield changes.map(({ path, from, old, new: next }) => ({
      path: checked(path),
      from: from === undefined ? undefined : checked(from),
      old: old && entryOf(old),
      new: next && entryOf(next),
    }));
  }
}

function checked(path: string): string {
  if (/^\.tagent-apply-/i.test(path)) {
    const message = `The box's changes name ${shown(asText(path))}, but \`apply\` keeps its own drafts under such names`;
    throw new TagentError("forbidden", message, "Nothing was changed. Rename it in the box.");
  }
  if (!/(^|\/)\.{0,2}(\/|$)|[^\x01-\xff]/.test(path) && !isInGit(path)) return path;
  throw refusedPath(path);
}

export function refusedPath(path: string): TagentError {
  const message = `The box's changes name ${shown(asText(path))}, which is outside the directory or inside its repository`;
  return new TagentError("forbidden", message, "Nothing was changed. `tagent box diff` shows what the box has done.");
}

function unreadable(): TagentError {
  const hint = "Nothing was changed. Use the same version of tagent as the server, and try again.";
  return new TagentError("server_unavailable", "The server's list of changes cannot be read", hint);
}
