// Works out what the caller's directory is to hold after `apply`, and writes nothing there. Each file is merged three
// ways: the box's change to the baseline is laid over what the caller has now.
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Entry } from "./bundle.ts";
import type { Change } from "./changes.ts";
import { type GitScope, tryGit } from "./git.ts";
import { gitMode } from "./store.ts";

const CONFLICT = Symbol("conflict");

export class Merge {
  /** What each path that has been looked at is to hold. Undefined means no file. */
  readonly result = new Map<string, Entry | undefined>();
  readonly conflicts = new Set<string>();
  /** The files in which the caller has since rewritten what an earlier `apply` brought. The caller's lines stay. */
  readonly kept = new Set<string>();
  /** The files that an earlier `apply` changed, and that the box no longer changes. They stay as they are. */
  readonly withdrawn = new Set<string>();
  readonly #read: (path: string) => Entry | undefined;
  readonly #scratch: GitScope;

  constructor(read: (path: string) => Entry | undefined, scratch: GitScope) {
    this.#read = read;
    this.#scratch = scratch;
  }

  /** `earlier` is what this box's last `apply` brought to the directory. The caller may have kept it or thrown it away. */
  async add(changes: readonly Change<Entry>[], earlier: readonly Change<Entry>[]): Promise<void> {
    const keyOf = ({ path, from }: Change<Entry>): string => `${from ?? ""}\0${path}`;
    const remaining = new Map(changes.map((change) => [keyOf(change), change]));
    const changed = new Set(changes.flatMap(({ path, from }) => [path, from]));
    let [hasNewWork, wasDiscarded] = [false, false];
    for (const before of earlier) {
      const { path, from } = before;
      const now = remaining.get(keyOf(before));
      remaining.delete(keyOf(before));
      hasNewWork ||= !now || !isSame(before.new, now.new);
      const renamedAgain = !now && from !== undefined && changes.find((change) => change.from === from);
      if (renamedAgain) {
        remaining.delete(keyOf(renamedAgain));
        await this.#require({
          ...renamedAgain,
          from: this.#get(path) ? path : from,
          old: this.#get(path) ? before.new : before.old,
        });
      } else if (!now) {
        // Undoing it would be a change that no diff shows, and the file may have been the caller's all along.
        if (!isSame(this.#get(path), from === undefined ? before.old : undefined) && !changed.has(path))
          this.withdrawn.add(path);
      } else if (from !== undefined || !isSame(this.#get(path), now.new)) {
        const found = this.#get(path);
        if (!(await this.#try(before))) this.kept.add(path);
        wasDiscarded ||= !isSame(found, this.#get(path));
        await this.#require({ path, old: before.new, new: now.new });
      }
    }
    for (const change of remaining.values()) await this.#require(change);
    // Where the caller has other lines than the earlier `apply` brought, those may be deliberate edits of the box's work.
    // That is assumed only if the rest of that work is still there, and the box has more to bring.
    if (wasDiscarded || !(hasNewWork || remaining.size > 0)) for (const path of this.kept) this.conflicts.add(path);
  }

  #get(path: string): Entry | undefined {
    return this.result.has(path) ? this.result.get(path) : this.#read(path);
  }

  async #require(change: Change<Entry>): Promise<void> {
    if (await this.#try(change)) return;
    const { path, from } = change;
    this.conflicts.add(from !== undefined && !this.#get(path) ? from : path);
  }

  async #try({ path, from, old, new: next }: Change<Entry>): Promise<boolean> {
    const [source, target] = [from === undefined ? undefined : this.#get(from), this.#get(path)];
    if (from !== undefined && !source && !target) return false;
    const merged = await this.#merge(old, source ?? target, next);
    // Both names exist after an `apply` that was killed. Otherwise the caller has made a file of the new name.
    if (merged === CONFLICT || (source && target && !isSame(merged, target))) return false;
    if (from !== undefined) this.result.set(from, undefined);
    this.result.set(path, merged);
    return true;
  }

  async #merge(base?: Entry, ours?: Entry, theirs?: Entry): Promise<Entry | undefined | typeof CONFLICT> {
    if (isSame(ours, theirs) || isSame(base, theirs)) return ours;
    if (!(isFile(base) && isFile(ours) && isFile(theirs))) return isSame(ours, base) ? theirs : CONFLICT;
    const content = await this.#mergeContent(base.content, ours.content, theirs.content);
    if (!content) return CONFLICT;
    return { mode: gitMode(base) === gitMode(theirs) ? ours.mode : modeAfter(ours, theirs), content };
  }

  async #mergeContent(base: Buffer, ours: Buffer, theirs: Buffer): Promise<Buffer | undefined> {
    if (ours.equals(base) || ours.equals(theirs)) return theirs;
    if (theirs.equals(base)) return ours;
    const files = Object.entries({ ours, base, theirs });
    await Promise.all(files.map(([name, content]) => writeFile(join(this.#scratch.cwd, name), content)));
    // git also refuses binary files.
    const { code, output } = await tryGit(this.#scratch, ["merge-file", "--stdout", "ours", "base", "theirs"]);
    return code === 0 ? output : undefined;
  }
}

export function isSame(one: Entry | undefined, other: Entry | undefined): boolean {
  return one && other ? gitMode(one) === gitMode(other) && one.content.equals(other.content) : one === other;
}

export function isFile(entry: Entry | undefined): entry is Entry {
  return entry !== undefined && gitMode(entry) !== "120000";
}

/** A file keeps its permissions. If it becomes executable, then only for those who may read it. */
export function modeAfter(old: Entry, next: Entry): number {
  if (gitMode(old) === gitMode(next)) return old.mode;
  return next.mode & 0o100 ? old.mode | 0o100 | ((old.mode & 0o044) >> 2) : old.mode & ~0o111;
}
