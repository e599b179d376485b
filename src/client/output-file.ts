import { randomUUID } from "node:crypto";
import { constants, createWriteStream } from "node:fs";
import { access, chmod, realpath, rename, rm, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { messageOf, TagentError } from "../protocol/errors.ts";

export type Content = Iterable<Buffer> | AsyncIterable<Buffer>;

/** Writes `content` to the caller's `path`, and returns its size. A file there is replaced only once all has arrived. */
export async function writeOutputFile(path: string, content: Content): Promise<number> {
  let draft: string | undefined;
  try {
    const existing = await stat(path).catch(() => undefined);
    // A pipe or a device is there to be written to, not replaced.
    if (existing && !existing.isFile()) return await write(path, content, { flags: "w" });
    if (existing) await access(path, constants.W_OK);
    const target = existing ? await realpath(path) : path;
    draft = join(dirname(target), `.tagent-${randomUUID()}`);
    const bytes = await write(draft, content, { flags: "wx", mode: existing?.mode });
    if (existing) await chmod(draft, existing.mode);
    await rename(draft, target);
    return bytes;
  } catch (error) {
    if (draft) await rm(draft, { force: true }).catch(() => {});
    if (error instanceof TagentError) throw error;
    const reason = messageOf(error).replace(/^E\w+: ([^,]+),.*/s, "$1");
    const hint = "Name a file in a directory that exists, is writable and has room.";
    throw new TagentError("file_failed", `Cannot write ${path}: ${reason}`, hint);
  }
}

async function write(path: string, content: Content, options: { flags: string; mode?: number }): Promise<number> {
  const file = createWriteStream(path, options);
  await pipeline(content, file);
  return file.bytesWritten;
}
