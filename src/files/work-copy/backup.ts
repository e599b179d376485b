// A server in a cluster may lose its state directory, and the server that takes its boxes over then has no baselines. So
// such a server also puts the baseline's files into the box. The box can alter them there. They are therefore taken back
// only if they match the digests in the box's record.
import { createHash, randomUUID } from "node:crypto";
import { createReadStream, createWriteStream, existsSync, mkdirSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { runScript, type ScriptScope, streamScript } from "../script.ts";

/** The baseline counts as present once its last file is. */
const FILES = ["contents", "baseline.json"];
const WRITE = 'umask 077; mkdir -p "$(dirname "$1")" && cat >"$1" || { rm -f "$1"; exit 1; }';

/** For each of `FILES`. */
export type Backup = { bytes: number; sha256: string }[];

export async function backUp(scope: ScriptScope, directory: string): Promise<Backup> {
  const backup: Backup = [];
  for (const name of FILES) {
    const digest = new Digest();
    await runScript(scope, WRITE, [pathInBox(scope, name)], digest.pass(createReadStream(join(directory, name))));
    backup.push(digest.result());
  }
  return backup;
}

/** Fetches the baseline if this server lacks it. If the box has altered a file, the baseline stays missing. */
export async function recover(scope: ScriptScope, directory: string, backup: Backup): Promise<void> {
  for (const [index, name] of FILES.entries()) {
    const [path, expected] = [join(directory, name), backup[index]];
    if (!expected || existsSync(path)) continue;
    mkdirSync(directory, { recursive: true, mode: 0o700 });
    const [partial, digest] = [`${path}.${randomUUID()}`, new Digest()];
    try {
      const content = streamScript(scope, '[ ! -f "$1" ] || cat "$1"', [pathInBox(scope, name)]);
      await pipeline(digest.pass(content, expected.bytes), createWriteStream(partial, { mode: 0o600 }));
      if (digest.result().sha256 !== expected.sha256) return;
      renameSync(partial, path);
    } finally {
      rmSync(partial, { force: true });
    }
  }
}

function pathInBox({ runtime: { lastingDirectory = "/tmp" } }: ScriptScope, name: string): string {
  return `${lastingDirectory}/.tagent-copy/${name}`;
}

/** The size and the hash of what passes through. */
class Digest {
  readonly #hash = createHash("sha256");
  #bytes = 0;

  /** Stops once more than `limit` bytes have come. */
  async *pass(chunks: AsyncIterable<Buffer>, limit = Number.POSITIVE_INFINITY): AsyncGenerator<Buffer> {
    for await (const chunk of chunks) {
      this.#hash.update(chunk);
      this.#bytes += chunk.length;
      if (this.#bytes > limit) return;
      yield chunk;
    }
  }

  result(): Backup[number] {
    return { bytes: this.#bytes, sha256: this.#hash.digest("hex") };
  }
}
