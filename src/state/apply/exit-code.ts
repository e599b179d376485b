import { type Mark, statusOf } from "../../pty/marks.ts";
import type { HookedShell } from "../../shell/hooked-shell.ts";
import type { Command } from "../command.ts";

// A shell reports its status before each prompt. After a line that ran nothing, that is still an earlier command's.

/** The statuses that zsh and bash report for a syntax error. */
export const SYNTAX_ERRORS: unknown[] = [1, 2];
const NOT_FOUND = 127;

/** Why `status` is not the command's own, or undefined if it is. `shell` is as it was before it reported the status. */
export function whyNoExitCode(command: Command, shell: HookedShell, status: number | undefined): Command["noExitCode"] {
  if (status === undefined) return "not_reported";
  if (command.source !== "typed") return undefined;
  const { text, isConfirmed } = command;
  const isNew = status !== shell.status;
  // By default, zsh takes a typed `#` for the name of a command.
  if (isComment(text)) return shell.dialect === "zsh" && isNew && status === NOT_FOUND ? undefined : "comment";
  if (isConfirmed || !shell.namesLines || isNew) return undefined;
  // A syntax error sets the status, even to the same value. zsh's failed history expansion does not.
  return SYNTAX_ERRORS.includes(status) && !(shell.dialect === "zsh" && text.includes("!")) ? undefined : "not_run";
}

/**
 * Whether a crash may have lost all the marks of a command's end, just before this mark. This mark's status could then
 * be that of a later line, such as a Ctrl+C at the prompt. A shell numbers its marks, and an end with its prompt takes
 * at least two numbers.
 */
export function mayFollowLostEnd({ kind, count, payload }: Mark, shell: HookedShell): boolean {
  // Only the trigger writes this mark, and no other command is triggered while one is active.
  const isOwnEnd = kind === "end" && statusOf(payload) !== undefined;
  return shell.hasGap === true && count - shell.count > 2 && !isOwnEnd;
}

function isComment(text: string): boolean {
  return text.includes("#") && !/^\s*[^#\s]/m.test(text);
}
