import { randomBytes } from "node:crypto";
import { EventEmitter } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import { serverStopping, TagentError } from "../protocol/errors.ts";
import type { Input, SessionInfo } from "../protocol/operations.ts";
import { DEFAULT_SIZE } from "../protocol/terminal.ts";
import { isShared, lease } from "../runtime/leases.ts";
import type { Runtime } from "../runtime/runtime.ts";
import type { Runtimes } from "../runtime/runtimes.ts";
import type { Settings } from "../settings/settings.ts";
import { chooseRuntime } from "./choose-runtime.ts";
import { awaitReady, launch } from "./launch.ts";
import { keepVariables, relaunch, variablesDirectory } from "./relaunch.ts";
import type { Reporter } from "./reporter.ts";
import type { Session } from "./session.ts";
import { type SessionRecord, Store, type StoredSession } from "./store.ts";
import { describeSurvivor, type Share, Survivors, unusable } from "./survivors.ts";

const EXIT_TIMEOUT_MS = 2000;
/** A sweep visits every stored session, so many stops in a row share one. */
const SWEEP = { afterStopMs: 1000, everyMs: 3_600_000 };

/** For this long after a restart, a list waits for the sessions that are being restored. */
const RECOVERY_WAIT_MS = 4000;

export type StartRequest = Input<"pty/start">;

export interface StartOptions {
  /** A runtime that the caller has already, instead of one that the request describes. The session ends with the server. */
  runtime?: Runtime;
  /** False returns as soon as the program has been started. */
  awaitReady?: boolean;
  progress?: (text: string) => void;
  /** If it has aborted by the time that the session is up, nobody will learn its id, so it is stopped again. */
  signal?: AbortSignal;
}

/** The sessions, by id and by name. It emits each one that starts, is restored or is found lost. */
export class Registry extends EventEmitter<{ session: [StoredSession] }> {
  readonly store: Store;
  /** Called once sessions have been stopped and no more follow. */
  afterStops: (() => void) | undefined;
  readonly #settings: Settings;
  readonly #runtimes: Runtimes;
  readonly #log: Reporter;
  readonly #sessions = new Map<string, { session: Session; release: () => Promise<void> }>();
  /** Sessions that are starting or stopping, with the names that they hold. */
  readonly #changing = new Map<string, { name?: string; done: Promise<unknown> }>();
  readonly #survivors: Survivors;
  #recovery: Promise<unknown> | undefined;
  #sweepTimer: NodeJS.Timeout | undefined;
  #isClosing = false;

  constructor(settings: Settings, runtimes: Runtimes, log: Reporter) {
    super();
    this.store = new Store(settings);
    this.#settings = settings;
    this.#runtimes = runtimes;
    this.#log = log;
    this.#survivors = new Survivors(this.store, runtimes, {
      revive: (record, share) => this.#revive(record, share),
      lost: (stored) => this.emit("session", stored),
    });
    const { idleTimeoutMs } = settings;
    if (idleTimeoutMs > 0) setInterval(() => this.#reapIdle(), Math.min(idleTimeoutMs / 4, 60_000)).unref();
  }

  /** Takes over the sessions of an earlier server. Those whose engine is down are tried again when they are used. */
  async begin(): Promise<void> {
    this.#survivors.load();
    this.#scheduleSweep(SWEEP.afterStopMs);
    const all = this.#survivors.recoverAll((id, error) => this.#log.warn({ id, error: String(error) }, "not restored"));
    this.#recovery = Promise.race([all, delay(RECOVERY_WAIT_MS, undefined, { ref: false })]);
    await all;
  }

  /** Waits until the session, if an earlier server left it, is restored or known to be lost. */
  async recover(idOrName: string): Promise<void> {
    const survivor = this.#survivors.find(idOrName);
    if (survivor) await this.#survivors.recover(survivor);
  }

  /** The records of all sessions that have not been stopped. */
  records(): SessionRecord[] {
    return [...this.list().map(({ record }) => record), ...this.#survivors.records()];
  }

  /** The live sessions and those without a terminal, oldest first. */
  async describe(): Promise<SessionInfo[]> {
    await this.#recovery;
    const waiting = this.#survivors.records().filter(({ id }) => !this.#sessions.has(id));
    const all = [...this.list().map(({ info }) => info), ...waiting.map(describeSurvivor)];
    return all.sort((one, other) => one.started_at - other.started_at);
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
    const session = this.find(idOrName);
    const survivor = session ? undefined : this.#survivors.find(idOrName);
    if (survivor) throw unusable(survivor);
    return session ?? notFound(idOrName);
  }

  /** A live session, or a stopped one that is still within retention. */
  findStored(idOrName: string): StoredSession | undefined {
    return this.find(idOrName) ?? this.store.find(idOrName);
  }

  getStored(idOrName: string): StoredSession {
    return this.findStored(idOrName) ?? notFound(idOrName);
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

  /** Stops a session, also one that is lost or waits for its engine. */
  async discard(idOrName: string): Promise<void> {
    const survivor = this.find(idOrName) ? undefined : this.#survivors.find(idOrName);
    await (survivor ? this.#survivors.forget(survivor) : this.stop(this.get(idOrName)));
  }

  /** Refuses new sessions. A `stop` ends all that there are; a `shutdown` leaves them to the next server. */
  async end(ending: "stop" | "shutdown"): Promise<void> {
    this.#isClosing = true;
    while (!this.isIdle) {
      const ends = this.list().map((session) =>
        ending === "stop" || session.record.transient ? this.stop(session) : this.#suspend(session),
      );
      await Promise.allSettled([...ends, ...[...this.#changing.values()].map(({ done }) => done)]);
    }
    if (ending === "stop")
      await Promise.allSettled(this.#survivors.records().map((record) => this.#survivors.forget(record)));
  }

  #requireOpen(): void {
    if (this.#isClosing) throw serverStopping();
  }

  #admit(name: string | undefined): void {
    this.#requireOpen();
    const holders = [...this.#changing.values(), ...this.#survivors.records().filter(({ lost }) => !lost)];
    if (name !== undefined && (this.find(name) || holders.some((other) => other.name === name))) {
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
    const joined = request.join === undefined ? undefined : this.get(request.join);
    const circumstances = {
      id,
      joined: joined?.runtime,
      defaultKind: this.#settings.runtime,
      progress: options.progress,
    };
    const runtime = options.runtime ?? (await chooseRuntime(this.#runtimes, request, circumstances));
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
        variables: request.env && Object.keys(request.env),
        pager: request.pager,
        transient: options.runtime ? true : joined?.record.transient,
      });
      if (joined && request.env) await keepVariables(stored.record, runtime, request.env);
      const session = await launch(stored, runtime, request);
      this.#add(session, release);
      this.#log.info({ id, shell, ...runtime.record }, "session started");
      return session;
    } catch (error) {
      stored?.log.close();
      await Promise.allSettled([runtime.system.removeDirectory(runtime.scratchDirectory(id)), this.store.remove(id)]);
      await release().catch(() => {});
      throw error;
    }
  }

  #add(session: Session, release: Share["release"]): void {
    this.#sessions.set(session.id, { session, release });
    this.emit("session", session);
  }

  async #revive(record: SessionRecord, { runtime, release }: Share): Promise<void> {
    this.#requireOpen();
    const session = await this.#track(record.id, record.name, relaunch(this.store, record, runtime));
    this.#add(session, release);
    this.#log.info({ id: record.id }, "session restored");
    await awaitReady(session);
  }

  /** Ends the session's processes, but leaves its record and its container to the next server. */
  async #suspend(session: Session): Promise<void> {
    this.#sessions.delete(session.id);
    session.commands.finish(null);
    session.log.close();
    await session.tty.family.hangUp();
    session.terminal.process.kill("SIGKILL");
  }

  async #end(session: Session, release: () => Promise<void>): Promise<void> {
    const { runtime, terminal, tty, record } = session;
    // A container that is about to go takes its processes and files with it.
    if (!runtime.record.container || isShared(runtime)) {
      await tty.family.hangUp();
      await runtime.system.removeDirectory(runtime.scratchDirectory(record.id));
      if (runtime.record.container) await runtime.system.removeDirectory(variablesDirectory(record.id));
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
      this.store.markStopped(record);
      this.#scheduleSweep(SWEEP.afterStopMs);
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
      this.afterStops?.();
      this.store
        .sweep((id) => this.#sessions.has(id) || this.#changing.has(id) || this.#survivors.isPending(id))
        .then(() => this.#survivors.prune())
        .catch((error: unknown) => this.#log.warn({ error: String(error) }, "old sessions were not removed"));
    };
    this.#sweepTimer = setTimeout(sweep, ms).unref();
  }
}

function notFound(idOrName: string): never {
  throw new TagentError("session_not_found", `Session not found: ${idOrName}`, "`tagent pty list` shows the sessions.");
}
