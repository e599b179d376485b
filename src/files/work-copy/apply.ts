// Brings a box's changes into a directory of this machine: all of them, or none.
import { existsSync } from "node:fs";
import { tmpdir } from "node:os";
import { relative } from "node:path";
import type { ChangedFile } from "../../protocol/box-operations.ts";
import { errnoOf, TagentError } from "../../protocol/errors.ts";
import { asText } from "../copy/header.ts";
import { describeChange, type Entry, readBundles, refusedPath } from "./bundle.ts";
import type { Change } from "./changes.ts";
import { Directory } from "./directory.ts";
import { type GitScope, inScratchRepository } from "./git.ts";
import { isFile, isSame, Merge, modeAfter } from "./merge.ts";
import { folded, gitDirectoryOf, onDisk, parentsOf, reasonOf, shown } from "./paths.ts";

const NAMED_CONFLICTS = 100;

export interface Applied {
  ok: true;
  directory: string;
  /** What this call has changed in the directory. A rename is a deletion and a new file. */
  files: ChangedFile[];
  /** The files in which the caller has since rewritten what an earlier `apply` brought. The caller's lines stay. */
  kept: string[];
  /** The files that an earlier `apply` changed, and that the box no longer changes. They stay as they are. */
  withdrawn: string[];
}

/** `bundles` are the box's changes, and then those of its last `apply` to the directory `cwd`, if there was one. */
export async function applyBundles(scope: GitScope, bundles: Buffer): Promise<Applied> {
  const root = scope.cwd;
  const [changes = [], earlier = []] = readBundles(bundles, process.umask());
  refuseRepository(root, [...changes, ...earlier]);
  const directory = new Directory(root);
  try {
    const { result, conflicts, kept, withdrawn } = await inScratchRepository(tmpdir(), scope, async (scratch) => {
      const merge = new Merge((path) => directory.read(path), scratch);
      await merge.add(changes, earlier);
      return merge;
    });
    const writes = [...result].flatMap(([path, next]): Change<Entry>[] => {
      const old = directory.read(path);
      if (isSame(old, next)) return [];
      return [{ path, old, new: isFile(old) && isFile(next) ? { ...next, mode: modeAfter(old, next) } : next }];
    });
    const deleted = new Set(writes.filter((change) => !change.new).map(({ path }) => path));
    for (const { path, old } of writes) {
      const obstacle = old ? undefined : directory.obstacleTo(path, deleted);
      if (obstacle !== undefined) conflicts.add(obstacle);
    }
    if (conflicts.size > 0) throw conflict(root, [...conflicts].sort());
    scope.signal?.throwIfAborted();
    if (writes.length > 0) directory.write(writes);
    const files = writes.sort((one, other) => (one.path < other.path ? -1 : 1)).map(describeChange);
    return { ok: true, directory: root, files, kept: [...kept].map(asText), withdrawn: [...withdrawn].map(asText) };
  } catch (error) {
    const { path } = error as { path?: string };
    if (!errnoOf(error) || path === undefined) throw error;
    const message = `Cannot read ${shown(String(path))}: ${reasonOf(error)}`;
    throw new TagentError("file_failed", message, "Nothing was changed. Remove the cause and try again.");
  }
}

/** `.git` may be a file or a link that leads to a directory of another name. So a repository is also known by its contents. */
function refuseRepository(root: string, changes: readonly Change<Entry>[]): void {
  const paths = changes.flatMap(({ path, from }) => [path, from ?? path]);
  const own = gitDirectoryOf(root);
  const nested = [...new Set(paths.flatMap(parentsOf))].filter((parent) =>
    ["HEAD", "objects", "refs"].every((name) => existsSync(onDisk(root, `${parent}/${name}`))),
  );
  const repositories = [...nested.map(asText), ...(own ? [relative(root, own.path)] : [])].map((it) =>
    folded(`${it}/`),
  );
  const refused = paths.find((path) => repositories.some((it) => folded(`${asText(path)}/`).startsWith(it)));
  if (refused !== undefined) throw refusedPath(refused);
}

function conflict(root: string, paths: readonly string[]): TagentError {
  const names = paths.slice(0, NAMED_CONFLICTS).map((path) => shown(asText(path)));
  if (paths.length > names.length) names.push(`and ${paths.length - names.length} more`);
  const message = `The box's changes conflict with those in ${root}: ${names.join(", ")}`;
  const hint =
    "Nothing was changed. Check that this is the right directory. Then undo what you have done to those files since the copy, or make the same edits in the box, and try again.";
  return new TagentError("conflict", message, hint);
}
