import type { CallToolResult, Tool } from "@modelcontextprotocol/sdk/types.js";
import { z } from "zod";
import { schemaForModel } from "../../agent/tool.ts";
import {
  sessionArgument,
  TERMINAL_TOOLS,
  type TerminalTool,
  type ToolReply,
} from "../../agent/tools/terminal-tools.ts";
import { type SessionCallOptions, type TerminalHost, Terminals } from "../../agent/tools/terminals.ts";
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

/**
 * Arguments that some clients add to every tool call. Any other unknown argument is refused: to ignore a `session` or a
 * `cwd` would type into the wrong program, or run a command in the wrong directory.
 */
const ADDED_BY_CLIENTS = /^(wait_for_previous$|_)/;

/** No client cuts a text of this length. Of a longer text, some clients keep only the start and others only the end. */
const UNCUT_LENGTH = 2000;

/** The default tools. `maxStepMs` overrides the client's known time limit, and 0 means no limit. */
export function terminalSet(host: TerminalHost, maxStepMs?: number): ToolSet {
  const terminals = new Terminals(host);
  const tools = TERMINAL_TOOLS.map((tool) =>
    offer(tool, maxStepMs, async (args, options, client) => resultOf(await tool.run(args, terminals, options), client)),
  );
  return {
    name: "tagent",
    instructions: INSTRUCTIONS,
    tools: [...tools, screenshotTool(terminals)],
    leave: () => terminals.leave(),
  };
}

/** Only MCP has this tool. The chat agent does not, since a chat completion's tool result cannot hold a picture. */
function screenshotTool(terminals: Terminals): OfferedTool {
  const description = `${OPERATIONS["pty/screenshot"].summary}, for when colour or layout matters. terminal_screen costs less.`;
  const tool = {
    name: "terminal_screenshot",
    description,
    parameters: z.strictObject(sessionArgument),
    readOnly: true,
  };
  return offer(tool, undefined, async (args, options) => {
    const { data, media_type: mimeType } = await terminals.call("pty/screenshot", args, options);
    return { content: [{ type: "image", data, mimeType }] };
  });
}

function offer<Arguments>(
  { name, description, parameters, readOnly }: Omit<TerminalTool<Arguments>, "run">,
  maxStepMs: number | undefined,
  run: (args: Arguments, options: SessionCallOptions, client: ClientTraits) => Promise<CallToolResult>,
): OfferedTool {
  // With `additionalProperties: false`, a client that checks the schema would refuse the arguments that it has added.
  const { additionalProperties: _refusesOthers, ...schema } = schemaForModel(parameters);
  const annotations = readOnly ? { readOnlyHint: true } : undefined;
  return {
    definition: { name, description, inputSchema: schema as Tool["inputSchema"], annotations },
    async call(given, options, client) {
      const args = Object.fromEntries(Object.entries(given).filter(([name]) => !ADDED_BY_CLIENTS.test(name)));
      const limitMs = maxStepMs ?? client.maxStepMs;
      const deadline = limitMs ? performance.now() + limitMs : undefined;
      return run(validate(parameters, args), { ...options, deadline, readerBytes: client.readerBytes }, client);
    },
  };
}

/** The status is in the text and in the structured reply, since an unknown client may show its model only one of them. */
function resultOf({ text, status, reply }: ToolReply, { maxLength }: ClientTraits): CallToolResult {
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
