import type { Reporter } from "../protocol/reporter.ts";
import { isConfined, type ProviderKind, type RuntimeRecord } from "../runtime/kinds.ts";
import type { PlaceRequest } from "../runtime/provider.ts";
import type { Providers } from "../runtime/providers.ts";
import type { Boxes } from "./boxes.ts";
import { type Claim, type Hold, Place } from "./place.ts";
import type { Spares } from "./spares.ts";

export interface PoolOptions {
  kind: ProviderKind;
  /** Goes into every request for a place. */
  defaults?: Partial<PlaceRequest>;
}

interface PoolParts {
  boxes: Boxes;
  providers: Providers;
  spares: Spares;
  log?: Reporter;
}

/** A place for each key of one API, made on first use. If places are confined, each is a box. */
export class Pool {
  readonly confined: boolean;
  readonly name: string;
  readonly #options: PoolOptions;
  readonly #parts: PoolParts;
  /** The pool's own claim on each place that is no box, so that the place lasts between requests. */
  readonly #claims = new Map<string, Claim>();

  constructor(name: string, options: PoolOptions, parts: PoolParts) {
    this.confined = isConfined(options.kind);
    this.name = name;
    this.#options = options;
    this.#parts = parts;
  }

  /** The container of the key's box, if it has one. A pool that is not confined may have some, from a run with other settings. */
  recordOf(key: string): RuntimeRecord | undefined {
    return this.#parts.boxes.ofKey(this.name, key)?.record;
  }

  /** Holds the key's place. A box that is stopped starts again, and is not idle until the hold is released. */
  async hold(key: string, request?: Partial<PlaceRequest>): Promise<Hold> {
    const { boxes, spares, providers } = this.#parts;
    const { kind, defaults } = this.#options;
    const create = (): ReturnType<Spares["supply"]> =>
      spares.supply(kind, { ...defaults, ...request, pool: this.name, key });
    if (this.confined)
      return (boxes.ofKey(this.name, key) ?? boxes.add({ pool: this.name, key, lasts: "if_written" })).hold(create);
    const claim = this.#claims.get(key) ?? new Place(providers).claim();
    this.#claims.set(key, claim);
    return claim.place.hold(create).catch((error: unknown) => {
      if (!claim.place.record && claim.place.claims === 1) this.#claims.delete(key);
      throw error;
    });
  }

  /** Removes the key's place with its files, as soon as nobody holds it. */
  async remove(key: string): Promise<void> {
    const box = this.#parts.boxes.ofKey(this.name, key);
    box?.leavePool();
    const claims = [box?.claim() ?? [], this.#claims.get(key) ?? []].flat();
    this.#claims.delete(key);
    for (const { place, release } of claims) {
      await place.settled();
      await release({ wish: "remove", reason: "its session or workspace was ended" }).catch((error: unknown) =>
        this.#parts.log?.warn({ error: String(error) }, "a container was left for the next sweep"),
      );
    }
  }
}
