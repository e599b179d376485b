// Servers that make pods in one namespace and share a Redis are replicas of each other. A session lives in one of them,
// since that holds its streams. Each replica renews a lease in Redis, and keeps a copy of its records there. When a lease
// runs out, the first replica to notice inherits all those records, and puts its own label on the pods.
//
// A replica that only seemed dead may come back. It finds that it has been succeeded, and ends. Until then the label
// protects the pods: a server reads it before it opens a shell in one again, and before it removes one.

import { randomBytes } from "node:crypto";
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
import { SessionKeys } from "../redis/keys.ts";
import { RedisLink } from "../redis/link.ts";
import { Directory, type Member, type Whereabouts, wasSucceeded } from "./directory.ts";
import { Estate, type Holders, type Holding } from "./estate.ts";
import type { Subject } from "./homes.ts";

const BEAT_MS = 1000;
const RETRY_MS = 10_000;
const ENTRIES_PER_WRITE = 500;
/** What a state directory knows of sessions and places. */
const RECORDS = ["sessions", "execute", "containers", "owner.json"];

type Host = Holders & { lifecycle: Lifecycle };

/** A sidecar is one user's, and so has no replicas. */
export function isReplica({ settings, deployment }: { settings: Settings; deployment?: Deployment }): boolean {
  return deployment !== undefined && settings.redisUrl !== undefined && canChangeOwner(settings.runtime);
}

/** Comes before the state directory is read. One whose sessions another replica has taken over begins anew. */
export async function forgetIfSucceeded({ home, redisUrl = "" }: Settings, log: Reporter): Promise<void> {
  const link = new RedisLink(redisUrl, log);
  // The link alone would not keep the process from ending.
  const busy = setInterval(() => {}, BEAT_MS);
  try {
    const redis = await link.current();
    // Without Redis, the first beat will tell.
    if (!redis || !(await wasSucceeded(redis, new Ledger(home).id).catch(() => false))) return;
    log.warn({}, "another replica has taken over this one's sessions, so it starts with none");
    for (const name of RECORDS) rmSync(join(home, name), { recursive: true, force: true });
  } finally {
    clearInterval(busy);
    await link.close();
  }
}

/** This server as one of the replicas. */
export class Replicas {
  readonly token = randomBytes(32).toString("base64url");
  readonly #link: RedisLink;
  readonly #server: Host;
  readonly #estate: Estate;
  /** The keys whose latest change Redis may not have. */
  readonly #unsent = new Set<string>();
  /** Each aborts when that replica is no member any more. */
  readonly #departures = new Map<string, AbortController>();
  readonly #ending = new AbortController();
  /** Only while Redis is connected. */
  #directory: Directory | undefined;
  #renewedAt = Number.NEGATIVE_INFINITY;
  #isFlushDue = false;

  constructor(link: RedisLink, server: Host) {
    this.#link = link;
    this.#server = server;
    this.#estate = new Estate(server, (key) => this.#noteChange(key));
  }

  get id(): string {
    return this.#server.places.ledger.id;
  }

  /** False while Redis is away, or refuses to renew it. */
  get hasLease(): boolean {
    return this.#directory !== undefined;
  }

  begin(url: string): void {
    this.#estate.begin();
    void this.#repeat("this replica has no lease", BEAT_MS, () => this.#keepLease(url));
    void this.#repeat("pods were not taken over", RETRY_MS, () => this.#keepSucceeding());
  }

  /** The others then take over at once, without waiting for the lease to run out. */
  async end(): Promise<void> {
    this.#ending.abort();
    const directory = this.#directory;
    await this.#flush();
    await directory?.leave().catch(() => {});
  }

  /** `here` also stands for a thing that no replica has. */
  async find({ keys, claims = false }: Subject): Promise<Exclude<Whereabouts, "nowhere"> | "here"> {
    const directory = this.#directory;
    // After a long stall it may have been succeeded, and the next beat will tell. Without Redis, nothing would.
    const isInDoubt = directory && performance.now() - this.#renewedAt > LIMITS.replicaLeaseMs;
    if (isInDoubt) return "wait";
    if (keys.some((key) => this.#estate.held.has(key))) return "here";
    const found = (await directory?.find(keys, claims).catch(() => undefined)) ?? "wait";
    return found === "nowhere" || (found !== "wait" && found.id === this.id) ? "here" : found;
  }

  /** Undefined until all of them can be asked. */
  async members(): Promise<Member[] | undefined> {
    return this.#directory?.members().catch(() => undefined);
  }

  /** A replica whose machine is gone closes no connection, so a call that was passed on needs this to end. */
  departureOf({ id }: Member): AbortSignal {
    const departure = this.#departures.get(id) ?? new AbortController();
    this.#departures.set(id, departure);
    return departure.signal;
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

  /** Beats for as long as one connection lasts. */
  async #keepLease(url: string): Promise<void> {
    const { places, lifecycle, log } = this.#server;
    const site = await places.sharedSite();
    const { redis, lost } = await this.#link.next(this.#ending.signal);
    const signal = AbortSignal.any([lost, this.#ending.signal]);
    const directory = new Directory(redis, site, { id: this.id, url, token: this.token });
    try {
      while (!signal.aborted) {
        const sentAt = performance.now();
        const sentRecords = this.#estate.held.size - this.#unsent.size;
        const beat = await directory.beat();
        if (!beat) {
          log.error({}, "another replica has taken over this one's sessions, so it ends");
          process.exitCode = 1;
          return void lifecycle.end("shutdown");
        }
        // A Redis that has restarted may have an old copy, or none. A full one may have evicted its copy.
        const isStale = beat.isNew || !this.#directory || beat.records < sentRecords;
        if (isStale) for (const key of this.#estate.held.keys()) this.#unsent.add(key);
        this.#directory = directory;
        this.#renewedAt = sentAt;
        this.#noteMembers(beat.members);
        await this.#takeUp(beat.bequest, redis);
        await this.#flush();
        await delay(BEAT_MS, undefined, { signal, ref: false });
      }
    } finally {
      if (!this.#ending.signal.aborted) this.#directory = undefined;
    }
  }

  /** A replica that is ending leaves its bequest to its own heir. */
  async #takeUp(bequest: [key: string, record: string][], redis: Redis): Promise<void> {
    const fresh = bequest.filter(([key]) => !this.#estate.held.has(key) && !this.#unsent.has(key));
    if (fresh.length > 0 && !this.#server.lifecycle.ending) {
      const holdings = fresh.map(([key, record]): [string, Holding] => [key, JSON.parse(record) ?? {}]);
      const ids = holdings.flatMap(([, { terminal, execute }]) => (terminal ?? execute)?.id ?? []);
      // Listeners count on event numbers that only rise.
      const mirrors = await Promise.all(
        ids.map(async (id) => [id, await new SessionKeys(redis, id).describe()] as const),
      );
      const mirrorOf = new Map(mirrors);
      this.#estate.takeUp(holdings, ({ id }) => mirrorOf.get(id)?.seq ?? 0);
    }
    for (const [key] of bequest) if (this.#estate.held.has(key)) this.#unsent.add(key);
  }

  async #keepSucceeding(): Promise<void> {
    if (!this.#server.lifecycle.ending) await this.#server.places.succeed();
  }

  #noteMembers(members: string[]): void {
    for (const [id, departure] of this.#departures) {
      if (members.includes(id)) continue;
      this.#departures.delete(id);
      departure.abort(new Error("it has been succeeded"));
    }
  }

  /** The change is on its way before any reply can tell of it. */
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
      const write = directory.write(batch.map((key) => [key, this.#estate.held.get(key)])).catch(() => false);
      writes.push(
        write.then((isWritten) => {
          if (!isWritten) for (const key of batch) this.#unsent.add(key);
        }),
      );
    }
    await Promise.all(writes);
  }
}
