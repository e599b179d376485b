// A container holds someone's work, so it must outlive a crash of the server, and yet none may be left behind for good.
// `Places` is where every place comes from, so it knows which are still needed: those that this run made, those that a
// stored session claims, and those that a pool has on record. A starting server sweeps away the rest of its own. A site
// that cannot be reached is left as it is, and stays in the ledger for the next sweep. While a record cannot be read,
// any place may be the one that it names, so none is swept.

import type { Reporter } from "../protocol/reporter.ts";
import type { RuntimeKind } from "../protocol/terminal.ts";
import { Bounds } from "../runtime/bounds.ts";
import {
  isConfined,
  kindFor,
  machineOf,
  type ProviderKind,
  type RuntimeRecord,
  runsConfined,
} from "../runtime/kinds.ts";
import type { FoundPlace, PlaceRequest, Provider, ProviderContext, Site, Sweep } from "../runtime/provider.ts";
import { lazyProviders, type Providers } from "../runtime/providers.ts";
import { withoutServerKeys } from "../settings/environment.ts";
import type { Settings } from "../settings/settings.ts";
import { type KeyRecord, Ledger } from "./ledger.ts";
import { type Claim, type Hold, Place, type PlaceHandover } from "./place.ts";
import { Pool, type PoolOptions, STOPPED, tooManyContainers } from "./pool.ts";
import { Spares } from "./spares.ts";

type Circumstances = Pick<ProviderContext, "settings" | "cwd" | "followsCallers"> & {
  env: NodeJS.ProcessEnv;
  bounds?: Bounds;
};

export class Places {
  readonly provider: Providers;
  /** The kind that the operator chose, or else this host. */
  readonly defaultKind: RuntimeKind;
  readonly ledger: Ledger;
  readonly bounds: Bounds;
  readonly #limits: Settings["containers"];
  readonly #log: Reporter | undefined;
  readonly #pools: Pool[] = [];
  readonly #spares: Spares;
  readonly #claimed = new Set<Place>();
  /** The confined places that belong to no pool. Together they have the same limit as one pool. */
  readonly #ofSessions = new Set<Place>();
  /** The places that sessions of an earlier run had: confined ones by their machine, others by their handover's `id`. */
  readonly #reclaimed = new Map<string, Place>();
  /** The records that could not be read, in words for the log. */
  readonly #unreadable: string[] = [];
  /** The machines of the places that pools had in an earlier run, or on another server. */
  readonly #pooled = new Set<string>();
  readonly #stopping = new AbortController();

  constructor({ settings, cwd, env, followsCallers, bounds = new Bounds() }: Circumstances, log?: Reporter) {
    this.bounds = bounds;
    this.ledger = new Ledger(settings.home);
    this.ledger.on("placeRemoved", (container, reason) => log?.info({ container, reason }, "container removed"));
    const context = { settings, cwd, followsCallers, owner: this.ledger, stopping: this.#stopping.signal };
    this.provider = lazyProviders({ ...context, env: withoutServerKeys(env) });
    this.defaultKind = settings.runtime ?? "local";
    this.#limits = settings.containers;
    this.#log = log;
    this.#spares = new Spares({
      // What a request for a container gets, also on a server whose default is this host.
      kind: kindFor({ image: "any" }, settings.warmPool.runtime ?? this.defaultKind),
      request: { image: settings.warmPool.image, oci_runtime: settings.ociRuntime },
      size: settings.warmPool.size,
      limit: Math.min(settings.containers.max, settings.maxSessions),
      countInUse: () => [...this.#claimed].filter(({ record }) => record && runsConfined(record)).length,
      providers: this.provider,
      bounds,
      log,
    });
  }

  /** Makes a new place, which is removed when its last claim is released. */
  async create(kind: ProviderKind, request: PlaceRequest): Promise<Hold> {
    if (isConfined(kind) && this.#ofSessions.size >= this.#limits.max) throw tooManyContainers(this.#limits.max);
    const place = this.#newPlace();
    if (isConfined(kind)) this.#ofSessions.add(place);
    return place.hold(() => this.#spares.supply(kind, request));
  }

  /** Claims a place that `create` made in an earlier run, without reaching it. With a handover, it keeps its processes. */
  reclaim(record: RuntimeRecord, handover?: PlaceHandover): Claim {
    const key = runsConfined(record) ? machineOf(record) : handover?.id;
    const place = this.#reclaimed.get(key ?? "") ?? this.#newPlace(record, handover);
    if (key !== undefined) this.#reclaimed.set(key, place);
    if (runsConfined(record)) this.#ofSessions.add(place);
    return place.claim();
  }

  /** Notes a record that cannot be read. It may name any place, so no stray is swept. */
  keepStrays(record: string): void {
    this.#unreadable.push(record);
    this.#log?.warn({ record }, "a record cannot be read");
  }

  /** `name` tells this pool's records from those of others. */
  pool(name: string, options?: Partial<PoolOptions>): Pool {
    const parts = { newPlace: this.#newPlace.bind(this), spares: this.#spares, ledger: this.ledger, log: this.#log };
    const pool = new Pool(name, { ...this.#limits, kind: this.defaultKind, ...options }, parts);
    this.#pools.push(pool);
    return pool;
  }

  /** Sweeps strays and opens the pools. Call `reclaim` in this same turn of the event loop, before any site answers. */
  async begin(): Promise<void> {
    for (const path of this.ledger.unreadableKeys()) this.keepStrays(path);
    for (const { runtime } of this.ledger.keys()) this.#pooled.add(machineOf(runtime));
    const swept = this.#sweepStrays();
    // Until the sweep is over, the spares of an earlier run may be taking up the room.
    const stocked = swept.finally(() => this.#spares.begin());
    await Promise.all([stocked, ...this.#pools.map((pool) => pool.begin())]);
  }

  /** The site that this server has in common with its replicas. */
  async sharedSite(): Promise<string> {
    const provider: Provider = await this.provider(this.defaultKind);
    const site = await provider.site?.();
    if (site) this.ledger.addSite(site);
    return site?.host ?? "";
  }

  /** Takes up a pool's place from another server. */
  takeUp(pool: string, record: KeyRecord): void {
    this.#pooled.add(machineOf(record.runtime));
    this.#pools.find(({ name }) => name === pool)?.takeUp(record);
  }

  /** Puts this owner's label on the places of former owners, and removes the places that no record names. */
  async finishTakeover(): Promise<void> {
    const { formerOwners } = this.ledger;
    if (formerOwners.length === 0) return;
    const provider: Provider = await this.provider(this.defaultKind);
    await provider.takeOver?.(await this.sharedSite(), formerOwners);
    await this.#sweepStrays();
    for (const owner of formerOwners) this.ledger.removeFormerOwner(owner);
    await Promise.all(this.#pools.map((pool) => pool.begin()));
  }

  async saveAgain(): Promise<void> {
    this.ledger.saveIfMissing();
    for (const pool of this.#pools) pool.saveIfMissing();
  }

  isIdle(): boolean {
    return this.#pools.every((pool) => pool.isIdle);
  }

  /** Cancels the places that are starting. A pod may take minutes to start, and the server's end must not wait. */
  cancelStarts(): void {
    this.#stopping.abort();
  }

  /** A `stop` removes every place of this state directory. A `shutdown` leaves those in use for the next run. */
  async end(ending: "stop" | "shutdown"): Promise<void> {
    const keyed = ending === "stop" ? this.ledger.keys().map(({ runtime }) => machineOf(runtime)) : [];
    await Promise.allSettled([this.#spares.end(), ...this.#pools.map((pool) => pool.end(ending))]);
    if (ending !== "stop") return;
    // A place that is being restored has its container restarted, and its removal waits for that. The sweep would not.
    await Promise.allSettled([...this.#ofSessions].map(({ removal }) => removal));
    this.ledger.removeAllKeys();
    await this.#sweep(() => false, { reason: STOPPED, recorded: [...keyed, ...this.#reclaimed.keys()] });
  }

  #newPlace(record?: RuntimeRecord, handover?: PlaceHandover): Place {
    const place = new Place(this.provider, record, handover);
    this.#claimed.add(place);
    place.onGone = (): void => {
      this.#claimed.delete(place);
      this.#ofSessions.delete(place);
      this.#spares.refillSoon();
    };
    return place;
  }

  #isInDoubt({ record }: FoundPlace): boolean {
    const unreadable = this.#unreadable;
    if (unreadable.length === 0) return false;
    this.#log?.warn({ container: record.container, unreadable }, "a container is kept, as a record cannot be read");
    return true;
  }

  #sweepStrays(): Promise<void> {
    const { run, usedHosts } = this.ledger;
    const isWanted = (found: FoundPlace): boolean =>
      found.run === run || [this.#pooled, this.#reclaimed].some((kept) => kept.has(machineOf(found.record)));
    return this.#sweep(
      (found) => isWanted(found) || this.#isInDoubt(found),
      { reason: "an earlier server left it, and no record names it" },
      ({ host }) => usedHosts.has(host),
    );
  }

  async #sweep(
    isWanted: (found: FoundPlace) => boolean,
    sweep: Sweep,
    isInUse?: (site: Site) => boolean,
  ): Promise<void> {
    const sweeps = this.ledger.sites.map(async (site) => {
      const left = await (await this.provider(site.kind)).sweep?.(site.host, isWanted, sweep);
      if (left === 0 && !isInUse?.(site)) this.ledger.removeSite(site);
    });
    // One engine that is gone must not cut the others short.
    await Promise.allSettled(sweeps);
    await Promise.all(sweeps);
  }
}
