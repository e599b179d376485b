import type { Command } from "commander";
import { attempt } from "../../protocol/attempt.ts";
import { TagentError } from "../../protocol/errors.ts";
import { LIMITS, MIB } from "../../protocol/limits.ts";
import type { Input } from "../../protocol/operations.ts";
import { readAtMost } from "../../protocol/read-at-most.ts";
import type { StepReply } from "../../protocol/replies.ts";
import { cliMoves, handleOf, lacksExitCode, quote, statusLine, stepText } from "../../protocol/step-text.ts";
import { shellQuote } from "../../pty/shell-quote.ts";
import { type Context, type JsonFlag, joinLines, print, verb } from "../context.ts";
import { duration, integer } from "../flags.ts";

export const STEP_VERBS = ["run", "enter", "send", "press", "click", "wait"];
export const STEP_STATUS = { input: 123, running: 124, error: 125 };

/** A word that means the same to every shell, with or without quotes. */
const PLAIN_WORD = /^(?![=~]|.*[=:]~)[\p{L}\p{M}\p{N}_@%+=:,./~-]+$/u;

type StepName = `pty/${"run" | "enter" | "send" | "press" | "click" | "wait"}`;

interface StepFlags extends JsonFlag {
  timeout?: number;
  until?: string;
  expect?: string;
  ifPrompt?: string;
  maxBytes?: number;
  diff?: boolean;
}

interface WaitFlags extends StepFlags {
  idle?: number;
  exit?: boolean;
  new?: boolean;
  all?: boolean;
  handedBack?: boolean;
}

const MAX_BYTES = [
  "--max-bytes <n>",
  `budget for the output (default: ${LIMITS.readerBytes}; all of it if stdout goes elsewhere than stderr)`,
  integer(1, LIMITS.stepOutputBytes),
] as const;
const IF_PROMPT = ["--if-prompt <regex>", "type only if a waiting prompt or menu matches"] as const;

/** The verbs that act, and then wait for the first moment that needs a decision. */
export function stepVerbs(pty: Command, context: Context): void {
  const step = (signature: string, summary: string, examples: string[]): Command =>
    verb(pty, signature, summary, examples)
      .option(
        "--timeout <duration>",
        "return `running` after this long, killing nothing; 0 never (default: 30s)",
        duration,
      )
      .option("--until <regex>", "also return when new output matches")
      .option("--expect <regex>", "like --until, but go on waiting when the program wants input")
      .option("--diff", "of a full screen, only the rows that changed since the last step")
      .option(...MAX_BYTES);

  step("run <id> <command...>", "Run a command; return when it has ended or wants input", [
    "tagent pty run $SID 'npm test' --timeout 10m",
    "tagent pty run $SID 'npm run dev' --until 'listening on \\S+'",
    "tagent pty run $SID - < script.sh",
    "tagent pty run $SID --enter 'ssh prod'",
  ])
    .option("--enter", "the command opens a shell: send later commands to that one")
    .action(async (id: string, words: string[], flags: StepFlags & { enter?: boolean }) => {
      const command = await textOrStdin(context, joinWords(id, words));
      if (command === "")
        throw new TagentError("invalid_argument", "command is required", "`press Enter` sends an empty line.");
      await takeStep(context, "pty/run", { id, command, enter: flags.enter }, flags);
    });

  verb(pty, "enter <id>", "Hook the shell whose prompt a command shows, so that `run` goes to it", [
    "tagent pty enter $SID",
  ])
    .option("--timeout <duration>", "how long to wait for the prompt; 0 for ever (default: 30s)", duration)
    .option(...MAX_BYTES)
    .action((id: string, flags: StepFlags) => takeStep(context, "pty/enter", { id }, flags));

  step("send <id> <text>", "Type text and Enter to the foreground program; return when it wants more or has ended", [
    "tagent pty send $SID y",
    "tagent pty send $SID -- --not-a-flag",
    "printenv PASSWORD | tagent pty send $SID --secret -",
  ])
    .option("--no-enter", "leave out the Enter")
    .option("--enter-delay <duration>", "pause before the Enter", duration)
    .option("--secret", "a password from stdin (`-`), kept out of replies and logs")
    .option(...IF_PROMPT)
    .action(
      async (
        id: string,
        given: string,
        flags: StepFlags & { enter: boolean; enterDelay?: number; secret?: boolean },
      ) => {
        const { enter, enterDelay: enter_delay_ms, secret, ifPrompt: if_prompt } = flags;
        if (secret && given !== "-") {
          throw new TagentError(
            "invalid_argument",
            "Others can read a command line",
            "Pipe the secret to `send --secret -`.",
          );
        }
        const text = await textOrStdin(context, given);
        await takeStep(context, "pty/send", { id, text, enter, enter_delay_ms, secret, if_prompt }, flags);
      },
    );

  step("press <id> <key...>", "Press keys: Enter, Escape, Tab, Down, F5, Ctrl+C, Alt+x, Shift+Tab, q", [
    "tagent pty press $SID Down Down Enter",
    "tagent pty press $SID Ctrl+C",
  ])
    .option(...IF_PROMPT)
    .action((id: string, keys: string[], flags: StepFlags) =>
      takeStep(context, "pty/press", { id, keys, if_prompt: flags.ifPrompt }, flags),
    );

  step("click <id>", "Click, if the program tracks the mouse", [
    "tagent pty click $SID --text Cancel",
    "tagent pty click $SID 10 4",
  ])
    .argument("[col]", "counted from 0", integer(0))
    .argument("[row]", "counted from 0", integer(0))
    .option("--text <label>", "click where this text is")
    .action((id: string, col: number | undefined, row: number | undefined, flags: StepFlags & { text?: string }) =>
      takeStep(context, "pty/click", { id, text: flags.text, col, row }, flags),
    );

  step("wait <id...>", "Type nothing; return when the command has ended or wants input, in any of the sessions", [
    "tagent pty wait $SID --timeout 5m",
    "tagent pty wait $SID --idle 2s",
    "tagent pty wait $SID --new",
    "tagent pty wait build lint tests --all",
  ])
    .option("--new", "first wait for output that no step has returned, such as a watcher's rerun")
    .option("--idle <duration>", "wait for this much quiet instead", duration)
    .option("--exit", "wait for the session's end instead")
    .option("--handed-back", "wait until no person has the keyboard instead, and list what they ran")
    .option("--all", "wait for every one of the sessions")
    .action(([id, ...others]: [string, ...string[]], flags: WaitFlags) => {
      const { all, handedBack: handed_back } = flags;
      const options = { idle_ms: flags.idle, exit: flags.exit, new: flags.new };
      if (others.length === 0 && !all) return takeStep(context, "pty/wait", { id, handed_back, ...options }, flags);
      if (handed_back)
        throw new TagentError("invalid_argument", "--handed-back is for one session", "Wait for each in turn.");
      return waitMany(context, { ids: [id, ...others], all, ...options }, flags);
    });
}

/** Carries out a step with the flags that all steps share, prints its reply and sets the exit status. */
async function takeStep<Name extends StepName>(
  context: Context,
  name: Name,
  input: Input<Name>,
  flags: StepFlags,
): Promise<void> {
  const { timeout: timeout_ms, until, expect, diff } = flags;
  const max_bytes = flags.maxBytes ?? (await context.maxBytes());
  const patterns = name === "pty/enter" ? {} : { until, expect, diff };
  const reply: StepReply = await context.call<StepName>(name, { ...input, ...patterns, timeout_ms, max_bytes });
  const untilGiven = (until ?? expect) !== undefined;
  context.exitCode = exitStatus(reply, untilGiven, name === "pty/run" || name === "pty/enter" ? STEP_STATUS.input : 0);
  if (flags.json) return print(context, flags, reply);
  const text = stepText(reply);
  const line = statusLine(reply, cliMoves(handleOf(reply)), { untilGiven });
  await context.out(text);
  if (line) context.err(`${line}\n`);
}

/** Waits on several sessions. Each state goes to stdout above its output; on stderr they could not be paired. */
async function waitMany(context: Context, input: Input<"pty/wait-many">, flags: StepFlags): Promise<void> {
  const { timeout: timeout_ms, until, expect, diff } = flags;
  const max_bytes = flags.maxBytes ?? (await context.maxBytes());
  const reply = await context.call("pty/wait-many", { ...input, until, expect, timeout_ms, max_bytes, diff });
  const { results, errors = [], pending, timed_out } = reply;
  const untilGiven = (until ?? expect) !== undefined;
  const failure = results.map((result) => exitStatus(result, untilGiven, 0)).find((status) => status !== 0);
  context.exitCode = timed_out ? STEP_STATUS.running : (failure ?? (errors.length > 0 ? STEP_STATUS.error : 0));
  if (flags.json) return print(context, flags, reply);
  for (const result of results) {
    const line = statusLine(result, cliMoves(handleOf(result)), { untilGiven, always: true });
    await context.out(`==> ${result.name ?? result.id} ${line}\n${stepText(result).replace(/[^\n]$/, "$&\n")}`);
  }
  for (const { code, error, hint } of errors) context.err(errorLine(code, error, hint));
  const kept = (["all", "exit", "new"] as const).flatMap((flag) => (input[flag] ? `--${flag}` : []));
  const rest = `tagent pty wait ${[...pending, ...kept].join(" ")}`;
  if (pending.length > 0)
    context.err(`[running${timed_out ? " at the timeout" : ""}: ${pending.join(", ")}; go on with: ${rest}]\n`);
}

/** Joins a command's words. Refuses a word that needs quotes: the caller's shell has removed them already. */
function joinWords(id: string, words: readonly string[]): string {
  const misfit = words.length > 1 ? words.find((word) => !PLAIN_WORD.test(word)) : undefined;
  if (misfit === undefined) return words.join(" ");
  const inDoubleQuotes = (word: string): string => (/["$`\\!]/.test(word) ? shellQuote(word) : `"${word}"`);
  const command = words.map((word) => (PLAIN_WORD.test(word) ? word : inDoubleQuotes(word))).join(" ");
  const message = `The argument ${quote(misfit)} would lose its quotes, so nothing was run`;
  const hint = `Give the command as one argument: tagent pty run ${id} ${shellQuote(command)}`;
  throw new TagentError("invalid_argument", message, hint);
}

export function errorLine(code: string, message: string, hint: string): string {
  return `[error ${code}: ${joinLines(message.replace(/\.$/, ""), " ")}. ${hint}]\n`;
}

function exitStatus(reply: StepReply, untilGiven: boolean, statusOfInput: number): number {
  const { state, matched, exit_code, evidence } = reply;
  if (matched !== undefined) return 0;
  if (evidence === "handed_back") return 0;
  if (state === "input") return untilGiven ? STEP_STATUS.input : statusOfInput;
  if (state === "running") return evidence === "quiet" && !untilGiven ? 0 : STEP_STATUS.running;
  return exit_code || (untilGiven || lacksExitCode(reply) ? 1 : 0);
}

/** Returns `given`, or for `-` standard input without its final line end. */
async function textOrStdin(context: Context, given: string): Promise<string> {
  if (given !== "-") return given;
  const bytes = await readAtMost((await context.local()).stdin, LIMITS.textBytes + 2);
  if (!bytes) {
    throw new TagentError("too_large", `The text may have at most ${LIMITS.textBytes / MIB} MiB`, "Put it in a file.");
  }
  const text = attempt(() => new TextDecoder("utf-8", { fatal: true }).decode(bytes));
  if (text !== undefined) return text.replace(/\r?\n$/, "");
  throw new TagentError("invalid_argument", "Standard input is not UTF-8 text", "Convert it, or copy it with `cp`.");
}
