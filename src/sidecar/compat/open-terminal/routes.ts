import type { FastifyInstance, FastifyRequest, HTTPMethods, RouteOptions } from "fastify";
import { Panes } from "../../../sessions/panes/panes.ts";
import { defaultOpenTerminal } from "../../../settings/open-terminal.ts";
import type { Services } from "../../services.ts";
import { Users } from "../../users.ts";
import { Cors } from "./cors.ts";
import { discovery } from "./discovery.ts";
import { Refusal, sendRefusal } from "./errors.ts";
import { filePane } from "./file-pane.ts";
import { fileTools } from "./file-tools.ts";
import { describeTools } from "./openapi.ts";
import { listPorts, proxyRoutes } from "./ports.ts";
import { processTools, runCommand } from "./process-tools.ts";
import { type Handler, handlerOf, type Route } from "./route.ts";
import { searchTools } from "./search-tools.ts";
import { skillRoutes } from "./skills.ts";
import { serveSocket } from "./sockets.ts";
import { terminalTools } from "./terminal-tools.ts";
import { terminalRoutes } from "./terminals.ts";
import { NOT_JSON } from "./validation.ts";

declare module "fastify" {
  interface FastifyContextConfig {
    /** One of Open Terminal's routes that anyone may call. */
    keyless?: boolean;
    /** Marks a route that needs no key to open a WebSocket, since the key comes in the first frame. */
    keyInFirstFrame?: boolean;
  }
}

const METHODS: HTTPMethods[] = ["GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];
const KEYLESS = { config: { open: true, keyless: true } };
/** Clients probe these paths to learn what the server is, and must be able to read a 404 from another origin. */
const ROOTS = [
  "/health",
  "/api/config",
  "/openapi.json",
  "/system",
  "/info",
  "/files",
  "/execute",
  "/ports",
  "/api/terminals",
  "/api/v1/policies",
  "/notebooks",
  "/skills",
];

/** Another API that has a `POST /execute`. */
export interface Sharer {
  takes(request: FastifyRequest): boolean;
  answer: Handler;
}

export async function openTerminalRoutes(app: FastifyInstance, services: Services, sharer: Sharer): Promise<void> {
  const settings = services.deployment?.openTerminal ?? defaultOpenTerminal(services.settings.home);
  for (const warning of settings.warnings) services.log.warn(warning);
  const users = await Users.open(services, settings);
  const provider = await services.places.provider(services.places.defaultKind);
  const execute = runCommand(services.jobs, settings, `Commands run ${provider.describe()}, under /bin/sh.`);
  const panes = new Panes(services.registry);
  const routes = [
    ...discovery(services.jobs, settings),
    ...fileTools(settings),
    ...searchTools,
    ...filePane(settings),
    ...skillRoutes,
    execute,
    ...processTools(services, users, settings),
    listPorts(services.registry),
    ...(settings.hasTerminals
      ? [...terminalRoutes(services, panes, users, settings), ...terminalTools(services, panes)]
      : []),
  ];

  const answerTheRest = watchRoutes(app);
  const cors = new Cors(services.access.rules.noAuth ? [] : settings.corsOrigins);
  guard(app, services, cors);
  app.addHook("onSend", async (request, reply) => {
    if (request.routeOptions.url !== execute.url || !sharer.takes(request)) cors.label(request, reply);
  });
  readBodies(app);
  app.setErrorHandler((error, _request, reply) => sendRefusal(error, reply));
  for (const route of routes) {
    const handler = handlerOf(route, users);
    const shared: Handler = (request, reply) => (sharer.takes(request) ? sharer.answer : handler)(request, reply);
    const { method, url, socket } = route;
    app.route({
      method,
      url,
      config: { keepsUsersApart: true },
      handler: route === execute ? shared : handler,
      ...(socket && socketOptions(socket, services)),
    });
  }
  void app.register(async (scope) => proxyRoutes(scope, services.registry, users));
  const features = { terminal: settings.hasTerminals, notebooks: false, system: settings.hasSystemPrompt };
  app.get("/health", KEYLESS, async () => ({ status: "ok" }));
  app.get("/api/config", KEYLESS, async () => ({ features }));
  app.get("/openapi.json", KEYLESS, async () => describeTools(routes));
  answerTheRest();
}

function socketOptions({ check, serve }: NonNullable<Route["socket"]>, { access }: Services): Partial<RouteOptions> {
  return {
    config: { keepsUsersApart: true, open: true, keyInFirstFrame: true },
    preHandler: async (request) => void (request.ws && check?.(request)),
    wsHandler: (socket, request) => serveSocket(socket, request, access, serve),
  };
}

/** Records the routes added from now on. The returned function answers the rest of `ROOTS` as FastAPI would. */
function watchRoutes(app: FastifyInstance): () => void {
  const urls: string[] = [];
  app.addHook("onRoute", ({ url }) => void urls.push(url));
  return () => {
    const paths = urls.map((url) => new RegExp(`^${url.replace(/:\w+/g, "[^/]+").replace("*", ".*")}$`));
    const isKnown = (path: string): boolean => paths.some((pattern) => pattern.test(path));
    const unmatched: Handler = async ({ url }, reply) => {
      const [path = ""] = url.split("?");
      if (isKnown(path)) throw new Refusal(405, "Method Not Allowed");
      if (path.endsWith("/") && isKnown(path.slice(0, -1))) return reply.redirect(url.replace(/\/(?=\?|$)/, ""), 307);
      throw new Refusal(404, "Not Found");
    };
    for (const url of ROOTS.flatMap((root) => [root, `${root}/*`])) {
      app.route({
        method: METHODS.filter((method) => !app.hasRoute({ method, url })),
        url,
        ...KEYLESS,
        handler: unmatched,
      });
    }
  };
}

/** Requires the key. Other origins may call these routes, so no other credential of the server counts here. */
function guard(app: FastifyInstance, { access }: Services, cors: Cors): void {
  app.addHook("onRequest", async (request, reply) => {
    if (Cors.isPreflight(request)) return cors.answerPreflight(request, reply);
    const { keyless, keyInFirstFrame } = request.routeOptions.config;
    if (keyless || (keyInFirstFrame && request.ws) || access.admitsByKey(request)) return;
    throw new Refusal(401, "Invalid API key");
  });
}

/** Parses JSON bodies, which Open WebUI may leave empty. Any other body is left for its route, or counts as none. */
function readBodies(app: FastifyInstance): void {
  app.removeAllContentTypeParsers();
  app.addContentTypeParser("*", (_request, _body, done) => done(null));
  app.addContentTypeParser(
    "application/json",
    { parseAs: "string" },
    async (_request: FastifyRequest, text: string) => {
      try {
        return text === "" ? undefined : (JSON.parse(text.replace(/^\ufeff/, "")) as unknown);
      } catch {
        return NOT_JSON;
      }
    },
  );
}
