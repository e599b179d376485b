// The routes of `box create --copy`, `box diff` and `box apply` whose bodies are not JSON.
import { randomUUID } from "node:crypto";
import { createReadStream, existsSync, openSync, renameSync, rmSync, statSync } from "node:fs";
import { resolve } from "node:path/posix";
import { Readable } from "node:stream";
import { finished } from "node:stream/promises";
import type { FastifyInstance, FastifyReply } from "fastify";
import { z } from "zod";
import type { LeftOut } from "../../files/copy/outcome.ts";
import type { Comparison } from "../../files/work-copy/diff.ts";
import { COPY_MEDIA_TYPE, WORK_DIRECTORY } from "../../files/work-copy/paths.ts";
import type { BoxDetails } from "../../places/ledger.ts";
import { attempt, parseObject, succeeds } from "../../protocol/attempt.ts";
import { BOX_OPERATIONS } from "../../protocol/box-operations.ts";
import { TagentError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { word } from "../../protocol/operation.ts";
import type { CallOptions } from "../../protocol/operations.ts";
import { canChangeOwner } from "../../runtime/kinds.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { callerGone } from "../http.ts";
import type { Services } from "../services.ts";
import { copyResult } from "./archive.ts";
import { bundlePaths, withChanges } from "./box-changes.ts";
import { createBox } from "./box-handlers.ts";
import { validate } from "./call.ts";
import { Copies } from "./copies.ts";
import { withProgress } from "./routes.ts";

const creation = BOX_OPERATIONS["box/create"].input;
/** The name is in the address, where a replica can see it without reading the body. */
const named = creation.pick({ name: true });
const firstLine = creation.omit({ name: true }).extend({
  source: word.startsWith("/").max(LIMITS.pathBytes),
  ignore: z
    .strictObject({
      excludes: z.string(),
      parents: z.array(z.strictObject({ rules: z.string(), child: z.string().regex(/^(?!\.\.?$)[^/\0]+$/) })),
    })
    .default({ excludes: "", parents: [] }),
});
const ofBox = BOX_OPERATIONS["box/diff"].input.pick({ box: true });
const forDirectory = BOX_OPERATIONS["box/applied"].input;

const COPY = {
  summary:
    "Make a box with a copy of a directory at /app. The body is one line of JSON, and then a tar archive of the directory's contents. " +
    "The line has the fields of `box/create` but `name`, and as `source` the directory's path",
  query: named,
  body: COPY_MEDIA_TYPE,
  reply: copyResult.extend({ name: z.string() }),
};
const PATCH = { summary: "Download the changes in a box's copy, as a patch", query: ofBox, sends: ["text/x-diff"] };
const CHANGES = {
  summary:
    "Download the changes in a box's copy, and then those last applied to the directory, for a three-way merge. " +
    "Each list is a line of JSON, followed by the old and the new content of each file in it",
  query: forDirectory,
  sends: ["application/octet-stream"],
};

export function workCopyRoutes(app: FastifyInstance, services: Services): void {
  const { places } = services;
  const copies = new Copies();
  services.lifecycle.add(copies);
  app.addContentTypeParser(COPY_MEDIA_TYPE, (_request, _body, done) => done(null));

  /** Sends the files that `write` names, one after another. They are whole before the reply begins. */
  const send = async (
    reply: FastifyReply,
    box: string,
    write: (changes: Comparison) => Promise<string[]>,
  ): Promise<FastifyReply> => {
    const [replied, signal] = [succeeds(finished(reply.raw)), callerGone(reply)];
    const cut = (): void => void reply.raw.destroy();
    await copies.track(replied, cut, async () => {
      // An open file can be read after the comparison has removed it. So a slow reader holds up nothing.
      const files = await withChanges(places, box, signal, async (changes) =>
        (await write(changes)).map((path) => ({
          size: statSync(path).size,
          content: createReadStream("", { fd: openSync(path, "r") }),
        })),
      );
      async function* contents(): AsyncGenerator<Buffer> {
        for (const { content } of files) yield* content;
      }
      reply.type(reply.request.routeOptions.config.openApi?.sends?.[0] ?? "");
      reply.header(
        "content-length",
        files.reduce((sum, { size }) => sum + size, 0),
      );
      void reply.send(Readable.from(contents(), { objectMode: false }));
      await replied;
      for (const { content } of files) content.destroy();
    });
    return reply;
  };

  app.put("/v1/box/copy", { config: { openApi: COPY } }, (request, reply) =>
    withProgress(reply, (options) => copies.receive(reply, (body) => create(services, request.query, body, options))),
  );

  app.get("/v1/box/patch", { config: { openApi: PATCH } }, (request, reply) =>
    send(reply, validate(ofBox, request.query).box, async ({ writePatch }) => [await writePatch({ binary: true })]),
  );

  app.get("/v1/box/changes", { config: { openApi: CHANGES } }, async (request, reply) => {
    const query = validate(forDirectory, request.query);
    const { sent, applied } = bundlePaths(places, query);
    return send(reply, query.box, async ({ writeBundle }) => {
      renameSync(await writeBundle(), sent);
      return [sent, applied].filter(existsSync);
    });
  });
}

async function create(
  { places, deployment }: Services,
  query: unknown,
  body: Readable,
  options: CallOptions,
): Promise<object> {
  const { fill } = await import("../../files/work-copy/baseline.ts");
  const { backUp } = await import("../../files/work-copy/backup.ts");
  const { name } = validate(named, query);
  const { source, ignore: rules, ...input } = validate(firstLine, await readFirstLine(body));
  const mounts = (input.mounts ?? []).map(({ target }) => resolve(target));
  const inside = mounts.find((target) => `${target}/`.startsWith(`${WORK_DIRECTORY}/`));
  if (inside !== undefined) {
    const message = `The copy goes to ${WORK_DIRECTORY}, so nothing can be mounted at ${inside}`;
    throw new TagentError("invalid_argument", message, "Mount it elsewhere, or leave out --copy.");
  }
  const id = randomUUID();
  const directory = places.ledger.copyDirectory(id);
  let leftOut: LeftOut[] = [];
  const putFiles = async (runtime: Runtime): Promise<BoxDetails["copy"]> => {
    const scope = { runtime, signal: options.signal };
    leftOut = await fill(scope, body, { directory, rules, mounts });
    const mayChangeOwner = deployment !== undefined && canChangeOwner(runtime.record.kind);
    return { id, source, backup: mayChangeOwner ? await backUp(scope, directory) : undefined };
  };
  try {
    const box = await createBox(places, { ...input, name }, options, { workDirectory: WORK_DIRECTORY, fill: putFiles });
    return { ok: true, name: box.name, left_out: leftOut };
  } catch (error) {
    attempt(() => rmSync(directory, { recursive: true, force: true }));
    throw error;
  }
}

/** Leaves the rest of the body unread. */
async function readFirstLine(body: Readable): Promise<object> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of body.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
    const end = chunk.indexOf("\n");
    chunks.push(end < 0 ? chunk : chunk.subarray(0, end));
    bytes += chunk.length;
    if (end >= 0) body.unshift(chunk.subarray(end + 1));
    if (end >= 0 || bytes > LIMITS.requestBytes) break;
  }
  const line = parseObject(Buffer.concat(chunks).toString());
  if (line) return line;
  const hint = "Send the request as one line of JSON, and the archive after it.";
  throw new TagentError("invalid_argument", "The body does not begin with a line of JSON", hint);
}
