import type { Command } from "commander";
import { FORMS } from "../../settings/settings.ts";
import type { AskFlags } from "../ask.ts";
import { type Context, verb } from "../context.ts";
import { duration, inForm } from "../flags.ts";
import { addKindFlags } from "../kind-flags.ts";

export function askVerb(program: Command, context: Context): void {
  const command = verb(
    program,
    "ask <instruction...>",
    "Have a language model carry out an instruction in this directory",
    [
      'tagent ask "which process listens on port 3000?"',
      'tagent ask --docker "try the latest release of ripgrep"',
      'TAGENT_LLM_BASE_URL=http://localhost:11434/v1 tagent ask --model qwen3 "fix the failing test"',
    ],
  ).option("-y, --yes", "run commands without asking first");
  addKindFlags(command, (place) => `work in ${place}, where nothing is asked`)
    .option("--image <image>", "the container's image; implies --docker")
    .option("--model <name>", "the model (default: TAGENT_LLM_MODEL, else OPENROUTER_MODEL)")
    .option("--conversation <name>", "continue a stored conversation, or begin it")
    .option("--max-rounds <n>", "how often the model is asked (default: 10)", inForm(FORMS.count))
    .option("--timeout <duration>", "kill a command after this long; 0 never (default: 30s)", duration)
    .action(async (words: string[], flags: AskFlags) => {
      await (await import("../ask.ts")).ask(words.join(" "), flags, context);
    });
}
