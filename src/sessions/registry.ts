import { randomBytes } from "node:crypto";
import { TagentError } from "../protocol/errors.ts";
import { CONTAINER_SETTINGS, type Input } from "../protocol/operations.ts";
import { DEFAULT_SIZE } from "../protocol/terminal.ts";
import { isShared, lease } from "../runtime/leases.ts";
import type { Runtime } from "../runtime/runtime.ts";
import type { Runtimes } from "../runtime/runtimes.ts";
import { withoutOwnKeys } from "../settings/environment.ts";
import type { Settings } from "../settings/settings.ts";
import { awaitReady, launch } from "./launch.ts";
import type { Reporter } from "./reporter.ts";
import type { Session } from "./session.ts";
import { Store, type StoredSession } from "./store.ts";

const EXIT_TIMEOUT_MS = 2000;
/** A sweep visits every stored session, so many stops in a row share one. */
const SWEEP = { afterStopMs: 1000, everyMs: 3_600_000 };

export type StartRequest = Input<"pty/start">;

export interface StartOptions {
  /** A runtime that the caller has already, instead of one that the request describes. */
  runtime?: Runtime;
  /** False returns as soon as the program has been started. */
  awaitReady?: boolean;
  progress?: (text: string) => void;
  /** If it has aborted by the time that the session is up, nobody will learn its id, so it is stopped again. */
  signal?: AbortSignal;
}

/** The live sessions, by id and by name. */
export class Registry {
  readonly store: Store;
  readonly #settings: Settings;
  readonly #runtimes: Runtimes;
  readonly #log: Reporter;
  readonly #sessions = new Map<string, { session: Session; release: () => Promise<void> }>();
  /** Sessions that are starting or stopping, with the names that they hold. */
  readonly #changing = new Map<string, { name?: string; done: Promise<unknown> }>();
  #sweepTimer: NodeJS.Timeout | undefined;
  #isClosing = false;

  constructor(settings: Settings, runtimes: Runtimes, log: Reporter) {
    this.store = new Store(settings);
    this.#settings = settings;
    this.#runtimes = runtimes;
    this.#log = log;
    this.#scheduleSweep(SWEEP.afterStopMs);
    const { idleTimeoutMs } = settings;
    if (idleTimeoutMs > 0) setInterval(() => this.#reapIdle(), Math.min(idleTimeoutMs / 4, 60_000)).unref();
  }

  get isIdle(): boolean {
    return this.#sessions.size + this.#changing.size === 0;
  }

  /** In order of creation. */
  list(): Session[] {
    return [...this.#sessions.values()].map(({ session }) => session);
  }

  find(idOrName: string): Session | undefined {
    return this.#sessions.get(idOrName)?.session ?? this.list().find(({ record }) => record.name === idOrName);
  }

  get(idOrName: string): Session {
    return this.find(idOrName) ?? notFound(idOrName);
  }

  /** A live session, or a stopped one that is still within retention. */
  getStored(idOrName: string): StoredSession {
    return this.find(idOrName) ?? this.store.find(idOrName) ?? notFound(idOrName);
  }

  async start(request: StartRequest, options: StartOptions = {}): Promise<Session> {
    this.#admit(request.name);
    const id = this.#newId();
    const session = await this.#track(id, request.name, this.#open(id, request, options));
    if (options.awaitReady !== false) await awaitReady(session);
    if (options.signal?.aborted) await this.stop(session);
    options.signal?.throwIfAborted();
    return session;
  }

  /** Forgets the session and ends all its processes; with the last session of a container, removes that. */
  async stop(session: Session): Promise<void> {
    const entry = this.#sessions.get(session.id);
    this.#sessions.delete(session.id);
    await (entry
      ? this.#track(session.id, undefined, this.#end(session, entry.release))
      : this.#changing.get(session.id)?.done);
  }

  /** Stops every session, and refuses new ones. */
  async stopAll(): Promise<void> {
    this.#isClosing = true;
    while (!this.isIdle) {
      const stops = this.list().map((session) => this.stop(session));
      await Promise.allSettled([...stops, ...[...this.#changing.values()].map(({ done }) => done)]);
    }
  }

  #admit(name: string | undefined): void {
    if (this.#isClosing) throw new TagentError("server_unavailable", "The server is stopping", "Try again.");
    if (name !== undefined && (this.find(name) || [...this.#changing.values()].some((other) => other.name === name))) {
      throw new TagentError("name_in_use", `The name ${name} is in use`, "Stop that session, or choose another name.");
    }
    if (this.#sessions.size + this.#changing.size >= this.#settings.maxSessions) {
      const message = `There are already ${this.#settings.maxSessions} sessions`;
      throw new TagentError("limit_reached", message, "Stop some, or raise the setting max_sessions.");
    }
  }

  #newId(): string {
    const id = randomBytes(4).toString("hex");
    return this.find(id) || this.#changing.has(id) || this.store.has(id) ? this.#newId() : id;
  }

  #track<Result>(id: string, name: string | undefined, work: Promise<Result>): Promise<Result> {
    const done = work.finally(() => this.#changing.delete(id));
    this.#changing.set(id, { name, done });
    return done;
  }

  async #open(id: string, request: StartRequest, options: StartOptions): Promise<Session> {
    const runtime = options.runtime ?? (await this.#openRuntime(id, request, options));
    const release = lease(runtime);
    let stored: StoredSession | undefined;
    try {
      const { name: shell, cwd } = await runtime.resolve(request.shell, request);
      const { name, args = [], rows = DEFAULT_SIZE.rows, cols = DEFAULT_SIZE.cols } = request;
      stored = this.store.open({
        id,
        name,
        shell,
        args,
        cwd,
        rows,
        cols,
        started_at: Date.now(),
        runtime: runtime.record,
      });
      const session = await launch(stored, runtime, request);
      this.#sessions.set(id, { session, release });
      this.#log.info({ id, shell, ...runtime.record }, "session started");
      return session;
    } catch (error) {
      stored?.log.close();
      await Promise.allSettled([runtime.system.removeDirectory(runtime.scratchDirectory(id)), this.store.remove(id)]);
      await release().catch(() => {});
      throw error;
    }
  }

  async #openRuntime(id: string, request: StartRequest, { progress }: StartOptions): Promise<Runtime> {
    const setting = [...CONTAINER_SETTINGS, "image" as const].find((key) => request[key] !== undefined);
    const refuse = (message: string, hint: string): never => {
      throw new TagentError("invalid_argument", message, hint);
    };
    if (request.join !== undefined) {
      const { runtime } = this.get(request.join);
      if (!runtime.record.container)
        refuse(`Session ${request.join} has no container to join`, "Start it with --docker.");
      if (setting) refuse(`A running container's ${setting} cannot be set`, "Leave that out, or leave out --join.");
      return runtime;
    }
    const callerEnv = request.caller_env && withoutOwnKeys(request.caller_env);
    if ((request.runtime ?? (request.image ? "docker" : this.#settings.runtime)) === "docker") {
      return this.#runtimes.container({ ...request, session: id, callerEnv, progress });
    }
    if (setting) refuse(`${setting} is a setting of containers`, "Add --docker.");
    return this.#runtimes.local({ env: callerEnv, cwd: request.caller_cwd });
  }

  async #end(session: Session, release: () => Promise<void>): Promise<void> {
    const { runtime, terminal, tty, record } = session;
    // A container that is about to go takes its processes and files with it.
    if (!runtime.record.container || isShared(runtime)) {
      await tty.family.hangUp();
      await runtime.system.removeDirectory(runtime.scratchDirectory(record.id));
    }
    try {
      await release();
    } catch (error) {
      this.#log.warn({ id: record.id, error: String(error) }, "the session's container was left behind");
      throw error;
    } finally {
      terminal.process.kill("SIGKILL");
      await terminal.bell.until(() => terminal.exitCode !== undefined, EXIT_TIMEOUT_MS);
      session.log.close();
      this.#scheduleSweep(SWEEP.afterStopMs);
    }
    try {
      this.store.save({ ...record, stopped_at: Date.now() });
    } catch {
      // Stopping must work on a full disk: it is how room is made.
    }
    this.#log.info({ id: record.id }, "session stopped");
  }

  #reapIdle(): void {
    for (const session of this.list()) {
      if (session.terminal.quietMs >= this.#settings.idleTimeoutMs) this.stop(session).catch(() => {});
    }
  }

  #scheduleSweep(ms: number): void {
    clearTimeout(this.#sweepTimer);
    const sweep = (): void => {
      this.#scheduleSweep(SWEEP.everyMs);
      this.store
        .sweep((id) => this.#sessions.has(id) || this.#changing.has(id))
        .catch((error: unknown) => this.#log.warn({ error: String(error) }, "old sessions were not removed"));
    };
    this.#sweepTimer = setTimeout(sweep, ms).unref();
  }
}

function notFound(idOrName: string): never {
  throw new TagentError("session_not_found", `Session not found: ${idOrName}`, "`tagent pty list` shows the sessions.");
}
