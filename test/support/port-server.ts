import { once } from "node:events";
import { connect, type Socket } from "node:net";
import { onTestFinished } from "vitest";

/**
 * Python code with no single quote, for a server on the address in its argument. It prints `port <n>`, and greets each
 * connection with its number. After `echo` it repeats its input until that ends, and adds `bye`. After `quit` it ends
 * its own side, and prints how much it still gets, and `reset.` if the connection ends so.
 */
export const PORT_SERVER = `
import itertools, socket, sys, threading
server = socket.create_server((sys.argv[1], 0), family=socket.AF_INET6 if ":" in sys.argv[1] else socket.AF_INET)
print("port %d." % server.getsockname()[1], flush=True)
def serve(peer, number):
    with peer, peer.makefile("rb") as source:
        peer.sendall(b"hello %d." % number)
        if source.read(4) == b"quit":
            peer.shutdown(socket.SHUT_WR)
            count, end = 0, ""
            try:
                for chunk in iter(source.read1, b""): count += len(chunk)
            except OSError: end = " reset."
            return print("got %d.%s" % (count, end), flush=True)
        for chunk in iter(source.read1, b""): peer.sendall(chunk)
        peer.sendall(b"bye")
for number in itertools.count(1):
    threading.Thread(target=serve, args=(server.accept()[0], number), daemon=True).start()
`;

/** Starts that server in a session, and gives its port. */
export async function servePort(run: (...args: string[]) => Promise<{ output: string }>, address = "127.0.0.1") {
  const { output } = await run(`python3 -c '${PORT_SERVER}' ${address}`, "--until", "port \\d+\\.");
  return /port (\d+)/.exec(output)[1];
}

/** A connection to a forward's address, for the current test. */
export function dial(address: string) {
  const [, host, port] = /^\[?(.*?)\]?:(\d+)$/.exec(address.trim());
  const socket = connect({ host, port: Number(port), allowHalfOpen: true });
  onTestFinished(() => void socket.destroy());
  return socket;
}

/** The server's first words. It rejects if the connection is refused or reset. */
export async function greeting(socket: Socket) {
  return String((await once(socket, "data"))[0]);
}

/** The code of the error that ends a connection, or `a clean end`. */
export async function failure(socket: Socket) {
  return once(socket.resume(), "end").then(
    () => "a clean end",
    (error) => error.code,
  );
}
