import type { WebSocket } from "@fastify/websocket";
import { LIMITS } from "../protocol/limits.ts";

const GREETING_MS = 10_000;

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

/** Waits for the first frame of a peer that has shown no key yet. If none comes in time, `giveUp` must end `frames`. */
export function awaitGreeting<Data>(frames: AsyncIterator<Data>, giveUp: () => void): Promise<IteratorResult<Data>> {
  const timer = setTimeout(giveUp, GREETING_MS);
  return frames.next().finally(() => clearTimeout(timer));
}
