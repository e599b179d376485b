import { once } from "node:events";
import type { OutgoingHttpHeaders } from "node:http";
import type { FastifyReply, FastifyRequest } from "fastify";
import { z } from "zod";
import type { EventLog } from "../../log/event-log.ts";
import { TagentError } from "../../protocol/errors.ts";
import { type StreamPosition, streamPosition } from "../../protocol/events.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { validate } from "../api/call.ts";
import { callerGone } from "../http.ts";
import type { Lifecycle } from "../lifecycle.ts";

const RECONNECT_MS = 1000;
const position = z.object({ after: streamPosition.optional() });

export interface ServerSentEvent {
  id: number;
  /** An event with a name does not reach an `EventSource`'s `onmessage`. */
  name?: string;
  /** Must be a single line. */
  data: string;
}

export interface EventStream {
  /** The number of the event after which the stream begins. */
  after: number;
  /** Whether no more events will ever come. */
  isOver: boolean;
  headers?: OutgoingHttpHeaders;
  batches(signal: AbortSignal): AsyncIterable<ServerSentEvent[]>;
}

let openStreams = 0;

/** Where a reader wants to begin, if it says. */
export function requestedPosition(request: FastifyRequest): StreamPosition | undefined {
  const after = request.headers["last-event-id"] || (request.query as { after?: unknown }).after;
  return validate(position, { after }).after;
}

/** The part of a log that a reader gets. A log that a shutdown has closed may go on under the next server. */
export function extentOf(
  log: EventLog,
  position: StreamPosition,
  { ending }: Lifecycle,
): Pick<EventStream, "after" | "isOver"> {
  const after = position === "now" ? log.lastSeq : Math.min(position, log.lastSeq);
  return { after, isOver: log.isClosed && after === log.lastSeq && ending !== "shutdown" };
}

/** Sends a stream at its reader's pace: the next batch is not fetched until the last one has left. */
export async function sendEvents(reply: FastifyReply, stream: EventStream): Promise<void> {
  // 204 is the one status that tells an `EventSource` not to reconnect.
  if (stream.isOver) return reply.code(204).send();
  if (openStreams >= LIMITS.streams) {
    const message = `There are already ${LIMITS.streams} streams`;
    throw new TagentError("limit_reached", message, "Close some, or add a server.");
  }
  const signal = callerGone(reply);
  const response = reply.hijack().raw;
  if (response.destroyed) return;
  response.writeHead(200, {
    ...(reply.getHeaders() as OutgoingHttpHeaders),
    ...stream.headers,
    "content-type": "text/event-stream",
    "cache-control": "no-cache, no-transform",
    "x-accel-buffering": "no",
  });
  // With this id, a reader that is cut off before its first event still resumes at the right place.
  response.write(`: connected\nretry: ${RECONNECT_MS}\nid: ${stream.after}\n\n`);
  const heartbeat = setInterval(() => response.writableNeedDrain || response.write(": ping\n\n"), LIMITS.heartbeatMs);
  openStreams++;
  try {
    for await (const batch of stream.batches(signal)) {
      if (batch.length > 0 && !response.write(batch.map(encode).join(""))) await once(response, "drain", { signal });
    }
    response.end();
  } catch (error) {
    if (!signal.aborted) reply.log.warn({ err: error }, "a stream broke off");
    response.destroy();
  } finally {
    openStreams--;
    clearInterval(heartbeat);
  }
}

function encode({ id, name, data }: ServerSentEvent): string {
  return `${name ? `event: ${name}\n` : ""}id: ${id}\ndata: ${data}\n\n`;
}
