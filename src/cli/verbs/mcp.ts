import { type Command, Option } from "commander";
import { TOOL_SETS } from "../../protocol/mcp.ts";
import { addContainerFlags } from "../container-flags.ts";
import type { Context } from "../context.ts";
import { duration } from "../flags.ts";
import { addKindFlags } from "../kind-flags.ts";
import type { McpFlags } from "../mcp.ts";

const EXAMPLES = `
Examples:
  claude mcp add tagent -- tagent mcp
  tagent mcp --docker --copy . --network none
  tagent mcp --box work`;

export function toolsOption(description: string): Option {
  return new Option("--tools <set>", description).choices(TOOL_SETS).default("terminal");
}

export function mcpVerb(program: Command, context: Context): void {
  const command = program
    .command("mcp")
    .description("Serve the terminal tools to an MCP client, on standard input and output")
    .addOption(toolsOption("the tools to offer"))
    .option("--max-step <duration>", "end each step after this long, before the client gives up; 0 never", duration)
    .optionsGroup("Containers (each of these confines the client):");
  const ownFlags = command.options.length;
  addKindFlags(command, (place) => `work in ${place} of the client's own, and keep all else out of its reach`).option(
    "--copy <directory>",
    "give that box a private copy of the directory; `box apply` takes its changes",
  );
  addContainerFlags(command)
    .addOption(
      new Option("--box <name>", "work in this existing box instead").conflicts(
        command.options.slice(ownFlags).map((option) => option.attributeName()),
      ),
    )
    .addHelpText("after", EXAMPLES)
    .action(async (flags: McpFlags) => {
      await (await import("../mcp.ts")).serveMcp(flags, await context.local(), context.err);
    });
}
