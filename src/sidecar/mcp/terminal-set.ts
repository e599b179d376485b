import type { CallToolResult, Tool } from "@modelcontextprotocol/sdk/types.js";
import { z } from "zod";
import { schemaForModel } from "../../agent/tool.ts";
import { BOX_TOOLS } from "../../agent/tools/box-tools.ts";
import { type TerminalTool, type ToolReply, tool } from "../../agent/tools/terminal-tool.ts";
import { sessionArgument, TERMINAL_TOOLS } from "../../agent/tools/terminal-tools.ts";
import { type TerminalHost, Terminals } from "../../agent/tools/terminals.ts";
import { OPERATIONS } from "../../protocol/operations.ts";
import { validate } from "../api/call.ts";
import type { ClientTraits } from "./client-traits.ts";
import { type OfferedTool, type ToolSet, textResult } from "./server.ts";

const INSTRUCTIONS = `Real terminals. Prefer these tools to your own shell tool for anything that may ask a question or \
keep running: installers, passwords, ssh, REPLs, debuggers, menus, editors, servers, watchers, long builds and other agents.
Start with terminal_run. Each call returns when the command ends or wants input, so never sleep or poll. The result's last \
line, in brackets, has the state and the next call. A timeout kills nothing.
Without \`id\`, every tool uses a session of your own. Give a server or a parallel job its own with terminal_start, and \
wait on several with terminal_wait(ids).`;

const BOX_INSTRUCTIONS = `
All of this is in your box, a container that your own shell and file tools do not reach. Use box_read_file, box_write_file \
and box_edit_file for its files, which outlast every terminal. Call box_checkpoint before a risky step, and box_restore to \
go back. If the box has a copy of the user's directory, box_diff shows your changes. They reach the user only by \
\`tagent box apply <box>\`, so end by giving the user that line.`;

/**
 * Arguments that some clients add to every tool call. Any other unknown argument is refused: to ignore a `session` or a
 * `cwd` would type into the wrong program, or run a command in the wrong directory.
 */
const ADDED_BY_CLIENTS = /^(wait_for_previous$|_)/;

/** No client cuts a text of this length. Of a longer text, some clients keep only the start and others only the end. */
const UNCUT_LENGTH = 2000;

/** Only MCP has this tool. The chat agent does not, since a chat completion's tool result cannot hold a picture. */
const SCREENSHOT_TOOL = tool({
  name: "terminal_screenshot",
  description: `${OPERATIONS["pty/screenshot"].summary}, for when colour or layout matters. terminal_screen costs less.`,
  parameters: z.strictObject(sessionArgument),
  readOnly: true,
  async run(args, terminals, options) {
    const { data, media_type: mimeType } = await terminals.call("pty/screenshot", args, options);
    return { text: "", reply: {}, picture: { data, mimeType } };
  },
});

export interface TerminalSetOptions {
  /** Whether the client is confined, as far as that is known when it connects. It then gets the tools for its box. */
  hasBox: boolean;
  /** Overrides the client's known time limit. 0 means no limit. */
  maxStepMs?: number;
}

/** The default tools. */
export function terminalSet(host: TerminalHost, { hasBox, maxStepMs }: TerminalSetOptions): ToolSet {
  const terminals = new Terminals(host);
  const tools = [...TERMINAL_TOOLS, SCREENSHOT_TOOL, ...(hasBox ? BOX_TOOLS : [])];
  return {
    name: "tagent",
    instructions: INSTRUCTIONS + (hasBox ? BOX_INSTRUCTIONS : ""),
    tools: tools.map((tool) => offer(tool, terminals, maxStepMs)),
    leave: () => terminals.leave(),
  };
}

function offer(tool: TerminalTool, terminals: Terminals, maxStepMs: number | undefined): OfferedTool {
  const { name, description, parameters, readOnly, onlyAdds } = tool;
  // With `additionalProperties: false`, a client that checks the schema would refuse the arguments that it has added.
  const { additionalProperties: _refusesOthers, ...schema } = schemaForModel(parameters);
  const annotations = readOnly ? { readOnlyHint: true } : onlyAdds ? { destructiveHint: false } : undefined;
  return {
    definition: { name, description, inputSchema: schema as Tool["inputSchema"], annotations },
    async call(given, options, client) {
      const args = Object.fromEntries(Object.entries(given).filter(([name]) => !ADDED_BY_CLIENTS.test(name)));
      const limitMs = maxStepMs ?? client.maxStepMs;
      const deadline = limitMs ? performance.now() + limitMs : undefined;
      const limits = { deadline, readerBytes: client.readerBytes };
      return resultOf(await tool.run(validate(parameters, args), terminals, { ...options, ...limits }), client);
    },
  };
}

/** The status is in the text and in the structured reply, since an unknown client may show its model only one of them. */
function resultOf({ text, status, reply, picture }: ToolReply, { maxLength }: ClientTraits): CallToolResult {
  if (picture) return { content: [{ type: "image", ...picture }, ...(text ? textResult(text).content : [])] };
  const isLong = status !== undefined && text.length > UNCUT_LENGTH;
  return textResult(shorten(isLong ? `${status}\n${text}` : text, maxLength), { status, ...withoutPadding(reply) });
}

function shorten(text: string, maxLength = Number.POSITIVE_INFINITY): string {
  if (text.length <= maxLength) return text;
  const notice = `[… ${text.length - maxLength} characters are too many for this client; terminal_output has them, in pages …]`;
  // A cut may split a surrogate pair. The trip through a buffer replaces the lone half.
  return Buffer.from(`${text.slice(0, maxLength / 2)}\n${notice}\n${text.slice(-maxLength / 2)}`).toString();
}

/** Trims the spaces with which many programs fill each row, and drops `marked_screen` if it then equals `screen`. */
function withoutPadding(reply: Record<string, unknown>): Record<string, unknown> {
  const [screen, marked] = [reply.screen, reply.marked_screen].map((text) =>
    typeof text === "string"
      ? text
          .split("\n")
          .map((row) => row.trimEnd())
          .join("\n")
      : undefined,
  );
  return { ...reply, screen, marked_screen: marked === screen ? undefined : marked };
}
