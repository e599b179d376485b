import type { Command } from "commander";
import { CONFINED_KINDS } from "../../runtime/kinds.ts";
import type { ServeFlags } from "../../settings/deployment.ts";
import { FORMS } from "../../settings/settings.ts";
import type { Context, RunProgram } from "../context.ts";
import { inForm } from "../flags.ts";
import { toolsOption } from "./mcp.ts";

export function serveVerb(program: Command, context: Context, runProgram: RunProgram): void {
  program
    .command("serve")
    .description("Run the server in the foreground, on a fixed address")
    .option("--host <address>", "the address to listen on (default: 127.0.0.1)")
    .option("--port <n>", "the port; 0 picks a free one (default: 3000)", inForm(FORMS.port))
    .option("--api-key <key>", "the key (default: TAGENT_API_KEY, else a new one, printed once)")
    .option("--no-auth", "serve clients that send no key; loopback only")
    .option("--config <file>", "an Open Terminal TOML file or a sandbox JSON file")
    .option("--env-file <file>", "read settings from this file, without the limits on a .env that is merely found")
    .option("--isolated", "read no file of Open Terminal's but that of --config")
    .option("--cwd <directory>", "where commands start (default: here)")
    .option("--cors-allowed-origins <list>", "origins that may call Open Terminal's routes (default: *)")
    .option(
      "--runtime <kind>",
      `local, or ${CONFINED_KINDS.join(" or ")} to keep every caller off this host`,
      inForm(FORMS.runtime),
    )
    .option("--image <image>", "the image of containers (default: automated-terminal)")
    .option("--redis-url <url>", "mirror output into this Redis", inForm(FORMS.redisUrl))
    .addOption(toolsOption("what /mcp offers a client that does not choose"))
    .addHelpText(
      "after",
      "\nExamples:\n  tagent serve\n  TAGENT_API_KEY=… tagent serve --host 0.0.0.0 --runtime docker",
    )
    .action(async (flags: ServeFlags) => {
      await (await import("../serve.ts")).serve(flags, context, runProgram);
    });
}
