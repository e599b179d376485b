import type { FastifyInstance } from "fastify";
import { z } from "zod";
import { EVENTS_HEADERS, EVENTS_PATH } from "../../protocol/event-stream.ts";
import type { TerminalEvent } from "../../protocol/events.ts";
import type { LogEntry } from "../../sessions/log/events.ts";
import type { Services } from "../services.ts";
import { requestedPosition, type ServerSentEvent, sendEvents } from "../streams/sse.ts";
import { validate } from "./call.ts";

const query = z.object({ id: z.string().min(1) });

/** Streams a terminal session's events, also those of a session that has ended. */
export function eventRoutes(app: FastifyInstance, { registry }: Services): void {
  app.get(EVENTS_PATH, { exposeHeadRoute: false }, async (request, reply) => {
    const { id } = validate(query, request.query);
    const position = requestedPosition(request) ?? 0;
    const { log, record } = registry.getStored(id);
    const after = position === "now" ? log.lastSeq : Math.min(position, log.lastSeq);
    await sendEvents(reply, {
      after,
      isOver: log.isClosed && after === log.lastSeq,
      headers: { [EVENTS_HEADERS.id]: record.id, [EVENTS_HEADERS.after]: after },
      async *batches(signal: AbortSignal): AsyncGenerator<ServerSentEvent[]> {
        for await (const entries of log.read(after, undefined, signal)) {
          yield entries.flatMap(onTheWire).map((event) => ({ id: event.seq, data: JSON.stringify(event) }));
        }
      },
    });
  });
}

function onTheWire(entry: LogEntry): TerminalEvent[] {
  if (entry.type === "job_output") return [];
  if (entry.type !== "output") return [entry];
  return [{ type: "output", seq: entry.seq, time: entry.time, text: entry.data.toString() }];
}
