import type { IncomingMessage, OutgoingHttpHeaders } from "node:http";
import type { CallToolResult, Tool } from "@modelcontextprotocol/sdk/types.js";
import type { Connection, Request } from "../../client/connection.ts";
import { TagentError } from "../../protocol/errors.ts";
import { LIMITS, MIB } from "../../protocol/limits.ts";
import { readAtMost } from "../../protocol/read-at-most.ts";
import { type OfferedTool, type ToolSet, textResult } from "./server.ts";

/** Runs `work` against the server whose routes the tools call. */
export type Reach = <Result>(work: (connection: Connection) => Promise<Result>) => Promise<Result>;

interface ObjectSchema {
  properties?: Record<string, object>;
  required?: string[];
}

/** The part of `/openapi.json` that is used here. */
interface Document {
  paths: Record<string, Record<string, DescribedRoute>>;
  components: { schemas: Record<string, object> };
}

interface DescribedRoute {
  operationId: string;
  description: string;
  parameters: { name: string; in: "path" | "query"; required: boolean; schema: object }[];
  requestBody?: { content: { "application/json": { schema: ObjectSchema } } };
}

interface WholeResponse {
  status: number;
  type: string;
  body: Buffer;
}

/** Open Terminal's tools: each operation of its OpenAPI document, with path, query and body as one flat object. */
export async function openTerminalSet(reach: Reach, headers: OutgoingHttpHeaders): Promise<ToolSet> {
  const send = (request: Request): Promise<WholeResponse> =>
    reach(async (connection) => {
      const response = await connection.send({ ...request, headers: { ...headers, ...request.headers } });
      return readWhole(response);
    });
  const described = await send({ method: "GET", path: "/openapi.json" });
  if (described.status !== 200) {
    const message = `The server does not describe Open Terminal's tools: /openapi.json gave HTTP ${described.status}`;
    throw new TagentError("server_unavailable", message, "Check TAGENT_URL and TAGENT_API_KEY.");
  }
  const tools = Object.entries(pathsOf(described.body.toString())).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, route]): OfferedTool => {
      const target = { method: method.toUpperCase() as Request["method"], path };
      return {
        definition: definitionOf(route),
        call: async (args, { signal }) => resultOf(await send({ ...requestOf(target, route, args), signal })),
      };
    }),
  );
  return { name: "Open Terminal", tools };
}

/** A tool's result cannot be streamed, so the body is held in memory. It needs a limit, since a file may be of any size. */
async function readWhole(response: IncomingMessage): Promise<WholeResponse> {
  const body = await readAtMost(response, LIMITS.requestBytes);
  if (body) return { status: response.statusCode ?? 500, type: response.headers["content-type"] ?? "", body };
  const message = `A tool's result may have at most ${LIMITS.requestBytes / MIB} MiB`;
  throw new TagentError("too_large", message, "Ask for a part of it, or make the file smaller.");
}

/** The document's paths, with each `$ref` replaced by its schema. A tool's schema cannot refer to anything outside it. */
function pathsOf(text: string): Document["paths"] {
  const { paths, components } = JSON.parse(text) as Document;
  const inline = (_key: string, value: { $ref?: string } | null): unknown =>
    value?.$ref ? components.schemas[value.$ref.replace(/.*\//, "")] : value;
  return JSON.parse(JSON.stringify(paths, inline)) as Document["paths"];
}

function definitionOf({ operationId: name, description, parameters, requestBody }: DescribedRoute): Tool {
  const body = requestBody?.content["application/json"].schema;
  const properties = {
    ...Object.fromEntries(parameters.map(({ name, schema }) => [name, schema])),
    ...body?.properties,
  };
  const required = [
    ...parameters.filter(({ required }) => required).map(({ name }) => name),
    ...(body?.required ?? []),
  ];
  return { name, description, inputSchema: { type: "object", properties, required } };
}

/** Only declared fields are passed on. With a field such as `sessionId`, `POST /execute` would go to the session API. */
function requestOf({ method, path }: Request, route: DescribedRoute, args: Record<string, unknown>): Request {
  const query = new URLSearchParams();
  for (const { name } of route.parameters.filter((parameter) => parameter.in === "query")) {
    for (const value of [args[name] ?? []].flat()) query.append(name, String(value));
  }
  const filled = path.replace(/\{(\w+)\}/g, (_, name: string) => {
    const value = String(args[name] ?? "");
    if (!/^\.{0,2}$/.test(value)) return encodeURIComponent(value);
    throw new TagentError(
      "invalid_argument",
      `${name} is missing or invalid`,
      "Give one that an earlier call returned.",
    );
  });
  const request = { method, path: query.size > 0 ? `${filled}?${query}` : filled };
  const fields = route.requestBody?.content["application/json"].schema.properties;
  if (!fields) return request;
  const body = JSON.stringify(Object.fromEntries(Object.keys(fields).map((name) => [name, args[name]])));
  return { ...request, headers: { "content-type": "application/json" }, body };
}

function resultOf({ status, type, body }: WholeResponse): CallToolResult {
  if (status >= 300) return { ...textResult(`HTTP error ${status}: ${body}`), isError: true };
  if (type.startsWith("application/json")) {
    const reply = JSON.parse(body.toString()) as Record<string, unknown>;
    return textResult(body.toString(), Array.isArray(reply) ? { result: reply } : reply);
  }
  const [blob, mimeType = type] = [body.toString("base64"), type.split(";")[0]];
  if (type.startsWith("image/")) return { content: [{ type: "image", data: blob, mimeType }] };
  return { content: [{ type: "resource", resource: { uri: "tagent:file", mimeType, blob } }] };
}
