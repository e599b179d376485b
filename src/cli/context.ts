import type { Command } from "commander";
import type { Caller } from "../client/caller.ts";
import type { Sidecar } from "../client/sidecar.ts";
import { BLANKED_NOTE } from "../protocol/blanking.ts";
import { type TagentError, toTagentError } from "../protocol/errors.ts";
import type { Call } from "../protocol/operations.ts";

/** All that a verb may touch. It is the same whether the verb runs in the caller's process or in the sidecar. */
export interface Context {
  call: Call;
  /** Resolves once the text has been taken, so that a long stream cannot pile up. */
  out(text: string): Promise<void>;
  err(text: string): void;
  /** The caller's settings, environment and directory. As with `local`, a verb must ask for them before it acts. */
  caller(): Promise<Caller>;
  /**
   * What only the caller's own process has. A verb that needs any of it must call this before it acts. With
   * `addressSuffices`, an invalid setting is only a warning, unless it is needed to find the server.
   */
  local(options?: { addressSuffices: boolean }): Promise<Local>;
  /** The default output budget of a step. Undefined if a program takes the output, and no setting limits it. */
  maxBytes(): Promise<number | undefined>;
  /** Aborts when the caller has gone. Undefined in the caller's own process, which simply ends then. */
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

/** Adds one verb, or a few related ones, to a parent command. */
export type Verbs = (parent: Command, context: Context) => void;

export interface JsonFlag {
  json?: boolean;
}

/** Adds a verb that has `--json`, and examples in its help. */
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

/** Acts on each name in turn, even if an earlier one fails. The last failure is thrown, and the others are printed. */
export async function forEachName(
  context: Context,
  names: readonly string[],
  act: (name: string) => Promise<void>,
): Promise<void> {
  const failures: TagentError[] = [];
  for (const name of new Set(names)) await act(name).catch((error: unknown) => failures.push(toTagentError(error)));
  const last = failures.pop();
  for (const { message } of failures) context.err(`${message}\n`);
  if (last) throw last;
}

/** Says on stderr that a secret was blanked out of a reply. A step's reply has its own note for that. */
export function noteBlanks(context: Context, { json }: JsonFlag, { blanked }: { blanked?: boolean }): void {
  if (blanked && !json) context.err(`[${BLANKED_NOTE}]\n`);
}

/** Fits a user's text on one line of a listing, without control characters that could move the cursor. */
export function oneLine(text: string, length = 200): string {
  const flat = joinLines(text, " ⏎ ").replace(/[\x00-\x1f\x7f-\x9f]/g, " ");
  return flat.length > length ? `${flat.slice(0, length)}…` : flat;
}

/** Replaces each line break, and the space around it, with `separator`. */
export function joinLines(text: string, separator: string): string {
  return text.replace(/\s+/g, (space) => (space.includes("\n") ? separator : space));
}
