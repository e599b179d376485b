// Passes one request on to another server, WebSockets and uploads included. Nothing is sent until the connection is
// made, so a request that could not be delivered can be tried again elsewhere.

import { once } from "node:events";
import { type IncomingHttpHeaders, type IncomingMessage, request as requestPlain } from "node:http";
import { request as requestTls } from "node:https";
import type { Socket } from "node:net";
import { pipeline } from "node:stream/promises";
import type { FastifyReply, FastifyRequest } from "fastify";
import { lostServer, Unreachable } from "../../client/connection.ts";
import { messageOf } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";

/**
 * In a request, this header carries the peer's token. In a response, it says that the peer did not take the request.
 * Replicas of two versions meet during a rollout, so its name must not change.
 */
export const PEER_HEADER = "tagent-replica";
/** The caller's own credentials never travel to an address that Redis named. */
const KEPT_BACK = /^(authorization|cookie|connection|keep-alive|expect|content-length|transfer-encoding)$/;
const ONE_HOP = /^(connection|keep-alive|transfer-encoding)$/;

/** Another server, as Redis names it. */
export interface Peer {
  url: string;
  /** Lets other servers pass requests on to this one. */
  token: string;
  /** Only in the replicas' directory. */
  id?: string;
}

export interface PeerResponse {
  response: IncomingMessage;
  /** Set if the request has become a WebSocket. */
  socket?: Socket;
}

/** Throws `Unreachable` if the peer has certainly done nothing, and the request can still be sent elsewhere. */
export async function relay(
  request: FastifyRequest,
  to: Peer,
  signal: AbortSignal,
  { url, headers }: Pick<FastifyRequest, "url" | "headers"> = request,
): Promise<PeerResponse> {
  const { method, raw, body, ws } = request;
  // A program that embeds the services publishes its sessions, but does not listen.
  if (!/^https?:/.test(to.url) || !URL.canParse(to.url)) throw notDelivered(to, "that is no HTTP address");
  // A route reads its body either as JSON, which has happened by now, or as a stream.
  const isStream = !raw.readableEnded && (Number(headers["content-length"]) > 0 || "transfer-encoding" in headers);
  const json = isStream ? undefined : JSON.stringify(body);
  const length = isStream ? headers["content-length"] : json && Buffer.byteLength(json);
  const outgoing = (to.url.startsWith("https:") ? requestTls : requestPlain)(to.url, {
    method,
    path: new URL(to.url).pathname.replace(/\/$/, "") + url,
    agent: false,
    signal,
    headers: {
      ...without(headers, KEPT_BACK),
      ...(length ? { "content-length": length } : isStream && { "transfer-encoding": "chunked" }),
      ...(ws && { connection: "Upgrade" }),
      [PEER_HEADER]: to.token,
    },
  });
  const answered = new Promise<PeerResponse>((resolve, reject) => {
    outgoing.on("error", reject).on("response", (response) => resolve({ response }));
    outgoing.on("upgrade", (response, socket, head) => {
      socket.unshift(head);
      resolve({ response, socket });
    });
  });
  const timer = setTimeout(() => outgoing.destroy(new Error("the connection timed out")), LIMITS.connectMs);
  const connected = once(outgoing, "socket").then(([socket]) => once(socket as Socket, "connect"));
  await Promise.race([connected, answered])
    .catch((error: Error) => Promise.reject(notDelivered(to, messageOf(error.cause ?? error))))
    .finally(() => clearTimeout(timer));

  if (isStream) raw.pipe(outgoing);
  else outgoing.end(json);
  const lost = (reason: string): Error => lostServer("the server that has the session", reason);
  const answer = await answered.catch((error: Error) => Promise.reject(lost(messageOf(error.cause ?? error))));
  if (answer.response.headers[PEER_HEADER] === undefined) return answer;
  outgoing.destroy();
  const reason = "it is ending, or another server has its address now";
  // Part of a streamed body has been read, so the request cannot be sent again.
  throw isStream ? lost(reason) : notDelivered(to, reason);
}

/** Gives the caller the peer's response as it comes. */
export async function passBack(
  { response, socket }: PeerResponse,
  reply: FastifyReply,
  signal: AbortSignal,
): Promise<void> {
  const { raw, request } = reply.hijack();
  if (!socket) {
    raw.writeHead(response.statusCode ?? 500, without(response.headers, ONE_HOP)).flushHeaders();
    return pipeline(response, raw, { signal }).catch(() => {});
  }
  const caller = request.raw.socket;
  const lines = Object.entries(response.headers).map(([name, value]) => `${name}: ${value}\r\n`);
  caller.write(`HTTP/1.1 101 Switching Protocols\r\n${lines.join("")}\r\n`);
  await Promise.allSettled([pipeline(socket, caller, { signal }), pipeline(caller, socket, { signal })]);
}

export function notDelivered({ url }: Peer, reason: string): Unreachable {
  const hint = "Nothing was done. Start that server again with its state directory, or check its advertise_url.";
  return new Unreachable("server_unavailable", `The session's server at "${url}" does not answer: ${reason}`, hint);
}

function without(headers: IncomingHttpHeaders, names: RegExp): IncomingHttpHeaders {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => !names.test(name)));
}
