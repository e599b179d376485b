import { lstat, mkdtemp, readdir, rename, rm, stat } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { PassThrough, type Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import tar from "tar-fs";
import { errnoOf, messageOf, TagentError } from "../protocol/errors.ts";
import type { Connection } from "./connection.ts";

/** `directory/.` stands for what is in it. */
const CONTENTS = /(^|\/)\.\/?$/;

/** A path in a session's runtime. A relative one starts at the shell's directory. */
export interface SessionPath {
  id: string;
  path: string;
}

export interface LocalPath {
  path: string;
  cwd: string;
}

/** As `cp -R`: into `to` if that is a directory, else as `to`. */
export async function upload(
  connection: Connection,
  from: LocalPath,
  to: SessionPath,
  signal?: AbortSignal,
): Promise<void> {
  const source = resolve(from.cwd, from.path);
  const name = basename(source);
  await lstat(source).catch((error: unknown) => Promise.reject(failure(source, error)));
  const files = tar.pack(dirname(source), { entries: [name], strict: false }) as unknown as Readable;
  const body = new PassThrough();
  // Otherwise a file that cannot be read would look like a server that has gone.
  files.on("error", (error) => body.destroy(failure(source, error))).pipe(body);
  try {
    const response = await connection.request({
      method: "PUT",
      signal,
      path: `/v1/pty/archive?${new URLSearchParams({ ...to, name, ...(CONTENTS.test(from.path) && { contents: "true" }) })}`,
      headers: { "content-type": "application/x-tar" },
      body,
    });
    response.destroy();
  } finally {
    files.destroy();
  }
}

/** The same, outward. The archive is a container's word, so it is unpacked aside, where it can reach nothing else. */
export async function download(
  connection: Connection,
  from: SessionPath,
  to: LocalPath,
  signal?: AbortSignal,
): Promise<void> {
  const archive = await connection.request({
    method: "GET",
    signal,
    path: `/v1/pty/archive?${new URLSearchParams({ ...from })}`,
  });
  const destination = resolve(to.cwd, to.path);
  const into = to.path.endsWith("/") || (await isDirectory(destination));
  let stage: string | undefined;
  try {
    stage = await mkdtemp(join(into ? destination : dirname(destination), ".tagent-"));
    const map = (header: tar.Headers): tar.Headers => ({ ...header, mode: (header.mode ?? 0o644) & 0o777 });
    await pipeline(
      archive,
      tar.extract(stage, { map, strict: false, chown: false, validateSymlinks: false } as tar.ExtractOptions),
    );
    const [name = ""] = await readdir(stage);
    const asked = basename(from.path);
    const target =
      into && !CONTENTS.test(from.path) ? join(destination, /^\.{0,2}$/.test(asked) ? name : asked) : destination;
    await merge(join(stage, name), target);
  } catch (error) {
    archive.destroy();
    signal?.throwIfAborted();
    throw failure(`to ${destination}`, error);
  } finally {
    if (stage) await rm(stage, { recursive: true, force: true });
  }
}

/** Moves `source` over `target`, entering only real directories: a link from the archive is never followed. */
async function merge(source: string, target: string): Promise<void> {
  const kinds = await Promise.all([source, target].map((path) => lstat(path).catch(() => undefined)));
  if (!kinds.every((kind) => kind?.isDirectory())) return rename(source, target);
  for (const name of await readdir(source)) await merge(join(source, name), join(target, name));
}

async function isDirectory(path: string): Promise<boolean> {
  return (await stat(path).catch(() => undefined))?.isDirectory() ?? false;
}

function failure(what: string, error: unknown): TagentError {
  const reason = errnoOf(error) === "ENOENT" ? "no such file or directory" : messageOf(error);
  return new TagentError("not_found", `Cannot copy ${what}: ${reason}`, "Check the path and its permissions.");
}
