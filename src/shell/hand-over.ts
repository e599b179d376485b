import { readFileSync } from "node:fs";
import type { System } from "../runtime/system.ts";
import { packagePath } from "../settings/package.ts";
import { SYNTAX } from "./dialects.ts";
import type { HookedShell } from "./stack.ts";

// Typed text would be mangled: a tab completes, `!` expands, and an open quote waits for ever. So a command is written
// to a file, and the shell runs a short line, the trigger, that evaluates it.
//
// Where the shell has a line editor, the hooks have bound a key that puts the trigger in place of the line and runs it.
// tagent then types neither text nor Enter: no binding of the user's fires, the editor's mode does not matter, and a
// key that goes astray runs nothing. tagent types the trigger only where there is no such editor.

/** The keys that the hooks bind: Ctrl+^ and a digit, which nothing else uses. */
export const KEYS = { run: "\x1e1", clear: "\x1e2" };

/** Puts the command where the trigger finds it. An empty one withdraws the last. */
export function handOver(system: System, { dialect, directory }: HookedShell, command: string): Promise<void> {
  return system.writeFile(`${directory}/command`, `${SYNTAX[dialect].assign("__tagent_command", command)}\n`);
}

/** What to type so that the shell runs its trigger. A line feed works even on a terminal that has been left raw. */
export function triggerKeys({ dialect, handOver }: HookedShell): string {
  return handOver === "key" ? KEYS.run : `${SYNTAX[dialect].trigger}\n`;
}

/** When the active command ends, whatever it has not read is thrown away instead of going to the shell. */
export function discardUnreadInput(system: System, { directory }: HookedShell): Promise<void> {
  return system.writeFile(`${directory}/discard`, readFileSync(packagePath("shell/discard.sh"), "utf8"));
}
