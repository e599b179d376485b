import { networkInterfaces } from "node:os";
import { setTimeout as delay, setImmediate as nextTurn } from "node:timers/promises";
import type { FastifyRequest } from "fastify";
import type { Logger } from "pino";
import type { ExecuteSession, ExecuteSessions } from "../../jobs/execute/sessions.ts";
import type { Gap } from "../../log/events.ts";
import type { Places } from "../../places/places.ts";
import { succeeds } from "../../protocol/attempt.ts";
import { TagentError } from "../../protocol/errors.ts";
import type { Registry } from "../../sessions/registry.ts";
import type { StoredSession } from "../../sessions/store.ts";
import type { Deployment } from "../../settings/deployment.ts";
import type { Settings } from "../../settings/settings.ts";
import type { Lifecycle, Tenant } from "../lifecycle.ts";
import { Peers } from "../peers/peers.ts";
import { isReplica, Replicas } from "../replicas/replicas.ts";
import type { StreamMessage } from "../streams/messages.ts";
import { SessionKeys, type SessionListing, type SharedSession } from "./keys.ts";
import { RedisLink } from "./link.ts";
import { RedisPublisher } from "./publisher.ts";
import { Replay } from "./replay.ts";

/** The longest wait for Redis in a request that can be answered without Redis. */
const OPTIONAL_WAIT_MS = 1000;

interface OwnServer {
  settings: Settings;
  deployment: Deployment | undefined;
  log: Logger;
  places: Places;
  lifecycle: Lifecycle;
  registry: Registry;
  executeSessions: ExecuteSessions;
  url: string;
}

/** Joins the servers that share one Redis. It publishes this server's sessions there, and looks up other servers' sessions. */
export class Cluster implements Tenant {
  readonly peers = new Peers();
  /** Undefined unless this server is a replica. */
  readonly replicas: Replicas | undefined;
  readonly #redisUrl: string;
  readonly #server: OwnServer;
  readonly #link: RedisLink;
  readonly #publisher: RedisPublisher;
  #replay: Replay | undefined;
  #url = "";

  constructor(redisUrl: string, server: OwnServer) {
    this.#redisUrl = redisUrl;
    this.#server = server;
    this.#link = new RedisLink(redisUrl, server.log);
    this.#publisher = new RedisPublisher(this.#link, server.log);
    this.replicas = isReplica(server) ? new Replicas(this.#link, this.peers, server) : undefined;
  }

  async begin(): Promise<void> {
    const { registry, executeSessions } = this.#server;
    this.#url = advertisedUrl(this.#server);
    this.replicas?.begin(this.#url);
    registry.on("session", (session) => this.#mirrorTerminal(session));
    executeSessions.on("changed", (session) => this.#mirrorExecute(session));
    for (const session of executeSessions.list()) {
      if (executeSessions.find(session.id)) this.#mirrorExecute(session);
      await nextTurn();
    }
  }

  async end(): Promise<void> {
    await this.#publisher.close();
    await this.replicas?.end();
    await Promise.all([this.#link.close(), this.#replay?.close()]);
  }

  async isHealthy(): Promise<boolean> {
    const ping = this.#link.current().then((redis) => redis?.ping());
    const answer = await Promise.race([ping.catch(() => undefined), delay(OPTIONAL_WAIT_MS)]);
    return answer !== undefined && !this.#publisher.isRefused && this.replicas?.hasLease !== false;
  }

  /** Call this before a new session's id is handed out, since the caller's next request may reach another server. */
  async announce(id: string): Promise<void> {
    await Promise.race([this.#publisher.announce(id), delay(OPTIONAL_WAIT_MS)]);
  }

  /** Deletes a session's output from Redis. */
  async purge(id: string): Promise<void> {
    this.#publisher.remove(id);
    const redis = await this.#link.current();
    if (redis && (await succeeds(new SessionKeys(redis, id).purge()))) return;
    const message = "The session is stopped, but Redis cannot be reached, and may still have its output";
    throw new TagentError("server_unavailable", message, "Nothing was deleted. Purge it again when Redis is back.");
  }

  /** Looks up another server's session. A request that a peer has passed on finds none. */
  async find(id: string, request?: FastifyRequest): Promise<SharedSession | undefined> {
    if (request && this.peers.hasPassedOn(request)) return undefined;
    const redis = await this.#link.current();
    const found = redis ? await new SessionKeys(redis, id).describe().catch(() => null) : null;
    if (found !== null) return found?.kind === "execute" && found.ended ? undefined : found;
    const message = "This server does not have the session, and cannot reach Redis to look for it";
    throw new TagentError("server_unavailable", message, "Check the id, or try again when Redis is back.");
  }

  read(id: string, after: number, signal: AbortSignal): AsyncGenerator<(StreamMessage | Gap)[]> {
    this.#replay ??= new Replay(this.#link, this.#redisUrl, this.#server.log);
    return this.#replay.read(id, after, signal);
  }

  #mirrorTerminal({ record: { id, started_at, runtime }, log, history }: StoredSession): void {
    this.#publisher.add({
      id,
      log,
      history,
      listing: () => this.#listing({ kind: "terminal", started_at, container: runtime.container }),
      hasEnded: () => this.#server.lifecycle.ending !== "shutdown" && !this.#server.registry.find(id)?.awaitsRenewal,
    });
  }

  #mirrorExecute(session: ExecuteSession): void {
    const { executeSessions } = this.#server;
    const { id, log, record } = session;
    this.#publisher.add({
      id,
      log,
      listing: () =>
        this.#listing({
          kind: "execute",
          started_at: record.started_at,
          user: session.record.user,
          container: executeSessions.containerOf(session)?.container,
        }),
      hasEnded: () => executeSessions.find(id) !== session,
    });
  }

  #listing(session: Omit<SessionListing, "url" | "token">): SessionListing {
    return { ...session, url: this.#url, token: this.peers.token };
  }
}

/** Where other servers reach this one. A server that listens on every interface gives its first outward IPv4 address. */
function advertisedUrl({ settings, deployment, url }: OwnServer): string {
  if (settings.advertiseUrl) return settings.advertiseUrl.replace(/\/+$/, "");
  if (deployment?.host !== "0.0.0.0" && deployment?.host !== "::") return url;
  const outward = Object.values(networkInterfaces())
    .flat()
    .find((entry) => entry?.family === "IPv4" && !entry.internal);
  return outward ? `http://${outward.address}:${new URL(url).port || 80}` : url;
}
