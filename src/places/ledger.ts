import { createHash, randomBytes, randomUUID } from "node:crypto";
import { EventEmitter } from "node:events";
import { existsSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { ProviderKind, RuntimeRecord } from "../runtime/kinds.ts";
import type { Owner, Site } from "../runtime/provider.ts";
import { namesIn, readRecord, writeRecord } from "../settings/record-file.ts";

const VERSION = 1;
const SET_ASIDE = ".unreadable";

interface OwnerRecord {
  owner: string;
  engines: string[];
  certificates?: Record<string, string | undefined>;
  /** A site that has no entry is a Docker engine. */
  kinds?: Record<string, ProviderKind>;
  /** Version 1's name for `formerOwners`. */
  predecessors?: readonly string[];
}

export interface KeyRecord {
  key: string;
  runtime: RuntimeRecord;
}

interface LedgerEvents {
  saved: [pool: string, record: KeyRecord];
  removed: [pool: string, key: string];
  /** No place bears this former owner's label any more. */
  formerOwnerRemoved: [owner: string];
  placeRemoved: [container: string, reason: string | undefined];
}

/**
 * What a state directory has on disk about its places. `owner.json` holds the label that they bear and the sites that
 * may have some. `containers/<pool>/<hash>.json` says which place belongs to one key of a pool.
 */
export class Ledger extends EventEmitter<LedgerEvents> implements Owner {
  readonly run = randomUUID();
  /** The sites at which this process has made places. */
  readonly usedHosts = new Set<string>();
  readonly #ownerPath: string;
  readonly #pools: string;
  #loaded: OwnerRecord | undefined;

  constructor(home: string) {
    super();
    this.#ownerPath = join(home, "owner.json");
    this.#pools = join(home, "containers");
  }

  get id(): string {
    return this.#record.owner;
  }

  get formerOwners(): readonly string[] {
    return this.#record.predecessors ?? [];
  }

  /** Writes `id` to disk now. Otherwise it is written when the first place is made. */
  keep(): void {
    this.#save({});
  }

  addFormerOwner(owner: string): void {
    this.#save({ predecessors: [...new Set([...this.formerOwners, owner])] });
  }

  removeFormerOwner(owner: string): void {
    this.#save({ predecessors: this.formerOwners.filter((other) => other !== owner) });
    this.emit("formerOwnerRemoved", owner);
  }

  get sites(): Site[] {
    const { engines, certificates, kinds } = this.#record;
    return engines.map((host) => ({ kind: kinds?.[host] ?? "docker", host, certificates: certificates?.[host] }));
  }

  addSite(site: Site): void {
    this.usedHosts.add(site.host);
    if (this.sites.some(({ host, certificates }) => host === site.host && certificates === site.certificates)) return;
    this.#saveSites([...this.sites.filter(({ host }) => host !== site.host), site]);
  }

  noteRemoval(container: string, reason: string | undefined): void {
    this.emit("placeRemoved", container, reason);
  }

  removeSite(site: Site): void {
    this.#saveSites(this.sites.filter(({ host }) => host !== site.host));
  }

  pools(): string[] {
    return namesIn(this.#pools);
  }

  /** The keys of one pool, or of all, whether or not this server has opened them. */
  keys(pool?: string): KeyRecord[] {
    if (pool === undefined) return this.pools().flatMap((name) => this.keys(name));
    const names = namesIn(join(this.#pools, pool)).filter((name) => name.endsWith(".json"));
    return names.flatMap((name) => readRecord<KeyRecord>(join(this.#pools, pool, name), VERSION) ?? []);
  }

  /** The paths of the pools' records that are damaged or of another version. */
  unreadableKeys(): string[] {
    return namesIn(this.#pools)
      .flatMap((pool) => namesIn(join(this.#pools, pool)).map((name) => join(this.#pools, pool, name)))
      .filter((path) => path.endsWith(SET_ASIDE) || (path.endsWith(".json") && !readRecord(path, VERSION)));
  }

  saveKey(pool: string, record: KeyRecord): void {
    const path = this.#pathOf(pool, record.key);
    // An unreadable record is set aside, since it is all that keeps the key's earlier place from being swept.
    if (existsSync(path) && !readRecord(path, VERSION)) renameSync(path, path + SET_ASIDE);
    writeRecord(path, VERSION, record);
    this.emit("saved", pool, record);
  }

  saveKeyIfMissing(pool: string, record: KeyRecord): void {
    if (!existsSync(this.#pathOf(pool, record.key))) this.saveKey(pool, record);
  }

  /** Writes `owner.json` again if it has been deleted. With another label, the next server would disown every place. */
  saveIfMissing(): void {
    if (this.sites.length > 0 && !existsSync(this.#ownerPath)) this.#save({});
  }

  removeKey(pool: string, key: string): void {
    rmSync(this.#pathOf(pool, key), { force: true });
    this.emit("removed", pool, key);
  }

  removeAllKeys(): void {
    rmSync(this.#pools, { recursive: true, force: true });
  }

  get #record(): OwnerRecord {
    this.#loaded ??= readRecord(this.#ownerPath, VERSION) ?? { owner: randomBytes(8).toString("hex"), engines: [] };
    return this.#loaded;
  }

  #saveSites(sites: Site[]): void {
    this.#save({
      engines: sites.map(({ host }) => host),
      certificates: Object.fromEntries(sites.map(({ host, certificates }) => [host, certificates])),
      kinds: Object.fromEntries(sites.map(({ host, kind }) => [host, kind])),
    });
  }

  #save(change: Partial<OwnerRecord>): void {
    const record = { ...this.#record, ...change };
    writeRecord(this.#ownerPath, VERSION, record);
    this.#loaded = record;
  }

  #pathOf(pool: string, key: string): string {
    return join(this.#pools, pool, `${createHash("sha256").update(key).digest("hex")}.json`);
  }
}
