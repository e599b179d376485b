import type { System } from "../runtime/system.ts";
import { SYNTAX } from "./dialects.ts";
import type { HookedShell } from "./hooked-shell.ts";
import { script } from "./scripts.ts";
import { message } from "./wire.ts";

// Typed text would be mangled: a tab completes, `!` expands, and an open quote waits for ever. So a command is written
// to a file, and the shell runs a short line, the trigger, that evaluates it.
//
// Where the shell has a line editor, the hooks have bound a key that puts the trigger in place of the line and runs it.
// tagent then types neither text nor Enter: no binding of the user's fires, the editor's mode does not matter, and a
// key that goes astray runs nothing. tagent types the trigger only where there is no such editor.
//
// An entered shell may share no file with tagent. Its command follows the trigger through the terminal: see `wire.ts`.

/** The keys that the hooks bind: Ctrl+^ and a digit, which nothing else uses. */
export const KEYS = { run: "\x1e1", clear: "\x1e2" };

/**
 * Writes the command to the file that the trigger evaluates. An empty command withdraws the last one. An entered shell
 * has no such file.
 */
export async function stageCommand(system: System, shell: HookedShell, command: string): Promise<void> {
  if (!shell.entered) await system.writeFile(`${shell.directory}/command`, `${assignment(shell, command)}\n`);
}

/** What to type so that the shell runs the command. A line feed works even on a terminal that has been left raw. */
export function triggerKeys(shell: HookedShell, command: string): string {
  const { dialect, entered, address, promptCount } = shell;
  const trigger = shell.trigger === "key" ? KEYS.run : `${SYNTAX[dialect].trigger}\n`;
  return entered ? trigger + message(dialect, `${address}.${promptCount}`, assignment(shell, command)) : trigger;
}

/** Tells the shell to throw away the input that the active command leaves unread, instead of taking it as commands. */
export async function discardUnreadInput(system: System, { directory, entered }: HookedShell): Promise<void> {
  // An entered shell cannot be told, so it discards unread input after every staged command.
  if (!entered) await system.writeFile(`${directory}/discard`, script("discard.sh"));
}

function assignment({ dialect }: HookedShell, command: string): string {
  const { assign } = SYNTAX[dialect];
  const takesEpilogue = dialect === "bash" && mayBeFollowed(command);
  return assign("__tagent_command", command) + (takesEpilogue ? `\n${assign("__tagent_is_closed", "1")}` : "");
}

/**
 * Whether a line can be added to the command without changing what it does or prints: see `shell/carry-over.sh`. The line
 * would complete a command that ends in an operator or in an open here-document, and `set -x` would trace it.
 */
function mayBeFollowed(command: string): boolean {
  const last = command.split("\n").findLast((line) => !/^\s*(#|$)/.test(line));
  return last !== undefined && !/[|&\\]\s*(#|$)/.test(last) && !/<<|\bset +-\w*[xv]|xtrace|verbose/.test(command);
}
