import type { FastifyReply, FastifyRequest } from "fastify";
import { z } from "zod";
import type { Channel } from "../../../jobs/capture.ts";
import type { Gap } from "../../../log/events.ts";
import { validate } from "../../api/call.ts";
import type { Services } from "../../services.ts";
import { type MessageSource, MessageWriter, type StreamMessage } from "../../streams/messages.ts";
import { extentOf, requestedPosition, type ServerSentEvent, sendEvents } from "../../streams/sse.ts";
import { invalidSession } from "./errors.ts";

const params = z.object({ channel: z.enum(["stdout", "stderr"]), sessionId: z.string() });

/** Streams one channel of a session of either kind: from its log, or from Redis if it is another server's. */
export async function listen(request: FastifyRequest, reply: FastifyReply, services: Services): Promise<void> {
  const { executeSessions, registry, cluster, lifecycle } = services;
  const { channel, sessionId: id } = validate(params, request.params);
  const position = requestedPosition(request) ?? "now";
  await registry.recover(id);
  const source: MessageSource | undefined = executeSessions.find(id) ?? registry.findStored(id);
  if (source) {
    const extent = extentOf(source.log, position, lifecycle);
    return sendEvents(reply, {
      ...extent,
      async *batches(signal: AbortSignal): AsyncGenerator<ServerSentEvent[]> {
        const writer = await MessageWriter.at(source, extent.after);
        for await (const entries of source.log.read(extent.after, undefined, signal)) {
          yield eventsOf(writer.write(entries, channel), channel);
        }
      },
    });
  }
  const shared = await cluster?.find(id);
  if (!cluster || !shared) throw invalidSession();
  const after = position === "now" ? shared.seq : position;
  return sendEvents(reply, {
    after,
    isOver: shared.ended && after >= shared.seq,
    async *batches(signal: AbortSignal): AsyncGenerator<ServerSentEvent[]> {
      for await (const items of cluster.read(id, after, signal)) yield eventsOf(items, channel);
    },
  });
}

function eventsOf(items: readonly (StreamMessage | Gap)[], channel: Channel): ServerSentEvent[] {
  return items.flatMap((item) => {
    if (item.type === "gap") return [{ id: item.seq, name: "gap", data: JSON.stringify(item) }];
    return item.channel === channel ? [{ id: item.seq, data: item.data }] : [];
  });
}
