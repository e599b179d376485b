// A forwarded connection goes through `ssh -L`: for each far port, the master listens on a private Unix socket. Such a
// connection takes no process and none of the server's MaxSessions, and the kernel closes it when the sidecar dies.
// `ssh -W` would not do, since it ends both directions when the port ends one.

import { createHash } from "node:crypto";
import { once } from "node:events";
import { connect, type Socket } from "node:net";
import { dirname, join } from "node:path";
import { addAbortSignal, Duplex } from "node:stream";
import { setTimeout as delay } from "node:timers/promises";
import { succeeds } from "../../protocol/attempt.ts";
import { errnoOf, TagentError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { ShellSystem } from "../remote/shell-system.ts";
import type { PortAddress } from "../runtime.ts";
import type { SshConnection } from "./connection.ts";

/**
 * Callers connect to port 0 to learn whether forwarding is allowed, but ssh takes no such port. This stands in for it. The
 * name is malformed, so the server neither looks it up nor connects to anything.
 */
const NOWHERE = "no..host:1";
/** How soon a connection is tried again when the master's queue is full. */
const RETRY_MS = 10;

export class Forwarder {
  readonly #connection: SshConnection;
  readonly #system: ShellSystem;
  /** The path of the master's socket for each `host:port`. The master keeps these sockets until it ends. */
  readonly #listeners = new Map<string, Promise<string>>();

  constructor(connection: SshConnection, system: ShellSystem) {
    this.#connection = connection;
    this.#system = system;
  }

  /** As `Runtime.connect`. */
  async connect({ address, port }: PortAddress, signal: AbortSignal): Promise<Duplex | undefined> {
    const connection = this.#connection;
    const before = { ...connection.refusals };
    const socket = await this.#dial(port === 0 ? NOWHERE : `[${address}]:${port}`, signal);
    const stream = withConfirmedEnd(socket, connection);
    // The master closes the socket when the server refuses, and says why. It says nothing when the server accepts.
    const isDecided = new Promise((resolve) =>
      socket.once("data", resolve).once("end", resolve).once("close", resolve),
    );
    await Promise.race([isDecided, this.#awaitServersAnswer()]);
    signal.throwIfAborted();
    if (socket.bytesRead > 0 || socket.readable) return addAbortSignal(signal, stream);

    // The master gives its reason before it closes the socket. So after this wait, the reason has been read.
    await connection.requireUp();
    if (connection.refusals.all === before.all) return addAbortSignal(signal, stream);
    stream.destroy();
    if (connection.refusals.prohibited === before.prohibited) return undefined;
    const hint =
      "Look for AllowTcpForwarding and PermitOpen in its sshd_config, and for `restrict` or `permitopen` in authorized_keys.";
    const { destination } = connection.target;
    throw new TagentError("forbidden", `${destination} forbids forwarding to ${address} port ${port}`, hint);
  }

  /**
   * Returns when a refusal of the latest connection would have arrived. The server answers at once for a port of its own
   * machine, and so before its shell answers a later question. The master takes connections in turn. So its first greeting
   * shows that it has passed the connection on, and its second that it has passed the server's answer back.
   */
  async #awaitServersAnswer(): Promise<void> {
    await this.#connection.isUp();
    await succeeds(this.#system.run(":"));
    await this.#connection.isUp();
  }

  async #dial(target: string, signal: AbortSignal): Promise<Socket> {
    if (!this.#listeners.has(target) && this.#listeners.size >= LIMITS.sshForwardedPorts) {
      const message = `This ssh connection has already forwarded ${LIMITS.sshForwardedPorts} different ports`;
      throw new TagentError("limit_reached", message, "Use one of those ports, or start another session with --ssh.");
    }
    const listener = this.#listeners.get(target) ?? this.#listen(target);
    this.#listeners.set(target, listener);
    for (; ; await delay(RETRY_MS, undefined, { signal })) {
      try {
        const socket = addAbortSignal(signal, connect({ path: await listener, allowHalfOpen: true }));
        await once(socket, "connect");
        return socket.on("error", () => {});
      } catch (error) {
        signal.throwIfAborted();
        if (errnoOf(error) === "EAGAIN") continue;
        this.#listeners.delete(target);
        await this.#connection.requireUp();
        if (error instanceof TagentError) throw error;
        const hint = "This host may be out of descriptors, or its temporary directory may have been cleared.";
        throw new TagentError("spawn_failed", `ssh takes no connection to forward (${errnoOf(error)})`, hint);
      }
    }
  }

  /** Asks the master to listen, which it may do already for an earlier sidecar. A failure shows when `#dial` connects. */
  async #listen(target: string): Promise<string> {
    const connection = this.#connection;
    const path = join(dirname(connection.socket), createHash("sha256").update(target).digest("hex").slice(0, 16));
    const child = await connection.target.host.spawn(connection.client(["-O", "forward", "-L", `${path}:${target}`]));
    child.stdin.end();
    for (const output of [child.stdout, child.stderr]) output.resume();
    await child.exited;
    return path;
  }
}

/**
 * The socket also ends when the master does, and a part of a download would then pass for the whole. So the stream
 * ends only if the master is still up, and is cut otherwise.
 */
function withConfirmedEnd(socket: Socket, connection: SshConnection): Duplex {
  const stream = new Duplex({
    read: () => void socket.resume(),
    write: (chunk: Buffer, _encoding, done) => void socket.write(chunk, done),
    final: (done) => void socket.end(done),
    destroy(error, done): void {
      socket.destroy();
      done(error);
    },
  });
  socket.on("data", (chunk) => stream.push(chunk) || socket.pause());
  socket.once("end", async () => ((await connection.isUp()) ? stream.push(null) : stream.destroy()));
  socket.once("close", () => socket.readableEnded || stream.destroy());
  return stream.on("error", () => {});
}
