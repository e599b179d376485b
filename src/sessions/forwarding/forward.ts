import { once } from "node:events";
import { type AddressInfo, createServer, type Server, type Socket } from "node:net";
import type { Duplex } from "node:stream";
import { errnoOf, messageOf, TagentError } from "../../protocol/errors.ts";
import { LOOPBACK } from "../../runtime/ports.ts";
import type { Runtime } from "../../runtime/runtime.ts";

export const HERE = "127.0.0.1";
/** Finds a caller that has gone, also when the port says nothing. */
const KEEP_ALIVE_MS = 60_000;

export interface ForwardOptions {
  runtime: Runtime;
  port: number;
  /** Throws if there is no room for another connection. */
  admit(): void;
  /** A caller only sees a reset. */
  onFailure(error: unknown): void;
}

/** A port on this host's loopback. Each connection that it accepts is made again from inside a runtime. */
export class Forward {
  readonly port: number;
  readonly local: number;
  readonly #server: Server;
  readonly #options: ForwardOptions;
  /** One for each connection, which it cuts. */
  readonly #connections = new Set<AbortController>();
  /** The addresses to try inside. The one that last answered comes first. */
  #addresses = LOOPBACK;

  private constructor(server: Server, options: ForwardOptions) {
    this.port = options.port;
    this.local = (server.address() as AddressInfo).port;
    this.#server = server;
    this.#options = options;
    server.on("connection", (caller) => void this.#serve(caller)).on("error", options.onFailure);
  }

  /** Without `local`, it takes a free port. */
  static async listen(options: ForwardOptions, local = 0): Promise<Forward> {
    const sockets = { allowHalfOpen: true, noDelay: true, keepAlive: true, keepAliveInitialDelay: KEEP_ALIVE_MS };
    const server = createServer(sockets).listen(local, HERE);
    await once(server, "listening").catch((error: unknown) => Promise.reject(cannotListen(local, error)));
    return new Forward(server, options);
  }

  get address(): string {
    return `${HERE}:${this.local}`;
  }

  get connections(): number {
    return this.#connections.size;
  }

  close(): void {
    this.#server.close();
    for (const connection of this.#connections) connection.abort();
  }

  async #serve(caller: Socket): Promise<void> {
    const connection = new AbortController();
    connection.signal.addEventListener("abort", () => reset(caller));
    const closed = new Promise((resolve) => caller.on("error", () => {}).once("close", resolve));
    // A caller that has ended both ways may still have input on its way to the port.
    void closed.then(() => (caller.readableEnded && caller.writableFinished) || connection.abort());
    try {
      this.#options.admit();
      this.#connections.add(connection);
      const inside = await this.#connect(connection.signal);
      if (inside) await Promise.all([splice(caller, inside), closed]);
    } catch (error) {
      if (!connection.signal.aborted) this.#options.onFailure(error);
    } finally {
      connection.abort();
      this.#connections.delete(connection);
    }
  }

  async #connect(signal: AbortSignal): Promise<Duplex | undefined> {
    for (const address of this.#addresses) {
      const inside = await this.#options.runtime.connect({ address, port: this.port }, signal);
      if (!inside) continue;
      this.#addresses = [address, ...LOOPBACK.filter((other) => other !== address)];
      return inside;
    }
    return undefined;
  }
}

/** Resolves when `inside` has closed. If that was cut, the caller is reset, so that no part passes for the whole. */
async function splice(caller: Socket, inside: Duplex): Promise<void> {
  caller.pipe(inside).pipe(caller);
  if (!inside.closed) await new Promise((resolve) => inside.on("error", () => {}).once("close", resolve));
  if (inside.readableEnded) caller.destroySoon();
  else reset(caller);
}

/** libuv refuses to reset a socket that it is shutting down, and then leaves it open. */
function reset(socket: Socket): void {
  if (socket.writableEnded && socket.writableLength === 0) socket.destroy();
  else socket.resetAndDestroy();
}

function cannotListen(port: number, error: unknown): TagentError {
  const hint = "Choose another with --local, or leave that out to get a free one.";
  if (errnoOf(error) === "EADDRINUSE") return new TagentError("port_in_use", `Local port ${port} is in use`, hint);
  return new TagentError("invalid_argument", `Cannot listen on local port ${port}: ${messageOf(error)}`, hint);
}
