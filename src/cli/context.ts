import type { Command } from "commander";
import type { Caller } from "../client/caller.ts";
import type { Sidecar } from "../client/sidecar.ts";
import { BLANKED_NOTE } from "../protocol/blanking.ts";
import type { Call } from "../protocol/operations.ts";

/** All that a verb may touch. It is the same whether the verb runs in the caller's process or in the sidecar. */
export interface Context {
  call: Call;
  /** Resolves once the text has been taken, so that a long stream cannot pile up. */
  out(text: string): Promise<void>;
  err(text: string): void;
  /** The caller's settings, environment and directory. As with `local`, a verb asks before it does anything else. */
  caller(): Promise<Caller>;
  /**
   * What only the caller's own process has. A verb that needs any of it asks before it does anything else.
   * With `addressSuffices`, a mistake in any setting but those that lead to the server is only a warning.
   */
  local(options?: { addressSuffices: boolean }): Promise<Local>;
  /** The budget of a step that names none. Undefined if a program takes the output, and no setting limits it. */
  maxBytes(): Promise<number | undefined>;
  /** Aborts when the caller has gone, unless that ends this process. */
  signal: AbortSignal | undefined;
  exitCode: number;
}

export interface Local extends Caller {
  sidecar: Sidecar;
  stdin: NodeJS.ReadStream;
  stdout: NodeJS.WriteStream;
}

/** Runs one command line, and returns its exit status. */
export type RunProgram = (args: readonly string[], context: Context) => Promise<number>;

/** Adds one verb, or a close family, to its parent command. */
export type Verbs = (parent: Command, context: Context) => void;

export interface JsonFlag {
  json?: boolean;
}

/** A verb with `--json`, and its examples in its help. */
export function verb(parent: Command, signature: string, summary: string, examples: readonly string[]): Command {
  return parent
    .command(signature)
    .description(summary)
    .option("--json", "print one line of JSON")
    .addHelpText("after", `\nExamples:\n${examples.map((example) => `  ${example}`).join("\n")}`);
}

/** Prints `reply` as JSON if that was asked for, else the lines. */
export function print(context: Context, { json }: JsonFlag, reply: unknown, ...lines: string[]): Promise<void> {
  return context.out((json ? [JSON.stringify(reply)] : lines).map((line) => `${line}\n`).join(""));
}

/** Follows the text of a reply that is not a step's. */
export function noteBlanks(context: Context, { json }: JsonFlag, { blanked }: { blanked?: boolean }): void {
  if (blanked && !json) context.err(`[${BLANKED_NOTE}]\n`);
}

/** Users' text on one line of a listing, where it cannot move the cursor. */
export function oneLine(text: string, length = 200): string {
  const flat = joinLines(text, " ⏎ ").replace(/[\x00-\x1f\x7f-\x9f]/g, " ");
  return flat.length > length ? `${flat.slice(0, length)}…` : flat;
}

/** Puts `separator` for each line break and the space around it. */
export function joinLines(text: string, separator: string): string {
  return text.replace(/\s+/g, (space) => (space.includes("\n") ? separator : space));
}
