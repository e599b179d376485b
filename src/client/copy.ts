// The caller's end of a copy. It runs the same scripts on this machine as the server runs in the session's place.
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import { constants } from "node:os";
import { json } from "node:stream/consumers";
import type { CopyResult, LeftOut } from "../files/copy/outcome.ts";
import { pack } from "../files/copy/pack.ts";
import { copyPath, namesContents } from "../files/copy/path.ts";
import { NAME_HEADER, withoutReport } from "../files/copy/report.ts";
import { unpack } from "../files/copy/unpack.ts";
import type { SpawnScope } from "../files/script.ts";
import { attempt } from "../protocol/attempt.ts";
import { messageOf, TagentError } from "../protocol/errors.ts";
import { type Connection, Lost, lostServer, Unreachable } from "./connection.ts";
import { CutShort } from "./sidecar.ts";

/** A path in a session's runtime. A relative one starts at the shell's directory. */
export interface SessionPath {
  id: string;
  path: string;
}

export interface LocalPath {
  path: string;
  cwd: string;
}

const thisMachine: SpawnScope["runtime"] = {
  async spawn({ argv: [file = "", ...args], cwd, env }) {
    // Detached, so that a script outlives the Ctrl+C that ends this process, and cleans up.
    const child = spawn(file, args, { cwd, env: { ...process.env, ...env }, detached: true });
    await once(child, "spawn");
    const { stdin, stdout, stderr, pid = Number.NaN } = child;
    const closed = once(child, "close").then(([code, signal]) => code ?? 128 + constants.signals[signal as "SIGKILL"]);
    const kill = async (): Promise<void> => void attempt(() => process.kill(-pid, "SIGKILL"));
    return { stdin: stdin.on("error", () => {}), stdout, stderr, exited: closed, closed, kill };
  },
};

/** Copies into a session, as `cp -R` does: into `to` if that is a directory, else under the name `to`. */
export async function upload(
  connection: Connection,
  from: LocalPath,
  to: SessionPath,
  signal?: AbortSignal,
): Promise<CopyResult> {
  const source = copyPath(from.cwd, from.path);
  // Aborted at the end: after a refusal, tar and the request would otherwise keep waiting.
  const over = new AbortController();
  const scope = { runtime: thisMachine, signal: AbortSignal.any(signal ? [signal, over.signal] : [over.signal]) };
  const { archive, leftOut } = await pack(scope, source);
  const query = { ...to, name: source.name, ...(namesContents(from.path) && { contents: "true" }) };
  try {
    const response = await connection.request({
      method: "PUT",
      signal: scope.signal,
      path: `/v1/pty/archive?${new URLSearchParams(query)}`,
      // With keep-alive, the server can refuse before it has read all of the archive.
      headers: { "content-type": "application/x-tar", connection: "keep-alive" },
      body: archive,
    });
    const reply = (await json(bodyOf(response, connection))) as Partial<CopyResult>;
    return { ok: true, left_out: leftOut.concat(reply.left_out ?? []) };
  } catch (error) {
    signal?.throwIfAborted();
    // Do not repeat a copy whose whole archive was sent: the server may have put it in place before it was lost.
    throw error instanceof Lost && archive.readableEnded ? error : repeatable(error);
  } finally {
    archive.destroy();
    over.abort();
  }
}

/** Copies out of a session, by the same rules as `upload`. */
export async function download(
  connection: Connection,
  from: SessionPath,
  to: LocalPath,
  signal?: AbortSignal,
): Promise<CopyResult> {
  const boundary = randomUUID();
  const leftOut: LeftOut[] = [];
  let response: IncomingMessage | undefined;
  try {
    const path = `/v1/pty/archive?${new URLSearchParams({ ...from, boundary })}`;
    response = await connection.request({ method: "GET", signal, path });
    const destination = {
      ...copyPath(to.cwd, to.path),
      top: topOf(response),
      contents: namesContents(from.path),
      umask: process.umask(),
    };
    const archive = withoutReport(bodyOf(response, connection), boundary, leftOut);
    const notUnpacked = await unpack(thisMachine, destination, archive);
    return { ok: true, left_out: leftOut.concat(notUnpacked) };
  } catch (error) {
    signal?.throwIfAborted();
    throw repeatable(error);
  } finally {
    response?.destroy();
  }
}

/** The server names the top entry, since only it knows what `~` or an empty path stands for. */
function topOf({ headers }: IncomingMessage): string {
  const name = attempt(() => decodeURIComponent(String(headers[NAME_HEADER] ?? ""))) ?? "";
  if (/^(?!\.\.?$)[^/\0]+$/.test(name)) return name;
  const hint = "It may be older than its client. `tagent pty server restart` replaces a sidecar.";
  throw new TagentError("not_found", "The server did not name what it sends", hint);
}

export async function* bodyOf(response: IncomingMessage, { url }: Connection): AsyncGenerator<Buffer> {
  try {
    yield* response;
  } catch (error) {
    throw lostServer(`the server at ${url}`, messageOf(error));
  }
}

/** Turns the loss of the server into `CutShort`, so that a copy that changed nothing is retried on the next server. */
export function repeatable(error: unknown): unknown {
  if (!(error instanceof TagentError) || error instanceof Unreachable || error.code !== "server_unavailable")
    return error;
  return new CutShort(error.code, error.message, "Nothing was copied. Try again when the server is back.");
}
