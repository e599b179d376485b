import type { Command } from "./command.ts";
import type { HookedShell } from "./stack.ts";

// A shell reports its status before each prompt. After a line that ran nothing, that is still an earlier command's.

/** The statuses of zsh and of bash. */
export const SYNTAX_ERRORS: unknown[] = [1, 2];
const NOT_FOUND = 127;

/** Undefined if `status` is the command's own. `shell` is as it was before it reported that. */
export function whyNoExitCode(command: Command, shell: HookedShell, status: number | undefined): Command["noExitCode"] {
  if (status === undefined) return "not_reported";
  if (command.source !== "typed") return undefined;
  const { text, confirmed } = command;
  const isNew = status !== shell.status;
  // By default, zsh takes a typed `#` for the name of a command.
  if (isComment(text)) return shell.dialect === "zsh" && isNew && status === NOT_FOUND ? undefined : "comment";
  if (confirmed || !shell.namesLines || isNew) return undefined;
  // A syntax error sets the status, even to the same value. zsh's failed history expansion does not.
  return SYNTAX_ERRORS.includes(status) && !(shell.dialect === "zsh" && text.includes("!")) ? undefined : "not_run";
}

function isComment(text: string): boolean {
  return text.includes("#") && !/^\s*[^#\s]/m.test(text);
}
