import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { afterAll, onTestFinished } from "vitest";
import { dockerHost } from "../services/docker.ts";
import { cluster } from "../services/kubernetes.ts";
import { deleteInUse } from "./delete-in-use.ts";

const { TAGENT_PROBE } = process.env;

export const ROOT = join(import.meta.dirname, "../..");
/** The two ways into the same program. */
export const ENTRIES = { launcher: [join(ROOT, "bin/tagent")], node: [process.execPath, join(ROOT, "bin/tagent.cjs")] };

interface RunOptions {
  env?: Record<string, string | undefined>;
  cwd?: string;
  stdin?: string | Buffer;
  entry?: string[];
}

/** A user of the real command line, with an empty home and a state directory of their own. */
export class User {
  readonly home = realpathSync(mkdtempSync(join(tmpdir(), "tagent-test-")));
  readonly state = join(this.home, "state");
  readonly env: Record<string, string | undefined>;
  readonly #entry: string[];
  readonly #children = new Set<ChildProcess>();

  constructor({ env, entry = ENTRIES.launcher }: RunOptions = {}) {
    const base = { PATH: process.env.PATH, HOME: this.home, LANG: "C.UTF-8", SHELL: "/bin/bash", TAGENT_PROBE };
    // Left unset, it would lead to the machine's own engine.
    const engine = dockerHost ?? `unix://${this.home}/no-engine.sock`;
    this.env = { ...base, TAGENT_HOME: this.state, DOCKER_HOST: engine, KUBECONFIG: cluster?.kubeconfig, ...env };
    this.#entry = entry;
    // Without one, zsh opens a questionnaire.
    this.writeFile(".zshrc", "");
  }

  /** Writes a file below the home, and returns its path. */
  writeFile(name: string, content: string | Buffer, mode = 0o644) {
    const path = join(this.home, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content, { mode });
    return path;
  }

  /** Starts `tagent` without waiting for it. It is killed with the user, if it still runs. */
  spawn(args: string[], { env, cwd = this.home, entry = this.#entry }: RunOptions = {}) {
    const child = spawn(entry[0], [...entry.slice(1), ...args], { cwd, env: { ...this.env, ...env } });
    child.stdin.on("error", () => {});
    this.#children.add(child);
    child.on("exit", () => this.#children.delete(child));
    return child;
  }

  async tagent(args: string[], options: RunOptions = {}) {
    const child = this.spawn(args, options);
    child.stdin.end(options.stdin);
    const [stdout, stderr, [status]] = await Promise.all([
      text(child.stdout),
      text(child.stderr),
      once(child, "close"),
    ]);
    return { status: status as number, stdout, stderr };
  }

  pty(...args: string[]) {
    return this.tagent(["pty", ...args]);
  }

  box(...args: string[]) {
    return this.tagent(["box", ...args]);
  }

  /** What `box list` says. */
  async boxes() {
    return JSON.parse((await this.box("list", "--json")).stdout).boxes;
  }

  /** The JSON reply of a `pty` verb, which for a step may be an error. */
  async json(verb: string, ...args: string[]) {
    const { stdout, stderr } = await this.pty(verb, "--json", ...args);
    if (stdout === "") throw new Error(`pty ${verb} failed: ${stderr}`);
    return JSON.parse(stdout);
  }

  /** Starts a session that is stopped when the test ends, and returns its id. */
  async start(...flags: string[]): Promise<string> {
    const { id } = await this.json("start", ...flags);
    onTestFinished(async () => void (await this.pty("stop", id)));
    return id;
  }

  /** The running server's address and key. */
  get server(): { url: string; pid: number; key: string } {
    const record = JSON.parse(readFileSync(join(this.state, "sidecar.json"), "utf8"));
    return { ...record, key: readFileSync(join(this.state, "token"), "utf8").trim() };
  }

  /** A request to the running server, with its key. A `json` option becomes the body of a POST. */
  fetch(
    path: string,
    { json, headers, ...init }: RequestInit & { json?: unknown; headers?: Record<string, string> } = {},
  ) {
    const { url, key } = this.server;
    const body = json === undefined ? {} : { method: "POST", body: JSON.stringify(json) };
    const type = json === undefined ? {} : { "content-type": "application/json" };
    return fetch(url + path, { ...body, ...init, headers: { authorization: `Bearer ${key}`, ...type, ...headers } });
  }

  /** Runs `tagent serve` on a free port, and resolves when it listens. */
  async serve(flags: string[] = [], options: RunOptions = {}) {
    const child = this.spawn(["serve", "--port", "0", ...flags], options);
    const printed = { stdout: "", stderr: "" };
    child.stderr.on("data", (chunk) => {
      printed.stderr += chunk;
    });
    await new Promise((resolve, reject) => {
      child.on("close", () => reject(new Error(`serve ended: ${printed.stderr}`)));
      createInterface({ input: child.stdout }).on("line", (line) => {
        printed.stdout += `${line}\n`;
        if (line.startsWith("Listening on ")) resolve(undefined);
      });
    });
    return { ...this.server, child, printed };
  }

  async dispose() {
    // Without a state directory there is no server, and asking would start Node.
    if (existsSync(this.state) && (await this.pty("server", "stop")).stdout.includes("Kept the files")) {
      await this.tagent(["box", "remove", "--all"]);
      await this.pty("server", "stop");
    }
    for (const child of this.#children) child.kill("SIGKILL");
    await deleteInUse(this.home);
  }
}

/** A user for all tests of the current file or `describe`. */
export function sharedUser(options?: RunOptions) {
  const user = new User(options);
  afterAll(() => user.dispose());
  return user;
}

/** A user for the current test. */
export function newUser(options?: RunOptions) {
  const user = new User(options);
  onTestFinished(() => user.dispose());
  return user;
}

async function text(stream: NodeJS.ReadableStream) {
  const chunks: Buffer[] = [];
  for await (const chunk of stream) chunks.push(chunk as Buffer);
  return Buffer.concat(chunks).toString();
}
