import { createHash } from "node:crypto";
import { setMaxListeners } from "node:events";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { EventLog } from "../../log/event-log.ts";
import { TagentError } from "../../protocol/errors.ts";
import { namesIn, readRecord, writeRecord } from "../../settings/record-file.ts";

const VERSION = 1;
const RECORD_FILE = "session.json";

export interface ExecuteRecord {
  id: string;
  started_at: number;
  /** The first user who ran a command in it. */
  user?: string;
  /** It has had a container, so a new one means that files are gone. */
  had_container?: boolean;
}

/** The identity, the log and the running jobs of one session of `ExecuteSessions`. */
export class ExecuteSession {
  record: ExecuteRecord;
  usedAt: number;
  readonly jobs = new Set<Promise<unknown>>();
  readonly #directory: string;
  readonly #logBytes: number;
  readonly #ending = new AbortController();
  #log: EventLog | undefined;

  constructor(root: string, record: ExecuteRecord, logBytes: number) {
    this.record = record;
    this.usedAt = Date.now();
    // The library takes any text as an id.
    this.#directory = join(root, createHash("sha256").update(record.id).digest("hex").slice(0, 32));
    this.#logBytes = logBytes;
    setMaxListeners(0, this.#ending.signal);
  }

  static records(root: string): ExecuteRecord[] {
    return namesIn(root).flatMap((name) => readRecord<ExecuteRecord>(join(root, name, RECORD_FILE), VERSION) ?? []);
  }

  get id(): string {
    return this.record.id;
  }

  /** Opened on first use, since that reads its last segment. */
  get log(): EventLog {
    this.#log ??= new EventLog(this.#directory, this.#logBytes);
    return this.#log;
  }

  /** Aborts when the session or the server ends. */
  get signal(): AbortSignal {
    return this.#ending.signal;
  }

  save(change: Partial<ExecuteRecord> = {}): void {
    const record = { ...this.record, ...change };
    writeRecord(join(this.#directory, RECORD_FILE), VERSION, record);
    this.record = record;
  }

  /** Throws if the session is another user's. */
  checkUser(user: string): void {
    if ((this.record.user ?? user) === user) return;
    throw new TagentError("forbidden", "The session belongs to another user", "Start a session of your own.");
  }

  /** Kills the jobs, and ends the streams. */
  async close(): Promise<void> {
    this.#ending.abort();
    await Promise.allSettled(this.jobs);
    this.#log?.close();
  }

  async remove(): Promise<void> {
    await rm(this.#directory, { recursive: true, force: true });
  }
}
