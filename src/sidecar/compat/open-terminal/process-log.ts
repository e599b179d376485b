import { randomBytes } from "node:crypto";
import { appendFile, mkdir, readdir, readFile, rm, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import writeFileAtomic from "write-file-atomic";
import { KIB } from "../../../protocol/limits.ts";
import { SerialQueue } from "../../../protocol/serial-queue.ts";
import type { OpenTerminalSettings } from "../../../settings/open-terminal.ts";

const LOG_NAME = /^\d{8}-\d{6}-[\da-f]{6}\.jsonl$/;
const SWEEP_EVERY_MS = 3_600_000;
/** Output that arrives during a write goes into the next one. With this much waiting, its reader waits too. */
const MAX_WAITING_LENGTH = 256 * KIB;

/** `YYYYMMDD-HHMMSS-<6 hex>`, in local time. */
export function newProcessId(): string {
  const local = new Date(Date.now() - new Date().getTimezoneOffset() * 60_000).toISOString();
  return `${local.slice(0, 19).replace(/[-:]/g, "").replace("T", "-")}-${randomBytes(3).toString("hex")}`;
}

export function logPath({ logDirectory }: OpenTerminalSettings, id: string): string {
  return join(logDirectory, "processes", `${id}.jsonl`);
}

/** A command's log in Open Terminal's format, for people and their tools. Replies never depend on it. */
export class ProcessLog {
  readonly path: string;
  readonly #maxBytes: number;
  readonly #onFailure: (error: unknown) => void;
  #waiting = "";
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
    return this.#append({ type: "start", command, pid });
  }

  output(data: string): Promise<void> | undefined {
    const written = this.#append({ type: "output", data });
    return this.#waiting.length > MAX_WAITING_LENGTH ? written : undefined;
  }

  async end(exitCode: number | null): Promise<void> {
    // A write that is under way may yet rotate the log.
    await this.#writes.run(async () => {});
    await this.#append({ type: "end", exit_code: exitCode, log_rotated: this.#wasRotated });
  }

  #append(entry: object): Promise<void> {
    this.#waiting += line(entry);
    return this.#writes.run(async () => {
      const text = Buffer.from(this.#waiting);
      this.#waiting = "";
      try {
        if (!this.#hasFailed && text.length > 0) await this.#write(text);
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
    const kept = Buffer.concat([Buffer.from(line({ type: "log_rotated" })), newer]);
    await writeFileAtomic(this.path, kept, { fsync: false });
    this.#bytes = kept.length;
    this.#wasRotated = true;
  }
}

/** The function returned removes old logs, except those of known commands. It does so at most once an hour. */
export function oldLogRemover(settings: OpenTerminalSettings): (known: () => { id: string }[]) => Promise<void> {
  const directory = dirname(logPath(settings, ""));
  let sweptAt = 0;
  return async (known) => {
    if (Date.now() - sweptAt < SWEEP_EVERY_MS) return;
    sweptAt = Date.now();
    const inUse = new Set(known().map(({ id }) => logPath(settings, id)));
    for (const name of await readdir(directory).catch(() => [])) {
      const path = join(directory, name);
      if (!LOG_NAME.test(name) || inUse.has(path)) continue;
      if (Date.now() - (await stat(path)).mtimeMs > settings.logRetentionMs) await rm(path, { force: true });
    }
  };
}

function line(entry: object): string {
  return `${JSON.stringify({ ...entry, ts: Date.now() / 1000 })}\n`;
}
