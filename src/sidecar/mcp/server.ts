import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import {
  CallToolRequestSchema,
  type CallToolResult,
  ListToolsRequestSchema,
  type Tool,
} from "@modelcontextprotocol/sdk/types.js";
import { describeError } from "../../agent/tools/wording.ts";
import { TagentError, toTagentError } from "../../protocol/errors.ts";
import type { CallOptions } from "../../protocol/operations.ts";
import { packageVersion } from "../../settings/package.ts";
import { type ClientTraits, traitsOf } from "./client-traits.ts";

/** How often a call reports progress. Clients show the report, and many restart their own timeout when they get one. */
const PROGRESS_MS = 1000;
const PROGRESS_LENGTH = 200;

export interface OfferedTool {
  definition: Tool;
  call(args: Record<string, unknown>, options: CallOptions, client: ClientTraits): Promise<CallToolResult>;
}

/** What one client is offered. */
export interface ToolSet {
  /** The server's name. */
  name: string;
  /** Clients put this in the model's system prompt. */
  instructions?: string;
  tools: readonly OfferedTool[];
  /** Called when the client has gone. */
  leave?(): Promise<void>;
}

/** An MCP server for one client, on any transport. */
export function createMcpServer({ name, instructions, tools }: ToolSet): Server {
  const server = new Server({ name, version: packageVersion() }, { capabilities: { tools: {} }, instructions });
  server.setRequestHandler(ListToolsRequestSchema, () => ({ tools: tools.map(({ definition }) => definition) }));
  server.setRequestHandler(CallToolRequestSchema, async ({ params }, { signal, sendNotification }) => {
    const progressToken = params._meta?.progressToken;
    let [progress, latest] = [0, ""];
    const timer = setInterval(() => {
      if (progressToken === undefined) return;
      progress += PROGRESS_MS / 1000;
      const message = latest || `Waiting for ${progress} s`;
      sendNotification({ method: "notifications/progress", params: { progressToken, progress, message } }).catch(
        () => {},
      );
    }, PROGRESS_MS);
    const note = (text: string): void => {
      latest = text.trim().slice(-PROGRESS_LENGTH);
    };
    const client = traitsOf(server.getClientVersion()?.name);
    try {
      const options = { signal, progress: note };
      return shapedFor(client, await find(tools, params.name).call(params.arguments ?? {}, options, client));
    } catch (error) {
      // The failure is a result and not a protocol error, so that the model reads it and can correct its call.
      const failure = toTagentError(error);
      return shapedFor(client, { ...textResult(describeError(failure), { ...failure.toJSON() }), isError: true });
    } finally {
      clearInterval(timer);
    }
  });
  return server;
}

export function textResult(text: string, structuredContent?: Record<string, unknown>): CallToolResult {
  return { content: [{ type: "text", text }], structuredContent };
}

/** For a client that would hide the text, moves the structured reply to `_meta`. No model is shown `_meta`. */
function shapedFor({ hidesText }: ClientTraits, result: CallToolResult): CallToolResult {
  const { structuredContent, ...rest } = result;
  return hidesText && structuredContent ? { ...rest, _meta: { "tagent/reply": structuredContent } } : result;
}

function find(tools: readonly OfferedTool[], name: string): OfferedTool {
  const tool = tools.find(({ definition }) => definition.name === name);
  if (tool) return tool;
  const names = tools.map(({ definition }) => definition.name).join(", ");
  throw new TagentError("not_found", `Unknown tool: ${name}`, `The tools are: ${names}.`);
}
