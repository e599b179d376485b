// A container holds someone's work, so it must outlive a crash of the server, and yet none may be left behind for good.
// `Places` is where every place comes from, so it knows which are still needed: those that this run made, and those that a
// box's record names. A starting server sweeps away the rest of its own. A site that cannot be reached is left as it is,
// and stays in the ledger for the next sweep. While a record cannot be read, any container or checkpoint may be the one
// that it names, so none is swept.

import { rmSync } from "node:fs";
import type { Reporter } from "../protocol/reporter.ts";
import type { RuntimeKind } from "../protocol/terminal.ts";
import { Bounds } from "../runtime/bounds.ts";
import {
  isConfined,
  kindFor,
  machineOf,
  type ProviderKind,
  providerOf,
  type RuntimeRecord,
  runsConfined,
} from "../runtime/kinds.ts";
import type { FoundPlace, PlaceRequest, Provider, ProviderContext, Site } from "../runtime/provider.ts";
import { lazyProviders, type Providers } from "../runtime/providers.ts";
import { withoutServerKeys } from "../settings/environment.ts";
import { Boxes, SERVER_STOPPED } from "./boxes.ts";
import { BoxCheckpoints } from "./checkpoints.ts";
import { Ledger } from "./ledger.ts";
import { type Claim, type Hold, Place, type PlaceHandover } from "./place.ts";
import { Pool, type PoolOptions } from "./pool.ts";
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
  readonly boxes: Boxes;
  readonly checkpoints: BoxCheckpoints;
  readonly #log: Reporter | undefined;
  readonly #spares: Spares;
  /** The places that sessions of an earlier run had and that are no boxes, by their handover's `id`. */
  readonly #reclaimed = new Map<string, Place>();
  /** The records that could not be read, in words for the log. */
  readonly #unreadable: string[] = [];
  readonly #stopping = new AbortController();

  constructor({ settings, cwd, env, followsCallers, bounds = new Bounds() }: Circumstances, log?: Reporter) {
    this.bounds = bounds;
    this.ledger = new Ledger(settings.home);
    this.ledger.on("placeRemoved", (container, reason) => log?.info({ container, reason }, "container removed"));
    const context = { settings, cwd, followsCallers, owner: this.ledger, stopping: this.#stopping.signal };
    this.provider = lazyProviders({ ...context, env: withoutServerKeys(env) });
    this.defaultKind = settings.runtime ?? "local";
    this.#log = log;
    this.#spares = new Spares({
      // What a request for a container gets, also on a server whose default is this host.
      kind: kindFor({ image: "any" }, settings.warmPool.runtime ?? this.defaultKind),
      request: { image: settings.warmPool.image, oci_runtime: settings.ociRuntime },
      size: settings.warmPool.size,
      limit: Math.min(settings.containers.max, settings.maxSessions),
      countInUse: () => this.boxes.list().filter(({ isRunning }) => isRunning).length,
      providers: this.provider,
      bounds,
      log,
    });
    const sweepCheckpoints = (record: RuntimeRecord): Promise<void> =>
      this.sweepCheckpoints({ kind: providerOf(record), host: record.engine ?? "" });
    const parts = { providers: this.provider, ledger: this.ledger, limits: settings.containers, log };
    this.boxes = new Boxes({ ...parts, spares: this.#spares, bounds, sweepCheckpoints });
    this.checkpoints = new BoxCheckpoints(this.boxes, this.provider, settings.containers);
  }

  /** Makes a new place for a session. If it is a box, it goes when someone stops its last session. */
  async create(kind: ProviderKind, request: PlaceRequest): Promise<Hold> {
    const place = isConfined(kind) ? this.boxes.add({ lasts: "until_stopped" }) : new Place(this.provider);
    return place.hold(() => this.#spares.supply(kind, request));
  }

  /** Claims the place of a session of an earlier run, without reaching it. With a handover, it keeps its processes. */
  reclaim({ runtime, box }: { runtime: RuntimeRecord; box?: string }, handover?: PlaceHandover): Claim {
    if (runsConfined(runtime)) return this.boxes.reclaim(box, runtime, handover);
    const place = (handover && this.#reclaimed.get(handover.id)) ?? new Place(this.provider, runtime, handover);
    if (handover) this.#reclaimed.set(handover.id, place);
    return place.claim();
  }

  /** Notes a record that cannot be read. It may name any place, so no stray is swept. */
  keepStrays(record: string): void {
    this.#unreadable.push(record);
    this.#log?.warn({ record }, "a record cannot be read");
  }

  /** `name` tells this pool's records from those of others. */
  pool(name: string, options?: Partial<PoolOptions>): Pool {
    const parts = { boxes: this.boxes, providers: this.provider, spares: this.#spares, log: this.#log };
    return new Pool(name, { kind: this.defaultKind, ...options }, parts);
  }

  /** Sweeps strays and looks after the boxes. Call `reclaim` in this same turn of the event loop. */
  async begin(): Promise<void> {
    for (const path of this.ledger.unreadableRecords()) this.keepStrays(path);
    this.#sweepCopies();
    await Promise.resolve();
    const swept = this.#sweepStrays();
    // Until the sweep is over, the spares of an earlier run may be taking up the room.
    const stocked = swept.finally(() => this.#spares.begin());
    await Promise.all([stocked, this.boxes.begin()]);
  }

  /** The site that this server has in common with its replicas. */
  async sharedSite(): Promise<string> {
    const provider: Provider = await this.provider(this.defaultKind);
    const site = await provider.site?.();
    if (site) this.ledger.addSite(site);
    return site?.host ?? "";
  }

  /** Puts this owner's label on the places of former owners, and removes the places that no record names. */
  async finishTakeover(): Promise<void> {
    const { formerOwners } = this.ledger;
    if (formerOwners.length === 0) return;
    const provider: Provider = await this.provider(this.defaultKind);
    await provider.takeOver?.(await this.sharedSite(), formerOwners);
    await this.#sweepStrays();
    for (const owner of formerOwners) this.ledger.removeFormerOwner(owner);
    await this.boxes.begin();
  }

  async saveAgain(): Promise<void> {
    this.ledger.saveIfMissing();
    this.boxes.saveIfMissing();
  }

  /** The sessions' boxes are left out: the registry knows whether its sessions would survive. */
  isIdle(): boolean {
    return this.boxes.list().every(({ details, claims }) => details.pool === undefined || claims === 0);
  }

  /** Cancels the places that are starting. A pod may take minutes to start, and the server's end must not wait. */
  cancelStarts(): void {
    this.#stopping.abort();
  }

  /** A `stop` stops every box, and removes every other container. A `shutdown` leaves the boxes as they are. */
  async end(ending: "stop" | "shutdown"): Promise<void> {
    await Promise.allSettled([this.#spares.end(), this.boxes.end(ending)]);
    if (ending === "stop") await this.#sweep(() => false, SERVER_STOPPED);
  }

  /** Removes the checkpoints at a site that no box needs any more. */
  async sweepCheckpoints(site: Site): Promise<void> {
    if (this.#unreadable.length === 0) await this.checkpoints.sweep(site);
  }

  #sweepCopies(): void {
    if (this.#unreadable.length > 0) return;
    const named = this.boxes.list().map(({ details }) => details.copy?.id);
    for (const id of this.ledger.copyIds())
      if (!named.includes(id)) rmSync(this.ledger.copyDirectory(id), { recursive: true, force: true });
  }

  #isInDoubt({ record }: FoundPlace): boolean {
    const unreadable = this.#unreadable;
    if (unreadable.length === 0) return false;
    this.#log?.warn({ container: record.container, unreadable }, "a container is kept, as a record cannot be read");
    return true;
  }

  #sweepStrays(): Promise<void> {
    const { run, usedHosts } = this.ledger;
    const reason = "an earlier server left it, and no record names it";
    return this.#sweep((found) => found.run === run, reason, usedHosts);
  }

  /** Removes the containers that are no box's and that `isNew` does not pick. A site with none left is forgotten. */
  async #sweep(isNew: (found: FoundPlace) => boolean, reason: string, usedHosts?: ReadonlySet<string>): Promise<void> {
    const records = (): RuntimeRecord[] => this.boxes.list().map(({ saved }) => saved.runtime);
    const isWanted = (found: FoundPlace): boolean =>
      isNew(found) ||
      records().some((record) => machineOf(record) === machineOf(found.record)) ||
      this.#isInDoubt(found);
    const sweeps = this.ledger.sites.map(async (site) => {
      const left = await (await this.provider(site.kind)).sweep?.(site.host, isWanted, { reason });
      await this.sweepCheckpoints(site);
      const isInUse = usedHosts?.has(site.host) || records().some(({ engine }) => engine === site.host);
      if (left === 0 && !isInUse) this.ledger.removeSite(site);
    });
    // One engine that is gone must not cut the others short.
    await Promise.allSettled(sweeps);
    await Promise.all(sweeps);
  }
}
