// Chooses what `--copy` takes from the caller's directory. The caller's own git says what is ignored.
import { existsSync, lstatSync, readdirSync, readFileSync, realpathSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { attempt } from "../../protocol/attempt.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { withoutVariables } from "../../settings/environment.ts";
import { asBytes, asText } from "../copy/header.ts";
import { checkLimit } from "../file-error.ts";
import { type GitScope, git, gitFailure, tryGit } from "./git.ts";
import type { OuterRules } from "./ignored.ts";
import { gitDirectoryOf, onDisk, parentsOf, splitList } from "./paths.ts";

/** The directory may be someone else's repository. Listing its files must not run a program that it names. */
const HARMLESS = ["core.fsmonitor=", "protocol.allow=never", "safe.directory=*"].flatMap((setting) => ["-c", setting]);
/** These would lead git to another repository. They are set when tagent runs in a hook. */
const ELSEWHERE = /^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|PREFIX)$/;
/** What a repository keeps for its other work trees, and for one work tree alone. */
const OF_OTHERS = /^(worktrees|modules|commondir|gitdir|locked|objects\/info\/alternates)$/;
const OF_ONE = /^(index|logs\/HEAD|\w*HEAD|MERGE_\w+|BISECT_\w+|rebase-\w+|sequencer|config\.worktree|refs\/bisect)$/;
/** The last value in a configuration counts. */
const STANDALONE = "\n[core]\n\tbare = false\n\tworktree = ..\n";

export interface Source {
  /** Where the entry is on this machine. */
  location: Buffer;
  /** Text to add at the end of the file. */
  suffix?: string;
}

/** The entries of a copy, by their paths in it. Each comes after its directory. */
export class Selection {
  readonly sources = new Map<string, Source>();
  readonly #root: string;
  readonly #scope: GitScope;
  readonly #directories = new Set<string>();

  /** `scratch` is an empty repository, which stands in where a directory is in none. */
  constructor(root: string, env: NodeJS.ProcessEnv, scratch: GitScope) {
    this.#root = root;
    this.#scope = { ...scratch, env: { ...withoutVariables(env, ELSEWHERE), GIT_NO_LAZY_FETCH: "1" } };
  }

  /** The ignore rules that apply in the directory and are not in its own `.gitignore` files. */
  async outerRules(): Promise<OuterRules> {
    const ask = await this.#gitFor(this.#root);
    const answer = async (...args: string[]): Promise<string> => (await ask(...args)).toString().replace(/\n$/, "");
    const read = (path: string): string => attempt(() => readFileSync(resolve(this.#root, path), "latin1")) ?? "";
    const { XDG_CONFIG_HOME, HOME } = this.#scope.env;
    const usual = `${XDG_CONFIG_HOME || `${HOME}/.config`}/git/ignore`;
    const [prefix, ...excludes] = await Promise.all([
      answer("rev-parse", "--show-prefix"),
      answer("config", "--path", "--default", usual, "core.excludesFile"),
      answer("rev-parse", "--git-path", "info/exclude"),
    ]);
    const names = prefix.split("/").slice(0, -1);
    return {
      excludes: excludes.map(read).join("\n"),
      parents: names.map((child, depth) => ({ child, rules: read(`${"../".repeat(names.length - depth)}.gitignore`) })),
    };
  }

  /** Adds the directory at `prefix`, which is empty or ends in a slash. A repository inside it has rules of its own. */
  async add(prefix = ""): Promise<void> {
    const ask = await this.#gitFor(join(this.#root, asText(prefix)));
    const list = async (...flags: string[]): Promise<string[]> =>
      splitList(await ask("ls-files", "-z", "--others", "--exclude-standard", ...flags)).map((path) => prefix + path);
    const [files, ignored] = await Promise.all([list("--cached"), list("--ignored", "--directory")]);
    this.#addGit(prefix);
    // git lists no empty directory, and only warns of one that it cannot read.
    const repositories = new Set(this.#addDirectories(prefix, new Set(ignored), true));
    for (const path of files) {
      // A link may have taken the place of a tracked file's directory.
      if (!parentsOf(path).every((parent) => this.#addDirectory(parent))) continue;
      if (path.endsWith("/")) repositories.add(path);
      else this.#add(path);
    }
    for (const repository of repositories) await this.add(repository);
  }

  /** Yields the nested repositories, which it does not enter. */
  *#addDirectories(prefix: string, ignored: Set<string>, isTop = false): Generator<string> {
    const entries = readdirSync(onDisk(this.#root, prefix), { withFileTypes: true, encoding: "latin1" });
    if (!isTop && entries.some(({ name }) => name === ".git")) return yield prefix;
    for (const entry of entries) {
      const path = prefix + entry.name;
      if (!entry.isDirectory() || entry.name === ".git" || ignored.has(`${path}/`)) continue;
      if (this.#addDirectory(path)) yield* this.#addDirectories(`${path}/`, ignored);
    }
  }

  #addDirectory(path: string): boolean {
    if (this.#directories.has(path)) return true;
    if (!lstatSync(onDisk(this.#root, path), { throwIfNoEntry: false })?.isDirectory()) return false;
    this.#directories.add(path);
    this.#add(path);
    return true;
  }

  /** A repository that lies outside the copy becomes a `.git` directory that stands alone. */
  #addGit(prefix: string): void {
    const found = gitDirectoryOf(join(this.#root, asText(prefix)));
    if (!found || !existsSync(join(found.path, "HEAD"))) return;
    const [own, path] = [found.path, `${prefix}.git`];
    const isInPlace = own === join(this.#root, asText(path));
    const common = attempt(() => realpathSync(resolve(own, readFileSync(join(own, "commondir"), "utf8").trimEnd())));
    const isCopied = own.startsWith(`${this.#root}/`) && this.sources.has(asBytes(own.slice(this.#root.length + 1)));
    if (!isInPlace && !common && isCopied && found.isRelative) {
      this.#add(path);
      return;
    }
    this.#addAll(path, own, (name) => (isInPlace ? name === "objects/info/alternates" : OF_OTHERS.test(name)));
    if (common) this.#addAll(path, common, (name) => OF_OTHERS.test(name) || OF_ONE.test(name));
    this.#addBorrowedObjects(`${path}/objects`, join(common ?? own, "objects"), new Set());
    for (const name of ["config", "config.worktree"]) {
      const source = this.sources.get(`${path}/${name}`);
      if (source && !isInPlace) source.suffix = STANDALONE;
    }
  }

  /** A clone that was made with `--reference` or `--shared` has objects in other repositories. */
  #addBorrowedObjects(path: string, objects: string, seen: Set<string>): void {
    const lines = attempt(() => readFileSync(join(objects, "info/alternates"), "utf8").split("\n")) ?? [];
    for (const other of lines.map((line) => resolve(objects, line))) {
      if (other === objects || seen.has(other) || basename(other) !== "objects" || !existsSync(other)) continue;
      this.#addAll(path, other, (name) => name === "info");
      this.#addBorrowedObjects(path, other, seen.add(other));
    }
  }

  /** Adds all of `directory` at `path`, except what is there already. */
  #addAll(path: string, directory: string, skips: (name: string) => boolean, below = ""): void {
    if (below === "") this.#add(path, onDisk(directory, ""));
    for (const entry of readdirSync(onDisk(directory, below), { withFileTypes: true, encoding: "latin1" })) {
      const name = below + entry.name;
      if (skips(name)) continue;
      this.#add(`${path}/${name}`, onDisk(directory, name));
      if (entry.isDirectory()) this.#addAll(path, directory, skips, `${name}/`);
    }
  }

  #add(path: string, location = onDisk(this.#root, path)): void {
    if (!this.sources.has(path)) this.sources.set(path, { location });
    checkLimit("the number of its files", this.sources.size, LIMITS.workCopyFiles);
  }

  /** Runs git in a directory. One that its repository ignores as a whole counts as being in none. */
  async #gitFor(cwd: string): Promise<(...args: string[]) => Promise<Buffer>> {
    const scope = { ...this.#scope, cwd };
    // As `.`, the directory would be judged by its own rules too. At a repository's top, this path is "outside".
    const probe = await tryGit(scope, [...HARMLESS, "check-ignore", "--quiet", "--no-index", `../${basename(cwd)}`]);
    const isPlain =
      probe.code === 0 || /not a git repository|invalid gitfile|must be run in a work tree/.test(probe.complaint);
    if (!isPlain && probe.code !== 1 && !/outside repository/.test(probe.complaint)) throw gitFailure(probe);
    const where = isPlain ? ["--git-dir", this.#scope.cwd, "--work-tree", "."] : [];
    return (...args) => git(scope, [...HARMLESS, ...where, ...args]);
  }
}
