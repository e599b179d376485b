import type { FastifyInstance, FastifyRequest } from "fastify";
import type { Registry } from "../../../sessions/registry.ts";
import type { Session } from "../../../sessions/session.ts";
import type { OpenTerminalSettings } from "../../../settings/open-terminal.ts";
import type { Services } from "../../services.ts";
import type { Users, Visitor } from "../../users.ts";
import { Refusal } from "./errors.ts";
import { handlerOf, type Route } from "./route.ts";
import { serveSocket, TERMINAL_SIZE } from "./terminal-socket.ts";

/** These see and end only the sessions that `/api/terminals` started. */
export function terminalRoutes({ registry }: Services, { maxTerminals, term }: OpenTerminalSettings): Route[] {
  const url = "/api/terminals";
  const start: Route["run"] = async ({ visitor, signal }) => {
    const { place, files, home, cwd: remembered } = await visitor.enter();
    // The directory may have been deleted since the file pane showed it.
    const cwd = remembered !== home && (await files.stat(remembered, signal)) ? remembered : home;
    if (registry.countOwnedBy(visitor.user) >= maxTerminals) {
      throw new Refusal(429, `Maximum number of terminal sessions (${maxTerminals}) reached`, "error");
    }
    // A person sits at this one, so pagers stay.
    const request = { cwd, ...TERMINAL_SIZE, env: { TERM: term }, pager: true };
    return describe(
      await registry.start(request, {
        place,
        signal,
        owner: visitor.user,
        user: visitor.limitedUser,
        awaitReady: false,
      }),
    );
  };
  const stop: Route["run"] = async ({ visitor, params }) => {
    await registry.stop(find(registry, visitor, params.id));
    return { status: "deleted" };
  };
  return [
    { method: "POST", url, run: start },
    { method: "GET", url, run: async ({ visitor }) => list(registry, visitor).map(describe) },
    { method: "DELETE", url: `${url}/:id`, run: stop },
  ];
}

/** One path has both a description and a socket. The socket's key comes in its first frame. */
export function addSocketRoute(app: FastifyInstance, services: Services, users: Users): void {
  const { registry } = services;
  const url = "/api/terminals/:id";
  const run: Route["run"] = async ({ visitor, params }) => describe(find(registry, visitor, params.id));
  /** On an upgrade, Open WebUI names the user in the query. */
  const attachable = ({ params, query, headers }: FastifyRequest): Session | undefined => {
    const { id } = params as { id: string };
    const owner = registry.ownerOf(id);
    const named = users.areApart ? [headers["x-user-id"], (query as { user_id?: string }).user_id] : [];
    const isOwner = owner !== undefined && named.every((user) => user === undefined || user === owner);
    return isOwner ? registry.find(id) : undefined;
  };
  app.route({
    method: "GET",
    url,
    handler: handlerOf({ method: "GET", url, run }, users),
    config: { open: true, keyInFirstFrame: true },
    preHandler: async (request) => {
      if (request.ws && !attachable(request)) throw new Refusal(403, "Session not found", "error");
    },
    wsHandler: (socket, request) => serveSocket(socket, () => attachable(request), services),
  });
}

function list(registry: Registry, { user }: Visitor): Session[] {
  return registry.list().filter(({ id }) => registry.ownerOf(id) === user);
}

function find(registry: Registry, visitor: Visitor, id: string | undefined): Session {
  const session = list(registry, visitor).find((candidate) => candidate.id === id);
  if (!session) throw new Refusal(404, "Session not found", "error");
  return session;
}

function describe({ id, record, tty }: Session): object {
  return { id, session_id: id, created_at: new Date(record.started_at).toISOString(), pid: tty.leader };
}
