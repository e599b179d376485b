import type { FastifyInstance, FastifyRequest } from "fastify";
import { z } from "zod";
import type { LogEntry } from "../../log/events.ts";
import { EVENTS_HEADERS, EVENTS_PATH } from "../../protocol/event-stream.ts";
import { type TerminalEvent, terminalEvent } from "../../protocol/events.ts";
import type { Services } from "../services.ts";
import { extentOf, requestedPosition, type ServerSentEvent, sendEvents } from "../streams/sse.ts";
import { validate } from "./call.ts";

const query = z.object({
  id: z.string().min(1).describe("The session's id or name"),
  after: z.string().optional().describe("Begin after this event, or `now`. Default 0"),
});
const EVENTS = {
  id: "pty_events",
  summary: "Stream a session's events",
  query,
  headers: z.object({ "Last-Event-ID": z.string().optional().describe("Takes the place of `after`") }),
  sends: ["text/event-stream"],
  reply: terminalEvent,
  empty: "The session has ended, and there are no more events",
};

/** Streams a terminal session's events, also those of a session that has ended. */
export function eventRoutes(app: FastifyInstance, { registry, cluster, lifecycle }: Services): void {
  const config = {
    openApi: EVENTS,
    forwardable: true,
    streamOf: (request: FastifyRequest): unknown => (request.query as { id?: unknown }).id,
  };
  app.get(EVENTS_PATH, { config, exposeHeadRoute: false }, async (request, reply) => {
    const { id } = validate(query, request.query);
    const position = requestedPosition(request) ?? 0;
    await registry.recover(id);
    const own = registry.findStored(id);
    const shared = own ? undefined : await cluster?.find(id, request);
    if (cluster && shared?.kind === "terminal") {
      const path = `${EVENTS_PATH}?${new URLSearchParams({ id, after: String(position) })}`;
      return cluster.peers.forward(reply, shared, path);
    }
    const { log, record } = own ?? registry.getStored(id);
    const { after, isOver } = extentOf(log, position, lifecycle);
    return sendEvents(reply, {
      after,
      isOver,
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
  if (entry.type === "exit") {
    // Clients count on an `exit` having its code, so an exit without one is sent as `lost`.
    const { exit_code, seq, time } = entry;
    const reason = "The session's program has ended, with a code that only an earlier server could have learned";
    return [exit_code === null ? { type: "lost", seq, time, reason } : { ...entry, exit_code }];
  }
  if (entry.type === "job_output") return [];
  if (entry.type !== "output") return [entry];
  return [{ type: "output", seq: entry.seq, time: entry.time, text: entry.data.toString() }];
}
