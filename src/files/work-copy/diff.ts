// Has git find the renames among a box's changes and write the patch. git gets the old and the new files as two commits
// of a scratch repository. There is no work tree, so no attribute or filter can touch a byte.
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import PQueue from "p-queue";
import { TagentError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { FileError } from "../file-error.ts";
import type { SpawnScope } from "../script.ts";
import { readBaseline } from "./baseline.ts";
import { bundleOf } from "./bundle.ts";
import { type Change, findChanges } from "./changes.ts";
import { type GitScope, git, inScratchRepository } from "./git.ts";
import { parentsOf, shown, splitList, WORK_DIRECTORY } from "./paths.ts";
import { contentOf, gitMode, type Stored } from "./store.ts";

/** Comparing lines takes many times a file's size in memory, so a larger text goes into the patch as a binary file. */
const DIFF = ["-c", "core.bigFileThreshold=8m", "diff-tree", "-r", "-M", "--no-rename-empty"];
const IMPORT = ["-c", "core.compression=0", "-c", "core.ignoreCase=false", "-c", "fastimport.unpackLimit=0"];
/** Each comparison may fill its limits on memory and disk, so only a few run at once. */
const comparisons = new PQueue({ concurrency: 4 });

export interface Comparison {
  changes: Change<Stored>[];
  /**
   * Writes the patch, and returns the path of that file. Without `binary` it only says that binary files differ. `only` is
   * a relative path, outside which changes are left out.
   */
  writePatch(options: { binary: boolean; only?: string }): Promise<string>;
  /** Likewise for `apply`: see `bundle.ts`. */
  writeBundle(): Promise<string>;
}

/** Compares a box's copy with the baseline in `directory`. The files of the comparison are gone once `use` is done. */
export async function compare<Result>(
  { runtime, signal: given }: SpawnScope,
  directory: string,
  use: (comparison: Comparison) => Promise<Result>,
): Promise<Result> {
  const work = async (): Promise<Result> => {
    const baseline = readBaseline(directory);
    const over = new AbortController();
    const tooSlow = new FileError("too_slow", `it takes longer than ${LIMITS.diffMs / 1000} s`);
    const timer = setTimeout(() => over.abort(tooSlow), LIMITS.diffMs);
    const signal = AbortSignal.any(given ? [given, over.signal] : [over.signal]);
    try {
      return await inScratchRepository(directory, { env: process.env, signal }, async (scratch) => {
        const changes = await findChanges({ runtime, signal }, scratch, baseline);
        await git(scratch, [...IMPORT, "fast-import", "--quiet", "--depth=0", "--done"], commitsOf(changes));
        const joined = await withRenames(scratch, changes);
        const writePatch: Comparison["writePatch"] = async ({ binary, only }) => {
          const path = join(scratch.cwd, "patch");
          const flags = [binary ? "--binary" : "--patch", hasAwkwardRename(joined) ? "--no-renames" : "-M"];
          const paths = only ? ["--", `:(literal)${only}`] : [];
          await git(scratch, [...DIFF, ...flags, `--output=${path}`, "old", "new", ...paths]);
          return path;
        };
        const writeBundle = async (): Promise<string> => {
          const path = join(scratch.cwd, "bundle");
          await writeFile(path, bundleOf(joined), { signal });
          return path;
        };
        return use({ changes: joined, writePatch, writeBundle });
      });
    } catch (error) {
      throw explained(error);
    } finally {
      clearTimeout(timer);
      over.abort();
    }
  };
  return comparisons.add(work);
}

function* commitsOf(changes: readonly Change<Stored>[]): Generator<Buffer> {
  for (const side of ["old", "new"] as const) {
    yield Buffer.from(`commit refs/heads/${side}\ncommitter tagent <> 0 +0000\ndata 0\n`);
    for (const { path, [side]: file } of changes) {
      if (!file) continue;
      const quoted = path.replace(/[^\w./]/g, (byte) => `\\${byte.charCodeAt(0).toString(8).padStart(3, "0")}`);
      yield Buffer.from(`M ${gitMode(file)} inline "${quoted}"\ndata ${file.size}\n`);
      yield* contentOf(file);
      yield Buffer.from("\n");
    }
  }
  yield Buffer.from("done\n");
}

/** The changes in git's order, with a deletion and a new file joined where git takes them for a rename. */
async function withRenames(scratch: GitScope, changes: readonly Change<Stored>[]): Promise<Change<Stored>[]> {
  const byPath = new Map(changes.map((change) => [change.path, change]));
  const fields = splitList(await git(scratch, [...DIFF, "--name-status", "-z", "old", "new"])).reverse();
  const joined: Change<Stored>[] = [];
  while (fields.length > 0) {
    const from = fields.pop()?.startsWith("R") ? fields.pop() : undefined;
    const path = fields.pop() ?? "";
    joined.push({ path, from, old: byPath.get(from ?? path)?.old, new: byPath.get(path)?.new });
  }
  return joined;
}

/** `git apply` refuses to make a directory where a renamed link was, though it takes the same as a deletion. */
function hasAwkwardRename(changes: readonly Change<Stored>[]): boolean {
  const directories = new Set(changes.flatMap(({ path }) => parentsOf(path)));
  return changes.some(
    ({ from, old }) => from !== undefined && old && gitMode(old) === "120000" && directories.has(from),
  );
}

function explained(error: unknown): unknown {
  if (!(error instanceof FileError)) return error;
  const reason = shown(error.message.split("\n", 1)[0] ?? "");
  const hint =
    error.code === "too_large"
      ? "Delete in the box what you do not need, or name it in a .gitignore there. `tagent pty cp` takes files of any size."
      : error.hint;
  return new TagentError(error.code, `Cannot compare the box's ${WORK_DIRECTORY}: ${reason}`, hint);
}
