// The caller's end of `box create --copy`, `box diff` and `box apply`. The directory is on this machine, wherever the
// server is.
import { realpathSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { writeArchive } from "../files/copy/header.ts";
import type { CopyResult, LeftOut } from "../files/copy/outcome.ts";
import { type Applied, applyBundles } from "../files/work-copy/apply.ts";
import { inScratchRepository } from "../files/work-copy/git.ts";
import { COPY_MEDIA_TYPE, reasonOf, shown } from "../files/work-copy/paths.ts";
import { Selection } from "../files/work-copy/select.ts";
import { piecesOf, sendingFailure } from "../files/work-copy/send.ts";
import { TagentError } from "../protocol/errors.ts";
import type { CallOptions, Input } from "../protocol/operations.ts";
import { type Connection, Lost } from "./connection.ts";
import { bodyOf, repeatable } from "./copy.ts";

interface Here {
  cwd: string;
  env: NodeJS.ProcessEnv;
}

export type CreatedWithCopy = CopyResult & { name: string };

/** The real path of `from.path`. Throws unless that is a directory. */
export function directoryToCopy(from: Here & { path: string }): string {
  return directoryAt(from, from.path, "Name a directory to copy.");
}

/** Makes a box with a copy of the directory `from.path`. The server makes the container while the files are listed. */
export async function createWithCopy(
  connection: Connection,
  { name, ...request }: Input<"box/create">,
  from: Here & { path: string },
  { signal, progress }: CallOptions = {},
): Promise<CreatedWithCopy> {
  const source = directoryToCopy(from);
  const leftOut: LeftOut[] = [];
  async function* parts(): AsyncGenerator<Buffer> {
    try {
      const selection = await inScratchRepository(tmpdir(), { env: from.env, signal }, async (scratch) => {
        const selection = new Selection(source, from.env, scratch);
        body.push(`${JSON.stringify({ ...request, source, ignore: await selection.outerRules() })}\n`);
        await selection.add();
        return selection;
      });
      yield* writeArchive(piecesOf(selection.sources, leftOut));
    } catch (error) {
      throw sendingFailure(source, error);
    }
  }
  const body: Readable = Readable.from(parts(), { objectMode: false });
  const over = new AbortController();
  try {
    const response = await connection.request({
      method: "PUT",
      path: `/v1/box/copy?${new URLSearchParams(name === undefined ? {} : { name })}`,
      // With keep-alive, the server can refuse before it has read all of the archive.
      headers: {
        "content-type": COPY_MEDIA_TYPE,
        connection: "keep-alive",
        ...(progress && { accept: "application/x-ndjson" }),
      },
      body,
      signal: AbortSignal.any(signal ? [signal, over.signal] : [over.signal]),
    });
    const reply = (await connection.readReply(response, progress, signal)) as CreatedWithCopy;
    return { ...reply, left_out: leftOut.concat(reply.left_out) };
  } catch (error) {
    signal?.throwIfAborted();
    // After a reply has begun, the request's own failure only says that the connection broke.
    if (body.errored instanceof TagentError) throw body.errored;
    // With the whole archive, the server may have made the box before it was lost.
    throw error instanceof Lost && body.readableEnded ? error : repeatable(error);
  } finally {
    body.destroy();
    over.abort();
  }
}

export async function readPatch(
  connection: Connection,
  box: string,
  signal?: AbortSignal,
): Promise<AsyncIterable<Buffer>> {
  return download(connection, `/v1/box/patch?${new URLSearchParams({ box })}`, signal);
}

/** Applies a box's changes to the directory `to.path`, or else to the one that was copied. */
export async function applyChanges(
  connection: Connection,
  box: string,
  to: Here & { path: string | undefined; isRemote: boolean },
  signal?: AbortSignal,
): Promise<Applied> {
  const copied = async (): Promise<string | undefined> =>
    (await connection.call("box/list", {}, { signal })).boxes.find(({ name }) => name === box)?.copy_of;
  // If the box has no such directory, the server says why.
  const path = to.path ?? (await copied()) ?? to.cwd;
  const hint = `Name the directory to change: \`tagent box apply ${box} <directory>\`.`;
  const directory = directoryAt(to, path, hint);
  // Anyone who uses that server may have made the box, and so have chosen the path.
  if (to.isRemote && to.path === undefined && directory !== directoryAt(to, ".", hint))
    throw new TagentError("invalid_argument", `The box is a copy of ${shown(path)}, and you are elsewhere`, hint);
  const bundles = await download(connection, `/v1/box/changes?${new URLSearchParams({ box, directory })}`, signal);
  const applied = await applyBundles({ cwd: directory, env: to.env, signal }, await buffer(bundles));
  // The directory has been changed, so this must not fail the call. Without it, the next apply may find more conflicts.
  await connection.call("box/applied", { box, directory }).catch(() => {});
  return applied;
}

async function download(connection: Connection, path: string, signal?: AbortSignal): Promise<AsyncIterable<Buffer>> {
  const response = await connection.request({ method: "GET", path, signal }).catch((error: unknown) => {
    throw repeatable(error);
  });
  return bodyOf(response, connection);
}

function directoryAt({ cwd }: Here, path: string, hint: string): string {
  let reason = "it is not a directory";
  try {
    const real = realpathSync.native(path.startsWith("/") || path === "" ? path : `${cwd}/${path}`);
    if (statSync(real).isDirectory()) return real;
  } catch (error) {
    reason = reasonOf(error);
  }
  throw new TagentError("invalid_argument", `Cannot use ${shown(path) || '""'}: ${reason}`, hint);
}
