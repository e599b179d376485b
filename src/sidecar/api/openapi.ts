import type { FastifyInstance, RouteOptions } from "fastify";
import { z } from "zod";
import { stepReply } from "../../protocol/replies.ts";
import { packageVersion } from "../../settings/package.ts";

declare module "fastify" {
  interface FastifyContextConfig {
    /** Lists a native route in `/v1/openapi.json`. */
    openApi?: RouteDescription;
  }
}

interface RouteDescription {
  /** The operation's id. Default: made from the method and the path. */
  id?: string;
  summary: string;
  query?: z.ZodObject;
  headers?: z.ZodObject;
  /** The schema of a JSON body, or the media type of any other. */
  body?: z.ZodType | string;
  /** The media types of its reply. Default: JSON. */
  sends?: readonly string[];
  reply?: z.ZodType;
  /** What a reply with no content means. */
  empty?: string;
}

const JSON_TYPE = "application/json";
const failure = z.object({
  ok: z.literal(false),
  code: z.string().describe("Stable: branch on it"),
  error: z.string().describe("The cause"),
  hint: z.string().describe("The remedy"),
  ...stepReply.pick({ state: true, command_id: true, exit_code: true }).partial().shape,
});

/** Describes the native routes, from the schemas that validate them. */
export function openApiRoutes(app: FastifyInstance, routes: readonly RouteOptions[]): void {
  let document: object | undefined;
  app.get("/v1/openapi.json", { config: { open: true } }, async () => {
    document ??= describe(routes);
    return document;
  });
}

function describe(routes: readonly RouteOptions[]): object {
  const paths: Record<string, object> = {};
  for (const { method: verb, url, config } of routes) {
    if (!config?.openApi || verb === "HEAD") continue;
    const [method, path] = [String(verb).toLowerCase(), url.replace(/:(\w+)/g, "{$1}")];
    const security = config.streamOf && [{ key: [] }, { ticket: [] }];
    paths[path] = { ...paths[path], [method]: { ...describeRoute(method, path, config.openApi), security } };
  }
  return {
    openapi: "3.1.0",
    info: { title: "tagent", version: packageVersion(), description: "Real terminals for AI agents and scripts" },
    security: [{ key: [] }],
    paths,
    components: {
      securitySchemes: {
        key: { type: "http", scheme: "bearer" },
        ticket: { type: "apiKey", in: "query", name: "ticket" },
      },
      responses: { Failure: { description: "A refusal or a failure", content: content(failure, "output") } },
    },
  };
}

function describeRoute(method: string, path: string, route: RouteDescription): object {
  const { id, summary, query, headers, body, sends = [JSON_TYPE], reply, empty } = route;
  const inPath = z.object(Object.fromEntries([...path.matchAll(/\{(\w+)\}/g)].map(([, name]) => [name, z.string()])));
  return {
    operationId: id ?? `${method}${path.replace(/^\/v1|[{}]/g, "").replaceAll("/", "_")}`,
    summary,
    parameters: [...parametersOf(inPath, "path"), ...parametersOf(query, "query"), ...parametersOf(headers, "header")],
    requestBody: body && {
      required: true,
      content: typeof body === "string" ? { [body]: {} } : content(body, "input"),
    },
    responses: {
      200: { description: "The result", content: content(reply, "output", sends) },
      204: empty && { description: empty },
      default: { $ref: "#/components/responses/Failure" },
    },
  };
}

function parametersOf(fields: z.ZodObject | undefined, place: string): object[] {
  const { properties = {}, required = [] } = fields ? z.toJSONSchema(fields, { io: "input" }) : {};
  return Object.entries(properties).map(([name, schema]) => ({
    name,
    in: place,
    required: required.includes(name),
    schema,
  }));
}

function content(
  type: z.ZodType | undefined,
  io: "input" | "output",
  mediaTypes: readonly string[] = [JSON_TYPE],
): object {
  const schema = type && { ...z.toJSONSchema(type, { io, unrepresentable: "any" }), $schema: undefined };
  return Object.fromEntries(mediaTypes.map((mediaType) => [mediaType, { schema }]));
}
