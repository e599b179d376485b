// A listener whose connections are reset if this process dies. Normally the kernel ends a dead process's connections
// cleanly, and a caller would take half a download for the whole.
//
// The socket option SO_LINGER, with a time of zero, makes every close a reset. Connections inherit the option from their
// listener, so it costs them nothing. A reset also discards what the kernel has not sent yet. So a connection that has
// ended normally stays open until the caller has received everything. Only Linux tells when that is.

import { spawn } from "node:child_process";
import { once } from "node:events";
import net, { type Server, type ServerOpts, type Socket } from "node:net";
import { setTimeout as delay } from "node:timers/promises";
import { getSystemErrorName } from "node:util";
import { TagentError } from "../../protocol/errors.ts";

const CAN_RESET = process.platform === "linux";
const DELIVERY_POLL_MS = { first: 2, last: 1000 };
const SETTER_TIMEOUT_MS = 30_000;

/**
 * Programs that set the option on their descriptor 3. Node sets it only as it closes a socket, so it takes another process
 * with a copy of the descriptor. Perl comes first because it starts in a fraction of Node's time.
 */
const SETTERS = [
  // 1 is SOL_SOCKET, and 13 is SO_LINGER. Loading their names would take longer than all the rest.
  ["perl", "-e", 'open S, "<&=3" and setsockopt S, 1, 13, pack "ii", 1, 0 or die'],
  [process.execPath, "-e", 'new (require("net").Socket)({ fd: 3, readable: false }).resetAndDestroy()'],
] as const;

/** Node's own object behind a socket. */
interface TcpHandle {
  fd: number;
  /** Returns 0, or a negative error number. */
  getpeername(address: object): number;
  close(): void;
}

/** `node:cluster` uses this to bind a socket without listening on it. A number is an error. */
const { _createServerHandle: bind } = net as unknown as {
  _createServerHandle(host: string, port: number, family: 4): TcpHandle | number;
};

/** Listens on an IPv4 address. Each connection must be given to `closeAfterDelivery`. */
export async function listenResetting(host: string, port: number, options: ServerOpts): Promise<Server> {
  // The option is set before the socket listens, since a connection that came sooner would not inherit it.
  const handle = bind(host, port, 4);
  if (typeof handle === "number") throw new Error(getSystemErrorName(handle));
  try {
    if (CAN_RESET) await setLinger(handle.fd);
  } catch (error) {
    handle.close();
    throw error;
  }
  const server = net.createServer(options).listen(handle);
  await once(server, "listening");
  return server;
}

async function setLinger(fd: number): Promise<void> {
  for (const [program, ...args] of SETTERS) {
    const child = spawn(program, args, { stdio: ["ignore", "ignore", "ignore", fd], timeout: SETTER_TIMEOUT_MS });
    const [code] = await once(child, "exit").catch(() => []);
    if (code === 0) return;
  }
  const hint = "The system may be out of memory or processes. Try again when some have ended.";
  throw new TagentError("spawn_failed", "Failed to run the program that prepares a forward's socket", hint);
}

/**
 * Node closes a socket as soon as both sides have ended. This puts that off until the caller has acknowledged the last
 * byte, or `signal` aborts. The kernel sends no event for that moment, but from then on the socket has no peer.
 */
export function closeAfterDelivery(socket: Socket, signal: AbortSignal): void {
  if (!CAN_RESET) return;
  const close = socket._destroy.bind(socket);
  socket._destroy = async (error, done): Promise<void> => {
    const hasEnded = !error && socket.readableEnded && socket.writableFinished;
    let pause = DELIVERY_POLL_MS.first;
    while (hasEnded && !signal.aborted && hasPeer(socket)) {
      await delay(pause, undefined, { signal }).catch(() => {});
      pause = Math.min(pause * 2, DELIVERY_POLL_MS.last);
    }
    close(error, done);
  };
}

/** `socket.remoteAddress` would give its first answer for ever. */
function hasPeer(socket: Socket): boolean {
  return (socket as Socket & { _handle: TcpHandle })._handle.getpeername({}) === 0;
}
