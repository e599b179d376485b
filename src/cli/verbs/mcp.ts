import { type Command, Option } from "commander";
import { TOOL_SETS } from "../../protocol/mcp.ts";
import { mounts } from "../container-flags.ts";
import type { Context } from "../context.ts";
import { duration } from "../flags.ts";
import { addKindFlags } from "../kind-flags.ts";
import type { McpFlags } from "../mcp.ts";

export function toolsOption(description: string): Option {
  return new Option("--tools <set>", description).choices(TOOL_SETS).default("terminal");
}

export function mcpVerb(program: Command, context: Context): void {
  const command = program
    .command("mcp")
    .description("Serve the terminal tools to an MCP client, on standard input and output")
    .addOption(toolsOption("the tools to offer"))
    .option("--max-step <duration>", "end each step after this long, before the client gives up; 0 never", duration)
    .optionsGroup("Containers:");
  addKindFlags(command, (place) => `run in ${place}, and keep the host's sessions out of reach`)
    .option("--image <image>", "the containers' image; implies --docker")
    .option("--mount <host:inside[:ro]>", "share a directory or a volume; repeatable; implies --docker", mounts)
    .option("--network <name>", "such as none; implies --docker")
    .addHelpText("after", "\nExamples:\n  claude mcp add tagent -- tagent mcp\n  tagent mcp --docker --mount .:/app")
    .action(async (flags: McpFlags) => {
      await (await import("../mcp.ts")).serveMcp(flags, await context.local());
    });
}
