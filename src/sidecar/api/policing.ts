import type { Input, OperationName } from "../../protocol/operations.ts";
import { shellQuote } from "../../pty/shell-quote.ts";
import type { Registry } from "../../sessions/registry.ts";
import { dialectOf } from "../../shell/dialects.ts";

/** The command lines that each operation would run, in every form that the policy must pass. */
export const COMMANDS_OF: { [Name in OperationName]?: (input: Input<Name>, registry: Registry) => string[] } = {
  "pty/start": ({ shell, args = [], ssh, container: name }) => {
    const isPlainShell = args.length === 0 && (shell === undefined || dialectOf(shell));
    const lines = [
      ssh !== undefined && ["ssh", ssh],
      name !== undefined && ["docker", "exec", name],
      !isPlainShell && [shell ?? "sh", ...args],
    ];
    return lines.flatMap((words) => (words ? words.map(shellQuote).join(" ") : []));
  },
  // A hooked shell is handed the text as it is, while any other program has it typed. So both forms are checked.
  "pty/run": ({ command }) => [command, asTyped(command)],
  // Checked even while a command runs, since the shell keeps `exec`'s text as type-ahead and runs it later.
  "pty/exec": ({ id, command }, registry) =>
    registry.get(id).shells && command.trim() !== "" ? [asTyped(command)] : [],
  "pty/send": ({ id, text }, registry) => typedAtPrompt(registry, id, text),
  "pty/write": ({ id, input }, registry) => (/[\r\n]/.test(input) ? typedAtPrompt(registry, id, input) : []),
};

/** The text as a command, if a shell's prompt gets it. The policy does not check input to a running program. */
function typedAtPrompt(registry: Registry, id: string, text: string): string[] {
  const { shells, commands } = registry.get(id);
  return shells && !commands.isInCommand && text.trim() !== "" ? [asTyped(text)] : [];
}

/** On a terminal a carriage return is Enter, while in a script it is part of a word. */
function asTyped(text: string): string {
  return text.replace(/\r\n?/g, "\n");
}
