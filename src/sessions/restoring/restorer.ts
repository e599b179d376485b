// A session can be left without a terminal in three ways: its sidecar ends, its replica ends, or its link drops. It is
// always restored in the same way, by the first of these that is possible:
//
//   the same terminal   if the last sidecar has handed it over
//   a fresh shell       if its place is confined, and so still has its files
//   lost                otherwise: only its log remains
//
// While a place cannot be reached, nobody knows which it is. The session then keeps its claim on the place, and is tried
// again whenever it is used.

import type { Claim, Hold } from "../../places/place.ts";
import type { Places } from "../../places/places.ts";
import { messageOf, TagentError } from "../../protocol/errors.ts";
import { isLogin, runsConfined } from "../../runtime/kinds.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { leftBehind, strays } from "../ending.ts";
import type { Handovers } from "../handover/handovers.ts";
import type { Session } from "../session.ts";
import { awaitReady } from "../starting/launch.ts";
import type { SessionRecord, Store, StoredSession } from "../store.ts";
import { closeInterrupted, withFreshShell } from "./fresh-shell.ts";
import { withSameTerminal } from "./same-terminal.ts";

export const UNREADABLE = "Its record is damaged, or from a newer tagent";

export interface RestorerListener {
  /** Runs `work`, which gives the session a terminal. It throws instead if the server is ending. */
  whileStarting(record: SessionRecord, work: () => Promise<void>): Promise<void>;
  /** The session has a terminal again. The hold is the listener's from now on. */
  restored(session: Session, hold: Hold): Promise<void>;
  lost(stored: StoredSession): void;
  failed(id: string, error: unknown): void;
}

/** A session that has no terminal. */
interface Dormant extends Claim {
  record: SessionRecord;
  /** The earlier session, if its link was lost under this server. Callers can look at it until it is replaced. */
  previous?: Session;
  attempt?: Promise<void>;
}

/** Holds the sessions that have no terminal, until each is restored or forgotten. */
export class Restorer {
  readonly #store: Store;
  readonly #places: Places;
  readonly #listener: RestorerListener;
  readonly #handovers: Handovers | undefined;
  readonly #dormant = new Map<string, Dormant>();

  constructor(store: Store, places: Places, listener: RestorerListener, handovers: Handovers | undefined) {
    this.#handovers = handovers;
    this.#store = store;
    this.#places = places;
    this.#listener = listener;
  }

  /** Takes up the sessions of another server. It claims all their places at once, and then restores them one by one. */
  async takeUp(records: SessionRecord[]): Promise<void> {
    const isHandedOver = ({ id }: SessionRecord): number => Number(this.#handovers?.waitingFor(id) !== undefined);
    // Handed-over sessions claim first, since a place is opened as its first claim says. Any other first claim would
    // restart a container under a live terminal.
    for (const record of records.toSorted((one, other) => isHandedOver(other) - isHandedOver(one))) {
      const { id, runtime, unreadable, transient } = record;
      if (unreadable) this.#places.keepStrays(`session ${id}`);
      if (transient) this.forget(record, { kill: false }).catch(() => {});
      else this.#dormant.set(id, { record, ...this.#places.reclaim(runtime, this.#handovers?.waitingFor(id)?.place) });
    }
    // Sessions that need no engine must not wait for one that is slow.
    const needsEngine = ({ runtime }: SessionRecord): number => Number(runsConfined(runtime));
    for (const { id } of records.toSorted((one, other) => needsEngine(one) - needsEngine(other))) {
      await this.restore(id).catch((error: unknown) => this.#listener.failed(id, error));
    }
  }

  /** Takes up a session of this server whose link was lost, for one attempt. */
  takeUpAfterLoss(previous: Session, hold: Hold): void {
    const { id, record, terminal } = previous;
    if (!this.#dormant.has(id))
      this.#dormant.set(id, { ...hold, record: { ...record, ...terminal.screen.size }, previous });
  }

  /** The sessions that another server has left: lost ones, and those that wait for their place. */
  records(): SessionRecord[] {
    return [...this.#dormant.values()].flatMap(({ record, previous }) => (previous ? [] : record));
  }

  find(idOrName: string): SessionRecord | undefined {
    const records = this.records();
    return records.find(({ id }) => id === idOrName) ?? records.findLast(({ name }) => name === idOrName);
  }

  /** Restores the session and all that share its place, or finds them lost. Throws if the place cannot be reached. */
  async restore(id: string): Promise<void> {
    const place = this.#dormant.get(id)?.place;
    for (const dormant of this.#dormant.values()) {
      if (dormant.place !== place || dormant.record.lost) continue;
      dormant.attempt ??= this.#restore(dormant).finally(() => {
        dormant.attempt = undefined;
        if (dormant.previous) this.#dormant.delete(dormant.record.id);
      });
      await dormant.attempt;
    }
  }

  /** The attempt to restore this session, if one is under way. */
  attemptOn(id: string): Promise<void> | undefined {
    return this.#dormant.get(id)?.attempt;
  }

  /** Stops a session that has no terminal, and with `kill` its daemons. Gives a warning if its place is out of reach. */
  async forget(record: SessionRecord, { kill } = { kill: true }): Promise<string | undefined> {
    this.#store.markStopped(record);
    return this.#drop(record, { kill }).then(() => undefined, leftBehind);
  }

  /** Lets go of the lost sessions whose logs have passed retention. */
  async prune(): Promise<void> {
    const expired = this.records().filter(({ id, lost }) => lost && !this.#store.has(id));
    for (const record of expired) await this.#drop(record, { kill: false });
  }

  async #restore(dormant: Dormant): Promise<void> {
    const { record, place, release, previous } = dormant;
    const [store, listener] = [this.#store, this.#listener];
    const runtime = await this.#reach(dormant);
    if (!this.#dormant.has(record.id)) return;
    const handedOver = runtime && this.#handovers?.open(record.id, store.directoryOf(record.id));
    if (!handedOver) this.#handovers?.forgo(record.id);
    if (!runtime || !(handedOver || runsConfined(record.runtime))) return previous ? undefined : this.#lose(dormant);

    await listener.whileStarting(record, async () => {
      const enlist = (session: Session): Promise<void> => listener.restored(session, { place, release, runtime });
      if (handedOver) return withSameTerminal(store.reopen(record), runtime, handedOver, enlist);
      if (!previous) this.#places.bounds.admitAgain(runtime);
      const session = await withFreshShell(store, record, runtime, previous);
      await enlist(session);
      await awaitReady(session);
    });
    this.#dormant.delete(record.id);
  }

  /** Opens the session's place. Undefined if the place has ended, or has nothing left of the session. */
  async #reach({ record, place, previous }: Dormant): Promise<Runtime | undefined> {
    if (!previous)
      return runsConfined(record.runtime) || this.#handovers?.waitingFor(record.id) ? place.open() : undefined;
    const { runtime, terminal } = previous;
    try {
      await runtime.reconnect?.();
      return runtime;
    } catch (error) {
      if (runtime.canReconnect) throw error;
      terminal.lostReason = messageOf(error);
      return undefined;
    }
  }

  async #lose(dormant: Dormant): Promise<void> {
    const stored = this.#store.open({ ...dormant.record, lost: true, lost_reason: this.#handovers?.lostReason });
    await closeInterrupted(stored);
    stored.log.append({ type: "lost" });
    stored.log.close();
    dormant.record = stored.record;
    this.#listener.lost(stored);
  }

  async #drop(record: SessionRecord, { kill }: { kill: boolean }): Promise<void> {
    // The engine may be down, so nobody waits for the release. What it cannot remove is left to a later sweep.
    this.#dormant
      .get(record.id)
      ?.release()
      .catch(() => {});
    this.#dormant.delete(record.id);
    this.#handovers?.forgo(record.id);
    // On an ssh host, the session's files have gone with its connection. Only a kill is worth a new login.
    if (runsConfined(record.runtime) || (isLogin(record.runtime) && !kill)) return;
    // Any other place stays, with the session's files and whatever ignored the hang-up when its server died.
    const { place, release } = this.#places.reclaim(record.runtime);
    try {
      const runtime = await place.open();
      if (runtime && kill) await strays(runtime, record).kill();
      await runtime?.system.removeDirectory(runtime.scratchDirectory(record.id));
    } finally {
      await release();
    }
  }
}

/** The error for a caller who wants to use a session that has no terminal. */
export function unusable({ id, lost, lost_reason, unreadable }: SessionRecord): TagentError {
  if (unreadable) {
    const hint = "If it had a container, the server's log names it. Copy its files out before you `stop` the session.";
    return new TagentError("session_lost", `Session ${id} is lost. ${UNREADABLE}`, hint);
  }
  if (!lost) return new TagentError("busy", `Session ${id} has not been restored yet`, "Try again in a moment.");
  const hint = "`output` still works, and `stop` forgets it; `start` another.";
  return new TagentError(
    "session_lost",
    `Session ${id} was lost${lost_reason ? `. ${lost_reason}` : " when its server ended"}`,
    hint,
  );
}
