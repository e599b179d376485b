import type { AddressInfo } from "node:net";
import { setTimeout as delay } from "node:timers/promises";
import websocket from "@fastify/websocket";
import Fastify, { type FastifyBaseLogger, type FastifyInstance, type RouteOptions } from "fastify";
import { errnoOf, messageOf, TagentError } from "../protocol/errors.ts";
import { LIMITS } from "../protocol/limits.ts";
import { loadBinding } from "../pty/binding.ts";
import { descriptorOf, keepNonBlocking } from "../pty/descriptors.ts";
import { packageVersion } from "../settings/package.ts";
import { loadScripts } from "../shell/scripts.ts";
import { openApiRoutes } from "./api/openapi.ts";
import { withSandboxSpelling } from "./compat/sandbox/routes.ts";
import { createServices, type ServicesOptions } from "./create-services.ts";
import { FAMILIES, type Routes } from "./families.ts";
import { requestError } from "./http.ts";
import { announce } from "./presence.ts";
import { joinInstallation } from "./replicas/installation.ts";
import { forgetIfTakenOver, isReplica } from "./replicas/replicas.ts";
import { routeAmongReplicas } from "./replicas/routing.ts";
import type { Services } from "./services.ts";

/** How long replies that are under way get once all work has ended. */
const LAST_REPLIES_MS = 500;
const RESTART_REPLY_MS = 10;

export interface ServerOptions extends ServicesOptions {
  host: string;
  port: number;
  /** More routes, from a layer above this one. */
  routes: readonly Routes[];
}

export interface Server {
  services: Services;
  /** Resolves when the server has ended and its last replies are out. */
  closed: Promise<void>;
}

/** Starts the one server of a state directory. */
export async function startServer(options: ServerOptions): Promise<Server> {
  const { log } = options;
  loadBinding();
  loadScripts();
  packageVersion();
  if (isReplica(options)) await forgetIfTakenOver(options.settings, log);
  const services = createServices(options);
  await joinInstallation(services);
  const app = createApp(services, [...FAMILIES, ...options.routes]);
  services.url = await listen(app, options);

  let withdraw: () => void;
  try {
    withdraw = announce(services);
  } catch (error) {
    await app.close();
    throw error;
  }
  log.info({ pid: process.pid, url: services.url }, "server started");
  services.lifecycle.begin();
  const { failover } = options;
  keepNonBlocking(app.server);
  failover?.begin({
    listener: descriptorOf(app.server) ?? -1,
    accessKey: options.access.key,
    settings: options.settings,
  });
  const closed = services.lifecycle.ended.then(async () => {
    failover?.end();
    // The callers that are waiting turn to the next sidecar as soon as this process has gone.
    if (failover?.handovers.isHandingOver) return delay(RESTART_REPLY_MS);
    withdraw();
    const timer = setTimeout(() => app.server.closeAllConnections(), LAST_REPLIES_MS);
    await app.close();
    clearTimeout(timer);
  });
  return { services, closed };
}

function createApp(services: Services, families: readonly Routes[]): FastifyInstance {
  const app = Fastify({
    loggerInstance: services.log.child({}, { level: "warn" }) as FastifyBaseLogger,
    bodyLimit: LIMITS.requestBytes,
    forceCloseConnections: "idle",
    rewriteUrl: ({ url = "/" }) => withSandboxSpelling(url),
  });
  // A web page can post plain text anywhere without asking first, but not JSON.
  app.removeContentTypeParser("text/plain");
  void app.register(websocket, { options: { maxPayload: LIMITS.requestBytes } });
  const { cluster, access, lifecycle } = services;
  cluster?.peers.admit(app, { key: access.rules.key, lifecycle, isReplica: cluster.replicas !== undefined });
  if (cluster?.replicas) routeAmongReplicas(app, services, cluster.replicas);
  access.guard(app);
  app.setErrorHandler((error, _request, reply) => {
    const failure = requestError(error, reply);
    return reply.code(failure.status).send(failure.toJSON());
  });
  app.setNotFoundHandler((request, reply) => {
    const route = `${request.method} ${request.url.split("?")[0]}`;
    const failure = new TagentError(
      "not_found",
      `There is no route ${route}`,
      "/v1/openapi.json lists the native routes. The server may be older than its client.",
    );
    return reply.code(404).send(failure.toJSON());
  });
  const routes: RouteOptions[] = [];
  app.addHook("onRoute", (route) => void routes.push(route));
  void app.register(async (scope) => openApiRoutes(scope, routes));
  for (const family of families) void app.register(async (scope) => family(scope, services));
  return app;
}

/** Returns the URL at which this machine reaches the server. */
async function listen(app: FastifyInstance, { host, port, failover }: ServerOptions): Promise<string> {
  await app.ready();
  try {
    const fd = failover?.receivedListener;
    await app.listen(fd === undefined ? { host, port } : ({ host, fd } as object));
  } catch (error) {
    const hint = errnoOf(error) === "EADDRINUSE" ? "Choose another --port." : "Check --host and --port.";
    throw new TagentError("invalid_argument", `Cannot listen on ${host}:${port}: ${messageOf(error)}`, hint);
  }
  const bound = app.server.address() as AddressInfo;
  const address = bound.address === "0.0.0.0" ? "127.0.0.1" : bound.address === "::" ? "::1" : bound.address;
  return `http://${address.includes(":") ? `[${address}]` : address}:${bound.port}`;
}
