import { resolve } from "node:path";
import type { BoxInfo } from "../protocol/box-operations.ts";
import { withBudget } from "../protocol/budget.ts";
import type { CallOptions, Input, Reply } from "../protocol/operations.ts";
import type { SessionInfo } from "../protocol/replies.ts";
import { FORMS, loadSettings, readSetting } from "../settings/settings.ts";
import { Box } from "./box.ts";
import { asCaller, boxAsCaller, type Caller } from "./caller.ts";
import { type ClientCall, type ClientInput, takingRegExps } from "./patterns.ts";
import { Sidecar } from "./sidecar.ts";
import { type Abortable, Terminal } from "./terminal.ts";

export interface ConnectOptions extends Abortable {
  /** Use this server, and start none. Default: TAGENT_URL. */
  url?: string;
  /** Default: TAGENT_API_KEY. */
  apiKey?: string;
  /** The state directory, which has a sidecar of its own. Default: TAGENT_HOME. */
  home?: string;
  /** The source of settings, and what local sessions inherit. Default: `process.env`. */
  env?: Record<string, string | undefined>;
  /** Where local sessions start. Default: `process.cwd()`. */
  cwd?: string;
}

export type StartOptions = Omit<Input<"pty/start">, "caller_env" | "caller_cwd"> & CallOptions;
export type BoxOptions = Omit<Input<"box/create">, "caller_env" | "caller_cwd"> &
  CallOptions & {
    /** A directory of this machine. The box gets a private copy at `/app`, without what git ignores. */
    copy?: string;
  };

/** Finds the server as the command line does, and starts the sidecar if it is down. */
export async function connect(options: ConnectOptions = {}): Promise<Client> {
  const { env = process.env, home, signal } = options;
  signal?.throwIfAborted();
  const cwd = resolve(options.cwd ?? ".");
  const loaded = await loadSettings(env, cwd);
  const settings = {
    ...loaded,
    home: home === undefined ? loaded.home : resolve(cwd, home),
    url: readSetting([{ name: "url", raw: options.url }], FORMS.httpUrl) ?? (home ? undefined : loaded.url),
    apiKey: options.apiKey ?? loaded.apiKey,
  };
  const client = new Client({ settings, env, cwd });
  await client.status({ signal });
  return client;
}

/**
 * A server, as one caller sees it. No connection stays open. `await using` stops the terminals that it started, and the
 * temporary boxes that it made.
 */
export class Client {
  /** Carries out any operation by its name. */
  readonly call: ClientCall;
  /** The setting `max_bytes`: the default output budget of a step. */
  readonly maxBytes: number | undefined;
  readonly #caller: Caller;
  readonly #sidecar: Sidecar;
  readonly #started = new Set<string>();
  readonly #temporaryBoxes: string[] = [];

  constructor(caller: Caller) {
    this.#caller = caller;
    this.#sidecar = new Sidecar(caller.settings, caller.env);
    this.maxBytes = caller.settings.maxBytes;
    this.call = takingRegExps((name, input, options) =>
      this.#sidecar.call(name, withBudget(name, input, this.maxBytes), options),
    );
  }

  /** Starts a shell or a program, and resolves when it is ready for input. */
  async start({ signal, progress, ...request }: StartOptions = {}): Promise<Terminal> {
    const { id } = await this.call("pty/start", asCaller(request, this.#caller), { signal, progress });
    this.#started.add(id);
    return this.terminal(id);
  }

  /** A handle on an existing session. If there is no such session, the handle's first call fails. */
  terminal(idOrName: string): Terminal {
    return new Terminal(idOrName, this.#sidecar, this.call, this.#caller.cwd);
  }

  async list({ signal, all }: Input<"pty/list"> & Abortable = {}): Promise<SessionInfo[]> {
    return (await this.call("pty/list", { all }, { signal })).sessions;
  }

  /** Makes a container or a pod that outlives its terminals, this client and the server. */
  async createBox({ signal, progress, copy: path, ...given }: BoxOptions = {}): Promise<Box> {
    const [request, options] = [boxAsCaller(given, this.#caller), { signal, progress }];
    const { name } = await (path === undefined
      ? this.call("box/create", request, options)
      : this.#sidecar.use(async (connection) =>
          (await import("./work-copy.ts")).createWithCopy(connection, request, { ...this.#caller, path }, options),
        ));
    if (given.temporary) this.#temporaryBoxes.push(name);
    return this.box(name);
  }

  /** A handle on an existing box. If there is no such box, the handle's first call fails. */
  box(name: string): Box {
    return new Box(name, this, { ...this.#caller, sidecar: this.#sidecar });
  }

  async boxes({ signal }: Abortable = {}): Promise<BoxInfo[]> {
    return (await this.call("box/list", {}, { signal })).boxes;
  }

  /** Waits until any of the sessions needs a decision, or with `all` until each does. Others' output stays unread. */
  wait(
    terminals: readonly (Terminal | string)[],
    { signal, ...options }: Omit<ClientInput<"pty/wait-many">, "ids"> & Abortable = {},
  ): Promise<Reply<"pty/wait-many">> {
    const ids = terminals.map((terminal) => (typeof terminal === "string" ? terminal : terminal.id));
    return this.call("pty/wait-many", { ...options, ids }, { signal });
  }

  /** Describes the server. `runtime` is where this caller's sessions run unless they say otherwise. */
  async status({ signal }: Abortable = {}): Promise<Reply<"server/status">> {
    const status = await this.call("server/status", {}, { signal });
    return { ...status, runtime: this.#caller.settings.runtime ?? status.runtime };
  }

  /** Ends every session and the server, and stops every box. */
  stopServer({ signal, ...input }: Input<"server/stop"> & Abortable = {}): Promise<Reply<"server/stop">> {
    return this.call("server/stop", input, { signal });
  }

  async [Symbol.asyncDispose](): Promise<void> {
    const server = await this.#sidecar.find();
    const live = (await server?.connection.call("pty/list", {}))?.sessions ?? [];
    await Promise.all(
      live.filter(({ id }) => this.#started.delete(id)).map(({ id }) => this.terminal(id)[Symbol.asyncDispose]()),
    );
    const stop = (box: string): unknown => server?.connection.call("box/stop", { box, if_unused: true });
    await Promise.allSettled(this.#temporaryBoxes.splice(0).map(stop));
  }
}
