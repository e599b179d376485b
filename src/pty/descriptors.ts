// Reaches the descriptors behind Node's streams, for which Node has no public way.
import type { EventEmitter } from "node:events";

interface Handle {
  fd: number;
  setBlocking(isBlocking: boolean): void;
}

const nonBlocking = new Set<EventEmitter>();

/** The descriptor of a socket or a listening server. */
export function descriptorOf(stream: object): number | undefined {
  const fd = handleOf(stream)?.fd;
  return fd !== undefined && fd >= 0 ? fd : undefined;
}

/**
 * Keeps a socket or a server non-blocking although its descriptor is handed to children. On macOS, libuv makes each
 * descriptor that it gives to a child blocking, and parent and child share that mode. One read of a silent terminal
 * would then hang this process.
 */
export function keepNonBlocking(stream: EventEmitter): void {
  nonBlocking.add(stream.once("close", () => nonBlocking.delete(stream)));
  handleOf(stream)?.setBlocking(false);
}

/** Call this right after starting a child that was given a descriptor from `keepNonBlocking`. */
export function restoreNonBlocking(): void {
  for (const stream of nonBlocking) handleOf(stream)?.setBlocking(false);
}

function handleOf(stream: object): Handle | null | undefined {
  return (stream as { _handle?: Handle | null })._handle;
}
