// Servers that make pods in one namespace and share a Redis are replicas of each other. A session lives in the replica
// that holds its streams. Each replica renews a lease in Redis, and keeps a copy of its inventory there. When a lease runs
// out, the first replica to notice takes over that whole inventory, and puts its own label on the pods and their claims.
//
// A replica that only seemed dead may come back. It then learns of the takeover, and ends. Until then the label protects
// the pods: a server checks a pod's label before it opens a fresh shell there, and before it removes the pod.

import { rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import type { Redis } from "ioredis";
import { Ledger } from "../../places/ledger.ts";
import { messageOf, TagentError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Reporter } from "../../protocol/reporter.ts";
import { canChangeOwner } from "../../runtime/kinds.ts";
import type { Deployment } from "../../settings/deployment.ts";
import type { Settings } from "../../settings/settings.ts";
import type { Lifecycle } from "../lifecycle.ts";
import type { Peers } from "../peers/peers.ts";
import { SessionKeys } from "../redis/keys.ts";
import { RedisLink } from "../redis/link.ts";
import { Directory, type Member, type Whereabouts, wasTakenOver } from "./directory.ts";
import type { Subject } from "./homes.ts";
import { type Holders, type Holding, Inventory } from "./inventory.ts";

const BEAT_MS = 1000;
const RETRY_MS = 10_000;
const ENTRIES_PER_WRITE = 500;
/** The entries of a state directory that record sessions and places. */
const RECORDS = ["sessions", "execute", "boxes", "copies", "containers", "owner.json"];

type Host = Holders & { lifecycle: Lifecycle };

/** Only `tagent serve` can be a replica. The sidecar that starts by itself belongs to one user. */
export function isReplica({ settings, deployment }: { settings: Settings; deployment?: Deployment }): boolean {
  return deployment !== undefined && settings.redisUrl !== undefined && canChangeOwner(settings.runtime);
}

/** Deletes this server's records if another replica has taken them over. Call it before the state directory is read. */
export async function forgetIfTakenOver({ home, redisUrl = "" }: Settings, log: Reporter): Promise<void> {
  const link = new RedisLink(redisUrl, log);
  // The link's socket is unreferenced, so without a timer the process would exit while it waits for Redis.
  const busy = setInterval(() => {}, BEAT_MS);
  try {
    const redis = await link.current();
    // If Redis is away now, the first beat finds out about a takeover.
    if (!redis || !(await wasTakenOver(redis, new Ledger(home).id).catch(() => false))) return;
    log.warn({}, "another replica has taken over this one's sessions, so it starts with none");
    for (const name of RECORDS) rmSync(join(home, name), { recursive: true, force: true });
  } finally {
    clearInterval(busy);
    await link.close();
  }
}

/** This server as one of the replicas. */
export class Replicas {
  readonly peers: Peers;
  readonly #link: RedisLink;
  readonly #server: Host;
  readonly #inventory: Inventory;
  /** The keys whose latest change Redis may not have. */
  readonly #unsent = new Set<string>();
  readonly #ending = new AbortController();
  /** Only while Redis is connected. */
  #directory: Directory | undefined;
  #renewedAt = Number.NEGATIVE_INFINITY;
  #isFlushDue = false;

  constructor(link: RedisLink, peers: Peers, server: Host) {
    this.peers = peers;
    this.#link = link;
    this.#server = server;
    this.#inventory = new Inventory(server, (key) => this.#noteChange(key));
  }

  get id(): string {
    return this.#server.places.ledger.id;
  }

  /** False while Redis is away, or refuses to renew the lease. */
  get hasLease(): boolean {
    return this.#directory !== undefined;
  }

  begin(url: string): void {
    this.#inventory.begin();
    void this.#repeat("this replica has no lease", BEAT_MS, () => this.#keepLease(url));
    void this.#repeat("pods were not taken over", RETRY_MS, () => this.#finishTakeover());
  }

  /** Gives up the lease, so that another replica takes over at once. */
  async end(): Promise<void> {
    this.#ending.abort();
    const directory = this.#directory;
    await this.#flush();
    await directory?.leave().catch(() => {});
  }

  /** The replica that should answer for a subject. If no replica has the subject, this one answers. */
  async find({ keys, claims = false }: Subject): Promise<Exclude<Whereabouts, "nowhere"> | "here"> {
    const directory = this.#directory;
    // After a long stall, another replica may have taken over. The next beat finds out, so wait for it. While Redis is
    // away no beat comes, so this replica goes on serving its own sessions.
    const isInDoubt = directory && performance.now() - this.#renewedAt > LIMITS.replicaLeaseMs;
    if (isInDoubt) return "wait";
    if (keys.some((key) => this.#inventory.held.has(key))) return "here";
    const found = (await directory?.find(keys, claims).catch(() => undefined)) ?? "wait";
    return found === "nowhere" || (found !== "wait" && found.id === this.id) ? "here" : found;
  }

  /** Whether another replica has this key now. False while Redis is away. */
  async isHeldElsewhere(key: string): Promise<boolean> {
    const holder = await this.#directory?.holderOf(key).catch(() => undefined);
    return holder !== undefined && holder !== this.id;
  }

  /** All replicas. Undefined during a takeover, and while Redis is away. */
  async members(): Promise<Member[] | undefined> {
    return this.#directory?.members().catch(() => undefined);
  }

  whyUnavailable(): TagentError {
    const [reason, hint] = this.#directory
      ? [
          "The replica that has the session does not answer",
          "Check that the replicas reach each other's advertise_url.",
        ]
      : ["This replica is not connected to the others through Redis", "Its log says why."];
    return new TagentError("server_unavailable", reason, `Nothing was done. ${hint}`);
  }

  async #repeat(failure: string, pauseMs: number, work: () => Promise<void>): Promise<void> {
    const { signal } = this.#ending;
    for (let told: string | undefined; !signal.aborted; ) {
      const reason = await work().then(() => undefined, messageOf);
      if (reason !== undefined && reason !== told && !signal.aborted) this.#server.log.warn({ reason }, failure);
      told = reason;
      await delay(reason === undefined ? BEAT_MS : pauseMs, undefined, { signal, ref: false }).catch(() => {});
    }
  }

  /** Renews the lease at every beat, for as long as one connection to Redis lasts. */
  async #keepLease(url: string): Promise<void> {
    const { places, lifecycle, log } = this.#server;
    const site = await places.sharedSite();
    const { redis, lost } = await this.#link.next(this.#ending.signal);
    const signal = AbortSignal.any([lost, this.#ending.signal]);
    const directory = new Directory(redis, site, { id: this.id, url, token: this.peers.token });
    try {
      while (!signal.aborted) {
        const sentAt = performance.now();
        const sentRecords = this.#inventory.held.size - this.#unsent.size;
        const beat = await directory.beat();
        if (!beat) {
          log.error({}, "another replica has taken over this one's sessions, so it ends");
          process.exitCode = 1;
          return void lifecycle.end("shutdown");
        }
        // A Redis that has restarted may have an old copy of the inventory, or none. A full Redis may have evicted it.
        const isStale = beat.isNew || !this.#directory || beat.records < sentRecords;
        if (isStale) for (const key of this.#inventory.held.keys()) this.#unsent.add(key);
        this.#directory = directory;
        this.#renewedAt = sentAt;
        this.peers.keepReplicas(beat.members);
        await this.#takeUp(beat.incoming, redis);
        await this.#flush();
        await delay(BEAT_MS, undefined, { signal, ref: false });
      }
    } finally {
      if (!this.#ending.signal.aborted) this.#directory = undefined;
    }
  }

  /** A replica that is ending takes up nothing. The records stay in Redis for the replica that takes over from it. */
  async #takeUp(incoming: [key: string, record: string][], redis: Redis): Promise<void> {
    const fresh = incoming.filter(([key]) => !this.#inventory.held.has(key) && !this.#unsent.has(key));
    if (fresh.length > 0 && !this.#server.lifecycle.ending) {
      const holdings = fresh.map(([key, record]): [string, Holding] => [key, JSON.parse(record) ?? {}]);
      const ids = holdings.flatMap(([, { terminal, execute }]) => (terminal ?? execute)?.id ?? []);
      // Listeners count on event numbers that only rise.
      const mirrors = await Promise.all(
        ids.map(async (id) => [id, await new SessionKeys(redis, id).describe()] as const),
      );
      const mirrorOf = new Map(mirrors);
      this.#inventory.takeUp(holdings, ({ id }) => mirrorOf.get(id)?.seq ?? 0);
    }
    for (const [key] of incoming) if (this.#inventory.held.has(key)) this.#unsent.add(key);
  }

  async #finishTakeover(): Promise<void> {
    if (!this.#server.lifecycle.ending) await this.#server.places.finishTakeover();
  }

  /** Sends the change to Redis in a microtask, so that it leaves before any reply that mentions it. */
  #noteChange(key: string): void {
    this.#unsent.add(key);
    if (this.#isFlushDue) return;
    this.#isFlushDue = true;
    queueMicrotask(() => {
      this.#isFlushDue = false;
      void this.#flush();
    });
  }

  async #flush(): Promise<void> {
    const directory = this.#directory;
    if (!directory) return;
    const keys = [...this.#unsent];
    this.#unsent.clear();
    const writes: Promise<void>[] = [];
    for (let at = 0; at < keys.length; at += ENTRIES_PER_WRITE) {
      const batch = keys.slice(at, at + ENTRIES_PER_WRITE);
      const write = directory.write(batch.map((key) => [key, this.#inventory.held.get(key)])).catch(() => false);
      writes.push(
        write.then((isWritten) => {
          if (!isWritten) for (const key of batch) this.#unsent.add(key);
        }),
      );
    }
    await Promise.all(writes);
  }
}
