import type { EnteredShell } from "../protocol/replies.ts";
import type { Dialect } from "./dialects.ts";

/** All that is known of one shell that has tagent's hooks, or is about to get them. */
export interface HookedShell {
  readonly dialect: Dialect;
  /** The program's name, such as `dash`. */
  readonly name: string;
  /** Signs this shell's marks. */
  readonly nonce: string;
  /** The number of the shell's latest mark. */
  readonly count: number;
  /** The private directory with the shell's hooks and the staged command. Empty for an entered shell. */
  readonly directory: string;
  /** Whether the trigger is run by a key of the line editor, or has to be typed. */
  readonly trigger: "key" | "typed";
  /** The shell's working directory after its last command. */
  readonly cwd: string;
  /** Undefined until the shell has finished its startup files and shown a prompt. */
  readonly pid?: number;
  /** Identifies the program that has the hooks. It changes if another program takes the pid through `exec`. */
  readonly image?: string;
  /** The hooks cannot mark the prompt, because PROMPT_COMMAND is read-only and rewrites PS1. */
  readonly isPromptUnmarked?: boolean;
  /** The shell marks each typed line that it runs, mostly with the line's text. */
  readonly namesLines?: boolean;
  /** The shell was already at its prompt when it was told to load the hooks. */
  readonly isLate?: boolean;
  /** The shell is starting itself again, so its `image` is about to change. */
  readonly isRestarting?: boolean;
  /** A crash may have lost some of the shell's marks, and the shell has written none since. */
  readonly hasGap?: boolean;
  /** The status in the shell's latest `done` mark. */
  readonly status?: number;
  /** The number of the shell's latest `prompt` mark. */
  readonly promptCount?: number;
  /** Set if a caller has entered this shell. */
  readonly entered?: EnteredShell;
  /** Labels the messages for an entered shell, so that no other shell acts on them. */
  readonly address?: string;
  /** How long a far shell takes to answer. A shell is far if its processes cannot be seen from where the session runs. */
  readonly roundTripMs?: number;
}

/** A shell that is about to be hooked. */
export type NewShell = Omit<HookedShell, "nonce" | "count" | "trigger">;
