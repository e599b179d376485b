// The table of terminal sessions. Starting or stopping one can take seconds, and other calls arrive meanwhile. So a
// session is in one of three tables: `#sessions` while it is usable, `#changing` while it starts or stops, and
// `Restorer` if another server has left it. The name check looks at all three, so that two starts cannot take one name.
// Each session holds its place until it stops, and `Places` decides what then becomes of a box.
import { randomBytes } from "node:crypto";
import { EventEmitter } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import { type Hold, type Parting, share } from "../places/place.ts";
import type { Places } from "../places/places.ts";
import { attempt } from "../protocol/attempt.ts";
import { nameInUse, serverStopping, TagentError } from "../protocol/errors.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { CallOptions, Input } from "../protocol/operations.ts";
import type { Reporter } from "../protocol/reporter.ts";
import { runsConfined } from "../runtime/kinds.ts";
import type { Runtime } from "../runtime/runtime.ts";
import type { Settings } from "../settings/settings.ts";
import { CAUSES, type Cause, endSession, hangUp, type Stopped, suspend } from "./ending.ts";
import { Forwards } from "./forwarding/forwards.ts";
import type { Handovers } from "./handover/handovers.ts";
import { whenIdle } from "./idle.ts";
import { Restorer, type RestorerListener, unusable } from "./restoring/restorer.ts";
import { Sweeper } from "./retention.ts";
import type { Session } from "./session.ts";
import { requireRoom } from "./starting/admission.ts";
import { choosePlace } from "./starting/choose-place.ts";
import { launchNew } from "./starting/first-launch.ts";
import { awaitReady } from "./starting/launch.ts";
import { type SessionRecord, Store, type StoredSession } from "./store.ts";

const AFTER_STOPS_MS = 1000;
const FAILED: Parting = { wish: "remove", reason: "its session failed to start" };

/** For this long after a restart, a list waits for the sessions that are being restored. */
const RECOVERY_WAIT_MS = 4000;

/** If `signal` aborts before the session is up, nobody will learn its id, so the session is stopped again. */
export interface SessionOptions extends CallOptions {
  /** A place that the caller holds already, instead of one that the request describes. The session ends with the server. */
  place?: Hold;
  /** The user toward whose `max_sessions_per_user` the session counts. */
  user?: string;
  /** If false, `start` returns as soon as the program has been started. */
  awaitReady?: boolean;
  /** Stops the session after this long with no input or output, if that is sooner than `idle_timeout`. 0 is never. */
  idleMs?: number;
}

interface LiveSession {
  session: Session;
  hold: Hold;
  endIdleWatch?: () => void;
  /** The attempt to replace `session`, whose link was lost. */
  renewal?: Promise<void>;
}

/** Finds sessions by id or name. It emits each session that starts, is restored or is found lost. */
export class Registry extends EventEmitter<{ session: [StoredSession] }> {
  readonly store: Store;
  readonly forwards: Forwards;
  /** Called shortly after the last of a series of stops. */
  afterStops: (() => void) | undefined;
  readonly #settings: Settings;
  readonly #places: Places;
  readonly #log: Reporter;
  readonly #sessions = new Map<string, LiveSession>();
  /** Sessions that are starting or stopping, with the names that they hold. */
  readonly #changing = new Map<string, { name?: string; done: Promise<unknown> }>();
  /** The `user` of each session that has one, from the moment at which it begins to start. */
  readonly #users = new Map<string, string>();
  readonly #restorer: Restorer;
  readonly #handovers: Handovers | undefined;
  #recovered: Promise<unknown> | undefined;
  readonly #sweeper = new Sweeper(() => this.#sweep());
  #afterStopsTimer: NodeJS.Timeout | undefined;
  #isClosing = false;
  /** A shutdown has left sessions to the next server. They still exist, although this registry no longer has them. */
  #hasLeftSessions = false;

  constructor(settings: Settings, places: Places, log: Reporter, handovers?: Handovers) {
    super();
    this.#handovers = handovers;
    this.store = new Store(settings);
    this.forwards = new Forwards((id) => this.#sessions.get(id)?.session, log);
    this.#settings = settings;
    this.#places = places;
    this.#log = log;
    const listener: RestorerListener = {
      whileStarting: (record, work) => {
        this.#requireOpen();
        return this.#track(record.id, record.name, work());
      },
      restored: async (session, hold) => {
        this.#add(session, hold);
        for (const port of session.state.now.forwards) await this.forwards.reopen(session, port);
        log.info({ id: session.id }, "session restored");
      },
      lost: (stored) => this.emit("session", stored),
      failed: (id, error) => log.warn({ id, error: String(error) }, "not restored"),
    };
    this.#restorer = new Restorer(this.store, places, listener, handovers);
  }

  /** Takes over the sessions of an earlier server. Those whose engine is down are tried again when they are used. */
  async begin(): Promise<void> {
    this.store.on("grown", () => this.#sweeper.request());
    this.#sweeper.request();
    const records = this.store.unstopped();
    this.#handovers?.retain(records);
    const all = this.#restorer.takeUp(records);
    this.#recovered = Promise.race([all, delay(RECOVERY_WAIT_MS, undefined, { ref: false })]);
    await all;
  }

  /** Takes over the sessions of another replica. They are claimed at once, and restored in the background. */
  takeUp(records: SessionRecord[]): void {
    for (const record of records) this.store.save("terminal", record);
    void this.#restorer.takeUp(records);
  }

  /** If the session has no terminal, this waits until it is restored or known to be lost. */
  async recover(idOrName: string): Promise<void> {
    const entry = this.#sessions.get(this.find(idOrName)?.id ?? "");
    if (entry?.session.awaitsRenewal) {
      entry.renewal ??= this.#restorer.restoreAfterLoss(entry.session, entry.hold).finally(() => {
        entry.renewal = undefined;
      });
    }
    await (entry?.renewal ?? this.#restorer.restore(this.#restorer.find(idOrName)?.id ?? ""));
  }

  /** The sessions of an earlier server that have no terminal: lost ones, and those that wait for their place. */
  async dormant(): Promise<SessionRecord[]> {
    await this.#recovered;
    if (this.#hasLeftSessions) throw serverStopping();
    return this.#restorer.records().filter(({ id }) => !this.#sessions.has(id));
  }

  isIdle(): boolean {
    return this.#sessions.size + this.#changing.size === 0 && !this.#handovers?.hasWaiting;
  }

  async saveAgain(occasion: { forRestart: boolean }): Promise<void> {
    for (const { record, log } of this.list()) if (this.store.saveIfMissing(record)) log.noteDeletion();
    for (const record of this.#restorer.records()) if (!record.lost) this.store.saveIfMissing(record);
    await this.#handovers?.saveAgain(occasion);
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
    const dormant = session ? undefined : this.#restorer.find(idOrName);
    if (dormant) throw unusable(dormant);
    if (!session && this.#hasLeftSessions) throw serverStopping();
    return session ?? notFound(idOrName, this.#places.boxes.find(this.store.find(idOrName)?.record.box ?? "")?.name);
  }

  /** The session and its place, for a caller who needs its files until `over`. A box that was stopped is started again. */
  async reach(idOrName: string, over: Promise<unknown>): Promise<{ session: Session; runtime: Runtime }> {
    await this.recover(idOrName);
    const session = this.get(idOrName);
    session.attend(over).catch(() => {});
    const runtime = await this.#sessions.get(session.id)?.hold.place.wake(session.runtime);
    return { session, runtime: runtime ?? session.runtime };
  }

  /** Call this after each operation. It records what a server that gives the session a fresh shell has to know. */
  noteCall(idOrName: string): void {
    const session = this.find(idOrName);
    if (!session) return;
    const { record, briefing, hasSecrets } = session;
    const entered = briefing.now.shell?.via;
    if (record.entered === entered && record.has_secrets === hasSecrets) return;
    Object.assign(record, { entered, has_secrets: hasSecrets });
    attempt(() => this.store.save("terminal", record));
  }

  /** A live session, or a stopped one that is still within retention. */
  findStored(idOrName: string): StoredSession | undefined {
    const stored = this.find(idOrName) ?? this.store.find(idOrName);
    if (stored && !stored.record.unreadable) this.#places.bounds.requireReadable(stored.record.runtime);
    return stored;
  }

  getStored(idOrName: string): StoredSession {
    return this.findStored(idOrName) ?? notFound(idOrName);
  }

  async start(request: Input<"pty/start">, options: SessionOptions = {}): Promise<Session> {
    this.#admit(request.name, options.user);
    const id = this.#newId();
    if (options.user !== undefined) this.#users.set(id, options.user);
    const session = await this.#track(id, request.name, this.#open(id, request, options)).catch((error: unknown) => {
      this.#users.delete(id);
      throw error;
    });
    if (options.awaitReady !== false) await awaitReady(session);
    if (options.signal?.aborted) await this.stop(session);
    options.signal?.throwIfAborted();
    return session;
  }

  /** Forgets the session and ends its processes. */
  async stop(session: Session, cause: Cause = CAUSES.asked): Promise<Stopped> {
    const renewal = this.#sessions.get(session.id)?.renewal;
    if (renewal) await renewal.catch(() => {});
    const entry = this.#sessions.get(session.id);
    this.#sessions.delete(session.id);
    this.#users.delete(session.id);
    this.forwards.close(session.id);
    entry?.endIdleWatch?.();
    if (entry) return this.#track(session.id, undefined, this.#end(entry.session, entry.hold, cause));
    await this.#changing.get(session.id)?.done;
    return {};
  }

  /**
   * Closes the terminal of a session that nobody has asked to stop. If detached processes go on, the session stays
   * listed as exited. Their container then stays too, and a `stop` can still end them.
   */
  async close(session: Session): Promise<void> {
    const mayStay = !session.record.transient && !session.terminal.lostReason;
    if (!(mayStay && (await hangUp(session)))) await this.stop(session, CAUSES.closed);
  }

  /** Stops a session, also one that is lost or waits for its engine. */
  async discard(idOrName: string): Promise<Stopped> {
    const dormant = this.find(idOrName) ? undefined : this.#restorer.find(idOrName);
    if (!dormant) return this.stop(this.get(idOrName));
    return { warning: await this.#restorer.forget(dormant, { kill: true, parting: CAUSES.asked }) };
  }

  /**
   * Stops a session unless it is stopped already, and deletes its log and its history: first the copies elsewhere, then
   * the files here.
   */
  async purge(idOrName: string, deleteCopies: (id: string) => Promise<void> | undefined): Promise<Stopped> {
    const { id } = this.getStored(idOrName).record;
    await this.#changing.get(id)?.done.catch(() => {});
    const stopped = this.find(id) || this.#restorer.find(id) ? await this.discard(id) : {};
    await deleteCopies(id);
    await this.store.remove("terminal", id);
    return stopped;
  }

  /** Refuses new sessions. A `stop` ends all that there are; a `shutdown` leaves them to the next server. */
  async end(ending: "stop" | "shutdown"): Promise<void> {
    this.#isClosing = true;
    while (this.#sessions.size + this.#changing.size > 0) {
      const ends = this.list().map((session) => {
        if (ending === "stop") return this.stop(session, CAUSES.serverStopped);
        return session.record.transient ? this.close(session) : this.#suspend(session);
      });
      await Promise.allSettled([...ends, ...[...this.#changing.values()].map(({ done }) => done)]);
    }
    const dormant = ending === "stop" ? this.#restorer.records() : [];
    const how = { kill: true, parting: CAUSES.serverStopped };
    await Promise.allSettled(dormant.map((record) => this.#restorer.forget(record, how)));
  }

  #requireOpen(): void {
    if (this.#isClosing) throw serverStopping();
  }

  #admit(name: string | undefined, user: string | undefined): void {
    this.#requireOpen();
    const holders = [...this.#changing.values(), ...this.#restorer.records().filter(({ lost }) => !lost)];
    const namesake = name === undefined ? undefined : this.find(name);
    const isHeld = namesake && (!isOver(namesake) || namesake.id === name);
    if (name !== undefined && (isHeld || holders.some((other) => other.name === name))) {
      throw nameInUse(name);
    }
    const live = new Set([...this.list().flatMap((it) => (isOver(it) ? [] : it.id)), ...this.#changing.keys()]);
    requireRoom(
      this.#settings,
      [...live].map((id) => this.#users.get(id)),
      user,
    );
    // An ended session in a container is kept, since it has files to lose. max_containers bounds their number.
    const ended = this.list().filter((it) => isOver(it) && !runsConfined(it.runtime.record));
    for (const session of ended.slice(0, -LIMITS.endedSessions)) this.stop(session, CAUSES.closed).catch(() => {});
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

  async #open(id: string, request: Input<"pty/start">, options: SessionOptions): Promise<Session> {
    const joined = request.join === undefined ? undefined : this.get(request.join);
    const circumstances = { ...options, id, joined: joined && this.#sessions.get(joined.id)?.hold };
    const hold = options.place ? share(options.place) : await choosePlace(this.#places, request, circumstances);
    const transient = options.place ? true : joined?.record.transient;
    try {
      const session = await launchNew(this.store, hold, request, { id, call: options.attempt?.id, transient });
      this.#freeName(request.name);
      this.#add(session, hold, options.idleMs);
      this.#log.info({ id, shell: session.record.shell, ...hold.runtime.record }, "session started");
      return session;
    } catch (error) {
      // Joining starts a stopped container, so one that still counts as stopped is gone.
      const isGone =
        joined && runsConfined(hold.runtime.record) && (await hold.runtime.hasStopped?.().catch(() => false));
      await hold.release(joined ? undefined : FAILED).catch(() => {});
      if (!isGone) throw error;
      throw new TagentError("session_lost", `The container of ${request.join} is gone`, "Start another.");
    }
  }

  /** A session that has exited gives up its name to a new one, and is known by its id from then on. */
  #freeName(name: string | undefined): void {
    const { record } = (name !== undefined && this.find(name)) || {};
    if (!record) return;
    record.name = undefined;
    attempt(() => this.store.save("terminal", record));
  }

  /** A session with a fresh shell takes over the entry, and so the idle limit, of the one whose link was lost. */
  #add(session: Session, hold: Hold, idleMs = 0): void {
    const { id } = session;
    const entry: LiveSession = Object.assign(this.#sessions.get(id) ?? {}, { session, hold });
    this.#sessions.set(id, entry);
    this.#handovers?.keep(session, hold.place.id, this.store.directoryOf(id));
    // A session that stayed listed for its daemons would keep an idle box running.
    const end = (): Promise<unknown> =>
      session.record.box === undefined ? this.close(entry.session) : this.stop(entry.session, CAUSES.closed);
    const close = (): void => void (this.find(id) && end().catch(() => {}));
    entry.endIdleWatch ??= whenIdle(() => entry.session.idleMs, [idleMs, this.#settings.idleTimeoutMs], close);
    this.emit("session", session);
  }

  /** Leaves the session's record and its container to the next server. Its processes end, unless they are handed over. */
  async #suspend(session: Session): Promise<void> {
    const handovers = this.#handovers;
    this.#hasLeftSessions = true;
    if (handovers?.isHandingOver && handovers.canHandOver(session)) {
      await session.freeze();
      this.#sessions.delete(session.id);
      return;
    }
    if (!handovers?.isHandingOver) handovers?.drop(session.id);
    this.#sessions.delete(session.id);
    this.forwards.close(session.id);
    await suspend(session);
  }

  async #end(session: Session, hold: Hold, cause: Cause): Promise<Stopped> {
    const { id, record, history } = session;
    // Taken now, since a command that the stop itself kills has not failed.
    const exitCode = history.lastExitCode();
    try {
      const stopped = await endSession(session, hold, cause);
      this.#log.info({ id, ...stopped }, "session stopped");
      return stopped;
    } catch (error) {
      this.#log.warn({ id, error: String(error) }, "the session's container was left behind");
      throw error;
    } finally {
      this.store.markStopped({ ...record, has_secrets: session.hasSecrets, last_exit_code: await exitCode });
      this.#handovers?.drop(id);
      this.#sweeper.request();
      clearTimeout(this.#afterStopsTimer);
      this.#afterStopsTimer = setTimeout(() => this.afterStops?.(), AFTER_STOPS_MS).unref();
    }
  }

  async #sweep(): Promise<void> {
    const kept = this.#restorer.records().filter(({ lost, unreadable }) => !lost || unreadable);
    const pending = new Set(kept.map(({ id }) => id));
    await this.store
      .sweep((id) => this.#sessions.has(id) || this.#changing.has(id) || pending.has(id))
      .then(() => this.#restorer.prune())
      .catch((error: unknown) => this.#log.warn({ error: String(error) }, "old sessions were not removed"));
  }
}

function isOver({ terminal, awaitsRenewal }: Session): boolean {
  return terminal.exitCode !== undefined && !awaitsRenewal;
}

/** `box` is where the session ran, if it has been stopped and that box is still there. */
function notFound(idOrName: string, box?: string): never {
  const kept = `It has ended, and its files are kept: \`tagent pty start --box ${box}\` reaches them.`;
  const hint = box === undefined ? "`tagent pty list` shows the sessions." : kept;
  throw new TagentError("session_not_found", `Session not found: ${idOrName}`, hint);
}
