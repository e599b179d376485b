// Makes the archive of `--copy`. The system's tar will not do: BusyBox's takes no list of arbitrary names, and a linked
// worktree's `.git` is put together from several places.
import { lstatSync, readlinkSync } from "node:fs";
import { errnoOf, TagentError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { asText, type Piece } from "../copy/header.ts";
import type { LeftOut } from "../copy/outcome.ts";
import { checkLimit, FileError } from "../file-error.ts";
import { reasonOf, shown } from "./paths.ts";
import { readRange } from "./read-range.ts";
import type { Source } from "./select.ts";

export function* piecesOf(sources: Map<string, Source>, leftOut: LeftOut[]): Generator<Piece> {
  let bytes = 0;
  for (const [name, { location, suffix = "" }] of sources) {
    const status = lstatSync(location, { throwIfNoEntry: false });
    // git also lists the tracked files that have been deleted.
    if (!status) continue;
    const common = { name, mode: status.mode & 0o7777, mtime: status.mtime };
    if (status.isDirectory()) yield { ...common, type: "directory" };
    else if (status.isSymbolicLink()) yield { ...common, type: "symlink", linkname: readlinkSync(location, "latin1") };
    else if (status.isFIFO()) yield { ...common, type: "fifo" };
    else if (!status.isFile()) leftOut.push({ path: asText(name), reason: status.isSocket() ? "socket" : "device" });
    else {
      bytes += status.size;
      checkLimit("the size of its files", bytes, LIMITS.workCopyBytes);
      yield { ...common, type: "file", size: status.size + suffix.length };
      yield* readRange(location, 0, status.size);
      if (suffix) yield Buffer.from(suffix);
    }
  }
}

/** Says which directory could not be copied, and what to do about a file that is in the way. */
export function sendingFailure(directory: string, error: unknown): unknown {
  const { path } = error as { path?: string };
  const isOurs = error instanceof FileError;
  if (!isOurs && (error instanceof TagentError || !errnoOf(error) || path === undefined)) return error;
  const reason = isOurs ? error.message : `${shown(String(path))}: ${reasonOf(error)}`;
  const hint = "Remove the cause, or name what is not needed in a .gitignore.";
  return new TagentError(isOurs ? error.code : "file_failed", `Cannot copy ${directory}: ${reason}`, hint);
}
