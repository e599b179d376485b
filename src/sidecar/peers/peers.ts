// Servers that share a Redis are peers, and pass requests on to each other. Each puts its address and a random token in
// Redis, and admits a request that carries its token. A session's listing names the peer that has the session, and the
// replicas' directory names the peers that are replicas.

import { randomBytes } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { Connection, type Request } from "../../client/connection.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { isSameSecret } from "../access.ts";
import { callerGone } from "../http.ts";
import type { Lifecycle } from "../lifecycle.ts";
import { notDelivered, PEER_HEADER, type Peer, passBack, relay } from "./relay.ts";

/** How many times a peer is checked within `LIMITS.ownerSilenceMs`. */
const CHECKS = 5;

declare module "fastify" {
  interface FastifyContextConfig {
    /** Any peer may pass requests on to this route. Only replicas may do so to the other routes. */
    forwardable?: boolean;
  }
}

/** This server's dealings with its peers. */
export class Peers {
  readonly token = randomBytes(32).toString("base64url");
  readonly #passedOn = new WeakSet<FastifyRequest>();
  /** The peers that are being checked, by their tokens. A server has a new token at each start. */
  readonly #watched = new Map<string, { id?: string; loss: AbortController }>();

  /** Lets this server's token stand for its key. Call it before the check of the key is added to `app`. */
  admit(app: FastifyInstance, own: { key: string; lifecycle: Lifecycle; isReplica: boolean }): void {
    app.addHook("onRequest", async (request, reply) => {
      const token = request.headers[PEER_HEADER];
      if (token === undefined) return;
      // The token may be that of an earlier server at this address.
      if (!isSameSecret(String(token), this.token) || own.lifecycle.ending)
        return reply.code(503).header(PEER_HEADER, "elsewhere").send();
      // A proxied port must not learn the token.
      delete request.headers[PEER_HEADER];
      if (own.isReplica || request.routeOptions.config.forwardable) request.headers.authorization = `Bearer ${own.key}`;
      this.#passedOn.add(request);
      return;
    });
  }

  /** Whether a peer has sent the request. It must then not be passed on again, or it could go round in a circle. */
  hasPassedOn(request: FastifyRequest): boolean {
    return this.#passedOn.has(request);
  }

  /** Passes a request on to a `forwardable` route of a peer, with its JSON body but none of the caller's headers. */
  async forward(reply: FastifyReply, to: Peer, path: string): Promise<void> {
    const headers = reply.request.body === undefined ? {} : { "content-type": "application/json" };
    const signal = AbortSignal.any([callerGone(reply), this.lossOf(to)]);
    const answer = await relay(reply.request, to, signal, { url: path, headers });
    if (answer.response.statusCode !== 401) return passBack(answer, reply, signal);
    answer.response.destroy();
    throw notDelivered(to, "another server has that address now");
  }

  /**
   * Aborts when the peer is lost. A frozen process or a dead machine closes no connection, so a request that was passed
   * on would otherwise wait for ever. From the first call on, the peer is checked regularly until it is lost.
   */
  lossOf(peer: Peer): AbortSignal {
    const known = this.#watched.get(peer.token);
    if (known) return known.loss.signal;
    const loss = new AbortController();
    this.#watched.set(peer.token, { id: peer.id, loss });
    loss.signal.addEventListener("abort", () => this.#watched.delete(peer.token));
    void untilSilent(peer, loss.signal).then(() => loss.abort(new Error("it is frozen or gone")));
    return loss.signal;
  }

  /** Counts every replica but these as lost. A replica that is cut off from Redis still answers after its takeover. */
  keepReplicas(ids: readonly string[]): void {
    for (const { id, loss } of this.#watched.values()) {
      if (id !== undefined && !ids.includes(id)) loss.abort(new Error("another replica has taken over from it"));
    }
  }
}

/** Resolves when the peer has not accepted its token for too long, or `signal` aborts. Any status counts as an answer. */
async function untilSilent({ url, token }: Peer, signal: AbortSignal): Promise<void> {
  const timeoutMs = LIMITS.ownerSilenceMs;
  const check: Request = { method: "HEAD", path: "/", headers: { [PEER_HEADER]: token }, timeoutMs };
  for (let answeredAt = performance.now(); !signal.aborted && performance.now() - answeredAt < timeoutMs; ) {
    await delay(timeoutMs / CHECKS, undefined, { ref: false });
    const response = await new Connection(url, undefined).send(check).catch(() => undefined);
    if (response && response.resume().headers[PEER_HEADER] === undefined) answeredAt = performance.now();
  }
}
