import { readdir, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { EventLog } from "../log/event-log.ts";
import { History } from "../log/history.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { Size } from "../protocol/terminal.ts";
import type { RuntimeRecord } from "../runtime/kinds.ts";
import { namesIn, readRecord, writeRecord } from "../settings/record-file.ts";
import type { Settings } from "../settings/settings.ts";

const VERSION = 1;
const RECORD_FILE = "session.json";

/** How a session was started. Its environment is not stored: that may hold secrets. */
export interface SessionRecord extends Size {
  id: string;
  name?: string;
  shell: string;
  args: string[];
  cwd: string;
  started_at: number;
  runtime: RuntimeRecord;
  /** The names of its extra variables. */
  variables?: string[];
  pager?: boolean;
  /** It runs in a runtime that someone else keeps, and ends with its server. */
  transient?: boolean;
  /** Its server ended, and it could not go on. */
  lost?: boolean;
  stopped_at?: number;
}

/** What remains readable of a session, also after it has been stopped. */
export interface StoredSession {
  readonly record: SessionRecord;
  readonly log: EventLog;
  readonly history: History;
}

/** The sessions on disk, a directory for each. */
export class Store {
  readonly #root: string;
  readonly #settings: Settings;

  constructor(settings: Settings) {
    this.#root = join(settings.home, "sessions");
    this.#settings = settings;
  }

  /** Opens a session for writing, going on from what it has on disk. */
  open(record: SessionRecord): StoredSession {
    this.save(record);
    return this.#load(record);
  }

  save(record: SessionRecord): void {
    writeRecord(join(this.#root, record.id, RECORD_FILE), VERSION, record);
  }

  markStopped(record: SessionRecord): void {
    try {
      this.save({ ...record, stopped_at: Date.now() });
    } catch {
      // Stopping must work on a full disk: it is how room is made.
    }
  }

  has(id: string): boolean {
    return this.#readRecord(id) !== undefined;
  }

  /** A session of the past, for reading: by id, or the latest with this name. */
  find(idOrName: string): StoredSession | undefined {
    const record =
      (/^[0-9a-f]+$/.test(idOrName) ? this.#readRecord(idOrName) : undefined) ??
      this.records().findLast(({ name }) => name === idOrName);
    const stored = record && this.#load(record);
    stored?.log.close();
    return stored;
  }

  /** Oldest first. */
  records(): SessionRecord[] {
    const records = namesIn(this.#root).flatMap((id) => this.#readRecord(id) ?? []);
    return records.sort((one, other) => one.started_at - other.started_at);
  }

  /** Those that a server left behind, or that the running one has. */
  unstopped(): SessionRecord[] {
    return this.records().filter(({ stopped_at }) => stopped_at === undefined);
  }

  async remove(id: string): Promise<void> {
    await rm(join(this.#root, id), { recursive: true, force: true });
  }

  /** Removes the oldest of the sessions that are not in use, until the rest are within the retention limits. */
  async sweep(inUse: (id: string) => boolean): Promise<void> {
    const { ms, bytes } = this.#settings.retention;
    const past: { id: string; bytes: number; changed: number }[] = [];
    for (const id of await readdir(this.#root).catch(() => [])) {
      if (inUse(id)) continue;
      const names = await readdir(join(this.#root, id)).catch(() => []);
      const found = await Promise.all(names.map((name) => stat(join(this.#root, id, name)).catch(() => undefined)));
      const files = found.filter((file) => file !== undefined);
      past.push({
        id,
        bytes: files.reduce((sum, file) => sum + file.size, 0),
        changed: Math.max(...files.map((file) => file.mtimeMs)),
      });
    }
    let total = 0;
    for (const [index, session] of past.sort((one, other) => other.changed - one.changed).entries()) {
      total += session.bytes;
      const expired = index >= LIMITS.stoppedSessions || total > bytes || Date.now() - session.changed > ms;
      if (expired && !inUse(session.id)) await this.remove(session.id);
    }
  }

  #load(record: SessionRecord): StoredSession {
    const directory = join(this.#root, record.id);
    return { record, log: new EventLog(directory, this.#settings.logBytes), history: new History(directory) };
  }

  #readRecord(id: string): SessionRecord | undefined {
    return readRecord(join(this.#root, id, RECORD_FILE), VERSION);
  }
}
