import type { Tool } from "@modelcontextprotocol/sdk/types.js";
import { z } from "zod";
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
      const request = await terminals.admit(validate(parameters, args));
      const { data, media_type: mimeType } = await terminals.call("pty/screenshot", request, options);
      return { content: [{ type: "image", data, mimeType }] };
    },
  };
}

/** Every byte of it is in the model's context for the whole conversation, so bounds that say nothing are left out. */
function definitionOf({ name, description, parameters, readOnly }: Omit<TerminalTool, "run">): Tool {
  const { $schema: _dialect, ...schema } = z.toJSONSchema(parameters, {
    io: "input",
    override({ jsonSchema }): void {
      if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
      // Some providers refuse a schema with `propertyNames` or a Unicode pattern. The arguments are still checked.
      for (const keyword of ["minLength", "pattern", "propertyNames"]) delete jsonSchema[keyword];
    },
  });
  const annotations = readOnly ? { readOnlyHint: true } : undefined;
  return { name, description, inputSchema: schema as Tool["inputSchema"], annotations };
}
