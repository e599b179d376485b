// Finds what has changed in a box's copy. The box lists and hashes its files, and sends only those that differ.
import { join } from "node:path";
import { LIMITS } from "../../protocol/limits.ts";
import { checkLimit } from "../file-error.ts";
import type { SpawnScope } from "../script.ts";
import type { Baseline } from "./baseline.ts";
import type { GitScope } from "./git.ts";
import { isRuleFile, withoutIgnored } from "./ignored.ts";
import { gitMode, Store, type Stored } from "./store.ts";
import { fetchFiles, hashFiles, listFiles } from "./survey.ts";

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
  const [{ modes, tracked, excludes }, hashes] = await Promise.all([
    listFiles(box),
    hashFiles(box, [...baseline.files.keys()]),
  ]);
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

  const suspects = new Set<string>();
  for (const [path, old] of baseline.files) {
    if (modes.get(path) !== gitMode(old) || hashes.get(path) !== old.hash) suspects.add(path);
  }
  let added = [...modes.keys()].filter((path) => !baseline.files.has(path));
  await fetch([...[...suspects].filter((path) => modes.has(path)), ...added.filter(isRuleFile)]);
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

function identityOf(file: Stored | undefined): string | undefined {
  return file && gitMode(file) + file.hash;
}

function sizeOf(files: readonly (Stored | undefined)[]): number {
  return files.reduce((sum, file) => sum + (file?.size ?? 0), 0);
}
