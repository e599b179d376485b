// Opens a session for one program, on the host or in a container, with a home that holds only the program's files.

import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { promisify } from "node:util";
import { buildImage, IMAGE, installOnHost, locate } from "./set-up.js";

export const PREPARE_TIMEOUT_MS = 120_000;
const TOOLS = join(import.meta.dirname, "tools");

export const PLACES = {
  host: { setUp: installOnHost, settings: { runtime: "local" } },
  container: { setUp: buildImage, settings: { runtime: "docker", image: IMAGE, user: "guest", network: "none" } },
};

/** What a program's terminal starts with: a `root` for its files, its `env`, and the shell script `prepare`. */
export async function planHome(program) {
  // Not under TMPDIR, which may be too deep for a socket's path.
  const root = `/tmp/tagent-accuracy-${randomBytes(6).toString("hex")}`;
  const { path, modules } = locate(program.round);
  const env = {
    PATH: `${root}/bin:${path}`,
    HOME: `${root}/home`,
    TMPDIR: `${root}/tmp`,
    TMUX_TMPDIR: `${root}/tmp`,
    LANG: "C.UTF-8",
    PORT: String(await freePort()),
    ...program.env,
  };
  return { root, env, prepare: `bash -ec ${quote(preparation(root, modules, program))} </dev/null && cd` };
}

/** Calls `work` with a function that makes calls to the session. Throws if the program cannot be made ready. */
export async function withSession(rig, program, work) {
  const { root, env, prepare } = await planHome(program);
  const { id } = await rig.call("start", { shell: "/bin/bash", cwd: "/", env, ...PLACES[program.place].settings });
  const call = (verb, input) => rig.call(verb, { id, ...input });
  try {
    const { exit_code, output } = await call("run", { command: prepare, timeout_ms: PREPARE_TIMEOUT_MS });
    if (exit_code !== 0) throw new Error(output.trim().split("\n").slice(-3).join(" / ") || "its preparation failed");
    // The echo of the preparation holds much of the text that the script will look for.
    await call("run", { command: "clear" });
    return await work(call, id, Number(env.PORT));
  } finally {
    await call("stop");
    await removeHome(root);
  }
}

/** Some programs, such as Go, leave directories that their owner may not write to. */
export async function removeHome(root) {
  await promisify(execFile)("sh", ["-c", 'chmod -R u+rwX "$0"; rm -rf "$0"; true', root]);
}

/** A shell script that lays out the directories, proves that the program runs, and does what it needs done first. */
function preparation(root, modules, { name, check = `${name} --version`, files = {}, prepare = "" }) {
  const write = (path, text) => `printf '%s\\n' ${quote(text)} | install -D /dev/stdin ${path}`;
  return [
    `mkdir -m 755 ${root} "$HOME"; mkdir -m 1777 "$TMPDIR"; cd`,
    // Node finds packages in a parent directory, and the programs that write caches keep theirs in the home.
    `ln -s ${quote(modules)} ${root}/node_modules`,
    ...readdirSync(TOOLS).map((tool) => write(`${root}/bin/${tool}`, readFileSync(join(TOOLS, tool), "utf8"))),
    ...Object.entries(files).map(([path, text]) => `${write(path, unindent(text))}; chmod 644 ${path}`),
    `{ ${check}; } >/dev/null`,
    unindent(prepare),
  ].join("\n");
}

const quote = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/** Takes from each line of a template literal the indentation of its first. */
function unindent(text) {
  const margin = /^\n( *)/.exec(text)?.[1] ?? "";
  return text.replaceAll(`\n${margin}`, "\n").trim();
}

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  server.close();
  return port;
}
