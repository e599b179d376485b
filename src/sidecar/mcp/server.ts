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

/** Clients show it, and many restart their own timeout when they hear it. */
const PROGRESS_MS = 1000;
const PROGRESS_LENGTH = 200;

export interface OfferedTool {
  definition: Tool;
  call(args: Record<string, unknown>, options: CallOptions): Promise<CallToolResult>;
}

/** What one client is offered. */
export interface ToolSet {
  /** The server's name. */
  name: string;
  tools: readonly OfferedTool[];
  /** The client has gone. */
  leave?(): Promise<void>;
}

/** An MCP server for one client, on any transport. */
export function createMcpServer({ name, tools }: ToolSet): Server {
  const server = new Server({ name, version: packageVersion() }, { capabilities: { tools: {} } });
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
    try {
      return await find(tools, params.name).call(params.arguments ?? {}, { signal, progress: note });
    } catch (error) {
      // As a result rather than a protocol error, so that the model reads it and can do better.
      const failure = toTagentError(error);
      return { ...textResult(describeError(failure), { ...failure.toJSON() }), isError: true };
    } finally {
      clearInterval(timer);
    }
  });
  return server;
}

export function textResult(text: string, structuredContent?: Record<string, unknown>): CallToolResult {
  return { content: [{ type: "text", text }], structuredContent };
}

function find(tools: readonly OfferedTool[], name: string): OfferedTool {
  const tool = tools.find(({ definition }) => definition.name === name);
  if (tool) return tool;
  const names = tools.map(({ definition }) => definition.name).join(", ");
  throw new TagentError("not_found", `Unknown tool: ${name}`, `The tools are: ${names}.`);
}
