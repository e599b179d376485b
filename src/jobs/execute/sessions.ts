import { randomBytes } from "node:crypto";
import { EventEmitter } from "node:events";
import { setImmediate as nextTurn } from "node:timers/promises";
import type { EventLog } from "../../log/event-log.ts";
import { filesAfterStop } from "../../places/box.ts";
import type { Places } from "../../places/places.ts";
import type { Pool } from "../../places/pool.ts";
import { messageOf, serverStopping, TagentError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Reporter } from "../../protocol/reporter.ts";
import { gitIdentity } from "../../runtime/git-identity.ts";
import type { RuntimeRecord } from "../../runtime/kinds.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import type { ExecuteRecord, Store } from "../../sessions/store.ts";
import type { Settings } from "../../settings/settings.ts";
import type { Jobs } from "../jobs.ts";
import { ExecuteOutput, type ExecuteResult } from "./output.ts";

const SOURCE = "execute";
const NOTICES = {
  restarted: (runtime: Runtime): string =>
    `The session's container was restarted: ${filesAfterStop(runtime)}, its processes are gone, and the shell is fresh.`,
  created: (): string =>
    "The session's container was removed, with its processes and any files in it: this is a new one.",
};

interface ExecuteRequest {
  command: string;
  /** Becomes git's `user.name` and `user.email`. */
  user: { id: string; email?: string };
  /** Run on a terminal: in colour, with everything on `stdout`. */
  tty?: boolean;
  /** 0 for none. Default: the setting `execute_timeout`. */
  timeoutMs?: number;
}

export class ExecuteSession {
  record: ExecuteRecord;
  /** When this run of the server last used the session. For earlier runs, the times of the log's files tell. */
  usedAt: number;
  readonly #store: Store;
  #log: EventLog | undefined;

  constructor(store: Store, record: ExecuteRecord) {
    this.#store = store;
    this.record = record;
    this.usedAt = record.started_at;
  }

  get id(): string {
    return this.record.id;
  }

  /** The log is opened on first use, since opening reads its last segment. */
  get log(): EventLog {
    this.#log ??= this.#store.openLog("execute", this.record);
    return this.#log;
  }

  save(change: Partial<ExecuteRecord> = {}): void {
    this.#store.save("execute", { ...this.record, ...change });
    this.record = { ...this.record, ...change };
  }

  /** Throws if the session is another user's. */
  checkUser(user: string): void {
    if ((this.record.user ?? user) === user) return;
    throw new TagentError("forbidden", "The session belongs to another user", "Start a session of your own.");
  }

  /** Ends the streams. */
  close(): void {
    this.#log?.close();
  }
}

/** Sessions that run commands as jobs, each in a container of its own unless the operator chose another runtime. */
export class ExecuteSessions extends EventEmitter<{ changed: [ExecuteSession] }> {
  readonly #settings: Settings;
  readonly #store: Store;
  readonly #jobs: Jobs;
  readonly #pool: Pool;
  readonly #log: Reporter;
  readonly #sessions = new Map<string, ExecuteSession>();
  #isClosed = false;

  constructor(
    settings: Settings,
    { store, jobs, places }: { store: Store; jobs: Jobs; places: Places },
    log: Reporter,
  ) {
    super();
    this.#settings = settings;
    this.#store = store;
    this.#jobs = jobs;
    this.#pool = places.pool("execute", { kind: settings.runtime ?? "docker" });
    this.#log = log;
    for (const record of store.records("execute")) this.#sessions.set(record.id, new ExecuteSession(store, record));
    store.executeSessions = () =>
      this.list().map((it) => ({ id: it.id, usedAt: it.usedAt, expire: (isOld) => this.#expire(it, isOld) }));
  }

  list(): ExecuteSession[] {
    return [...this.#sessions.values()];
  }

  find(id: string): ExecuteSession | undefined {
    return this.#sessions.get(id);
  }

  containerOf(session: ExecuteSession): RuntimeRecord | undefined {
    return this.#pool.recordOf(session.id);
  }

  /** The session with this id, registered now if need be. No container is made yet. */
  open(id: string = randomBytes(16).toString("hex")): ExecuteSession {
    const known = this.#sessions.get(id);
    if (known) return known;
    if (this.#isClosed) throw serverStopping();
    if (this.#sessions.size >= LIMITS.executeSessions) this.#makeRoom();
    return this.add({ id, started_at: Date.now() });
  }

  /** Registers a new session, or one that another replica had. */
  add(record: ExecuteRecord): ExecuteSession {
    const session = new ExecuteSession(this.#store, record);
    session.save();
    this.#sessions.set(record.id, session);
    this.emit("changed", session);
    return session;
  }

  /** Resolves when the command has ended, with any exit code. A failure to run it is also streamed on `stderr`. */
  async execute(session: ExecuteSession, request: ExecuteRequest): Promise<ExecuteResult> {
    if (this.#isClosed) throw serverStopping();
    const { command, user, tty, timeoutMs = this.#settings.executeTimeoutMs } = request;
    const output = new ExecuteOutput(session.log, command);
    const { lastSeq } = session.log;
    let isAccepted = false;
    let notice: string | undefined;
    try {
      const result = await this.#jobs.run({
        source: SOURCE,
        owner: session.id,
        limit: LIMITS.executeJobs,
        command,
        tty,
        timeoutMs,
        env: gitIdentity({ git_name: user.id, git_email: user.email }),
        maxOutputBytes: LIMITS.executeOutputBytes,
        onAccept: () => {
          session.checkUser(user.id);
          if (session.record.user === undefined) session.save({ user: user.id });
          isAccepted = true;
        },
        place: () => this.#pool.hold(session.id),
        prepare: async ({ runtime, place }) => {
          const origin = place.takeOrigin();
          if (origin && session.record.had_container) notice = NOTICES[origin](runtime);
          if (origin === "created") {
            session.save({ had_container: true });
            this.emit("changed", session);
          }
          return { shell: (await runtime.resolve(undefined, { env: { SHELL: "bash" } })).name };
        },
        onOutput: (channel, text) => output.take(channel, text),
      });
      return { ...output.finish(result, timeoutMs), ...(notice && { notice }) };
    } catch (error) {
      if (isAccepted) output.report(messageOf(error));
      throw error;
    } finally {
      if (this.#jobs.list(SOURCE, session.id).length === 0) session.log.rest();
      if (isAccepted) session.usedAt = Date.now();
      if (session.log.lastSeq > lastSeq) this.#store.emit("grown");
    }
  }

  /** Kills the session's jobs, and removes its container and its log. */
  async remove(session: ExecuteSession): Promise<void> {
    if (!this.#sessions.delete(session.id)) return;
    await this.#close(session);
    await Promise.all([this.#pool.remove(session.id), this.#store.remove("execute", session.id)]);
  }

  /** Kills the jobs. A `stop` also removes the sessions that have no box, and so nothing to come back to. */
  async end(ending: "stop" | "shutdown"): Promise<void> {
    this.#isClosed = true;
    const isKept = (session: ExecuteSession): boolean => ending !== "stop" || this.containerOf(session) !== undefined;
    await Promise.all(this.list().map((session) => (isKept(session) ? this.#close(session) : this.remove(session))));
  }

  async #close(session: ExecuteSession): Promise<void> {
    await this.#jobs.kill(SOURCE, session.id);
    // Let each `execute` that was cut short report that to the streams.
    await nextTurn();
    session.close();
  }

  /** The sessions with no job and no container, the longest unused first. */
  #unused(): ExecuteSession[] {
    const busy = new Set(this.#jobs.list(SOURCE).map(({ owner }) => owner));
    const unused = this.list().filter((session) => !busy.has(session.id) && !this.containerOf(session));
    return unused.sort((one, other) => one.usedAt - other.usedAt);
  }

  /** Removes an old session. If it has a container, or has expired only by size, it just loses its log. */
  async #expire(session: ExecuteSession, isOld: boolean): Promise<void> {
    if (this.#isClosed || !this.find(session.id) || this.#jobs.list(SOURCE, session.id).length > 0) return;
    if (isOld && !this.containerOf(session)) await this.#discard(session);
    else session.log.clear();
  }

  #makeRoom(): void {
    const [oldest] = this.#unused();
    if (!oldest) throw new TagentError("limit_reached", `${LIMITS.executeSessions} sessions are in use`, "End some.");
    void this.#discard(oldest);
  }

  #discard(session: ExecuteSession): Promise<void> {
    return this.remove(session).catch((error: unknown) =>
      this.#log.warn({ error: String(error) }, "session not removed"),
    );
  }
}
