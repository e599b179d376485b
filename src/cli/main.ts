// The Node entry: it runs the program with this process as its context.
import { fstatSync, type Stats, statSync } from "node:fs";
import { lostServer } from "../client/connection.ts";
import { Sidecar } from "../client/sidecar.ts";
import { attempt } from "../protocol/attempt.ts";
import { errnoOf, messageOf } from "../protocol/errors.ts";
import { numberedAttempts } from "../protocol/handover.ts";
import { LIMITS } from "../protocol/limits.ts";
import { loadAddress, loadSettings } from "../settings/settings.ts";
import type { Context, Local } from "./context.ts";
import { runProgram } from "./program.ts";

const SIGPIPE_STATUS = 141;

async function loadLocal(addressSuffices = false): Promise<Local> {
  const { env } = process;
  // The directory may have been deleted, which matters only to `start`.
  const cwd = attempt(() => process.cwd()) ?? env.PWD ?? "/";
  const settings = await loadSettings(env, cwd).catch(async (error: unknown) => {
    if (!addressSuffices) throw error;
    const address = await loadAddress(env, cwd).catch(() => Promise.reject(error));
    context.err(`Warning: ${messageOf(error)}\n`);
    return address;
  });
  return {
    env,
    cwd,
    settings,
    sidecar: new Sidecar(settings, env),
    stdout: process.stdout,
    // Merely opening standard input changes its mode for everyone who shares it.
    get stdin(): NodeJS.ReadStream {
      return process.stdin;
    },
  };
}

function outputGoesTo({ dev, ino }: Stats): boolean {
  const output = fstatSync(1);
  return output.dev === dev && output.ino === ino;
}

/** Whether a program takes stdout, since it goes neither to /dev/null nor, as for a reader, to where stderr goes. */
function isForProgram(): boolean {
  return !outputGoesTo(fstatSync(2)) && !outputGoesTo(statSync("/dev/null"));
}

// The launcher sets this variable if it has already sent the command line to a sidecar, and got no answer.
const [lostPid, lostCall] = process.env.TAGENT_CALL_LOST?.split(" ") ?? [];
delete process.env.TAGENT_CALL_LOST;
const nextAttempt = numberedAttempts(lostPid === undefined ? undefined : { id: lostCall ?? "", isRepeat: true });

let stderr: NodeJS.WriteStream | undefined;
let isMidLine = false;
let local: Promise<Local> | undefined;
const context: Context = {
  local: (options) => {
    local ??= loadLocal(options?.addressSuffices);
    return local;
  },
  caller: () => context.local(),
  maxBytes: async () => (await context.local()).settings.maxBytes ?? (isForProgram() ? undefined : LIMITS.readerBytes),
  call: async (name, input, options) => {
    const { sidecar } = await context.local();
    const attempt = nextAttempt();
    if (!attempt) return sidecar.call(name, input, options);
    const failure = lostServer("the sidecar", "it gave no answer");
    return sidecar.repeat({ pid: Number(lostPid), failure }, name, input, { ...options, attempt });
  },
  out: (text) => {
    if (text !== "") isMidLine = !text.endsWith("\n");
    return new Promise((resolve) => process.stdout.write(text, () => resolve()));
  },
  err: (text) => {
    // stderr is opened only when needed. Its errors are dropped, since reporting them there would loop.
    stderr ??= process.stderr.on("error", () => {});
    stderr.write(isMidLine && outputGoesTo(fstatSync(2)) ? `\n${text}` : text);
    isMidLine = false;
  },
  signal: undefined,
  exitCode: 0,
};

process.stdout.on("error", (error) => {
  if (errnoOf(error) !== "EPIPE") context.err(`Cannot write the output: ${error.message}\n`);
  process.exit(errnoOf(error) === "EPIPE" ? SIGPIPE_STATUS : 1);
});

void runProgram(process.argv.slice(2), context).then((status) => {
  process.exitCode = status;
});
