// Passes one request on to another replica, WebSockets and uploads included. Nothing is sent until the connection is
// made, so a request that could not be delivered can be tried again elsewhere.

import { once } from "node:events";
import { type IncomingHttpHeaders, type IncomingMessage, request as requestPlain } from "node:http";
import { request as requestTls } from "node:https";
import type { Socket } from "node:net";
import { pipeline } from "node:stream/promises";
import type { FastifyReply, FastifyRequest } from "fastify";
import { lostServer } from "../../client/connection.ts";
import { messageOf } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Member } from "./directory.ts";

/** In a request it carries the other replica's token. In a response it says that the request was not taken. */
export const REPLICA_HEADER = "tagent-replica";
/** The caller's own credentials never travel to an address that Redis named. */
const KEPT_BACK = /^(authorization|cookie|connection|keep-alive|expect|content-length|transfer-encoding)$/;
const ONE_HOP = /^(connection|keep-alive|transfer-encoding)$/;

export interface PeerAnswer {
  response: IncomingMessage;
  /** If the request has become a WebSocket. */
  socket?: Socket;
}

/** Undefined if the replica has certainly done nothing, and the request can still be sent. */
export async function relay(request: FastifyRequest, to: Member, signal: AbortSignal): Promise<PeerAnswer | undefined> {
  const { method, raw, headers, body, ws } = request;
  // A route reads its body either as JSON, which has happened by now, or as a stream.
  const isStream = !raw.readableEnded && (Number(headers["content-length"]) > 0 || "transfer-encoding" in headers);
  const json = isStream ? undefined : JSON.stringify(body);
  const length = isStream ? headers["content-length"] : json && Buffer.byteLength(json);
  const outgoing = (to.url.startsWith("https:") ? requestTls : requestPlain)(to.url, {
    method,
    path: new URL(to.url).pathname.replace(/\/$/, "") + raw.url,
    agent: false,
    signal,
    headers: {
      ...without(headers, KEPT_BACK),
      ...(length ? { "content-length": length } : isStream && { "transfer-encoding": "chunked" }),
      ...(ws && { connection: "Upgrade" }),
      [REPLICA_HEADER]: to.token,
    },
  });
  const answered = new Promise<PeerAnswer>((resolve, reject) => {
    outgoing.on("error", reject).on("response", (response) => resolve({ response }));
    outgoing.on("upgrade", (response, socket, head) => {
      socket.unshift(head);
      resolve({ response, socket });
    });
  });
  const timer = setTimeout(() => outgoing.destroy(), LIMITS.connectMs);
  const connected = once(outgoing, "socket").then(([socket]) => once(socket as Socket, "connect"));
  const isConnected = await Promise.race([connected, answered]).then(Boolean, () => false);
  clearTimeout(timer);
  if (!isConnected) return undefined;

  if (isStream) raw.pipe(outgoing);
  else outgoing.end(json);
  const lost = (reason: string): Error => lostServer("the replica that has the session", reason);
  const answer = await answered.catch((error: Error) => Promise.reject(lost(messageOf(error.cause ?? error))));
  if (answer.response.headers[REPLICA_HEADER] === undefined) return answer;
  outgoing.destroy();
  if (isStream) throw lost("it is ending");
  return undefined;
}

/** Gives the caller the other replica's answer as it comes. */
export async function passBack(
  { response, socket }: PeerAnswer,
  reply: FastifyReply,
  signal: AbortSignal,
): Promise<void> {
  const { raw, request } = reply.hijack();
  if (!socket) {
    raw.writeHead(response.statusCode ?? 500, without(response.headers, ONE_HOP)).flushHeaders();
    return pipeline(response, raw).catch(() => {});
  }
  const caller = request.raw.socket;
  const lines = Object.entries(response.headers).map(([name, value]) => `${name}: ${value}\r\n`);
  caller.write(`HTTP/1.1 101 Switching Protocols\r\n${lines.join("")}\r\n`);
  await Promise.allSettled([pipeline(socket, caller, { signal }), pipeline(caller, socket, { signal })]);
}

function without(headers: IncomingHttpHeaders, names: RegExp): IncomingHttpHeaders {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => !names.test(name)));
}
