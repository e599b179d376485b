import type { IncomingHttpHeaders } from "node:http";
import type { Socket } from "node:net";
import { type Duplex, Readable } from "node:stream";
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { errnoOf, messageOf } from "../../../protocol/errors.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import { listListeners, type OpenPort } from "../../../runtime/ports.ts";
import type { Runtime } from "../../../runtime/runtime.ts";
import type { Registry } from "../../../sessions/registry.ts";
import { callerGone } from "../../http.ts";
import type { Users } from "../../users.ts";
import { SANDBOX } from "./content.ts";
import { Refusal } from "./errors.ts";
import { type Route, route, visitorOf } from "./route.ts";

const ONE_HOP = /^(connection|keep-alive|transfer-encoding|te|trailer|upgrade|expect|proxy-.*)$/;
/** Dropped from requests, so that the program behind the port gets no credential and sends an unencoded body. */
const NOT_FORWARDED = /^(host|authorization|cookie|accept-encoding)$/;
/** Dropped from responses, since they would apply to the server's whole origin. */
const NOT_RETURNED =
  /^(set-cookie|clear-site-data|service-worker-allowed|strict-transport-security|alt-svc|access-control-.*)$/;

export function listPorts(registry: Registry): Route {
  return route({
    method: "GET",
    url: "/ports",
    run: async ({ visitor }) => {
      const found = await listListeners((await visitor.enter()).runtime, registry.list());
      return { ports: found.map(({ port, pid = null, process = null }) => ({ port, pid, process })) };
    },
  });
}

/** The routes of `/proxy`. They need a Fastify scope of their own, in which bodies stay unread. */
export function proxyRoutes(app: FastifyInstance, registry: Registry, users: Users): void {
  app.removeAllContentTypeParsers();
  app.addContentTypeParser("*", (_request, _body, done) => done(null));
  const handler = async (request: FastifyRequest, reply: FastifyReply): Promise<unknown> => {
    const signal = callerGone(reply);
    const { port } = request.params as { port: string };
    if (!/^\d+$/.test(port) || Number(port) < 1 || Number(port) > 65535) {
      throw new Refusal(422, "Port must be between 1 and 65535");
    }
    const { runtime } = await visitorOf(request, reply, users).enter();
    const listener = (await listListeners(runtime, registry.list())).find(
      (candidate) => candidate.port === Number(port),
    );
    if (!listener) throw new Refusal(404, "Port not found");
    return forward(request, reply, { runtime, listener, signal }).catch((error: unknown) => {
      if (errnoOf(error)?.endsWith("TIMEOUT")) throw new Refusal(504, `Timeout connecting to localhost:${port}`);
      if (errnoOf(error) === "ECONNREFUSED") throw new Refusal(502, `Connection refused: localhost:${port}`);
      throw new Refusal(502, `No reply from localhost:${port}: ${messageOf(error)}`);
    });
  };
  const method = ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"];
  for (const url of ["/proxy/:port", "/proxy/:port/*"]) app.route({ method, url, config: { open: true }, handler });
}

async function forward(
  request: FastifyRequest,
  reply: FastifyReply,
  { runtime, listener, signal }: { runtime: Runtime; listener: OpenPort; signal: AbortSignal },
): Promise<unknown> {
  const { Client } = await import("undici");
  let inside: Duplex | undefined;
  const client = new Client(`http://localhost:${listener.port}`, {
    headersTimeout: LIMITS.proxySilenceMs,
    bodyTimeout: LIMITS.proxySilenceMs,
    connect: (_options, done) =>
      void runtime.connect(listener, signal).then(
        (connection) => {
          inside = connection;
          if (connection) done(null, connection as Socket);
          else done(Object.assign(new Error("Connection refused"), { code: "ECONNREFUSED" }), null);
        },
        (error: Error) => done(error, null),
      ),
  });
  const { headers, method, url, raw } = request;
  const hasBody = Number(headers["content-length"]) > 0 || headers["transfer-encoding"] !== undefined;
  try {
    const response = await client.request({
      method,
      signal,
      reset: true,
      body: hasBody ? raw : null,
      path: url.replace(/^\/[^/]+\/[^/?]+\/?/, "/"),
      headers: without(headers, NOT_FORWARDED),
    });
    const policies = [response.headers["content-security-policy"] ?? [], SANDBOX].flat();
    reply.code(response.statusCode).headers(without(response.headers, NOT_RETURNED));
    reply.header("content-security-policy", policies);
    const isEmpty = method === "HEAD" || [204, 304].includes(response.statusCode);
    const isFramed = isEmpty || "content-length" in response.headers || "transfer-encoding" in response.headers;
    return isFramed ? response.body : Readable.from(failIfCut(response.body, inside), { objectMode: false });
  } finally {
    // `close` waits for the body, so it is not awaited.
    client.close().catch(() => {});
  }
}

/** For a body that ends when its connection does. undici takes such a body for whole even if the connection was cut. */
async function* failIfCut(body: Readable, connection: Duplex | undefined): AsyncGenerator<Buffer> {
  yield* body;
  if (!connection?.readableEnded) throw new Error("The connection to the port was cut");
}

function without(headers: IncomingHttpHeaders, names: RegExp): IncomingHttpHeaders {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => !ONE_HOP.test(name) && !names.test(name)));
}
