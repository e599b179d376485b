import { Readable } from "node:stream";
import type { FastifyInstance } from "fastify";
import { z } from "zod";
import { PICTURE_FORMATS } from "../../protocol/terminal.ts";
import { recording } from "../../sessions/output/recording.ts";
import { attachment } from "../attachment.ts";
import { callerGone } from "../http.ts";
import type { Services } from "../services.ts";
import { validate } from "./call.ts";

const ASCIICAST = "application/x-asciicast";
const session = z.strictObject({ id: z.string().min(1) });
const picture = session.extend({ format: z.enum(PICTURE_FORMATS).optional(), scale: z.coerce.number().optional() });

const SCREENSHOT = {
  summary: "Download a picture of the screen",
  query: picture,
  sends: ["image/png", "image/svg+xml"],
};
const RECORDING = { summary: "Download the recording", query: session, sends: [ASCIICAST] };

/** A session's screenshot and its recording, as files to download. */
export function captureRoutes(app: FastifyInstance, services: Services): void {
  app.get("/v1/pty/screenshot", { config: { openApi: SCREENSHOT } }, async (request, reply) => {
    const query = validate(picture, request.query);
    const { id } = services.registry.get(query.id);
    const image = await services.call("pty/screenshot", { ...query, id }, { signal: callerGone(reply) });
    return reply.headers(download(`${id}.${image.format}`, image.media_type)).send(Buffer.from(image.data, "base64"));
  });

  app.get("/v1/pty/record", { config: { openApi: RECORDING } }, async (request, reply) => {
    const stored = services.registry.getStored(validate(session, request.query).id);
    const cast = Readable.from(recording(stored, callerGone(reply)), { objectMode: false });
    return reply.headers(download(`${stored.record.id}.cast`, ASCIICAST)).send(cast);
  });
}

function download(name: string, type: string): Record<string, string> {
  return { "content-type": type, "content-disposition": attachment(name), "cache-control": "no-store" };
}
