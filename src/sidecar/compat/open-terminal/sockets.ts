import { on } from "node:events";
import type { WebSocket } from "@fastify/websocket";
import type { FastifyRequest } from "fastify";
import { parseObject } from "../../../protocol/attempt.ts";
import type { Party } from "../../../protocol/party.ts";
import type { Access } from "../../access.ts";
import { awaitGreeting, whenGone } from "../../socket-deadlines.ts";

export const CLOSE = { ended: 1000, failed: 1011, elsewhere: 1013, invalid: 4000, unauthorized: 4001, notFound: 4004 };
/** The socket pauses while this many frames wait. */
const QUEUED_FRAMES = 16;

export type SocketFrame = [data: Buffer, isBinary: boolean];
type JsonFrame = Record<string, unknown>;

/** A socket whose first frame had the key. */
export interface Peer {
  request: FastifyRequest;
  hello: JsonFrame;
  /** The chat that the header or the first frame names. Older clients name none. */
  chat: Party["chat"] | undefined;
  /** The later frames. They end when the socket closes. */
  frames: AsyncIterable<SocketFrame>;
  gone: AbortSignal;
  /** Sends a buffer as it is, or an object as JSON. Resolves when the data has been sent, or cannot be. */
  send(data: Buffer | object): Promise<unknown>;
  close(code: number, reason?: string): void;
}

export async function serveSocket(
  socket: WebSocket,
  request: FastifyRequest,
  access: Access,
  serve: (peer: Peer) => Promise<void>,
): Promise<void> {
  const gone = whenGone(socket);
  const frames = on(socket, "message", {
    close: ["close"],
    highWaterMark: QUEUED_FRAMES,
  }) as AsyncIterableIterator<SocketFrame>;
  const close: Peer["close"] = (code, reason) => {
    void frames.return?.();
    socket.resume();
    socket.close(code, reason);
  };
  const first = await awaitGreeting(frames, () => close(CLOSE.unauthorized, "Auth timeout or invalid payload"));
  const hello = first.done ? undefined : parseFrame(first.value);
  if (!hello) return close(CLOSE.unauthorized, "Auth timeout or invalid payload");
  const hasKey = access.rules.noAuth || (typeof hello.token === "string" && access.isKey(hello.token));
  if (hello.type !== "auth" || !hasKey) return close(CLOSE.unauthorized, "Invalid API key");
  const chat = request.headers["x-session-id"] ?? hello.chat_id ?? undefined;
  if (chat !== undefined && typeof chat !== "string") return close(CLOSE.invalid, "Invalid session");
  const send: Peer["send"] = (data) =>
    new Promise((resolve) => socket.send(Buffer.isBuffer(data) ? data : JSON.stringify(data), resolve));
  await serve({ request, hello, chat, frames, gone, send, close }).catch((error: unknown) => {
    if (!gone.aborted) request.log.warn({ err: error }, "a socket of Open Terminal failed");
    close(CLOSE.failed);
  });
}

export function parseFrame([data, isBinary]: SocketFrame): JsonFrame | undefined {
  return isBinary ? undefined : parseObject<JsonFrame>(data.toString());
}
