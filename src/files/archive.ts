import { constants } from "node:fs";
import { type PassThrough, Readable } from "node:stream";
import { finished } from "node:stream/promises";
import { ZipFile } from "yazl";
import { LIMITS } from "../protocol/limits.ts";
import { readFiles } from "./contents.ts";
import { checkLimit } from "./file-error.ts";
import type { ScriptScope } from "./script.ts";
import type { Entry } from "./walk.ts";

/** Zips files under their `relative` names. The stream fails rather than end with a file's content missing. */
export function zip({ runtime, signal }: ScriptScope, files: (scope: ScriptScope) => AsyncIterable<Entry>): Readable {
  const archive = new ZipFile();
  const output = archive.outputStream as PassThrough;
  const closed = new AbortController();
  const scope = { runtime, signal: AbortSignal.any(signal ? [signal, closed.signal] : [closed.signal]) };
  const fail = (error: Error): void => void output.destroy(error);
  archive.on("error", fail);
  // The failure may come before the caller listens; the stream keeps it.
  output.on("error", () => {}).on("close", () => closed.abort());
  addAll(scope, archive, files).catch(fail);
  return output;
}

async function addAll(
  scope: ScriptScope,
  archive: ZipFile,
  files: (scope: ScriptScope) => AsyncIterable<Entry>,
): Promise<void> {
  const names = new Set<string>();
  for await (const [file, bytes] of readFiles(scope, files, "fail")) {
    const name = memberName(file.relative, names);
    checkLimit("The number of files in the archive", names.add(name).size, LIMITS.archiveMembers);
    const content = Readable.from(bytes, { objectMode: false });
    const mtime = new Date(file.modified * 1000);
    archive.addReadStream(content, name, { mtime, mode: constants.S_IFREG | file.mode });
    await finished(content, { signal: scope.signal }).finally(() => content.destroy());
  }
  archive.end();
}

/** A safe, unique name. In a zip, `\` separates directories, `C:` names a drive, and only one duplicate unpacks. */
function memberName(path: string, taken: ReadonlySet<string>): string {
  const plain = path.replaceAll("\\", "_").replace(/^([a-z]):/i, "$1_");
  let name = plain;
  for (let copy = 2; taken.has(name); copy++) name = plain.replace(/(?<=[^/])(\.[^./]*)?$/, ` (${copy})$1`);
  return name;
}
