// Sessions, jobs and pools may all need the same container, and none of them knows about the others. So each takes a
// claim on it, and the container is removed when the last claim is released. That is the only way in which a running
// server removes one. A claim does not need the place to be open: a session whose engine is down keeps its claim, and
// so its files.

import { randomUUID } from "node:crypto";
import type { Handover } from "../pty/channel.ts";
import { machineOf, providerOf, type RuntimeRecord, runsConfined } from "../runtime/kinds.ts";
import type { Provider } from "../runtime/provider.ts";
import type { Providers } from "../runtime/providers.ts";
import type { Runtime } from "../runtime/runtime.ts";

export interface Claim {
  readonly place: Place;
  /**
   * Gives up the claim; a second call does nothing. Throws if the place should have been removed and was not. If the
   * place is removed, `reason` is logged.
   */
  release(reason?: string): Promise<void>;
}

/** A claim on a place that is open. */
export interface Hold extends Claim {
  readonly runtime: Runtime;
  /**
   * How a confined place came to be open; only its first holder is told. A `restored` place has its files, and none of
   * its processes.
   */
  readonly origin?: "created" | "restored";
}

/** Another hold on the same place, to be released separately. */
export function share({ place, runtime }: Hold): Hold {
  return { ...place.claim(), runtime };
}

/** A place as the last sidecar has handed it over. Sessions that share the place have the same `id`. */
export interface PlaceHandover extends Handover {
  id: string;
}

/** One place, which need not be open or even made yet. */
export class Place {
  /** Stays the same through a handover. */
  readonly id: string;
  /** Undefined until the place has been made. */
  record: RuntimeRecord | undefined;
  /** Called after each release that leaves other claims. */
  onRelease: (() => void) | undefined;
  /** Called when the last claim has been released and the place removed. */
  onGone: (() => void) | undefined;
  /** The latest attempt to remove the place. */
  removal: Promise<void> | undefined;
  readonly #providers: Providers;
  /** The last sidecar's handover, kept until the place has been opened with it. */
  #handover: Handover | undefined;
  #claims = 0;
  #runtime: Runtime | undefined;
  #origin: Hold["origin"];
  #opening: Promise<Runtime | undefined> | undefined;

  constructor(providers: Providers, record?: RuntimeRecord, handover?: PlaceHandover) {
    this.id = handover?.id ?? randomUUID();
    this.#providers = providers;
    this.#handover = handover;
    this.record = record;
  }

  get claims(): number {
    return this.#claims;
  }

  claim(): Claim {
    let isHeld = true;
    this.#claims++;
    const release = async (reason = "its last session or job has ended"): Promise<void> => {
      if (!isHeld) return;
      isHeld = false;
      if (--this.#claims > 0) return this.onRelease?.();
      this.removal = this.#remove(reason).finally(this.onGone);
      await this.removal;
    };
    return { place: this, release };
  }

  /** Opens the place and holds it. If it is new or gone, `create` makes it. */
  async hold(create: () => Promise<Runtime>): Promise<Hold> {
    const claim = this.claim();
    try {
      let runtime: Runtime | undefined;
      // An attempt that was already under way may have had no `create`.
      while (!runtime) runtime = await this.open(create);
      const origin = runsConfined(runtime.record) ? this.#origin : undefined;
      this.#origin = undefined;
      return { ...claim, runtime, origin };
    } catch (error) {
      await claim.release();
      throw error;
    }
  }

  /** Opens the place. Gives undefined if it is gone and there is no `create`. Concurrent callers share one attempt. */
  open(create?: () => Promise<Runtime>): Promise<Runtime | undefined> {
    this.#opening ??= this.#open(create).finally(() => {
      this.#opening = undefined;
    });
    return this.#opening;
  }

  /** Starts an open place again if it has been stopped from outside. If it is gone, its runtime will say so when used. */
  async wake(): Promise<void> {
    const runtime = this.#runtime;
    if (runtime) await this.open(async () => runtime);
  }

  /** Waits for the attempt to open the place, if one is under way. */
  async settled(): Promise<void> {
    await this.#opening?.catch(() => {});
  }

  async #open(create: (() => Promise<Runtime>) | undefined): Promise<Runtime | undefined> {
    if (this.#runtime && (!create || !(await this.#runtime.hasStopped?.()))) return this.#runtime;
    const restored = this.record && (await this.#reopen(this.record));
    const runtime = restored ?? (await create?.());
    if (!runtime) return undefined;
    this.#runtime = runtime;
    this.record = runtime.record;
    this.#origin = restored ? "restored" : "created";
    return runtime;
  }

  async #reopen(record: RuntimeRecord): Promise<Runtime | undefined> {
    const provider: Provider = await this.#providers(providerOf(record));
    const runtime = await provider.attach(record, this.#handover);
    this.#handover = undefined;
    return runtime;
  }

  async #remove(reason: string): Promise<void> {
    await this.settled();
    if (this.#runtime) return this.#runtime.destroy(reason);
    const { record } = this;
    if (!record?.engine) return;
    const provider = await this.#providers(providerOf(record));
    const own = machineOf(record);
    await provider.sweep?.(record.engine, (found) => machineOf(found.record) !== own, { reason, recorded: [own] });
  }
}
