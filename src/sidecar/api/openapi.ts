import type { FastifyInstance, RouteOptions } from "fastify";
import { z } from "zod";
import { EVENTS_PATH } from "../../protocol/event-stream.ts";
import { terminalEvent } from "../../protocol/events.ts";
import { OPERATIONS } from "../../protocol/operations.ts";
import { packageVersion } from "../../settings/package.ts";

declare module "fastify" {
  interface FastifyContextConfig {
    /** Lists a native route that is no operation in `/v1/openapi.json`. */
    openApi?: RouteDescription;
  }
}

interface RouteDescription {
  summary: string;
  query?: z.ZodObject;
  /** The schema of a JSON body, or the media type of any other. */
  body?: z.ZodType | string;
  /** The media types of its reply. Default: JSON. */
  sends?: readonly string[];
}

const failure = z.object({
  ok: z.literal(false),
  code: z.string().describe("Stable: branch on it"),
  error: z.string().describe("The cause"),
  hint: z.string().describe("The remedy"),
});
const TEXT = { type: "string" };
const FAILURE = { default: { $ref: "#/components/responses/Failure" } };

/** Describes the native routes, from the schemas that validate them. */
export function openApiRoutes(app: FastifyInstance, routes: readonly RouteOptions[]): void {
  let document: object | undefined;
  app.get("/v1/openapi.json", { config: { open: true } }, async () => {
    document ??= describe(routes);
    return document;
  });
}

function describe(routes: readonly RouteOptions[]): object {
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
    paths: withOtherRoutes(routes, { ...Object.fromEntries(paths), [EVENTS_PATH]: { get: describeEvents() } }),
    components: {
      securitySchemes: {
        key: { type: "http", scheme: "bearer" },
        ticket: { type: "apiKey", in: "query", name: "ticket" },
      },
      responses: { Failure: { description: "A refusal or a failure", content: content(failure, "output") } },
    },
  };
}

function withOtherRoutes(routes: readonly RouteOptions[], described: Record<string, object>): object {
  const paths = { ...described };
  for (const { method: verb, url, config } of routes) {
    if (!config?.openApi || verb === "HEAD") continue;
    const { summary, query, body, sends = ["application/json"] } = config.openApi;
    const [method, path] = [String(verb).toLowerCase(), url.replace(/:(\w+)/g, "{$1}")];
    const { properties = {}, required = [] } = query ? z.toJSONSchema(query, { io: "input" }) : {};
    const parameters = [
      ...[...path.matchAll(/\{(\w+)\}/g)].map(([, name]) => ({ name, in: "path", required: true, schema: TEXT })),
      ...Object.entries(properties).map(([name, schema]) => ({
        name,
        in: "query",
        required: required.includes(name),
        schema,
      })),
    ];
    const route = {
      operationId: `${method}${path.replace(/^\/v1|[{}]/g, "").replaceAll("/", "_")}`,
      summary,
      parameters,
      requestBody: body && {
        required: true,
        content: typeof body === "string" ? { [body]: {} } : content(body, "input"),
      },
      responses: {
        200: { description: "The result", content: Object.fromEntries(sends.map((type) => [type, {}])) },
        ...FAILURE,
      },
    };
    paths[path] = { ...paths[path], [method]: route };
  }
  return paths;
}

function describeEvents(): object {
  return {
    operationId: "pty_events",
    summary: "Stream a session's events",
    security: [{ key: [] }, { ticket: [] }],
    parameters: [
      { name: "id", in: "query", required: true, schema: TEXT, description: "The session's id or name" },
      { name: "after", in: "query", schema: TEXT, description: "Begin after this event, or `now`. Default 0" },
      { name: "Last-Event-ID", in: "header", schema: TEXT, description: "Takes the place of `after`" },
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
