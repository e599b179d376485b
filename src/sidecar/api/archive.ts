import { finished } from "node:stream/promises";
import type { FastifyInstance } from "fastify";
import { z } from "zod";
import { succeeds } from "../../protocol/attempt.ts";
import { packPath, unpackTo } from "../../sessions/copy.ts";
import { callerGone } from "../http.ts";
import type { Services } from "../services.ts";
import { validate } from "./call.ts";

const TAR = "application/x-tar";
const place = z.object({ id: z.string(), path: z.string().regex(/^[^\0]*$/) });
const upload = place.extend({ name: z.string().regex(/^(?!\.\.?$)[^/\0]+$/), contents: z.literal("true").optional() });

const DOWNLOAD = { summary: "Download a file or directory", query: place, sends: [TAR] };
const UPLOAD = { summary: "Upload an archive whose one top entry is `name`", query: upload, body: TAR };

/** Streams files out of and into a session's runtime, for `pty cp`. */
export async function archiveRoutes(app: FastifyInstance, { registry }: Services): Promise<void> {
  app.addContentTypeParser(TAR, (_request, _body, done) => done(null));

  app.get("/v1/pty/archive", { config: { openApi: DOWNLOAD } }, async (request, reply) => {
    const { id, path } = validate(place, request.query);
    const archive = await packPath(await registry.reach(id, succeeds(finished(reply.raw))), path, callerGone(reply));
    return reply.type(TAR).send(archive);
  });

  app.put("/v1/pty/archive", { config: { openApi: UPLOAD } }, async (request, reply) => {
    try {
      const { id, ...target } = validate(upload, request.query);
      await unpackTo(await registry.reach(id, succeeds(finished(reply.raw))), target, request.raw);
      return { ok: true };
    } finally {
      // A refusal closes the connection, and a client that is still sending would see only that.
      await succeeds(finished(request.raw.resume()));
    }
  });
}
