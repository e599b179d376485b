// Keeps a TCP connection that was cut apart from one that has ended. Node by itself can take the one for the other.

import { readSync } from "node:fs";
import type { Socket } from "node:net";
import { errnoOf } from "../../protocol/errors.ts";
import { descriptorOf } from "../../pty/descriptors.ts";

/** Closes a socket so that its peer gets `ECONNRESET`. */
export function reset(socket: Socket): void {
  // libuv refuses to reset a socket that it is shutting down, and then leaves it open.
  const isShuttingDown = socket.writableEnded && socket.writableLength === 0;
  if (socket.connecting || isShuttingDown) socket.destroy();
  else socket.resetAndDestroy();
}

/**
 * Makes a socket fail on every reset. If a reset comes right behind some data, libuv reports a clean end without reading
 * again. So each end is checked with one more read.
 */
export function reportResets(socket: Socket): void {
  const push = socket.push.bind(socket);
  socket.push = (chunk: Buffer | null, encoding): boolean => {
    const fd = chunk === null ? descriptorOf(socket) : undefined;
    try {
      if (fd !== undefined) readSync(fd, Buffer.alloc(1));
    } catch (error) {
      if (errnoOf(error) === "ECONNRESET") socket.destroy(error as Error);
    }
    return !socket.destroyed && push(chunk, encoding);
  };
}
