import type { FastifyInstance, FastifyRequest } from "fastify";
import type { Session } from "../../../sessions/session.ts";
import type { OpenTerminalSettings } from "../../../settings/open-terminal.ts";
import type { Services } from "../../services.ts";
import { Refusal } from "./errors.ts";
import { type Handler, handlerOf, type Operation, operation } from "./operation.ts";
import { serveSocket, TERMINAL_SIZE } from "./terminal-socket.ts";
import type { Users, Visitor } from "./users.ts";

/** The sessions that `/api/terminals` started. It sees and ends no others. */
export class TerminalRoutes {
  readonly #services: Services;
  readonly #settings: OpenTerminalSettings;
  readonly #users: Users;

  constructor(services: Services, settings: OpenTerminalSettings, users: Users) {
    this.#services = services;
    this.#settings = settings;
    this.#users = users;
  }

  get operations(): Operation[] {
    const url = "/api/terminals";
    return [
      operation({
        method: "POST",
        url,
        run: async ({ caller, signal }) => describe(await this.#start(caller, signal)),
      }),
      operation({ method: "GET", url, run: async ({ caller }) => this.#list(caller).map(describe) }),
      operation({
        method: "DELETE",
        url: `${url}/:id`,
        run: async ({ caller, params }) => {
          await this.#services.registry.stop(this.#get(caller, params.id));
          return { status: "deleted" };
        },
      }),
    ];
  }

  /** One path has both a description and a socket. The socket's key comes in its first frame. */
  addSocketRoute(app: FastifyInstance): void {
    const url = "/api/terminals/:id";
    const run: Operation["run"] = async ({ caller, params }) => describe(this.#get(caller, params.id));
    const handler: Handler = handlerOf({ method: "GET", url, run }, this.#users);
    app.route({
      method: "GET",
      url,
      handler,
      config: { open: true, keyInFirstFrame: true },
      preHandler: async (request) => {
        if (request.ws && !this.#attachable(request)) throw new Refusal(403, "Session not found", "error");
      },
      wsHandler: (socket, request) => serveSocket(socket, () => this.#attachable(request), this.#services),
    });
  }

  async #start(caller: Visitor, signal: AbortSignal): Promise<Session> {
    const { maxTerminals, term } = this.#settings;
    const { registry } = this.#services;
    const { place, files, home, cwd: remembered } = await caller.workspace();
    // The directory may have been deleted since the file pane showed it.
    const cwd = remembered !== home && (await files.stat(remembered, signal)) ? remembered : home;
    if (registry.countOwnedBy(caller.user) >= maxTerminals) {
      throw new Refusal(429, `Maximum number of terminal sessions (${maxTerminals}) reached`, "error");
    }
    // A person sits at this one, so pagers stay.
    const request = { cwd, ...TERMINAL_SIZE, env: { TERM: term }, pager: true };
    return registry.start(request, { place, signal, owner: caller.user, awaitReady: false });
  }

  #list({ user }: Visitor): Session[] {
    const { registry } = this.#services;
    return registry.list().filter(({ id }) => registry.ownerOf(id) === user);
  }

  #get(caller: Visitor, id: string | undefined): Session {
    const session = this.#list(caller).find((candidate) => candidate.id === id);
    if (!session) throw new Refusal(404, "Session not found", "error");
    return session;
  }

  /** On an upgrade, Open WebUI names the user in the query. */
  #attachable({ params, query, headers }: FastifyRequest): Session | undefined {
    const session = this.#services.registry.find((params as { id: string }).id);
    const owner = session && this.#services.registry.ownerOf(session.id);
    const named = this.#users.areApart ? [headers["x-user-id"], (query as { user_id?: string }).user_id] : [];
    return owner !== undefined && named.every((user) => user === undefined || user === owner) ? session : undefined;
  }
}

function describe({ id, record, tty }: Session): object {
  return { id, session_id: id, created_at: new Date(record.started_at).toISOString(), pid: tty.leader };
}
