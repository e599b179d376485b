import { once } from "node:events";
import { PassThrough, Readable } from "node:stream";
import { finished } from "node:stream/promises";
import { setTimeout as delay } from "node:timers/promises";
import type { FastifyInstance } from "fastify";
import { z } from "zod";
import type { CopyResult } from "../../files/copy/outcome.ts";
import { LEFT_OUT_REASONS } from "../../files/copy/outcome.ts";
import { pack } from "../../files/copy/pack.ts";
import { NAME_HEADER, withReport } from "../../files/copy/report.ts";
import { succeeds } from "../../protocol/attempt.ts";
import { serverStopping } from "../../protocol/errors.ts";
import { reachPath } from "../../sessions/copy.ts";
import { callerGone } from "../http.ts";
import type { Tenant } from "../lifecycle.ts";
import type { Services } from "../services.ts";
import { validate } from "./call.ts";

const TAR = "application/x-tar";
/** How long a server that is ending waits for its copies to clean up. A copy's machine may not be answering. */
const CLEAN_UP_MS = 10_000;

const place = z.object({ id: z.string().describe("A session or a box"), path: z.string().regex(/^[^\0]*$/) });
const download = place.extend({
  boundary: z
    .string()
    .regex(/^[\w-]{16,128}$/)
    .optional()
    .describe("A random text. It then follows the archive, and after it comes JSON with `left_out` or the error"),
});
const upload = place.extend({ name: z.string().regex(/^(?!\.\.?$)[^/\0]+$/), contents: z.literal("true").optional() });
const result = z.object({
  ok: z.literal(true),
  left_out: z.array(z.object({ path: z.string(), reason: z.enum(LEFT_OUT_REASONS) })),
}) satisfies z.ZodType<CopyResult>;

const DOWNLOAD = { summary: "Download a file or directory", query: download, sends: [TAR] };
const UPLOAD = { summary: "Upload an archive whose one top entry is `name`", query: upload, body: TAR, reply: result };

/** The copies under way. An upgrade waits for them. A restart cuts them short, and their callers start again. */
class Copies implements Tenant {
  readonly #running = new Map<() => void, Promise<unknown>>();
  #hasEnded = false;

  isIdle(): boolean {
    return this.#running.size === 0;
  }

  /** Runs a copy, which counts as under way until its work and its reply are both over. */
  track<Result>(replied: Promise<unknown>, cut: () => void, work: () => Promise<Result>): Promise<Result> {
    if (this.#hasEnded) return Promise.reject(serverStopping());
    const working = work();
    const over = Promise.allSettled([working, replied]).then(() => this.#running.delete(cut));
    this.#running.set(cut, over);
    return working;
  }

  async end(): Promise<void> {
    this.#hasEnded = true;
    for (const cut of this.#running.keys()) cut();
    await Promise.race([Promise.all(this.#running.values()), delay(CLEAN_UP_MS, undefined, { ref: false })]);
  }
}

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

  app.put("/v1/pty/archive", { config: { openApi: UPLOAD } }, async (request, reply): Promise<CopyResult> => {
    const replied = succeeds(finished(reply.raw));
    // The copy may end before the archive does, and must not take the request down with it.
    const archive = request.raw.pipe(new PassThrough()).on("error", () => {});
    const arrived = finished(request.raw).catch((error: Error) => void archive.destroy(error));
    const cut = (): void => void archive.destroy(serverStopping());
    try {
      const { id, path, name, contents } = validate(upload, request.query);
      return await copies.track(replied, cut, async () => {
        const { unpack } = await import("../../files/copy/unpack.ts");
        const { runtime, found: destination } = await reachPath(services, { id, path }, replied, callerGone(reply));
        const to = { ...destination, top: name, contents: contents !== undefined };
        return { ok: true, left_out: await unpack(runtime, to, archive) };
      });
    } finally {
      request.raw.unpipe(archive.destroy()).resume();
      // If the reply closes the connection, wait for the whole body: a client that is still sending would miss the
      // reply.
      if (!reply.raw.shouldKeepAlive) await arrived;
    }
  });
}
