import type { WebSocket } from "@fastify/websocket";
import { LIMITS } from "../protocol/limits.ts";

/** Aborts when the socket closes, or stops answering: a peer whose network has gone never closes it. */
export function whenGone(socket: WebSocket): AbortSignal {
  const gone = new AbortController();
  let answered = true;
  const timer = setInterval(() => {
    if (answered) socket.ping();
    else socket.terminate();
    answered = false;
  }, LIMITS.heartbeatMs);
  socket.on("pong", () => {
    answered = true;
  });
  socket.once("close", () => {
    clearInterval(timer);
    gone.abort();
  });
  return gone.signal;
}
