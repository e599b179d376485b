// A copy without a container: the directory `app` of this host stands in for a box's /app.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { Readable } from "node:stream";
import { onTestFinished } from "vitest";
import { writeArchive } from "../../../src/files/copy/header.ts";
import { applyBundles } from "../../../src/files/work-copy/apply.ts";
import { fill } from "../../../src/files/work-copy/baseline.ts";
import { describeChange } from "../../../src/files/work-copy/bundle.ts";
import { compare } from "../../../src/files/work-copy/diff.ts";
import { inScratchRepository } from "../../../src/files/work-copy/git.ts";
import { Selection } from "../../../src/files/work-copy/select.ts";
import { piecesOf } from "../../../src/files/work-copy/send.ts";

const APPLETS = ["sh", "tar", "find", "xargs", "sha1sum", "dd", "rm", "head", "tr", "printf", "readlink"];
const IDENTITY = { GIT_AUTHOR_NAME: "A", GIT_AUTHOR_EMAIL: "a@a", GIT_COMMITTER_NAME: "A", GIT_COMMITTER_EMAIL: "a@a" };

/** Prints each file's name, type, executable bit and content, without `.git`. */
export const TREE = `find . -name .git -prune -o -type l -printf '%p -> %l\\0' -o -type f -perm -100 -printf '%p x\\0' |
  LC_ALL=C sort -z; find . -name .git -prune -o -type f -print0 | LC_ALL=C sort -z | xargs -0r sha1sum -z`;

export class Rig {
  readonly home = realpathSync(mkdtempSync(`${tmpdir()}/tagent-work-copy-`));
  readonly env = { PATH: process.env.PATH, HOME: this.home, GIT_CONFIG_NOSYSTEM: "1", ...IDENTITY };
  /** The scope of the box's scripts. */
  readonly box;
  #applied = Buffer.alloc(0);

  /** With `busybox`, the box has only BusyBox's programs, and so no git. */
  constructor(tools = "tar") {
    onTestFinished(() => void execFileSync("sh", ["-c", 'chmod -R u+rwx "$0"; rm -rf "$0"', this.home]));
    for (const name of ["work", "app", "bin"]) mkdirSync(`${this.home}/${name}`);
    const busybox = tools === "busybox" && this.sh(".", "command -v busybox").trim();
    if (busybox) for (const applet of APPLETS) symlinkSync(busybox, `${this.home}/bin/${applet}`);
    const start = async ({ argv: [shell, ...args], env }) => {
      const mapped = args.map((word) => (word === "/app" ? `${this.home}/app` : word));
      const PATH = busybox ? `${this.home}/bin` : process.env.PATH;
      const child = spawn(busybox ? `${PATH}/sh` : shell, mapped, { cwd: this.home, env: { ...env, PATH } });
      const closed = once(child, "close").then(([code]) => code ?? 137);
      const { stdin, stdout, stderr } = child;
      return { stdin, stdout, stderr, closed, exited: closed, kill: async () => void child.kill("SIGKILL") };
    };
    this.box = { runtime: { spawn: start } };
  }

  /** Runs bash in a directory of the home. Each character of the result stands for one byte. */
  sh(directory: string, script: string, input?: Buffer) {
    const options = { cwd: `${this.home}/${directory}`, env: this.env, input, stdio: "pipe" } as const;
    return execFileSync("bash", ["-ec", `umask 022; ${script}`], options).toString("latin1");
  }

  async copy(directory = "work", mounts: string[] = []) {
    const leftOut = [];
    await inScratchRepository(this.home, this, async (scratch) => {
      const selection = new Selection(`${this.home}/${directory}`, this.env, scratch);
      const rules = await selection.outerRules();
      await selection.add();
      const archive = Readable.from(writeArchive(piecesOf(selection.sources, leftOut)));
      await fill(this.box, archive, { directory: `${this.home}/baseline`, rules, mounts });
    });
    return leftOut;
  }

  /** The files in the box, without `.git`. */
  copied() {
    return this.sh("app", "find . -name .git -prune -o ! -type d -printf '%P\\n' | LC_ALL=C sort")
      .split("\n")
      .slice(0, -1);
  }

  diff() {
    return compare(this.box, `${this.home}/baseline`, async ({ changes, writePatch, writeBundle }) => ({
      files: changes.map(describeChange).map(({ status, path }) => `${status} ${path}`),
      patch: readFileSync(await writePatch({ binary: true })),
      bundle: readFileSync(await writeBundle()),
    }));
  }

  /** `around` wraps the part that writes. */
  async apply(directory = "work", around = <Result>(work: () => Promise<Result>) => work()) {
    const { bundle } = await this.diff();
    const scope = { cwd: `${this.home}/${directory}`, env: this.env };
    const { files, kept, withdrawn } = await around(() => applyBundles(scope, Buffer.concat([bundle, this.#applied])));
    this.#applied = bundle;
    const left = [...kept.map((path) => `kept ${path}`), ...withdrawn.map((path) => `withdrawn ${path}`)];
    return [...files.map(({ status, path }) => `${status} ${path}`), ...left];
  }
}

/** Root may read and write anything, so as root this hands the home to another user and acts as that one. */
export async function asNonRoot<Result>({ home }: Rig, work: () => Promise<Result>): Promise<Result> {
  if (process.getuid() !== 0) return work();
  execFileSync("chown", ["-Rh", "65534", home]);
  process.seteuid(65534);
  return work().finally(() => process.seteuid(0));
}
