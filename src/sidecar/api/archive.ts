import { once } from "node:events";
import { Readable } from "node:stream";
import { finished } from "node:stream/promises";
import type { FastifyInstance } from "fastify";
import { z } from "zod";
import type { CopyResult } from "../../files/copy/outcome.ts";
import { LEFT_OUT_REASONS } from "../../files/copy/outcome.ts";
import { pack } from "../../files/copy/pack.ts";
import { NAME_HEADER, withReport } from "../../files/copy/report.ts";
import { succeeds } from "../../protocol/attempt.ts";
import { reachPath } from "../../sessions/copy.ts";
import { callerGone } from "../http.ts";
import type { Services } from "../services.ts";
import { validate } from "./call.ts";
import { Copies } from "./copies.ts";

const TAR = "application/x-tar";

const place = z.object({ id: z.string().describe("A session or a box"), path: z.string().regex(/^[^\0]*$/) });
const download = place.extend({
  boundary: z
    .string()
    .regex(/^[\w-]{16,128}$/)
    .optional()
    .describe("A random text. It then follows the archive, and after it comes JSON with `left_out` or the error"),
});
const upload = place.extend({ name: z.string().regex(/^(?!\.\.?$)[^/\0]+$/), contents: z.literal("true").optional() });
export const copyResult = z.object({
  ok: z.literal(true),
  left_out: z.array(z.object({ path: z.string(), reason: z.enum(LEFT_OUT_REASONS) })),
}) satisfies z.ZodType<CopyResult>;

const DOWNLOAD = { summary: "Download a file or directory", query: download, sends: [TAR] };
const UPLOAD = {
  summary: "Upload an archive whose one top entry is `name`",
  query: upload,
  body: TAR,
  reply: copyResult,
};

/** Streams files out of and into a session's runtime or a box, for `pty cp`. */
export async function archiveRoutes(app: FastifyInstance, services: Services): Promise<void> {
  const copies = new Copies();
  services.lifecycle.add(copies);
  app.addContentTypeParser(TAR, (_request, _body, done) => done(null));

  app.get("/v1/pty/archive", { config: { openApi: DOWNLOAD } }, async (request, reply) => {
    const { id, path, boundary } = validate(download, request.query);
    const [replied, signal] = [succeeds(finished(reply.raw)), callerGone(reply)];
    const cut = (): void => void reply.raw.destroy();
    await copies.track(replied, cut, async () => {
      const { runtime, found: source } = await reachPath(services, { id, path }, replied, signal);
      const packed = await pack({ runtime, signal }, source);
      const { archive } = packed;
      const closed = succeeds(once(archive, "close"));
      reply.type(TAR).header(NAME_HEADER, encodeURIComponent(source.name));
      void reply.send(boundary ? Readable.from(withReport(packed, boundary), { objectMode: false }) : archive);
      await replied;
      if (!archive.destroy().closed) await closed;
    });
    return reply;
  });

  app.put("/v1/pty/archive", { config: { openApi: UPLOAD } }, (request, reply) =>
    copies.receive(reply, async (archive, replied): Promise<CopyResult> => {
      const { id, path, name, contents } = validate(upload, request.query);
      const { unpack } = await import("../../files/copy/unpack.ts");
      const { runtime, found: destination } = await reachPath(services, { id, path }, replied, callerGone(reply));
      const to = { ...destination, top: name, contents: contents !== undefined };
      return { ok: true, left_out: await unpack(runtime, to, archive) };
    }),
  );
}
