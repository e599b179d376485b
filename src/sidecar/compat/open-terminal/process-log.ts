import { appendFile, mkdir, readdir, readFile, rm, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import writeFileAtomic from "write-file-atomic";
import { SerialQueue } from "../../../protocol/serial-queue.ts";

const LOG_NAME = /^\d{8}-\d{6}-[\da-f]{6}\.jsonl$/;

/** A command's log in Open Terminal's format, for people and their tools. Replies never depend on it. */
export class ProcessLog {
  readonly path: string;
  readonly #maxBytes: number;
  readonly #onFailure: (error: unknown) => void;
  #bytes = 0;
  #wasRotated = false;
  #hasFailed = false;
  readonly #writes = new SerialQueue();

  constructor(path: string, maxBytes: number, onFailure: (error: unknown) => void) {
    this.path = path;
    this.#maxBytes = maxBytes;
    this.#onFailure = onFailure;
  }

  start(command: string, pid: number): Promise<void> {
    return this.#append(() => [{ type: "start", command, pid }]);
  }

  output(pieces: readonly string[]): Promise<void> {
    return this.#append(() => pieces.map((data) => ({ type: "output", data })));
  }

  end(exitCode: number | null): Promise<void> {
    return this.#append(() => [{ type: "end", exit_code: exitCode, log_rotated: this.#wasRotated }]);
  }

  #append(entries: () => object[]): Promise<void> {
    return this.#writes.run(async () => {
      try {
        if (!this.#hasFailed) await this.#write(lines(entries()));
      } catch (error) {
        this.#hasFailed = true;
        this.#onFailure(error);
      }
    });
  }

  async #write(text: Buffer): Promise<void> {
    if (this.#bytes === 0) await mkdir(dirname(this.path), { recursive: true, mode: 0o700 });
    await appendFile(this.path, text, { mode: 0o600 });
    this.#bytes += text.length;
    if (this.#bytes <= this.#maxBytes) return;
    const all = await readFile(this.path);
    const newer = all.subarray(all.indexOf("\n", all.length - Math.ceil(this.#maxBytes / 2)) + 1);
    const kept = Buffer.concat([lines([{ type: "log_rotated" }]), newer]);
    await writeFileAtomic(this.path, kept, { fsync: false });
    this.#bytes = kept.length;
    this.#wasRotated = true;
  }
}

export async function removeOldLogs(directory: string, maxAgeMs: number, inUse: ReadonlySet<string>): Promise<void> {
  for (const name of await readdir(directory).catch(() => [])) {
    const path = join(directory, name);
    if (!LOG_NAME.test(name) || inUse.has(path)) continue;
    if (Date.now() - (await stat(path)).mtimeMs > maxAgeMs) await rm(path, { force: true });
  }
}

function lines(entries: readonly object[]): Buffer {
  return Buffer.from(entries.map((entry) => `${JSON.stringify({ ...entry, ts: Date.now() / 1000 })}\n`).join(""));
}
