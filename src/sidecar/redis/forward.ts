import { pipeline } from "node:stream/promises";
import { setTimeout as delay } from "node:timers/promises";
import type { FastifyReply } from "fastify";
import { succeeds } from "../../protocol/attempt.ts";
import { messageOf, TagentError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { callerGone } from "../http.ts";
import type { SessionListing } from "./keys.ts";

/** Carries the owner's token. The caller's own credentials never travel to an address that Redis named. */
export const PEER_HEADER = "tagent-peer";
const CHECK_MS = 2000;
const PASSED_BACK = /^(content-type|cache-control|x-accel-buffering|tagent-.*)$/;

/** Passes a request on to `path` on the server that owns its session, and streams the answer back. */
export async function forward(reply: FastifyReply, owner: SessionListing, path: string): Promise<FastifyReply> {
  const { method, body } = reply.request;
  const { request } = await import("undici");
  const signal = AbortSignal.any([callerGone(reply), silenceOf(owner, reply)]);
  const response = await request(owner.url + path, {
    method,
    headers: { [PEER_HEADER]: owner.token, ...(body !== undefined && { "content-type": "application/json" }) },
    body: JSON.stringify(body),
    signal,
    // A command takes as long as it takes, and a connection kept from before a restart would fail it for nothing.
    headersTimeout: 0,
    bodyTimeout: 0,
    reset: true,
  }).catch((error: unknown) => Promise.reject(unreachable(owner, messageOf(error))));
  if (response.statusCode === 401) {
    await response.body.dump();
    throw unreachable(owner, "another server has that address now");
  }
  const headers = Object.entries(response.headers).filter(([name]) => PASSED_BACK.test(name));
  reply.hijack().raw.writeHead(response.statusCode, Object.fromEntries(headers));
  await pipeline(response.body, reply.raw).catch(() => {});
  return reply;
}

/** Aborts if the owner stops answering before `reply` is over. A frozen process keeps its connections open. */
function silenceOf({ url }: SessionListing, reply: FastifyReply): AbortSignal {
  const silence = new AbortController();
  const watch = async (): Promise<void> => {
    const { request } = await import("undici");
    for (;;) {
      await delay(CHECK_MS, undefined, { ref: false });
      if (reply.raw.closed) return;
      // Any answer will do, even a refusal.
      const signal = AbortSignal.timeout(LIMITS.ownerSilenceMs);
      const isAnswered = await succeeds(request(url, { method: "HEAD", signal, reset: true }));
      if (!isAnswered && signal.aborted)
        return silence.abort(new Error("it is frozen, and may still carry out the call"));
    }
  };
  void watch();
  return silence.signal;
}

function unreachable({ url }: SessionListing, reason: string): TagentError {
  const message = `The session's server at ${url} does not answer: ${reason}`;
  return new TagentError(
    "server_unavailable",
    message,
    "Start it again with its state directory, or check its advertise_url.",
  );
}
