import type { Input, OperationName } from "../../protocol/operations.ts";
import { shellQuote } from "../../pty/shell-quote.ts";
import type { Registry } from "../../sessions/registry.ts";
import { dialectOf } from "../../shell/dialects.ts";

/** The command lines that each operation would run, in every form that the policy must pass. */
export const COMMANDS_OF: { [Name in OperationName]?: (input: Input<Name>, registry: Registry) => string[] } = {
  "pty/start": ({ shell, args = [], ssh }) => {
    const isPlainShell = args.length === 0 && (shell === undefined || dialectOf(shell));
    const lines = [ssh !== undefined && ["ssh", ssh], !isPlainShell && [shell ?? "sh", ...args]];
    return lines.flatMap((words) => (words ? words.map(shellQuote).join(" ") : []));
  },
  // A hooked shell is handed the text as it is. Into any other program it is typed.
  "pty/run": ({ command }) => [command, asTyped(command)],
  // A shell keeps `exec`'s text as type-ahead, so a command that is still running is no excuse.
  "pty/exec": ({ id, command }, registry) =>
    registry.get(id).shells && command.trim() !== "" ? [asTyped(command)] : [],
  "pty/send": ({ id, text }, registry) => typedAtPrompt(registry, id, text),
  "pty/write": ({ id, input }, registry) => (/[\r\n]/.test(input) ? typedAtPrompt(registry, id, input) : []),
};

/** What is typed to a running program is its input, which is no business of the policy. */
function typedAtPrompt(registry: Registry, id: string, text: string): string[] {
  const { shells, commands } = registry.get(id);
  return shells && !commands.isInCommand && text.trim() !== "" ? [asTyped(text)] : [];
}

/** On a terminal a carriage return is Enter, while in a script it is part of a word. */
function asTyped(text: string): string {
  return text.replace(/\r\n?/g, "\n");
}
