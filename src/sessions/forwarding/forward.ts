import type { AddressInfo, Server, Socket } from "node:net";
import type { Duplex } from "node:stream";
import { errnoOf, messageOf, TagentError } from "../../protocol/errors.ts";
import { reportResets, reset } from "../../runtime/local/sockets.ts";
import { LOOPBACK } from "../../runtime/ports.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { closeAfterDelivery, listenResetting } from "./listener.ts";

export const HERE = "127.0.0.1";
/** Keep-alive probes find a caller that has gone, even if nothing is being sent to it. */
const KEEP_ALIVE_MS = 60_000;

export interface ForwardOptions {
  runtime: Runtime;
  port: number;
  /** Throws if there is no room for another connection. */
  admit(): void;
  /** Is told why a connection failed. The caller itself only sees a reset. */
  onFailure(error: unknown): void;
}

/** A port on this host's loopback. Each connection that it accepts is made again from inside a runtime. */
export class Forward {
  readonly port: number;
  readonly local: number;
  readonly #server: Server;
  readonly #options: ForwardOptions;
  /** Each connection has a controller, and aborting that cuts the connection. */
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

  /** Without `local`, the forward gets a free port. */
  static async listen(options: ForwardOptions, local = 0): Promise<Forward> {
    const sockets = { allowHalfOpen: true, noDelay: true, keepAlive: true, keepAliveInitialDelay: KEEP_ALIVE_MS };
    const server = await listenResetting(HERE, local, sockets).catch((error: unknown) => {
      throw cannotListen(local, error);
    });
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
    reportResets(caller);
    closeAfterDelivery(caller, connection.signal);
    const closed = new Promise((resolve) => caller.on("error", () => {}).once("close", resolve));
    // After a normal end nothing is aborted, since the caller's last bytes may still be on their way to the port.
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

/** Resolves when `inside` has closed. If `inside` was cut, the caller is reset, so that no part passes for the whole. */
async function splice(caller: Socket, inside: Duplex): Promise<void> {
  caller.pipe(inside).pipe(caller);
  if (!inside.closed) await new Promise((resolve) => inside.on("error", () => {}).once("close", resolve));
  if (!inside.readableEnded) return reset(caller);
  // The port takes no more input. A caller that goes on sending is reset, but not before the reply has been written.
  caller.on("data", () => caller.writableFinished && reset(caller)).resume();
}

function cannotListen(port: number, error: unknown): TagentError {
  if (error instanceof TagentError) return error;
  const hint = "Choose another with --local, or leave that out to get a free one.";
  if (errnoOf(error) === "EADDRINUSE") return new TagentError("port_in_use", `Local port ${port} is in use`, hint);
  return new TagentError("invalid_argument", `Cannot listen on local port ${port}: ${messageOf(error)}`, hint);
}
