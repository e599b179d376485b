import { randomBytes } from "node:crypto";
import { appendFile, mkdir, readdir, readFile, rm, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import writeFileAtomic from "write-file-atomic";
import { KIB } from "../protocol/limits.ts";
import { SerialQueue } from "../protocol/serial-queue.ts";
import type { OpenTerminalSettings } from "../settings/open-terminal.ts";
import type { SessionProcess } from "./in-session.ts";
import type { JobRequest } from "./job.ts";

const LOG_NAME = /^\d{8}-\d{6}-[\da-f]{6}\.jsonl$/;
/** Output that arrives during a write goes into the next write. With this much waiting, the job's reader pauses. */
const MAX_WAITING_LENGTH = 256 * KIB;

export type LogFileSettings = Pick<OpenTerminalSettings, "logDirectory" | "logBytes" | "logRetentionMs">;

export function logFilePath({ logDirectory }: LogFileSettings, id: string): string {
  return join(logDirectory, "processes", `${id}.jsonl`);
}

/** A kept job's log in Open Terminal's format, for people and their tools. Replies never depend on it. */
export class LogFile {
  /** The fields to start the job with. The `id` names the file. */
  readonly hooks: Pick<JobRequest<SessionProcess>, "id" | "onStart" | "onOutput" | "onEnd">;
  readonly #path: string;
  readonly #maxBytes: number;
  readonly #onFailure: (error: unknown) => void;
  #waiting = "";
  #bytes = 0;
  #wasRotated = false;
  #hasFailed = false;
  readonly #writes = new SerialQueue();

  constructor(settings: LogFileSettings, command: string, onFailure: (error: unknown) => void) {
    const id = newId();
    this.#path = logFilePath(settings, id);
    this.#maxBytes = settings.logBytes;
    this.#onFailure = onFailure;
    this.hooks = {
      id,
      onStart: ({ pid }) => this.#append({ type: "start", command, pid }),
      onOutput: (_channel, data) => {
        const written = this.#append({ type: "output", data });
        return this.#waiting.length > MAX_WAITING_LENGTH ? written : undefined;
      },
      onEnd: async ({ returnCode }) => {
        // A write that is under way may yet rotate the log.
        await this.#writes.run(async () => {});
        await this.#append({ type: "end", exit_code: returnCode, log_rotated: this.#wasRotated });
      },
    };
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
    if (this.#bytes === 0) await mkdir(dirname(this.#path), { recursive: true, mode: 0o700 });
    await appendFile(this.#path, text, { mode: 0o600 });
    this.#bytes += text.length;
    if (this.#bytes <= this.#maxBytes) return;
    const all = await readFile(this.#path);
    const newer = all.subarray(all.indexOf("\n", all.length - Math.ceil(this.#maxBytes / 2)) + 1);
    const kept = Buffer.concat([Buffer.from(line({ type: "log_rotated" })), newer]);
    await writeFileAtomic(this.#path, kept, { fsync: false });
    this.#bytes = kept.length;
    this.#wasRotated = true;
  }
}

export async function removeOldLogFiles(
  settings: LogFileSettings,
  knownJobs: readonly { id: string }[],
): Promise<void> {
  const directory = dirname(logFilePath(settings, ""));
  const inUse = new Set(knownJobs.map(({ id }) => `${id}.jsonl`));
  for (const name of await readdir(directory).catch(() => [])) {
    if (!LOG_NAME.test(name) || inUse.has(name)) continue;
    const path = join(directory, name);
    if (Date.now() - (await stat(path)).mtimeMs > settings.logRetentionMs) await rm(path, { force: true });
  }
}

/** `YYYYMMDD-HHMMSS-<6 hex>`, in local time. */
function newId(): string {
  const local = new Date(Date.now() - new Date().getTimezoneOffset() * 60_000).toISOString();
  return `${local.slice(0, 19).replace(/[-:]/g, "").replace("T", "-")}-${randomBytes(3).toString("hex")}`;
}

function line(entry: object): string {
  return `${JSON.stringify({ ...entry, ts: Date.now() / 1000 })}\n`;
}
