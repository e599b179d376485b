import { z } from "zod";
import { packageVersion } from "../../../settings/package.ts";
import type { Route, ToolDescription } from "./route.ts";

type JsonSchema = z.core.JSONSchema.JSONSchema;

/** The names under which schemas stand in the document. */
export const components = z.registry<{ id: string }>();

const reference = (id: string): string => `#/components/schemas/${id}`;
const CONVERSION = {
  io: "input",
  // The bound of a safe integer tells a model nothing.
  override: ({ jsonSchema }: { jsonSchema: JsonSchema }): void => {
    if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
  },
} as const;

/** The OpenAPI document. It lists only the tools, since Open WebUI hands every operation in it to the model. */
export function describeTools(routes: readonly Route[]): object {
  const paths: Record<string, Record<string, object>> = {};
  for (const route of routes) {
    if (!route.tool) continue;
    const path = route.url.replace(/:(\w+)/g, "{$1}");
    paths[path] = { ...paths[path], [route.method.toLowerCase()]: describe(route, route.tool) };
  }
  const named = Object.entries(z.toJSONSchema(components, { ...CONVERSION, uri: reference }).schemas);
  return {
    openapi: "3.1.0",
    info: { title: "Open Terminal", description: "A terminal and its files.", version: packageVersion() },
    paths,
    components: {
      schemas: Object.fromEntries(named.map(([title, { $schema, $id, ...schema }]) => [title, { title, ...schema }])),
      securitySchemes: { HTTPBearer: { type: "http", scheme: "bearer" } },
    },
  };
}

function describe({ query, body }: Route, { id, summary, description, params = {} }: ToolDescription): object {
  const { properties = {}, required = [] }: JsonSchema = query ? z.toJSONSchema(query, CONVERSION) : {};
  const inPath = Object.entries(params).map(([name, text]) =>
    parameter(name, "path", true, { type: "string", description: text }),
  );
  const inQuery = Object.entries(properties).map(([name, schema]) =>
    parameter(name, "query", required.includes(name), schema as JsonSchema),
  );
  const bodyName = body && components.get(body)?.id;
  return {
    operationId: id,
    summary,
    description,
    parameters: [...inPath, ...inQuery],
    requestBody: bodyName && { required: true, content: json({ $ref: reference(bodyName) }) },
    responses: {
      200: { description: "Success", content: json({}) },
      default: { description: "A failure; `detail` says why", content: json({ type: "object" }) },
    },
    security: [{ HTTPBearer: [] }],
  };
}

function parameter(name: string, place: string, required: boolean, schema: JsonSchema): object {
  return { name, in: place, required, description: schema.description, schema };
}

function json(schema: object): object {
  return { "application/json": { schema } };
}
