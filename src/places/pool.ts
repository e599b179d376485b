import { serverStopping, TagentError } from "../protocol/errors.ts";
import type { Reporter } from "../protocol/reporter.ts";
import { LONGEST_TIMER_MS } from "../pty/bell.ts";
import { isConfined, type ProviderKind, type RuntimeRecord } from "../runtime/kinds.ts";
import type { PlaceRequest } from "../runtime/provider.ts";
import type { Runtime } from "../runtime/runtime.ts";
import type { Settings } from "../settings/settings.ts";
import type { KeyRecord, Ledger } from "./ledger.ts";
import type { Claim, Hold, Place } from "./place.ts";
import type { Spares } from "./spares.ts";

/** Why `server stop` removes a place, for the log. */
export const STOPPED = "the server was stopped";

export type PoolOptions = Settings["containers"] & {
  kind: ProviderKind;
  /** Goes into every request for a place. */
  defaults?: Partial<PlaceRequest>;
};

interface PoolParts {
  newPlace(record?: RuntimeRecord): Place;
  spares: Spares;
  ledger: Ledger;
  log?: Reporter;
}

/** The pool's own claim on a key's place. */
interface Slot extends Claim {
  expiry?: NodeJS.Timeout;
}

/**
 * A place for each key of one API, made on first use. The pool has a claim of its own on each, so that it lasts between
 * requests. Confined places are also limited in number, written to the ledger, and given up when they have been idle.
 */
export class Pool {
  readonly confined: boolean;
  readonly name: string;
  readonly #options: PoolOptions;
  readonly #parts: PoolParts;
  /** The keys that are in the ledger. A pool that is not confined may have some, from a run with other settings. */
  readonly #recorded = new Map<string, Slot>();
  readonly #unrecorded = new Map<string, Slot>();
  #isClosed = false;

  constructor(name: string, options: PoolOptions, parts: PoolParts) {
    this.confined = isConfined(options.kind);
    this.name = name;
    this.#options = options;
    this.#parts = parts;
    for (const { key, runtime } of parts.ledger.keys(name)) this.#add(this.#recorded, key, runtime);
  }

  get isIdle(): boolean {
    return [...this.#recorded.values()].every(({ place }) => place.claims === 1);
  }

  /** The key's confined place, if it has one. */
  recordOf(key: string): RuntimeRecord | undefined {
    return this.#recorded.get(key)?.place.record;
  }

  /** Holds the key's place, which does not expire until the hold is released. */
  async hold(key: string, request?: Partial<PlaceRequest>): Promise<Hold> {
    const slot = (this.confined ? this.#recorded : this.#unrecorded).get(key) ?? this.#admit(key);
    return slot.place.hold(() => this.#create(key, slot, request));
  }

  /** Removes the key's place with its files, as soon as nobody holds it. */
  async remove(key: string, reason = "its session or workspace was ended"): Promise<void> {
    if (this.#recorded.has(key)) this.#parts.ledger.removeKey(this.name, key);
    const removals = [this.#recorded, this.#unrecorded].map(async (slots) => {
      const slot = slots.get(key);
      slots.delete(key);
      clearTimeout(slot?.expiry);
      await slot?.place.settled();
      await slot?.release(reason).catch(this.#warn("a container was left for the next sweep"));
    });
    await Promise.all(removals);
  }

  /** Takes up a key whose place another replica made. */
  takeUp({ key, runtime }: KeyRecord): void {
    this.#parts.ledger.saveKey(this.name, { key, runtime });
    this.#expireLater(key, this.#add(this.#recorded, key, runtime));
  }

  /** Writes the records that have been deleted. Without one, the next server would take the key's place for a stray. */
  saveIfMissing(): void {
    for (const [key, { place }] of this.#recorded) {
      if (place.record) this.#parts.ledger.saveKeyIfMissing(this.name, { key, runtime: place.record });
    }
  }

  /** Reopens the places of an earlier run. That ends the processes which the earlier run left in them. */
  async begin(): Promise<void> {
    for (const [key, slot] of [...this.#recorded]) {
      if (this.#isClosed || this.#recorded.get(key) !== slot || slot.place.claims > 1) continue;
      if (!slot.expiry) this.#expireLater(key, slot);
      await slot.place.open().catch(this.#warn("container not reopened"));
    }
  }

  /** A `stop` removes the places. A `shutdown` leaves them for the next run. */
  async end(ending: "stop" | "shutdown"): Promise<void> {
    this.#isClosed = true;
    for (const slot of this.#recorded.values()) clearTimeout(slot.expiry);
    if (ending === "stop") await Promise.all([...this.#recorded.keys()].map((key) => this.remove(key, STOPPED)));
  }

  #admit(key: string): Slot {
    if (!this.confined) return this.#add(this.#unrecorded, key);
    if (this.#isClosed) throw serverStopping();
    if (this.#recorded.size < this.#options.max) return this.#add(this.#recorded, key);
    throw tooManyContainers(this.#options.max);
  }

  #add(slots: Map<string, Slot>, key: string, record?: RuntimeRecord): Slot {
    const place = this.#parts.newPlace(record);
    const slot = place.claim();
    place.onRelease = (): void => {
      if (place.claims > 1 || slots.get(key) !== slot) return;
      if (!place.record) {
        slots.delete(key);
        void slot.release();
      } else if (slots === this.#recorded) this.#expireLater(key, slot);
    };
    slots.set(key, slot);
    return slot;
  }

  async #create(key: string, slot: Slot, request: Partial<PlaceRequest> | undefined): Promise<Runtime> {
    const { kind, defaults } = this.#options;
    const runtime = await this.#parts.spares.supply(kind, { ...defaults, ...request, pool: this.name, key });
    try {
      if (this.#recorded.get(key) === slot) this.#parts.ledger.saveKey(this.name, { key, runtime: runtime.record });
      return runtime;
    } catch (error) {
      await runtime.destroy("its record could not be written");
      throw error;
    }
  }

  #expireLater(key: string, slot: Slot): void {
    const { idleMs } = this.#options;
    clearTimeout(slot.expiry);
    if (idleMs === 0 || this.#isClosed) return;
    const expire = (): void => {
      if (slot.place.claims === 1)
        this.remove(key, `it was idle for ${idleMs / 1000} s`).catch(this.#warn("expiry failed"));
    };
    slot.expiry = setTimeout(expire, Math.min(idleMs, LONGEST_TIMER_MS)).unref();
  }

  #warn(message: string): (error: unknown) => void {
    return (error) => this.#parts.log?.warn({ error: String(error) }, message);
  }
}

export function tooManyContainers(max: number): TagentError {
  const hint = "End a session, wait until an idle one expires, or raise the setting max_containers.";
  return new TagentError("limit_reached", `There are already ${max} containers`, hint);
}
