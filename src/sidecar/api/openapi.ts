import type { FastifyInstance } from "fastify";
import { z } from "zod";
import { EVENTS_PATH } from "../../protocol/event-stream.ts";
import { terminalEvent } from "../../protocol/events.ts";
import { OPERATIONS } from "../../protocol/operations.ts";
import { packageVersion } from "../../settings/package.ts";

const failure = z.object({
  ok: z.literal(false),
  code: z.string().describe("Stable: branch on it"),
  error: z.string().describe("The cause"),
  hint: z.string().describe("The remedy"),
});
const FAILURE = { default: { $ref: "#/components/responses/Failure" } };

/** Describes the native operations, from the schemas that validate them. */
export function openApiRoutes(app: FastifyInstance): void {
  let document: object | undefined;
  app.get("/v1/openapi.json", { config: { open: true } }, async () => {
    document ??= describe();
    return document;
  });
}

function describe(): object {
  const paths = Object.entries(OPERATIONS).map(([name, { summary, input, reply }]) => {
    const post = {
      operationId: name.replaceAll("/", "_"),
      summary,
      requestBody: { required: true, content: content(input, "input") },
      responses: { 200: { description: "The result", content: content(reply, "output") }, ...FAILURE },
    };
    return [`/v1/${name}`, { post }];
  });
  return {
    openapi: "3.1.0",
    info: { title: "tagent", version: packageVersion(), description: "Real terminals for AI agents and scripts" },
    security: [{ key: [] }],
    paths: { ...Object.fromEntries(paths), [EVENTS_PATH]: { get: describeEvents() } },
    components: {
      securitySchemes: {
        key: { type: "http", scheme: "bearer" },
        ticket: { type: "apiKey", in: "query", name: "ticket" },
      },
      responses: { Failure: { description: "A refusal or a failure", content: content(failure, "output") } },
    },
  };
}

function describeEvents(): object {
  const schema = { type: "string" };
  return {
    operationId: "pty_events",
    summary: "Stream a session's events",
    security: [{ key: [] }, { ticket: [] }],
    parameters: [
      { name: "id", in: "query", required: true, schema, description: "The session's id or name" },
      { name: "after", in: "query", schema, description: "Begin after this event, or `now`. Default 0" },
      { name: "Last-Event-ID", in: "header", schema, description: "Takes the place of `after`" },
    ],
    responses: {
      200: { description: "Each event's data", content: content(terminalEvent, "output", "text/event-stream") },
      204: { description: "The session has ended, and there are no more events" },
      ...FAILURE,
    },
  };
}

function content(type: z.ZodType, io: "input" | "output", mediaType = "application/json"): object {
  const { $schema: _dialect, ...schema } = z.toJSONSchema(type, { io, unrepresentable: "any" });
  return { [mediaType]: { schema } };
}
