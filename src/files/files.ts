import { basename, dirname, join } from "node:path/posix";
import { Readable } from "node:stream";
import { LIMITS } from "../protocol/limits.ts";
import type { Runtime } from "../runtime/runtime.ts";
import { zip } from "./archive.ts";
import { readFile, readFiles } from "./contents.ts";
import { checkLimit, FileError } from "./file-error.ts";
import { existing, type Found, type Located, locate, notAFile, readable } from "./locate.ts";
import { exclusively, save } from "./save.ts";
import { runScript, type ScriptScope } from "./script.ts";
import { type GlobMatch, type GlobQuery, glob } from "./search/glob.ts";
import { type GrepMatch, type GrepQuery, grep } from "./search/grep.ts";
import {
  type NameQuery,
  type ProjectPage,
  type ProjectQuery,
  type Ranked,
  searchNames,
  searchProject,
} from "./search/ranked.ts";
import { type Results, take } from "./search/results.ts";
import type { FileInfo } from "./status.ts";
import { Decoder } from "./text/encoding.ts";
import { checkRange, type LineRange, selectLines } from "./text/lines.ts";
import { type Replacement, replaceIn } from "./text/replace.ts";
import { type Entry, type Extent, type WalkedEntry, walk } from "./walk.ts";

export interface FilesOptions {
  /**
   * Says whether to hide an absolute path. It is asked both before and after links are followed, and must return true
   * for all that lies under a hidden directory. A hidden path is refused, and left out of listings, searches and
   * archives.
   */
  hidden?: (path: string) => boolean;
}

export interface DirectoryEntry extends FileInfo {
  name: string;
  writable: boolean;
}

export interface Listing {
  writable: boolean;
  /** In code-point order, with links followed and broken ones left out. */
  entries: DirectoryEntry[];
}

export interface Text {
  /** Without a BOM, and with every line end as LF. */
  content: string;
  /** The number of lines in the whole file. */
  totalLines: number;
  /** In lower case, such as `utf-8` or `windows-1252`. */
  encoding: string;
}

/**
 * The files of a runtime, with the permissions of its user. A relative path starts from the runtime's `cwd`.
 * What goes wrong with a file is a `FileError`.
 */
export class Files {
  readonly #runtime: Runtime;
  readonly #hidden: FilesOptions["hidden"];

  constructor(runtime: Runtime, { hidden }: FilesOptions = {}) {
    this.#runtime = runtime;
    this.#hidden = hidden;
  }

  /** Describes what is at `path`, following links. Returns undefined if nothing is there. */
  async stat(path: string, signal?: AbortSignal): Promise<FileInfo | undefined> {
    const located = await this.#locate(path, signal);
    return located.blocked ? existing(located).info : located.info;
  }

  /** The path with every link followed. The path need not exist. */
  async realPath(path: string, signal?: AbortSignal): Promise<string> {
    return realOf(await this.#locate(path, signal));
  }

  async list(path: string, signal?: AbortSignal): Promise<Listing> {
    const directory = readable(await this.#locate(path, signal), "directory");
    const entries: DirectoryEntry[] = [];
    for await (const entry of this.#walk(this.#scope(signal), directory, "directory")) {
      const { relative, type, size, modified, created, mode, writable } = entry;
      entries.push({ name: relative, type, size, modified, created, mode, writable });
      checkLimit(`The number of entries in ${directory.path}`, entries.length, LIMITS.directoryEntries);
    }
    return { writable: directory.writable, entries };
  }

  /** The file's bytes. Destroying the stream ends the read. */
  async read(path: string, signal?: AbortSignal): Promise<FileInfo & { stream: Readable }> {
    const { real, info } = readable(await this.#locate(path, signal), "file");
    return { ...info, stream: Readable.from(readFile(this.#scope(signal), real), { objectMode: false }) };
  }

  async readText(path: string, range: LineRange = {}, signal?: AbortSignal): Promise<Text> {
    checkRange(range);
    const file = readable(await this.#locate(path, signal), "file");
    const decoder = new Decoder(file.path);
    const lines = await selectLines(decoder.decode(readFile(this.#scope(signal), file.real)), range);
    return { ...lines, encoding: decoder.encoding };
  }

  /**
   * Writes all or nothing, makes the parents, and keeps an old file's mode, owner and links. The file then holds
   * exactly `content`, a string as UTF-8. Returns the size on disk.
   */
  async write(path: string, content: string | AsyncIterable<Uint8Array>, signal?: AbortSignal): Promise<number> {
    // A stream may fail before its turn to be read comes; it keeps the error until then.
    if (content instanceof Readable) content.on("error", () => {});
    const scope = this.#scope(signal);
    const located = await this.#locate(path, signal);
    if (located.info && located.info.type !== "file") throw notAFile(located);
    const real = realOf(located);
    if (typeof content === "string")
      return exclusively(scope, located, () => save(scope, real, [Buffer.from(content)]));
    return save(scope, real, content, (commit) => exclusively(scope, located, commit));
  }

  /** Applies each replacement to the result of the one before, and writes only if all succeed. Returns the new size. */
  async replace(path: string, replacements: readonly Replacement[], signal?: AbortSignal): Promise<number> {
    checkLimit("The number of replacements", replacements.length, LIMITS.fileCallItems);
    const scope = this.#scope(signal);
    const file = readable(await this.#locate(path, signal), "file");
    return exclusively(scope, file, async () =>
      save(scope, file.real, [await replaceIn(readFile(scope, file.real), file.path, replacements, signal)]),
    );
  }

  /** Makes the parents too. The directory may exist. */
  async mkdir(path: string, signal?: AbortSignal): Promise<void> {
    await runScript(this.#scope(signal), 'mkdir -p "$1"', [realOf(await this.#locate(path, signal))]);
  }

  /** Deletes a directory with its contents, or a link without its target. Returns the type; a link is a `file`. */
  async delete(path: string, signal?: AbortSignal): Promise<"file" | "directory"> {
    const located = await this.#removable(path, signal);
    await runScript(this.#scope(signal), 'rm -rf "$1"', [located.entry]);
    return isDirectory(located) ? "directory" : "file";
  }

  /** Moves a file or directory, and never overwrites. For a link, moves the link and not its target. */
  async move(source: string, destination: string, signal?: AbortSignal): Promise<void> {
    const from = await this.#removable(source, signal);
    const to = await this.#locate(destination, signal);
    if ((await this.stat(dirname(to.path), signal))?.type !== "directory") {
      throw new FileError("parent_not_found", `Destination parent directory not found: ${dirname(to.path)}`);
    }
    await exclusively(this.#scope(signal), to, async () => {
      const script = 'if [ -e "$2" ] || [ -L "$2" ]; then echo taken; else mv -f "$1" "$2"; fi';
      // No signal: between file systems a move is a copy, which must not stop halfway.
      const taken = await runScript(this.#scope(), script, [from.entry, to.entry]);
      if (taken.length > 0) throw new FileError("exists", `Destination already exists: ${to.path}`);
    });
  }

  /** A zip whose members start at each path's base name. Destroying the stream ends the work. */
  async archive(paths: readonly string[], signal?: AbortSignal): Promise<Readable> {
    if (paths.length === 0) throw new FileError("invalid", "No paths provided");
    checkLimit("The number of paths", paths.length, LIMITS.fileCallItems);
    const roots: Found[] = [];
    for (const path of new Set(paths)) roots.push(readable(await this.#locate(path, signal)));
    return zip(this.#scope(signal), (scope) => this.#members(scope, roots));
  }

  /** Searches a file, or a tree from the top down. */
  async grep(path: string, query: GrepQuery, signal?: AbortSignal): Promise<Results<GrepMatch>> {
    const root = readable(await this.#locate(path, signal));
    const matches = grep(this.#scope(signal), root.path, (scope) => this.#regularFiles(scope, root), query);
    return take(matches, query.maxResults);
  }

  async glob(path: string, query: GlobQuery, signal?: AbortSignal): Promise<Results<GlobMatch>> {
    const root = readable(await this.#locate(path, signal), "directory");
    return take(glob(this.#walk(this.#scope(signal), root, "tree"), query), query.maxResults);
  }

  /** The entries of a project whose names contain the query's text, best match first. */
  async searchNames(path: string, query: NameQuery, signal?: AbortSignal): Promise<Ranked<Entry>> {
    const root = readable(await this.#locate(path, signal), "directory");
    return searchNames(this.#walk(this.#scope(signal), root, projectWalk(query)), query);
  }

  /** The entries of a project whose paths contain the query's text, followed by the files whose content does. */
  async searchProject(path: string, query: ProjectQuery, signal?: AbortSignal): Promise<ProjectPage> {
    const scope = this.#scope(signal);
    const root = readable(await this.#locate(path, signal), "directory");
    return searchProject(scope, this.#walk(scope, root, projectWalk(query)), query);
  }

  /** The relative path of each regular file that the shell's `globs` name in a directory. */
  async *matching(path: string, globs: readonly string[], signal?: AbortSignal): AsyncGenerator<string> {
    const root = readable(await this.#locate(path, signal), "directory");
    for await (const { relative } of this.#regularFiles(this.#scope(signal), root, globs)) yield relative;
  }

  /** The absolute path and the text of each file that `matching` finds. Skips files that a read would refuse. */
  async *readMatching(path: string, globs: readonly string[], signal?: AbortSignal): AsyncGenerator<[string, string]> {
    const root = readable(await this.#locate(path, signal), "directory");
    const files = (scope: ScriptScope): AsyncIterable<Entry> => this.#regularFiles(scope, root, globs);
    for await (const [{ relative }, bytes] of readFiles(this.#scope(signal), files, "skip")) {
      const file = join(root.path, relative);
      try {
        yield [file, (await selectLines(new Decoder(file).decode(bytes), {})).content];
      } catch (error) {
        if (!(error instanceof FileError)) throw error;
      }
    }
  }

  #scope(signal?: AbortSignal): ScriptScope {
    return { runtime: this.#runtime, signal };
  }

  async #locate(path: string, signal?: AbortSignal): Promise<Located> {
    const located = await locate(this.#scope(signal), path);
    this.#refuseHidden(located, [located.path, located.entry, located.real]);
    return located;
  }

  /** Locates a path to delete or move. Refuses the root, and a directory that contains a hidden path. */
  async #removable(path: string, signal?: AbortSignal): Promise<Located> {
    if (path === "") throw new FileError("invalid", "The path is empty");
    const scope = this.#scope(signal);
    const located = await locate(scope, path);
    this.#refuseHidden(located, [located.path, located.entry]);
    if (!located.isLink) existing(located);
    if (located.entry === "/") throw new FileError("invalid", "The root directory cannot be deleted or moved");
    if (this.#hidden && isDirectory(located) && located.readable) {
      for await (const { relative } of walk(scope, located.entry, "tree", { resolveLinks: false })) {
        this.#refuseHidden(located, [join(located.entry, relative)]);
      }
    }
    return located;
  }

  #refuseHidden(located: Located, paths: readonly (string | undefined)[]): void {
    if (paths.some((path) => path && this.#hidden?.(path))) {
      throw new FileError("hidden", `Access denied: ${located.path}`);
    }
  }

  async *#walk(scope: ScriptScope, root: Found, extent: Extent): AsyncGenerator<WalkedEntry> {
    const hidden = this.#hidden;
    for await (const entry of walk(scope, root.real, extent, { resolveLinks: hidden !== undefined })) {
      if (!hidden || (entry.real && !hidden(entry.real) && !hidden(join(root.real, entry.relative)))) yield entry;
    }
  }

  async *#regularFiles(scope: ScriptScope, root: Found, extent: Extent = "tree"): AsyncGenerator<Entry> {
    const { info, real, isLink, writable } = root;
    if (info.type === "file") yield { ...info, isLink, writable, relative: "", location: Buffer.from(real) };
    else for await (const entry of this.#walk(scope, root, extent)) if (entry.type === "file") yield entry;
  }

  async *#members(scope: ScriptScope, roots: readonly Found[]): AsyncGenerator<Entry> {
    for (const root of roots) {
      const entries = root.info.type === "file" ? this.#regularFiles(scope, root) : this.#walk(scope, root, "tree");
      for await (const entry of entries) {
        if ("isClosed" in entry && entry.isClosed) {
          throw new FileError("permission_denied", `${join(root.path, entry.relative)}: Permission denied`);
        }
        if (entry.type === "file") yield { ...entry, relative: join(basename(root.path), entry.relative) };
      }
    }
  }
}

function realOf(located: Located): string {
  if (located.real) return located.real;
  throw new FileError("system", `The symbolic links of ${located.path} loop or lead nowhere`);
}

function isDirectory(located: Located): boolean {
  return !located.isLink && located.info?.type === "directory";
}

function projectWalk({ showHidden }: { showHidden: boolean }): Extent {
  return showHidden ? "project" : "visible project";
}
