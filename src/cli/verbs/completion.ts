import { Argument, type Command, Option } from "commander";
import type { Context } from "../context.ts";

const SHELLS = ["bash", "zsh", "fish"] as const;
const EXAMPLES = `
Examples:
  eval "$(tagent completion bash)"     in ~/.bashrc
  eval "$(tagent completion zsh)"      in ~/.zshrc, after compinit
  tagent completion fish > ~/.config/fish/completions/tagent.fish`;

export function completionVerb(program: Command, context: Context): void {
  program
    .command("completion")
    .description("Print a script that completes verbs, flags and sessions")
    .addArgument(new Argument("<shell>").choices(SHELLS))
    .addOption(new Option("--sessions", "print the ids and names, for that script").hideHelp())
    .addHelpText("after", EXAMPLES)
    .action(async (shell: (typeof SHELLS)[number], flags: { sessions?: boolean }) => {
      if (flags.sessions) return context.out(await sessionWords(context));
      const { levelsOf, SCRIPTS } = await import("../completion.ts");
      return context.out(SCRIPTS[shell](levelsOf(program)));
    });
}

/** The sessions' ids and names. Starts no sidecar, and leaves out names that need quotes, which bash would not add. */
async function sessionWords(context: Context): Promise<string> {
  const server = await (await context.local()).sidecar.find().catch(() => undefined);
  const sessions = (await server?.connection.call("pty/list", {}))?.sessions ?? [];
  const words = sessions.flatMap(({ id, name = "" }) => [id, name]).filter((word) => /^[\p{L}\p{N}_.+-]+$/u.test(word));
  return words.map((word) => `${word}\n`).join("");
}
