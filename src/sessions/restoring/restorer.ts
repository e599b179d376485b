// A session can be left without a terminal in three ways: its sidecar ends, its replica ends, or its link drops. It is
// always restored in the same way, by the first of these that is possible:
//
//   the same terminal   if the last sidecar has handed it over
//   a fresh shell       if its place is confined, and so still has its files
//   lost                otherwise: only its log remains
//
// While a place cannot be reached, nobody knows which it is. The session then keeps its claim on the place, and is tried
// again whenever it is used.

import type { Claim, Hold, Parting } from "../../places/place.ts";
import type { Places } from "../../places/places.ts";
import { attempt } from "../../protocol/attempt.ts";
import { messageOf, TagentError } from "../../protocol/errors.ts";
import { isLogin, runsConfined } from "../../runtime/kinds.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { hangUpStrays, leftBehind, strays } from "../ending.ts";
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

/** A session that another server has left. */
interface Dormant {
  record: SessionRecord;
  /** A lost session has none. */
  claim?: Claim;
  attempt?: Promise<void>;
}

interface Forgetting {
  /** Also end the session's daemons. */
  kill: boolean;
  parting?: Parting;
}

/** Restores sessions. It holds those that another server has left, until each is restored or forgotten. */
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
      const { id, unreadable, transient, lost } = record;
      if (unreadable) this.#places.keepStrays(`session ${id}`);
      if (transient) this.forget(record, { kill: false }).catch(() => {});
      else {
        const claim = lost ? undefined : this.#places.reclaim(record, this.#handovers?.waitingFor(id)?.place);
        this.#dormant.set(id, { record: { ...record, box: claim?.place.name }, claim });
      }
    }
    // Sessions that need no engine must not wait for one that is slow.
    const needsEngine = ({ runtime }: SessionRecord): number => Number(runsConfined(runtime));
    for (const { id } of records.toSorted((one, other) => needsEngine(one) - needsEngine(other))) {
      await this.restore(id).catch((error: unknown) => this.#listener.failed(id, error));
    }
  }

  /** Restores a session of this server whose link was lost. If its place has ended, the session stays as it is. */
  async restoreAfterLoss(previous: Session, hold: Hold): Promise<void> {
    const { record, runtime, terminal } = previous;
    try {
      await runtime.reconnect?.();
      const current = { ...hold, runtime: await hold.place.wake(runtime) };
      await this.#restoreIn(current, { ...record, ...terminal.screen.size }, previous);
    } catch (error) {
      if (previous.awaitsRenewal) throw error;
      terminal.lostReason = messageOf(error);
    }
  }

  /** The lost sessions, and those that wait for their place. */
  records(): SessionRecord[] {
    return [...this.#dormant.values()].map(({ record }) => record);
  }

  find(idOrName: string): SessionRecord | undefined {
    return this.#dormant.get(idOrName)?.record ?? this.records().findLast(({ name }) => name === idOrName);
  }

  /** Restores the session and all that share its place, or finds them lost. Throws if the place cannot be reached. */
  async restore(id: string): Promise<void> {
    const place = this.#dormant.get(id)?.claim?.place;
    for (const dormant of this.#dormant.values()) {
      if (!dormant.claim || dormant.claim.place !== place) continue;
      dormant.attempt ??= this.#restore(dormant, dormant.claim).finally(() => {
        dormant.attempt = undefined;
      });
      await dormant.attempt;
    }
  }

  /** Stops a session that has no terminal. Gives a warning if its place is out of reach. */
  async forget(record: SessionRecord, { kill, parting }: Forgetting): Promise<string | undefined> {
    this.#store.markStopped(record);
    return this.#drop(record, { kill, parting }).then(() => undefined, leftBehind);
  }

  /** Lets go of the lost sessions whose logs have passed retention. */
  async prune(): Promise<void> {
    const expired = this.records().filter(({ id, lost }) => lost && !this.#store.has(id));
    for (const record of expired) await this.#drop(record, { kill: false });
  }

  async #restore(dormant: Dormant, { place, release }: Claim): Promise<void> {
    const { record } = dormant;
    const hasAnythingLeft = runsConfined(record.runtime) || this.#handovers?.waitingFor(record.id) !== undefined;
    const runtime = hasAnythingLeft ? await place.open() : undefined;
    if (!this.#dormant.has(record.id)) return;
    if (runtime && (await this.#restoreIn({ place, release, runtime }, record))) this.#dormant.delete(record.id);
    else await this.#lose(dormant);
  }

  /** Gives the session a terminal in its place, which is open. False if the session is lost. */
  async #restoreIn(hold: Hold, record: SessionRecord, previous?: Session): Promise<boolean> {
    const { runtime } = hold;
    const [store, listener] = [this.#store, this.#listener];
    const handedOver = this.#handovers?.open(record.id, store.directoryOf(record.id));
    if (!handedOver && !runsConfined(record.runtime)) return false;
    const enlist = (session: Session): Promise<void> => listener.restored(session, hold);
    await listener.whileStarting(record, async () => {
      if (handedOver) return withSameTerminal(store.reopen(record), runtime, handedOver, enlist);
      this.#handovers?.forgo(record.id);
      // This session reports the restart as `fresh_shell`, so the box need not report it to its next user.
      hold.place.takeOrigin();
      if (!previous) this.#places.bounds.admitAgain(runtime);
      const session = await withFreshShell(store, record, runtime, previous);
      await enlist(session);
      await awaitReady(session);
    });
    return true;
  }

  async #lose(dormant: Dormant): Promise<void> {
    this.#handovers?.forgo(dormant.record.id);
    const stored = this.#store.reopen({ ...dormant.record, lost: true, lost_reason: this.#handovers?.lostReason });
    // On a full disk, the next server finds the session lost once more.
    attempt(() => this.#store.save("terminal", stored.record));
    await closeInterrupted(stored);
    stored.log.append({ type: "lost" });
    stored.log.close();
    dormant.record = stored.record;
    dormant.claim?.release().catch(() => {});
    dormant.claim = undefined;
    this.#listener.lost(stored);
    const { record } = stored;
    if (record.runtime.foreign) this.#visit(record, (runtime) => hangUpStrays(runtime, record)).catch(() => {});
  }

  async #drop(record: SessionRecord, { kill, parting }: Forgetting): Promise<void> {
    // The engine may be down, so nobody waits for the release. What it cannot remove is left to a later sweep.
    this.#dormant
      .get(record.id)
      ?.claim?.release(parting)
      .catch(() => {});
    this.#dormant.delete(record.id);
    this.#handovers?.forgo(record.id);
    // On an ssh host, the session's files have gone with its connection. Only a kill is worth a new login.
    if (runsConfined(record.runtime) || (isLogin(record.runtime) && !kill)) return;
    // Any other place stays, with the session's files and whatever ignored the hang-up when its server died.
    await this.#visit(record, async (runtime) => {
      if (kill) await strays(runtime, record).kill();
      await runtime.system.removeDirectory(runtime.scratchDirectory(record.id));
    });
  }

  /** Opens the place of a session that has no terminal, for as long as `work` takes. Does nothing if it is gone. */
  async #visit(record: SessionRecord, work: (runtime: Runtime) => Promise<void>): Promise<void> {
    const { place, release } = this.#places.reclaim(record);
    try {
      const runtime = await place.open();
      if (runtime) await work(runtime);
    } finally {
      await release();
    }
  }
}

/** The error for a caller who wants to use a session that has no terminal. */
export function unusable({ id, lost, lost_reason, unreadable }: SessionRecord): TagentError {
  if (unreadable) {
    const hint = "If it had a container, `tagent box list` or the server's log names it. `stop` forgets the session.";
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
