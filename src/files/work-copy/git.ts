// Runs the git of this machine, which is the caller's for `--copy` and `apply`, and the server's for a diff.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { errnoOf, TagentError } from "../../protocol/errors.ts";
import { FileError } from "../file-error.ts";
import type { Bytes } from "../script.ts";

export interface GitScope {
  cwd: string;
  env: NodeJS.ProcessEnv;
  signal?: AbortSignal;
}

export interface GitResult {
  code: number | null;
  output: Buffer;
  complaint: string;
}

export async function tryGit(scope: GitScope, args: readonly string[], input: Bytes = []): Promise<GitResult> {
  // Without GIT_FLUSH, `check-ignore` makes a system call for each path.
  const child = spawn("git", args, { ...scope, env: { ...scope.env, LC_ALL: "C", GIT_FLUSH: "0" } });
  // git may end without reading its input. It then fails by itself, as it does when its input breaks off.
  pipeline(input, child.stdin).catch(() => {});
  try {
    const [output, complaint, [code]] = await Promise.all([
      buffer(child.stdout),
      buffer(child.stderr),
      once(child, "close"),
    ]);
    return { code, output, complaint: complaint.toString().trim() };
  } catch (error) {
    scope.signal?.throwIfAborted();
    if (errnoOf(error) !== "ENOENT") throw error;
    const hint = "Install git on the machines of the caller and the server. The box needs none.";
    throw new TagentError("not_installed", "git is not installed, and a box's copy needs it", hint);
  }
}

export async function git(scope: GitScope, args: readonly string[], input?: Bytes): Promise<Buffer> {
  const result = await tryGit(scope, args, input);
  if (result.code !== 0) throw gitFailure(result);
  return result.output;
}

export function gitFailure({ code, complaint }: GitResult): FileError {
  return new FileError("system", `git failed: ${complaint || `it ended with exit code ${code}`}`);
}

/**
 * Gives `work` a new bare repository below `parent`, and removes it afterwards. git reads nobody's configuration there,
 * so it converts nothing and runs nothing.
 */
export async function inScratchRepository<Result>(
  parent: string,
  { env: { PATH }, signal }: Omit<GitScope, "cwd">,
  work: (scratch: GitScope) => Promise<Result>,
): Promise<Result> {
  const cwd = await mkdtemp(join(parent, "tagent-scratch-"));
  const env = { PATH, HOME: cwd, GIT_DIR: cwd, GIT_CONFIG_NOSYSTEM: "1", GIT_ATTR_NOSYSTEM: "1" };
  try {
    await git({ cwd, env, signal }, ["init", "--quiet", "--bare", "--template="]);
    return await work({ cwd, env, signal });
  } finally {
    await rm(cwd, { recursive: true, force: true, maxRetries: 3 });
  }
}
