import { randomBytes } from "node:crypto";
import { EventEmitter } from "node:events";
import { join } from "node:path";
import type { Places } from "../../places/places.ts";
import type { Pool } from "../../places/pool.ts";
import { messageOf, serverStopping, TagentError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Reporter } from "../../protocol/reporter.ts";
import type { RuntimeRecord } from "../../runtime/kinds.ts";
import type { Settings } from "../../settings/settings.ts";
import { checkCommandText } from "../job.ts";
import { type ExecuteRecord, ExecuteSession } from "./execute-session.ts";
import { type ExecuteRequest, type ExecuteResult, reporterFor, runCommand } from "./run.ts";

const SWEEP_MS = 3_600_000;
const NOTICES = {
  restored:
    "The session's container was restarted: its files are kept, its processes are gone, and the shell is fresh.",
  created: "The session's container had expired or was removed: this is a new one, without the earlier files.",
};

/**
 * Sessions that run commands as jobs, each in a container of its own; on this host only if the runtime is set to
 * `local`. It needs no server, but only one process may use a state directory at a time.
 */
export class ExecuteSessions extends EventEmitter<{ changed: [ExecuteSession] }> {
  readonly #root: string;
  readonly #settings: Settings;
  readonly #log: Reporter;
  readonly #pool: Pool;
  readonly #sessions = new Map<string, ExecuteSession>();
  #running = 0;
  #isClosed = false;

  constructor(settings: Settings, places: Places, log: Reporter) {
    super();
    this.#root = join(settings.home, "execute");
    this.#settings = settings;
    this.#log = log;
    this.#pool = places.pool("execute", { kind: settings.runtime ?? "docker" });
    for (const record of ExecuteSession.records(this.#root)) this.#sessions.set(record.id, this.#sessionOf(record));
  }

  /** Takes over what an earlier run left, and starts to forget sessions that nobody uses. */
  async begin(): Promise<void> {
    setInterval(() => this.#sweep(), SWEEP_MS).unref();
  }

  isIdle(): boolean {
    return this.#running === 0;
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
    this.#requireOpen();
    if (this.#sessions.size >= LIMITS.executeSessions) this.#makeRoom();
    const session = this.#sessionOf({ id, started_at: Date.now() });
    session.save();
    this.#sessions.set(id, session);
    this.emit("changed", session);
    return session;
  }

  /** Resolves when the command has ended, with any exit code. If it cannot be run, that is also said on `stderr`. */
  async execute(session: ExecuteSession, request: ExecuteRequest): Promise<ExecuteResult> {
    this.#requireOpen();
    checkCommandText(request.command);
    session.checkUser(request.user.id);
    if (session.record.user === undefined) session.save({ user: request.user.id });
    this.#running++;
    const job = this.#run(session, request).catch((error: unknown) => {
      reporterFor(session, request.command)("stderr", messageOf(error));
      throw error;
    });
    session.jobs.add(job);
    try {
      return await job;
    } finally {
      this.#running--;
      session.jobs.delete(job);
      if (session.jobs.size === 0) session.log.rest();
      session.usedAt = Date.now();
    }
  }

  /** Kills the session's jobs, and removes its container and its log. */
  async remove(session: ExecuteSession): Promise<void> {
    if (!this.#sessions.delete(session.id)) return;
    await session.close();
    await Promise.all([this.#pool.remove(session.id), session.remove()]);
  }

  /** Kills the jobs. A `shutdown` keeps the sessions and their containers for the next run. */
  async end(ending: "stop" | "shutdown"): Promise<void> {
    this.#isClosed = true;
    await Promise.all(this.list().map((session) => (ending === "stop" ? this.remove(session) : session.close())));
  }

  async #run(session: ExecuteSession, request: ExecuteRequest): Promise<ExecuteResult> {
    if (this.#running > LIMITS.executeJobs) {
      throw new TagentError("limit_reached", `${LIMITS.executeJobs} commands are running`, "Wait for some to end.");
    }
    const job = { ...request, timeoutMs: request.timeoutMs ?? this.#settings.executeTimeoutMs };
    const identity = { git_name: request.user.id, git_email: request.user.email };
    const { runtime, origin, release } = await this.#pool.hold(session.id, identity);
    try {
      const notice = origin && session.record.had_container && NOTICES[origin];
      if (origin === "created") {
        session.save({ had_container: true });
        this.emit("changed", session);
      }
      return { ...(await runCommand(session, runtime, job)), ...(notice && { notice }) };
    } finally {
      await release();
    }
  }

  #sessionOf(record: ExecuteRecord): ExecuteSession {
    return new ExecuteSession(this.#root, record, Math.min(this.#settings.logBytes, LIMITS.executeLogBytes));
  }

  #requireOpen(): void {
    if (this.#isClosed) throw serverStopping();
  }

  /** Those that hold nothing but their log, the longest unused first. */
  #unused(): ExecuteSession[] {
    const unused = this.list().filter((session) => session.jobs.size === 0 && !this.containerOf(session));
    return unused.sort((one, other) => one.usedAt - other.usedAt);
  }

  #makeRoom(): void {
    const [oldest] = this.#unused();
    if (!oldest) throw new TagentError("limit_reached", `${LIMITS.executeSessions} sessions are in use`, "End some.");
    this.#discard(oldest);
  }

  #sweep(): void {
    const oldest = Date.now() - this.#settings.retention.ms;
    for (const session of this.#unused()) if (session.usedAt < oldest) this.#discard(session);
  }

  #discard(session: ExecuteSession): void {
    this.remove(session).catch((error: unknown) => this.#log.warn({ error: String(error) }, "session not removed"));
  }
}
