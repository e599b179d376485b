// Finds what has changed in a box's copy. The box lists its files, hashes those that have been touched, and sends
// those that differ.
import { join } from "node:path";
import { LIMITS, MIB } from "../../protocol/limits.ts";
import { checkLimit } from "../file-error.ts";
import type { SpawnScope } from "../script.ts";
import type { Baseline } from "./baseline.ts";
import type { GitScope } from "./git.ts";
import { isRuleFile, withoutIgnored } from "./ignored.ts";
import { gitMode, Store, type Stored } from "./store.ts";
import { fetchFiles, hashFiles, type Listing, listFiles } from "./survey.ts";

const FEW = { files: 100, bytes: MIB };

/** One changed file. It has no `old` if it is new, and no `new` if it has been deleted. */
export interface Change<File> {
  path: string;
  /** The path that it has been renamed from. */
  from?: string;
  old?: File;
  new?: File;
}

/** The changes, with each rename still as a deletion and a new file. */
export async function findChanges(box: SpawnScope, scratch: GitScope, baseline: Baseline): Promise<Change<Stored>[]> {
  const listing = await listFiles(box);
  const { modes, tracked, excludes } = listing;
  const store = new Store(join(scratch.cwd, "contents"));
  let bytes = 0;
  const count = (size = 0): void => {
    bytes += size;
    checkLimit("the size of the changed files", bytes, LIMITS.changedBytes);
  };
  const fetch = async (paths: readonly string[]): Promise<void> => {
    checkLimit("the number of changed files", store.files.size + paths.length, LIMITS.changedFiles);
    const wanted = new Set(paths);
    for await (const piece of fetchFiles(box, paths)) {
      if (!Buffer.isBuffer(piece)) count(piece.size ?? piece.linkname?.length);
      store.take(piece, (path) => wanted.has(path));
    }
    store.end();
  };

  const suspects = await findSuspects(box, listing, baseline);
  let added = [...modes.keys()].filter((path) => !baseline.files.has(path));
  await fetch([...suspects.filter((path) => modes.has(path)), ...added.filter(isRuleFile)]);
  if (added.length > 0) {
    const ruleFiles = [...modes.keys()].filter(isRuleFile).flatMap((path): [string, Stored][] => {
      const file = store.files.get(path) ?? baseline.files.get(path);
      // git follows no link to a .gitignore.
      return file && gitMode(file) !== "120000" ? [[path, file]] : [];
    });
    // Hard links can make many files of one content.
    checkLimit("the size of the .gitignore files", sizeOf(ruleFiles.map(([, file]) => file)), LIMITS.ignoreRuleBytes);
    const rules = { ...baseline.rules, excludes: `${baseline.rules.excludes}\n${excludes}` };
    const visible = new Set(await withoutIgnored(scratch, added, rules, ruleFiles));
    added = added.filter((path) => visible.has(path) || tracked.has(path));
    await fetch(added.filter((path) => !isRuleFile(path)));
  }

  const changes = [...suspects, ...added]
    .map((path) => ({ path, old: baseline.files.get(path), new: store.files.get(path) }))
    .filter((change) => identityOf(change.old) !== identityOf(change.new));
  checkLimit("the number of changed files", changes.length, LIMITS.changedFiles);
  bytes = 0;
  count(sizeOf(changes.flatMap((change) => [change.old, change.new])));
  return changes;
}

/** The baseline's files that may have changed. In a fork or after a restore every stamp is new, so all are hashed. */
async function findSuspects(box: SpawnScope, { modes, stamps }: Listing, baseline: Baseline): Promise<string[]> {
  const touched = [...baseline.files].filter(
    ([path]) => !stamps.has(path) || stamps.get(path) !== baseline.stamps.get(path),
  );
  const alike = touched.filter(([path, old]) => modes.get(path) === gitMode(old) && gitMode(old) !== "120000");
  // A few small files are fetched as quickly as they are hashed.
  const isFew = alike.length < FEW.files && sizeOf(alike.map(([, old]) => old)) < FEW.bytes;
  const hashes = await hashFiles(box, isFew ? [] : alike.map(([path]) => path));
  return touched.filter(([path, old]) => hashes.get(path) !== old.hash).map(([path]) => path);
}

function identityOf(file: Stored | undefined): string | undefined {
  return file && gitMode(file) + file.hash;
}

function sizeOf(files: readonly (Stored | undefined)[]): number {
  return files.reduce((sum, file) => sum + (file?.size ?? 0), 0);
}
