// The caller's directory, as `apply` reads and changes it. No link is ever followed below its top.
import * as fs from "node:fs";
import { attempt } from "../../protocol/attempt.ts";
import { TagentError } from "../../protocol/errors.ts";
import { asText } from "../copy/header.ts";
import type { Entry } from "./bundle.ts";
import type { Change } from "./changes.ts";
import { isFile } from "./merge.ts";
import { folded, onDisk, parentsOf, reasonOf, shown } from "./paths.ts";

/** The stage holds the new files before they are renamed into place, and the old ones until all is done. */
const STAGE = /^\.tagent-apply-(\d+)$/;
const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

export class Directory {
  readonly #root: string;
  readonly #read = new Map<string, { entry: Entry; status: fs.Stats }>();
  readonly #names = new Map<string, Set<string>>();
  /** How to take back each step of `write`. */
  readonly #undo: (() => void)[] = [];

  constructor(root: string) {
    this.#root = root;
  }

  /** The file or link at a path, as it was when it was first found. */
  read(path: string): Entry | undefined {
    if (!this.#read.has(path)) {
      const status = this.#status(path);
      if (!(status?.isFile() || status?.isSymbolicLink()) || !this.#hasName(path)) return undefined;
      const content = status.isFile() ? fs.readFileSync(this.#at(path)) : fs.readlinkSync(this.#at(path), "buffer");
      this.#read.set(path, { entry: { mode: status.mode, content }, status });
    }
    return this.#read.get(path)?.entry;
  }

  /** What keeps a new file from being made at `path` once `deleted` are gone, if anything does. */
  obstacleTo(path: string, deleted: ReadonlySet<string>): string | undefined {
    const isCleared = (name: string): boolean => {
      const status = this.#status(name);
      if (!status?.isDirectory()) return !status || deleted.has(name);
      return fs.readdirSync(this.#at(name), "latin1").every((child) => isCleared(`${name}/${child}`));
    };
    const parent = parentsOf(path).find((name) => !this.#status(name)?.isDirectory());
    return isCleared(parent ?? path) || !this.#hasName(parent ?? path) ? undefined : (parent ?? path);
  }

  /** Makes all the changes or none. It is synchronous, so that a signal can only come before or after. */
  write(changes: readonly Change<Entry>[]): void {
    const stage = `.tagent-apply-${process.pid}`;
    const ordered = inSafeOrder(changes);
    const ignore = (): void => {};
    let current = ".";
    this.#removeStages();
    for (const signal of SIGNALS) process.on(signal, ignore);
    try {
      fs.mkdirSync(this.#at(stage), 0o700);
      for (const [index, { path, new: next }] of ordered.entries()) {
        current = path;
        if (next) this.#draft(`${stage}/new-${index}`, next, this.#read.get(path)?.status);
      }
      for (const [index, change] of ordered.entries()) {
        current = change.path;
        if (change.old) this.#setAside(change, `${stage}/old-${index}`);
        else this.#makeRoom(change.path);
        if (change.new) this.#move(`${stage}/new-${index}`, change.path);
      }
    } catch (error) {
      const isUndone = this.#undo.reverse().filter((undo) => attempt(() => undo() ?? true) === undefined).length === 0;
      if (isUndone) attempt(() => fs.rmSync(this.#at(stage), { recursive: true }));
      const hint = isUndone
        ? "Nothing was changed. Remove the cause and try again."
        : `Not all could be put back. The old files are in ${stage}, until the next apply.`;
      throw new TagentError("file_failed", `Cannot write ${shown(asText(current))}: ${reasonOf(error)}`, hint);
    } finally {
      for (const signal of SIGNALS) process.off(signal, ignore);
    }
    this.#removeStages();
    // As git does, remove the directories that the deletions have left empty.
    for (const { path } of changes.filter((change) => !change.new)) {
      for (const parent of parentsOf(path).reverse())
        if (this.#status(parent)) attempt(() => fs.rmdirSync(this.#at(parent)));
    }
  }

  #draft(path: string, entry: Entry, old: fs.Stats | undefined): void {
    const { content } = entry;
    if (isFile(entry)) fs.writeFileSync(this.#at(path), content, { flag: "wx", mode: 0o600 });
    else fs.symlinkSync(content, this.#at(path));
    const { uid, gid } = old ?? fs.statSync(this.#root);
    // Only root can give a file away, and only root has to.
    if (old || process.getuid?.() === 0) attempt(() => fs.lchownSync(this.#at(path), uid, gid));
    if (isFile(entry)) fs.chmodSync(this.#at(path), entry.mode & 0o777);
  }

  #setAside({ path, old, new: next }: Change<Entry>, aside: string): void {
    const [then, now] = [this.#read.get(path)?.status, this.#status(path)];
    if (now?.ino !== then?.ino || now?.mtimeMs !== then?.mtimeMs) throw new Error("it has just been changed");
    // With a second name for the old file, the path is never missing, even if this process is killed.
    const isLinked = next && isFile(old) && attempt(() => fs.linkSync(this.#at(path), this.#at(aside)) ?? true);
    if (isLinked) this.#undo.push(() => this.#restore(aside, path));
    else this.#move(path, aside);
  }

  /** A rename between two names of one file does nothing, but still needs the permission. */
  #restore(aside: string, path: string): void {
    if (this.#status(path)?.ino !== this.#status(aside)?.ino) fs.renameSync(this.#at(aside), this.#at(path));
  }

  /** This looks at the disk again. Where case is ignored, a link that has just been made may answer to a parent's name. */
  #makeRoom(path: string): void {
    for (const parent of parentsOf(path)) {
      if (this.#status(parent)?.isDirectory()) continue;
      fs.mkdirSync(this.#at(parent));
      this.#undo.push(() => fs.rmdirSync(this.#at(parent)));
      const { uid, gid } = fs.statSync(this.#root);
      if (process.getuid?.() === 0) attempt(() => fs.lchownSync(this.#at(parent), uid, gid));
    }
    this.#removeEmpty(path);
  }

  #removeEmpty(path: string): void {
    const status = this.#status(path);
    if (!status) return;
    if (!status.isDirectory()) throw new Error("a file is in the way. Two names may differ only in case");
    for (const child of fs.readdirSync(this.#at(path), "latin1")) this.#removeEmpty(`${path}/${child}`);
    fs.rmdirSync(this.#at(path));
    this.#undo.push(() => fs.mkdirSync(this.#at(path), status.mode));
  }

  #move(from: string, to: string): void {
    fs.renameSync(this.#at(from), this.#at(to));
    this.#undo.push(() => fs.renameSync(this.#at(to), this.#at(from)));
  }

  /** Removes this process's stage, and those of processes that were killed. */
  #removeStages(): void {
    for (const name of fs.readdirSync(this.#root)) {
      const pid = Number(STAGE.exec(name)?.[1]);
      const isInUse = !pid || (pid !== process.pid && attempt(() => process.kill(pid, 0)));
      if (!isInUse) attempt(() => fs.rmSync(this.#at(name), { recursive: true }));
    }
  }

  /** Undefined also if anything above the path is not a real directory. */
  #status(path: string): fs.Stats | undefined {
    const look = (name: string): fs.Stats | undefined => fs.lstatSync(this.#at(name), { throwIfNoEntry: false });
    return parentsOf(path).every((parent) => look(parent)?.isDirectory()) ? look(path) : undefined;
  }

  /** Whether an existing path is spelled in that way. Where case is ignored, `README` also answers to `readme`. */
  #hasName(path: string): boolean {
    const parent = parentsOf(path).at(-1) ?? "";
    const spelling = (name: string): string => asText(name).normalize();
    const names = this.#names.get(parent) ?? new Set(fs.readdirSync(this.#at(parent), "latin1").map(spelling));
    this.#names.set(parent, names);
    return names.has(spelling(path.slice(path.lastIndexOf("/") + 1)));
  }

  #at(path: string): Buffer {
    return onDisk(this.#root, path);
  }
}

/**
 * Deletions come last, so that a renamed file exists under some name whenever this process is killed. Only those come
 * first whose place a new file or directory needs.
 */
function inSafeOrder(changes: readonly Change<Entry>[]): Change<Entry>[] {
  const added = changes.filter(({ old }) => !old).map(({ path }) => folded(asText(path)));
  const [files, directories] = [new Set(added), new Set(added.flatMap(parentsOf))];
  const isInTheWay = (path: string): boolean =>
    directories.has(path) || [path, ...parentsOf(path)].some((name) => files.has(name));
  const turnOf = ({ path, new: next }: Change<Entry>): number => (next ? 1 : isInTheWay(folded(asText(path))) ? 0 : 2);
  return [0, 1, 2].flatMap((turn) => changes.filter((change) => turnOf(change) === turn));
}
