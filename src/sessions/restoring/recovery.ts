// A server that ends without stopping its sessions leaves them to the next one. If that is its heir, a session goes on as
// it was. Otherwise one in a confined place goes on there with a fresh shell, and any other is lost: only its log remains.
// While a place cannot be reached, nobody knows which it is, so the session keeps its claim and is tried again whenever it
// is used.

import type { Claim, Hold } from "../../places/place.ts";
import type { Places } from "../../places/places.ts";
import { TagentError } from "../../protocol/errors.ts";
import { isLogin, runsConfined } from "../../runtime/kinds.ts";
import { leftBehind, strays } from "../ending.ts";
import type { Handovers, SessionHandover } from "../handover/handovers.ts";
import type { SessionRecord, Store, StoredSession } from "../store.ts";
import { closeInterrupted } from "./fresh-shell.ts";

export const UNREADABLE = "Its record is damaged, or from a newer tagent";

export interface RecoveryListener {
  /** The session's terminal is still open. If this gives true, the hold is the listener's. */
  adopt(record: SessionRecord, hold: Hold): Promise<boolean>;
  /** The session's place is back. Once this has resolved, the hold is the listener's. */
  revive(record: SessionRecord, hold: Hold): Promise<void>;
  lost(stored: StoredSession): void;
  failed(id: string, error: unknown): void;
}

interface Survivor extends Claim {
  record: SessionRecord;
  attempt?: Promise<void>;
}

/** The sessions that an earlier server did not stop, until each is revived or forgotten. */
export class Recovery {
  readonly #store: Store;
  readonly #places: Places;
  readonly #listener: RecoveryListener;
  readonly #handovers: Handovers | undefined;
  readonly #survivors = new Map<string, Survivor>();

  constructor(store: Store, places: Places, listener: RecoveryListener, handovers: Handovers | undefined) {
    this.#handovers = handovers;
    this.#store = store;
    this.#places = places;
    this.#listener = listener;
  }

  /** Claims all their places at once. Then it tries one session at a time, first those that need no engine. */
  async takeUp(records: SessionRecord[]): Promise<void> {
    const handoverOf = ({ id }: SessionRecord): SessionHandover | undefined => this.#handovers?.handoverOf(id);
    // Those that go on come first, so that no other has the container that they share restarted.
    for (const record of [...records.filter(handoverOf), ...records.filter((each) => !handoverOf(each))]) {
      if (record.unreadable) this.#places.keepStrays(`session ${record.id}`);
      if (record.transient) this.forget(record, { kill: false }).catch(() => {});
      else this.#survivors.set(record.id, { record, ...this.#places.reclaim(record.runtime, handoverOf(record)) });
    }
    const order = ({ runtime }: SessionRecord): number => Number(runsConfined(runtime));
    for (const { id } of records.toSorted((one, other) => order(one) - order(other))) {
      await this.recover(id).catch((error: unknown) => this.#listener.failed(id, error));
    }
  }

  records(): SessionRecord[] {
    return [...this.#survivors.values()].map(({ record }) => record);
  }

  find(idOrName: string): SessionRecord | undefined {
    return this.#survivors.get(idOrName)?.record ?? this.records().findLast(({ name }) => name === idOrName);
  }

  /** Revives the session, with all that share its place, or finds it lost. */
  async recover(idOrName: string): Promise<void> {
    const place = this.#survivors.get(this.find(idOrName)?.id ?? "")?.place;
    for (const survivor of this.#survivors.values()) {
      if (survivor.place !== place || survivor.record.lost) continue;
      survivor.attempt ??= this.#attempt(survivor).finally(() => {
        survivor.attempt = undefined;
      });
      await survivor.attempt;
    }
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

  async #attempt(survivor: Survivor): Promise<void> {
    const { record, place, release } = survivor;
    const [isConfined, legacy] = [runsConfined(record.runtime), this.#handovers?.handoverOf(record.id)];
    const runtime = isConfined || legacy ? await place.open() : undefined;
    if (!this.#survivors.has(record.id)) return;
    const hold = runtime && { place, release, runtime };
    const isAdopted = hold && legacy && (await this.#listener.adopt(record, hold));
    this.#handovers?.forgo(record.id);
    if (hold && (isAdopted || isConfined)) {
      if (!isAdopted) await this.#listener.revive(record, hold);
      this.#survivors.delete(record.id);
      return;
    }
    const stored = this.#store.open({ ...record, lost: true, lost_reason: this.#handovers?.lostReason });
    await closeInterrupted(stored);
    stored.log.append({ type: "lost" });
    stored.log.close();
    survivor.record = stored.record;
    this.#listener.lost(stored);
  }

  async #drop(record: SessionRecord, { kill }: { kill: boolean }): Promise<void> {
    // The engine may be down, so nobody waits for this. What it cannot remove is left to a later sweep.
    this.#survivors
      .get(record.id)
      ?.release()
      .catch(() => {});
    this.#survivors.delete(record.id);
    this.#handovers?.forgo(record.id);
    // A login's files have gone with its connection, so only a kill is worth another.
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

/** Why a survivor cannot be typed into. */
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
