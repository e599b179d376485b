import { createHash } from "node:crypto";
import { EventEmitter } from "node:events";
import { existsSync, statSync } from "node:fs";
import { rm } from "node:fs/promises";
import { basename, join } from "node:path";
import { EventLog } from "../log/event-log.ts";
import { History } from "../log/history.ts";
import { attempt } from "../protocol/attempt.ts";
import { LIMITS } from "../protocol/limits.ts";
import { DEFAULT_SIZE, type Size } from "../protocol/terminal.ts";
import type { RuntimeRecord } from "../runtime/kinds.ts";
import { namesIn, readRecord, writeRecord } from "../settings/record-file.ts";
import type { Settings } from "../settings/settings.ts";
import { measure } from "./retention.ts";

const VERSION = 1;
const RECORD_FILE = "session.json";

interface LogOwner {
  id: string;
  /** Set if the session was taken over from another replica, whose log ended with this event and is gone. */
  after_seq?: number;
}

/** How a session was started. Its environment is not stored: that may hold secrets. */
export interface SessionRecord extends Size, LogOwner {
  name?: string;
  shell: string;
  args: string[];
  cwd: string;
  started_at: number;
  runtime: RuntimeRecord;
  /** The name of its box. The box's record says which container that is by now. */
  box?: string;
  /** The names of the session's extra variables. */
  variables?: string[];
  pager?: boolean;
  /**
   * The command that opened the shell which the caller believes to be entered. It is kept so that a fresh shell is not
   * mistaken for that shell.
   */
  entered?: string;
  /** A secret was typed into the session, so its log may have placeholders. */
  has_secrets?: boolean;
  /** The id of the call that started the session, by which a repeat of that call finds it. */
  call?: string;
  /** The session runs in a place that another API keeps, and ends with its server. */
  transient?: boolean;
  /** The session's server ended, and the session could not be restored. */
  lost?: boolean;
  lost_reason?: string;
  stopped_at?: number;
  /** The last exit code, as `list` gave it when the session was stopped. */
  last_exit_code?: number | null;
  /** This record only stands in for one that is damaged or of another version. The session's place is not known. */
  unreadable?: boolean;
}

/** A session of `/execute`. It has no terminal, only the output of its jobs. */
export interface ExecuteRecord extends LogOwner {
  started_at: number;
  /** The first user who ran a command in the session. */
  user?: string;
  /** The session has had a container, so a new container means that its files are gone. */
  had_container?: boolean;
}

interface RecordOfKind {
  terminal: SessionRecord;
  execute: ExecuteRecord;
}
type SessionKind = keyof RecordOfKind;

const FOLDERS: Record<SessionKind, string> = { terminal: "sessions", execute: "execute" };

/** What remains readable of a session, also after it has been stopped. */
export interface StoredSession {
  readonly record: SessionRecord;
  readonly log: EventLog;
  readonly history: History;
}

type StoreEvents = { [Kind in SessionKind]: [RecordOfKind[Kind]] } & { removed: [SessionKind, string]; grown: [] };

/** The sessions on disk, of both kinds. Each has a directory with its record and its event log. It emits each change. */
export class Store extends EventEmitter<StoreEvents> {
  /** Lists the sessions of `/execute`. Their table sets this function, as only that table knows which are in use. */
  executeSessions: () => { id: string; usedAt: number; expire(isOld: boolean): Promise<void> }[] = () => [];
  readonly #settings: Settings;

  constructor(settings: Settings) {
    super();
    this.#settings = settings;
  }

  save<Kind extends SessionKind>(kind: Kind, record: RecordOfKind[Kind]): void {
    writeRecord(join(this.#directory(kind, record.id), RECORD_FILE), VERSION, record);
    (this as EventEmitter).emit(kind, record);
  }

  /** Writes the record of a live session again if it has been deleted, and says whether it had been. */
  saveIfMissing(record: SessionRecord): boolean {
    const isMissing = !existsSync(join(this.directoryOf(record.id), RECORD_FILE));
    if (isMissing) this.save("terminal", record);
    return isMissing;
  }

  /** Oldest first. */
  records<Kind extends SessionKind>(kind: Kind): RecordOfKind[Kind][] {
    const root = join(this.#settings.home, FOLDERS[kind]);
    return namesIn(root)
      .flatMap((name) => readRecord<RecordOfKind[Kind]>(join(root, name, RECORD_FILE), VERSION) ?? [])
      .sort((one, other) => one.started_at - other.started_at);
  }

  /** Opens a session's log, which goes on from what is on disk. */
  openLog(kind: SessionKind, { id, after_seq }: LogOwner): EventLog {
    const most = kind === "execute" ? LIMITS.executeLogBytes : Number.POSITIVE_INFINITY;
    return new EventLog(this.#directory(kind, id), Math.min(this.#settings.logBytes, most), after_seq);
  }

  async remove(kind: SessionKind, id: string): Promise<void> {
    this.emit("removed", kind, id);
    await rm(this.#directory(kind, id), { recursive: true, force: true });
  }

  /** Opens a terminal session for writing. */
  open(record: SessionRecord): StoredSession {
    this.save("terminal", record);
    return this.reopen(record);
  }

  /** Like `open`, for a session whose record is on disk already. */
  reopen(record: SessionRecord): StoredSession {
    const history = new History(this.directoryOf(record.id), this.#settings.logBytes);
    return { record, log: this.openLog("terminal", record), history };
  }

  /** Holds the directories of all terminal sessions. */
  get terminalsDirectory(): string {
    return join(this.#settings.home, FOLDERS.terminal);
  }

  directoryOf(id: string): string {
    return this.#directory("terminal", id);
  }

  markStopped(record: SessionRecord): void {
    // Stopping must work on a full disk: it is how room is made.
    attempt(() => this.save("terminal", { ...record, stopped_at: Date.now() }));
  }

  has(id: string): boolean {
    return this.#readRecord(id) !== undefined;
  }

  /** A terminal session of the past, for reading: by id, or the latest with this name. */
  find(idOrName: string): StoredSession | undefined {
    const record =
      (/^[0-9a-f]+$/.test(idOrName) ? this.#readRecord(idOrName) : undefined) ??
      this.records("terminal").findLast(({ name }) => name === idOrName);
    const stored = record && this.reopen(record);
    stored?.log.close();
    return stored;
  }

  /** The terminal sessions that a server left behind, or that the running one has. */
  unstopped(): SessionRecord[] {
    return namesIn(this.terminalsDirectory)
      .flatMap((id) => this.#readRecord(id) ?? [])
      .filter(({ stopped_at }) => stopped_at === undefined)
      .sort((one, other) => one.started_at - other.started_at);
  }

  /** Removes what is past retention, the oldest first. The limit on number is for terminals alone. */
  async sweep(inUse: (id: string) => boolean): Promise<void> {
    const { home, retention } = this.#settings;
    const terminals = await measure(join(home, FOLDERS.terminal), inUse);
    const executes = await measure(join(home, FOLDERS.execute), () => false);
    const sessions = new Map(this.executeSessions().map((it) => [basename(this.#directory("execute", it.id)), it]));
    const all = [
      ...terminals.map((found) => ({ ...found, kind: "terminal" })),
      ...executes.map((found) => ({ ...found, kind: "execute" })),
    ].sort((one, other) => other.changedAt - one.changedAt);
    let [count, total] = [0, 0];
    for (const { kind, name, bytes, changedAt } of all) {
      const session = kind === "execute" ? sessions.get(name) : undefined;
      total += bytes;
      const isOver = total > retention.bytes;
      const isOld = Date.now() - Math.max(changedAt, session?.usedAt ?? 0) > retention.ms;
      if (kind === "terminal") {
        if ((++count > LIMITS.stoppedSessions || isOver || isOld) && !inUse(name)) await this.remove("terminal", name);
      } else if (isOver || isOld) {
        // A session whose record cannot be read is in no table, so its directory is removed directly.
        await (session?.expire(isOld) ?? rm(join(home, FOLDERS.execute, name), { recursive: true, force: true }));
      }
    }
  }

  #directory(kind: SessionKind, id: string): string {
    // The library takes any text as the id of an `/execute` session.
    const name = kind === "execute" ? createHash("sha256").update(id).digest("hex").slice(0, 32) : id;
    return join(this.#settings.home, FOLDERS[kind], name);
  }

  #readRecord(id: string): SessionRecord | undefined {
    const directory = this.#directory("terminal", id);
    const record = readRecord<SessionRecord>(join(directory, RECORD_FILE), VERSION);
    if (record?.runtime) return record;
    const found = /^[0-9a-f]{8}$/.test(id) ? attempt(() => statSync(directory)) : undefined;
    if (!found?.isDirectory()) return undefined;
    const program = { shell: "?", args: [], cwd: "?", ...DEFAULT_SIZE, started_at: Math.round(found.mtimeMs) };
    return { id, ...program, runtime: { kind: "local" }, lost: true, unreadable: true };
  }
}
