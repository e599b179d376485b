import { Command, CommanderError } from "commander";
import { type ErrorCode, TagentError, toTagentError } from "../protocol/errors.ts";
import { packageVersion } from "../settings/package.ts";
import type { Context, Verbs } from "./context.ts";
import { askVerb } from "./verbs/ask.ts";
import { boxVerbs } from "./verbs/box.ts";
import { captureVerbs } from "./verbs/captures.ts";
import { completionVerb } from "./verbs/completion.ts";
import { controlVerbs } from "./verbs/control.ts";
import { copyVerb } from "./verbs/copy.ts";
import { doctorVerb } from "./verbs/doctor.ts";
import { followVerb } from "./verbs/follow.ts";
import { forwardVerb } from "./verbs/forward.ts";
import { imageVerbs } from "./verbs/image.ts";
import { lookingVerbs } from "./verbs/looking.ts";
import { mcpVerb } from "./verbs/mcp.ts";
import { rawVerbs } from "./verbs/raw.ts";
import { serveVerb } from "./verbs/serve.ts";
import { serverVerbs } from "./verbs/server.ts";
import { skillVerb } from "./verbs/skill.ts";
import { startVerb } from "./verbs/start.ts";
import { errorLine, STEP_STATUS, STEP_VERBS, stepVerbs } from "./verbs/steps.ts";
import { attachVerb, uiVerb } from "./verbs/watching.ts";

const PTY_VERBS: readonly Verbs[] = [
  startVerb,
  stepVerbs,
  lookingVerbs,
  captureVerbs,
  followVerb,
  attachVerb,
  rawVerbs,
  controlVerbs,
  forwardVerb,
  copyVerb,
  serverVerbs,
];
const OTHER_VERBS: readonly Verbs[] = [
  boxVerbs,
  uiVerb,
  mcpVerb,
  askVerb,
  imageVerbs,
  doctorVerb,
  skillVerb,
  completionVerb,
];

/** Scripts compare these messages whole, so no hint follows them, unless it says where kept files are. */
const BARE_ERRORS: readonly ErrorCode[] = ["session_not_found", "session_exited", "unsupported_signal"];

const EXAMPLES = `
Examples:
  SID=$(tagent pty start)              start a shell; add --docker for a container
  tagent pty run $SID 'git add -p'     returns when the command has ended or wants input
  tagent pty send $SID y               answer it
  tagent pty screen $SID               see what a person would see
  tagent pty stop $SID`;

function createProgram(context: Context): Command {
  const program = new Command("tagent")
    .description("Real terminals for AI agents and scripts")
    .version(packageVersion())
    .enablePositionalOptions()
    .addHelpText("after", EXAMPLES)
    .exitOverride()
    .configureOutput({
      writeOut: (text) => void context.out(text),
      writeErr: (text) => context.err(text),
      outputError: () => {},
    });
  const pty = program.command("pty").description("Start and drive terminals").addHelpText("after", EXAMPLES);
  for (const add of PTY_VERBS) add(pty, context);
  serveVerb(program, context, runProgram);
  for (const add of OTHER_VERBS) add(program, context);
  return program;
}

/**
 * The program of the last finished call, for reuse: in the sidecar, building one would cost more than most calls. Its
 * verbs keep the context object that they were built with, so each new caller's fields are copied into that object.
 */
let spare: { program: Command; context: Context } | undefined;

/** Runs one command line, and returns its exit status. */
export async function runProgram(args: readonly string[], caller: Context): Promise<number> {
  const context = Object.assign(spare?.context ?? {}, caller);
  const program = spare?.program ?? createProgram(context);
  spare = undefined;
  try {
    await program.parseAsync(args, { from: "user" });
    spare = { program, context };
    return context.exitCode;
  } catch (error) {
    if (error instanceof CommanderError && /^commander\.(help|version)/.test(error.code)) return error.exitCode;
    return reportFailure(
      error instanceof CommanderError ? usageError(error, args) : toTagentError(error),
      args,
      context,
    );
  }
}

function usageError({ message }: CommanderError, args: readonly string[]): TagentError {
  const [reason = "", suggestion = ""] = message.replace(/^error: /, "").split("\n");
  const isGroup = args[0] === "pty" || args[0] === "box";
  const command = ["tagent", ...args.slice(0, isGroup && !/unknown command/.test(reason) ? 2 : 1)];
  const advice =
    args[1] === "run"
      ? " Quote the whole command, or put it after `--`."
      : " Text that begins with a dash goes after `--`.";
  const dash = /unknown option/.test(reason) ? advice : "";
  const help = /unknown command/.test(reason) && !isGroup ? "tagent" : command.join(" ");
  return new TagentError("invalid_argument", reason, `${suggestion} See \`${help} --help\`.${dash}`.trim());
}

async function reportFailure(error: TagentError, args: readonly string[], context: Context): Promise<number> {
  const { code, message, hint } = error;
  if (args[0] !== "pty" || !STEP_VERBS.includes(args[1] ?? "")) {
    const isBare = BARE_ERRORS.includes(code) && !hint.includes("--box");
    context.err(message.includes(hint) || isBare ? `${message}\n` : `${message}\n${hint}\n`);
    return 1;
  }
  const flags = args.includes("--") ? args.slice(0, args.indexOf("--")) : args;
  if (flags.includes("--json")) await context.out(`${JSON.stringify(error)}\n`);
  else context.err(errorLine(code, message, hint));
  return STEP_STATUS.error;
}
