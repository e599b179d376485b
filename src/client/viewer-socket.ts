import { on, once } from "node:events";
import { WebSocket } from "ws";
import { messageOf } from "../protocol/errors.ts";
import { type FromViewer, type ToViewer, VIEWER_PATH } from "../protocol/viewer.ts";
import { type Connection, lostServer } from "./connection.ts";

const HANDSHAKE_TIMEOUT_MS = 30_000;

export interface ViewerSocket {
  /** Ends when the connection does, and throws when `signal` aborts. */
  messages: AsyncIterable<ToViewer>;
  send(message: FromViewer): void;
  /** Resolves when the server has closed its end, and so has released control of the session. */
  close(): Promise<void>;
}

export async function openViewerSocket(connection: Connection, id: string, signal: AbortSignal): Promise<ViewerSocket> {
  // A plain call gives a clear error for a wrong key or a missing server. A failed handshake does not.
  await connection.call("server/status", {}, { signal });
  const options = {
    headers: connection.key === undefined ? {} : { authorization: `Bearer ${connection.key}` },
    handshakeTimeout: HANDSHAKE_TIMEOUT_MS,
    closeTimeout: 1000,
  };
  const socket = new WebSocket(`${connection.url}${VIEWER_PATH}?${new URLSearchParams({ id })}`, options);
  const closed = new Promise<void>((resolve) => socket.on("error", () => {}).once("close", () => resolve()));
  const incoming = on(socket, "message", { signal, close: ["close"] });
  await once(socket, "open").catch((error: unknown) => {
    throw lostServer(`the server at ${connection.url}`, messageOf(error));
  });
  return {
    messages: parse(incoming),
    send: (message) => socket.send(JSON.stringify(message)),
    close: () => {
      socket.close();
      return closed;
    },
  };
}

async function* parse(incoming: AsyncIterable<unknown[]>): AsyncGenerator<ToViewer> {
  for await (const [data] of incoming) yield JSON.parse(String(data)) as ToViewer;
}
