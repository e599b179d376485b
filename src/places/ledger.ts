import { createHash, randomBytes, randomUUID } from "node:crypto";
import { EventEmitter } from "node:events";
import { existsSync, renameSync, rmSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { ProviderKind, RuntimeRecord } from "../runtime/kinds.ts";
import type { Owner, Site } from "../runtime/provider.ts";
import type { Runtime } from "../runtime/runtime.ts";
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

export interface CheckpointRecord {
  name: string;
  /** What the provider knows it by. */
  id: string;
  created_at: number;
  bytes: number;
  /** The id of the call that made it, by which a repeat of that call finds it. */
  call?: string;
}

export interface BoxDetails {
  name: string;
  created_at: number;
  /**
   * `until_removed`: someone has asked for the box or saved a checkpoint of it. `if_written`: it may go when it stops with
   * nothing written in it. `until_stopped`: it was made for a session, and also goes when someone stops its last session.
   */
  lasts: "until_removed" | "if_written" | "until_stopped";
  /** The API that keeps the box, and for whom. */
  pool?: string;
  key?: string;
  sharing?: Runtime["sharing"];
  stopped_at?: number;
  /** It has no place for its files but itself, so it runs on with its processes ended. */
  cannot_stop?: boolean;
  /** Its container was not found when it was to be stopped. */
  is_lost?: boolean;
  /** The disk space of its own files, while it is stopped. */
  bytes?: number;
  checkpoints: CheckpointRecord[];
  /** The directory that was copied into it. Its forks have the same `id`. `backup` describes files that the box has. */
  copy?: { id: string; source: string; backup?: { bytes: number; sha256: string }[] };
  /** The id of the call that made it, by which a repeat of that call finds it. */
  call?: string;
}

export interface BoxRecord extends BoxDetails {
  runtime: RuntimeRecord;
}

/** How a pool's container was stored before it was a box. */
export interface KeyRecord {
  key: string;
  runtime: RuntimeRecord;
}

interface LedgerEvents {
  boxSaved: [BoxRecord];
  boxRemoved: [BoxRecord];
  /** No place bears this former owner's label any more. */
  formerOwnerRemoved: [owner: string];
  placeRemoved: [container: string, reason: string | undefined];
}

/**
 * What a state directory has on disk about its places. `owner.json` holds the label that they bear and the sites that
 * may have some. `boxes/<hash>.json` is the record of one box.
 */
export class Ledger extends EventEmitter<LedgerEvents> implements Owner {
  readonly run = randomUUID();
  /** The sites at which this process has made places. */
  readonly usedHosts = new Set<string>();
  readonly #ownerPath: string;
  readonly #boxes: string;
  readonly #copies: string;
  readonly #pools: string;
  #loaded: OwnerRecord | undefined;

  constructor(home: string) {
    super();
    this.#ownerPath = join(home, "owner.json");
    this.#boxes = join(home, "boxes");
    this.#copies = join(home, "copies");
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

  boxes(): BoxRecord[] {
    return pathsIn(this.#boxes).flatMap((path) => (path.endsWith(".json") && readBox(path)) || []);
  }

  hasBox(name: string): boolean {
    return existsSync(this.#pathOf(name));
  }

  saveBox(record: BoxRecord): void {
    const path = this.#pathOf(record.name);
    // An unreadable record is set aside, since it is all that keeps the earlier box of that name from being swept.
    if (existsSync(path) && !readBox(path)) renameSync(path, path + SET_ASIDE);
    writeRecord(path, VERSION, record);
    this.emit("boxSaved", record);
  }

  removeBox(record: BoxRecord): void {
    rmSync(this.#pathOf(record.name), { force: true });
    this.emit("boxRemoved", record);
  }

  /** The records in `containers/`, each with the function that removes it once its box is saved. */
  keyRecords(): { pool: string; record: KeyRecord; remove(): void }[] {
    return this.#keyPaths.flatMap((path) => {
      const record = path.endsWith(".json") && readRecord<KeyRecord>(path, VERSION);
      return record ? { pool: basename(dirname(path)), record, remove: () => rmSync(path, { force: true }) } : [];
    });
  }

  /** The paths of the records that are damaged or of another version. */
  unreadableRecords(): string[] {
    return [...pathsIn(this.#boxes), ...this.#keyPaths].filter(
      (path) => path.endsWith(SET_ASIDE) || (path.endsWith(".json") && !readBox(path)),
    );
  }

  /** Holds what a copied directory was like at first. */
  copyDirectory(id: string): string {
    return join(this.#copies, id);
  }

  copyIds(): string[] {
    return namesIn(this.#copies);
  }

  /** Writes `owner.json` again if it has been deleted. With another label, the next server would disown every place. */
  saveIfMissing(): void {
    if (this.sites.length > 0 && !existsSync(this.#ownerPath)) this.#save({});
  }

  get #keyPaths(): string[] {
    return pathsIn(this.#pools).flatMap(pathsIn);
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

  /** A hash keeps apart names that differ only in case, on any file system. */
  #pathOf(name: string): string {
    return join(this.#boxes, `${createHash("sha256").update(name).digest("hex").slice(0, 32)}.json`);
  }
}

function pathsIn(directory: string): string[] {
  return namesIn(directory).map((name) => join(directory, name));
}

function readBox(path: string): BoxRecord | undefined {
  const record = readRecord<BoxRecord>(path, VERSION);
  return record?.runtime && record;
}
