import type { FastifyRequest } from "fastify";
import type { Pane } from "../../../sessions/panes/pane.ts";
import type { Panes } from "../../../sessions/panes/panes.ts";
import type { OpenTerminalSettings } from "../../../settings/open-terminal.ts";
import type { Services } from "../../services.ts";
import type { Users, Visitor } from "../../users.ts";
import { Refusal } from "./errors.ts";
import { type Route, userOfSocket } from "./route.ts";
import { CLOSE } from "./sockets.ts";
import { servePane, TERMINAL_SIZE } from "./terminal-socket.ts";

/** The routes of `/api/terminals`. They see and end only the sessions that they started. */
export function terminalRoutes(
  { registry }: Services,
  panes: Panes,
  users: Users,
  { maxTerminals, term }: OpenTerminalSettings,
): Route[] {
  const url = "/api/terminals";
  const find = ({ named }: Visitor, id: string | undefined): Pane => {
    const pane = panes.find(id, named);
    if (!pane) throw new Refusal(404, "Session not found", "error");
    return pane;
  };
  const start: Route["run"] = async ({ visitor, signal }) => {
    const { place, files, home, cwd: remembered } = await visitor.enter();
    // The directory may have been deleted since the file pane showed it.
    const cwd = remembered !== home && (await files.stat(remembered, signal)) ? remembered : home;
    const user = visitor.limitedUser;
    if (panes.count({ user }) >= maxTerminals) {
      throw new Refusal(429, `Maximum number of terminal sessions (${maxTerminals}) reached`, "error");
    }
    const request = { cwd, ...TERMINAL_SIZE, env: { TERM: term } };
    return describe(await panes.open(visitor.party, request, { place, signal, user }));
  };
  const stop: Route["run"] = async ({ visitor, params }) => {
    await registry.stop(find(visitor, params.id).session);
    return { status: "deleted" };
  };
  const attachable = (request: FastifyRequest, chat?: string): Pane | undefined =>
    panes.find((request.params as { id: string }).id, { user: userOfSocket(request, users), chat });
  const socket: Route["socket"] = {
    check: (request) => {
      if (!attachable(request)) throw new Refusal(403, "Session not found", "error");
    },
    serve: async (peer) => {
      const pane = attachable(peer.request, peer.chat);
      return pane ? servePane(pane, peer) : peer.close(CLOSE.notFound, "Session not found");
    },
  };
  return [
    { method: "POST", url, run: start },
    { method: "GET", url, run: async ({ visitor }) => panes.list(visitor.named).map(describe) },
    {
      method: "GET",
      url: `${url}/:id`,
      run: async ({ visitor, params }) => describe(find(visitor, params.id)),
      socket,
    },
    { method: "DELETE", url: `${url}/:id`, run: stop },
  ];
}

function describe({ session: { id, record, tty } }: Pane): object {
  return { id, session_id: id, created_at: new Date(record.started_at).toISOString(), pid: tty.leader };
}
