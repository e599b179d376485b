import type { FastifyInstance } from "fastify";
import { z } from "zod";
import { attempt } from "../../protocol/attempt.ts";
import { TagentError } from "../../protocol/errors.ts";
import { type FromViewer, type ToViewer, VIEWER_PATH } from "../../protocol/viewer.ts";
import { Viewer } from "../../sessions/viewing/viewer.ts";
import { noteFailure } from "../failures.ts";
import type { Services } from "../services.ts";
import { whenGone } from "../socket-deadlines.ts";
import { validate } from "./call.ts";

const query = z.object({ id: z.string().min(1) });
const message: z.ZodType<FromViewer> = z.discriminatedUnion("type", [
  z.object({ type: z.enum(["drawn", "take", "release"]) }),
  z.object({ type: z.literal("input"), data: z.string(), binary: z.boolean().optional() }),
]);

/** The WebSocket behind the page's terminal and `pty attach`. */
export function attachRoutes(app: FastifyInstance, { registry, log }: Services): void {
  app.get(VIEWER_PATH, { websocket: true }, async (socket, request) => {
    const gone = whenGone(socket);
    const send = (reply: ToViewer): void => socket.send(JSON.stringify(reply));
    const report = (error: unknown): void => {
      if (gone.aborted) return;
      send({ type: "error", ...noteFailure(error, log, { route: VIEWER_PATH }).toJSON() });
    };
    try {
      const { id } = validate(query, request.query);
      // Pause the socket, so that no message arrives before its listener is added.
      socket.pause();
      await registry.recover(id).finally(() => socket.resume());
      const viewer = new Viewer(registry.get(id), send, gone);
      const receive = async (data: unknown): Promise<void> => viewer.receive(parse(String(data)));
      socket.on("message", (data) => void receive(data).catch(report));
      await viewer.watch();
    } catch (error) {
      report(error);
    }
    socket.close();
  });
}

function parse(text: string): FromViewer {
  const sent: unknown = attempt(() => JSON.parse(text));
  if (sent !== undefined) return validate(message, sent);
  throw new TagentError("invalid_argument", "A viewer's message is not JSON", "Send one JSON object a message.");
}
