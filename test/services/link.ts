import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";

/** A network that can be slow and can fail. It lives in the test's process, so no synchronous call may wait on it. */
export interface Link {
  port: number;
  /** May be changed at any time. */
  roundTripMs: number;
  /** Cuts the connections that are open. New ones work. */
  drop(): void;
  /** A hang: connections stay open, and nothing gets through until `thaw`. */
  freeze(): void;
  thaw(): void;
  close(): Promise<void>;
}

/** A TCP proxy from a free loopback port to `target`, another loopback port. */
export async function startLink(target: number, roundTripMs = 0): Promise<Link> {
  const sockets = new Set<Socket>();
  let held: (() => void)[] | undefined;

  const carry = (from: Socket, to: Socket): void => {
    let last = Promise.resolve();
    const later = (deliver: () => void): void => {
      const due = link.roundTripMs > 0 && new Promise((resolve) => setTimeout(resolve, link.roundTripMs / 2));
      last = Promise.all([last, due]).then(() => void (held ? held.push(deliver) : deliver()));
    };
    sockets.add(from);
    from.on("data", (chunk) => later(() => to.write(chunk))).on("error", () => {});
    from.on("close", () => {
      sockets.delete(from);
      later(() => to.end());
    });
  };
  const server = createServer({ noDelay: true }, (near) => {
    const far = connect({ host: "127.0.0.1", port: target, noDelay: true });
    carry(near, far);
    carry(far, near);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  const link: Link = {
    port: (server.address() as AddressInfo).port,
    roundTripMs,
    drop(): void {
      for (const socket of sockets) socket.destroy();
    },
    freeze(): void {
      held ??= [];
    },
    thaw(): void {
      const deliveries = held ?? [];
      held = undefined;
      for (const deliver of deliveries) deliver();
    },
    async close(): Promise<void> {
      link.drop();
      await new Promise((resolve) => server.close(resolve));
    },
  };
  return link;
}
