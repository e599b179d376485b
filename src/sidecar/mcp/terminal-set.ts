import type { Tool } from "@modelcontextprotocol/sdk/types.js";
import { schemaForModel } from "../../agent/tool.ts";
import { TERMINAL_TOOLS, type TerminalTool } from "../../agent/tools/terminal-tools.ts";
import { type TerminalHost, Terminals } from "../../agent/tools/terminals.ts";
import { OPERATIONS } from "../../protocol/operations.ts";
import { validate } from "../api/call.ts";
import { type OfferedTool, type ToolSet, textResult } from "./server.ts";

/** The default tools. */
export function terminalSet(host: TerminalHost): ToolSet {
  const terminals = new Terminals(host);
  const tools = TERMINAL_TOOLS.map(
    (tool): OfferedTool => ({
      definition: definitionOf(tool),
      async call(args, options) {
        const { text, reply } = await tool.run(validate(tool.parameters, args), terminals, options);
        return textResult(text, reply);
      },
    }),
  );
  return { name: "tagent", tools: [...tools, screenshotTool(terminals)], leave: () => terminals.leave() };
}

/** Only here, since a chat completion's tool result cannot hold a picture. */
function screenshotTool(terminals: Terminals): OfferedTool {
  const { summary, input } = OPERATIONS["pty/screenshot"];
  const parameters = input.pick({ id: true });
  const description = `${summary}, for when colour or layout matters. terminal_screen costs less.`;
  return {
    definition: definitionOf({ name: "terminal_screenshot", description, parameters, readOnly: true }),
    async call(args, options) {
      const request = validate(parameters, args);
      const { data, media_type: mimeType } = await terminals.call("pty/screenshot", request, options);
      return { content: [{ type: "image", data, mimeType }] };
    },
  };
}

function definitionOf({ name, description, parameters, readOnly }: Omit<TerminalTool, "run">): Tool {
  const annotations = readOnly ? { readOnlyHint: true } : undefined;
  return { name, description, inputSchema: schemaForModel(parameters) as Tool["inputSchema"], annotations };
}
