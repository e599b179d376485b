// The baseline is what `--copy` put into a box, without `.git`. The server keeps it, so that it depends neither on the
// caller's directory nor on anything in the box.
import { mkdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { TagentError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { readRecord, writeRecord } from "../../settings/record-file.ts";
import { type Piece, writeArchive } from "../copy/header.ts";
import { copyFailure, type LeftOut } from "../copy/outcome.ts";
import { readArchive, Tree } from "../copy/rewrite.ts";
import { checkLimit } from "../file-error.ts";
import { runScript, type SpawnScope } from "../script.ts";
import type { OuterRules } from "./ignored.ts";
import { isInGit, WORK_DIRECTORY } from "./paths.ts";
import { Store, type Stored } from "./store.ts";
import { listFiles } from "./survey.ts";

const VERSION = 1;
/**
 * Takes the work directory, and the targets of the box's mounts. A link in the image may lead from one to the other.
 * What the image has in the directory is removed, as a mount there would hide it.
 */
const FILL = `set -e
fail() { printf '%s\\n' "$1" >&2; exit 1; }
unset TAR_OPTIONS
for program in tar find xargs; do command -v $program >/dev/null || fail "the image has no $program"; done
cd -P "$1"; shift
for mount do
  real=$(readlink -f "$mount")
  case $PWD/ in "$real"/*) fail "it lies in the mount at $mount" ;; esac
  case $real/ in "$PWD"/*) fail "the mount at $mount lies in it" ;; esac
done
[ "$PWD" != / ] || fail "the image has it as a link to /"
rm -rf ./* ./.[!.]* ./..?*
umask 0
tar -xof -`;

export interface Baseline {
  files: Map<string, Stored>;
  /** As `Listing` had them right after the copy. */
  stamps: Map<string, string>;
  rules: OuterRules;
}

interface BaselineRecord {
  rules: OuterRules;
  files: [path: string, mode: number, hash: string, offset: number, size: number, stamp: string][];
}

export interface Filling {
  /** Where the server keeps the baseline. */
  directory: string;
  rules: OuterRules;
  mounts: readonly string[];
}

/** Unpacks the contents of a directory in a new box, and keeps them as its baseline. Returns what was left out. */
export async function fill(
  scope: SpawnScope,
  archive: AsyncIterable<Buffer>,
  { directory, rules, mounts }: Filling,
): Promise<LeftOut[]> {
  mkdirSync(directory, { recursive: true, mode: 0o700 });
  const store = new Store(join(directory, "contents"));
  const leftOut: LeftOut[] = [];
  let isWhole = false;
  async function* pieces(): AsyncGenerator<Piece> {
    const tree = new Tree({ name: ".", stage: "", umask: 0, leftOut });
    let bytes = 0;
    for await (const piece of readArchive(archive, tree)) {
      if (!Buffer.isBuffer(piece)) bytes += piece.size ?? 0;
      checkLimit("the size of the files", bytes, LIMITS.workCopyBytes);
      checkLimit("the number of files", tree.size - 1, LIMITS.workCopyFiles);
      store.take(piece, (path) => !isInGit(path));
      // The work directory keeps its own mode. In a pod it may be a volume that the user does not own.
      if (Buffer.isBuffer(piece) || piece.name !== ".") yield piece;
    }
    store.end();
    // BusyBox's tar refuses an archive with no member.
    if (tree.size <= 1) yield { type: "directory", name: ".", mode: 0o755 };
    isWhole = true;
  }
  try {
    await runScript(scope, FILL, [WORK_DIRECTORY, ...mounts], writeArchive(pieces()));
  } catch (error) {
    throw copyFailure(`to ${WORK_DIRECTORY}`, error);
  }
  if (!isWhole) throw new TagentError("file_failed", "The box's tar ended before the copy did", "Try another image.");
  // Without stamps, a diff is only slower.
  const listing = await listFiles(scope).catch(() => scope.signal?.throwIfAborted());
  const stampOf = (path: string): string => listing?.stamps.get(path) ?? "";
  const files = [...store.files].map(([path, it]) => [path, it.mode, it.hash, it.offset, it.size, stampOf(path)]);
  writeRecord(join(directory, "baseline.json"), VERSION, { rules, files });
  return leftOut;
}

export function readBaseline(directory: string): Baseline {
  const record = readRecord<BaselineRecord>(join(directory, "baseline.json"), VERSION);
  const store = join(directory, "contents");
  const length = statSync(store, { throwIfNoEntry: false })?.size ?? -1;
  if (!record || record.files.some(([, , , offset, size]) => offset + size > length)) {
    const message = "This server no longer has the files that were copied into the box, so it cannot compare with them";
    const hint = `The box's own files are unharmed. Take them with \`tagent pty cp <box>:${WORK_DIRECTORY} <directory>\`.`;
    throw new TagentError("not_found", message, hint);
  }
  const baseline: Baseline = { files: new Map(), stamps: new Map(), rules: record.rules };
  for (const [path, mode, hash, offset, size, stamp] of record.files) {
    baseline.files.set(path, { mode, hash, store, offset, size });
    baseline.stamps.set(path, stamp);
  }
  return baseline;
}
