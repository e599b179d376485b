// Sessions, jobs and copies may all need the same place, and none of them knows about the others. So each takes a claim
// on it, and the place is let go when the last claim is released. A claim does not need the place to be open: a session
// whose engine is down keeps its claim.

import { randomUUID } from "node:crypto";
import { SerialQueue } from "../protocol/serial-queue.ts";
import type { Handover } from "../pty/channel.ts";
import { providerOf, type RuntimeRecord } from "../runtime/kinds.ts";
import type { Provider } from "../runtime/provider.ts";
import type { Providers } from "../runtime/providers.ts";
import type { Runtime } from "../runtime/runtime.ts";

/** What a holder wants to become of a box once nobody needs it. The box decides: see `Box.fateFor`. */
export interface Parting {
  wish: "stop" | "remove";
  /** For the log. */
  reason: string;
}

export interface Claim {
  readonly place: Place;
  /** Gives up the claim; a second call does nothing. Throws if the place should have been stopped or removed, and was not. */
  release(parting?: Parting): Promise<void>;
}

/** A claim on a place that is open. */
export interface Hold extends Claim {
  readonly runtime: Runtime;
}

/** Another hold on the same place, to be released separately. */
export function share({ place, runtime }: Hold): Hold {
  return { ...place.claim(), runtime };
}

/** A place as the last sidecar has handed it over. Sessions that share the place have the same `id`. */
export interface PlaceHandover extends Handover {
  id: string;
}

/** One place, which need not be open or even made yet. It has no files of its own; a place that has is a `Box`. */
export class Place {
  /** Stays the same through a handover. */
  readonly id: string;
  /** Only a box has a name. */
  readonly name: string | undefined;
  /** Undefined until the place has been made. */
  record: RuntimeRecord | undefined;
  /** Undefined unless the place is open. */
  runtime: Runtime | undefined;
  /** The last sidecar's handover, kept until the place has been opened with it. */
  handover: Handover | undefined;
  /** Opening the place, and each change to it, take turns. */
  protected readonly turns = new SerialQueue();
  readonly #providers: Providers;
  #claims = 0;
  #opening: Promise<Runtime | undefined> | undefined;

  constructor(providers: Providers, record?: RuntimeRecord, handover?: PlaceHandover) {
    this.id = handover?.id ?? randomUUID();
    this.#providers = providers;
    this.handover = handover;
    this.record = record;
  }

  get claims(): number {
    return this.#claims;
  }

  claim(): Claim {
    let isHeld = true;
    this.#claims++;
    const release = async (parting?: Parting): Promise<void> => {
      if (!isHeld) return;
      isHeld = false;
      this.#claims--;
      await this.released(parting);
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
      return { ...claim, runtime };
    } catch (error) {
      await claim.release().catch(() => {});
      throw error;
    }
  }

  /** Opens the place. Gives undefined if it is gone and there is no `create`. Concurrent callers share one attempt. */
  open(create?: () => Promise<Runtime>): Promise<Runtime | undefined> {
    this.#opening ??= this.turns
      .run(() => this.openNow(create))
      .finally(() => {
        this.#opening = undefined;
      });
    return this.#opening;
  }

  /**
   * Gives the current runtime to a holder that has the `earlier` one. They differ if a box has been restored, or has been
   * stopped from outside and is started again now. If the place is gone, the runtime will say so when it is used.
   */
  async wake(earlier: Runtime): Promise<Runtime> {
    return (await this.open(async () => this.runtime ?? earlier)) ?? earlier;
  }

  /** Waits until what has been begun on the place is over. */
  async settled(): Promise<void> {
    await this.turns.run(async () => {});
  }

  /** What would end the place's processes if its last claim were released in this way. Undefined if nothing would. */
  fateFor(_parting: Parting | undefined): Parting["wish"] | undefined {
    return undefined;
  }

  /** Tells the first who asks that a box is new, or has been started again with its files and none of its processes. */
  takeOrigin(): "created" | "restarted" | undefined {
    return undefined;
  }

  /** Called after each release. */
  protected async released(_parting: Parting | undefined): Promise<void> {
    if (this.#claims > 0) return;
    await this.settled();
    await this.runtime?.destroy();
  }

  protected async openNow(create: (() => Promise<Runtime>) | undefined): Promise<Runtime | undefined> {
    this.runtime ??= (await this.attach()) ?? (await create?.());
    this.record = this.runtime?.record ?? this.record;
    return this.runtime;
  }

  /** Opens the place that `record` names. Undefined if there is none, or it is gone. */
  protected async attach(): Promise<Runtime | undefined> {
    const { record, handover } = this;
    const runtime = record && (await (await this.providerOf(record)).attach(record, handover));
    this.handover = undefined;
    return runtime;
  }

  protected providerOf(record: RuntimeRecord): Promise<Provider> {
    return this.#providers(providerOf(record));
  }
}
