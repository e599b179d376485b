// The sidecar's end of the shortcut in `bin/tagent`. To save starting Node, the launcher posts its arguments here, and
// the usual commander program runs in the sidecar with its output collected. Some command lines need the caller's own
// process, for its stdin or files. For those the reply is "declined", and the launcher starts Node. That
// is safe only while nothing has been changed, so a verb must ask for `context.local()` before it acts.
import { existsSync, realpathSync, statSync } from "node:fs";
import type { Caller } from "../client/caller.ts";
import { attempt } from "../protocol/attempt.ts";
import { messageOf } from "../protocol/errors.ts";
import { ATTEMPT_HEADER, numberedAttempts, parseAttempt } from "../protocol/handover.ts";
import { KIB, LIMITS } from "../protocol/limits.ts";
import type { Call, CallOptions } from "../protocol/operations.ts";
import { configPaths, loadSettings, type Settings } from "../settings/settings.ts";
import type { Routes } from "../sidecar/families.ts";
import type { Context, RunProgram } from "./context.ts";

const CONTENT_TYPE = "application/x-tagent-argv";
/** Operations that change nothing. A command line that has called only these can still be rerun in Node. */
const HARMLESS = /^(pty\/(output|history|list)|box\/list)$/;
/** bash is slow at relaying more than this, so the launcher has `dd` copy it. */
const MAX_RELAYED_LENGTH = 256 * KIB;

interface CommandLine {
  /** At least the variables that settings depend on. */
  env: Record<string, string>;
  args: string[];
}

export interface ProgramResult {
  status: number;
  stdout: string;
  stderr: string;
}

/** The route that the launcher's `relay` function calls. */
export function fastPath(runProgram: RunProgram): Routes {
  return (app, services) => {
    app.addContentTypeParser(CONTENT_TYPE, { parseAs: "buffer" }, (_request, body, done) => done(null, body));
    app.post("/v1/cli", async (request, reply) => {
      const { env, args } = decodeRequest(request.body instanceof Buffer ? request.body : Buffer.alloc(0));
      const gone = new AbortController();
      const abort = (): void => gone.abort();
      const { socket } = reply.hijack().request.raw;
      socket.once("close", abort);
      // bash reads a byte at a time, so there are no headers.
      socket.write("HTTP/1.0 200 OK\r\n\r\n");
      const settings =
        /^(pty|box)$/.test(args[0] ?? "") && (await settingsIfOurs(env, services.settings.home).catch(() => undefined));
      const progress = (text: string): void => void socket.write(encodeProgress(text));
      const options = { signal: gone.signal, progress, attempt: parseAttempt(request.headers[ATTEMPT_HEADER]) };
      const outcome = settings
        ? await runHere(runProgram, { env, args, settings }, services.callAnywhere, options)
        : undefined;
      socket.off("close", abort).write(encodeReply(outcome));
      socket.destroySoon();
    });
  };
}

/** The last caller's settings, with the variables and file times that gave them. Loading costs more than most calls. */
let known: { inputs: string; settings: Settings } | undefined;

/** The caller's settings, if they are valid and name this sidecar. Otherwise the Node entry takes over. */
async function settingsIfOurs(env: Record<string, string>, home: string): Promise<Settings | undefined> {
  const files = configPaths(env).map((path) => (existsSync(path) ? statSync(path).ctimeMs : 0));
  const inputs = JSON.stringify([env, files]);
  if (inputs === known?.inputs) return known.settings;
  const settings = await loadSettings(env, env.PWD ?? "/").catch(() => undefined);
  if (settings?.home !== home || settings.url !== undefined) return undefined;
  known = { inputs, settings };
  return settings;
}

/** Describes the caller, if the launcher has sent its pid and whole environment, as it tries to for `start`. */
async function callerOf({ TAGENT_CALLER_PID: pid, ...env }: CommandLine["env"]): Promise<Caller | undefined> {
  const cwd = pid && attempt(() => realpathSync(env.PWD ?? ""));
  return cwd ? { env, cwd, pid: Number(pid), settings: await loadSettings(env, cwd) } : undefined;
}

/** Parses the launcher's request. Each field ends in NUL: the variables, an empty field, then the arguments. */
export function decodeRequest(body: Buffer): CommandLine {
  const fields = body.toString().split("\0").slice(0, -1);
  const divide = Math.max(fields.indexOf(""), 0);
  const env = Object.fromEntries(fields.slice(0, divide).map((field) => field.split(/=(.*)/s, 2)));
  return { env, args: fields.slice(divide + 1) };
}

/** The reply to the launcher. With no outcome it is "declined", and the launcher runs the Node entry. */
export function encodeReply(outcome: ProgramResult | undefined): string {
  if (!outcome) return "declined\n";
  const { status, stdout } = outcome;
  const stderr = escapeText(outcome.stderr);
  if (stdout.length > MAX_RELAYED_LENGTH) return `large ${Buffer.byteLength(stdout)}\n${status}\n${stderr}\0${stdout}`;
  const escaped = escapeText(stdout);
  return `${status} ${Buffer.byteLength(escaped)}\n${escaped}\0${stderr}\0`;
}

/** A progress message. Any number may come before the reply, and the launcher prints each at once. */
function encodeProgress(text: string): string {
  return `progress\n${escapeText(text)}\0`;
}

/** Escapes text for `printf %b`. bash uses the bytes 1 and 127 internally, and some versions lose them in `read`. */
function escapeText(text: string): string {
  return text.replace(/[\\\0\x01\x7f]/g, (character) => `\\0${character.charCodeAt(0).toString(8).padStart(3, "0")}`);
}

/** Runs a command line in the sidecar. Returns undefined, with nothing changed, if it needs the caller's process. */
async function runHere(
  runProgram: RunProgram,
  { env, args, settings }: CommandLine & { settings: Settings },
  call: Call,
  { signal, progress, attempt }: CallOptions,
): Promise<ProgramResult | undefined> {
  let [stdout, stderr, hasActed, wantsProcess] = ["", "", false, false];
  const nextAttempt = numberedAttempts(attempt);
  const context: Context = {
    call: (name, input, options) => {
      hasActed ||= !HARMLESS.test(name);
      return call(name, input, { signal, progress: options?.progress && progress, attempt: nextAttempt() });
    },
    out: async (text) => {
      stdout += text;
    },
    err: (text) => {
      stderr += text;
    },
    caller: async () => (await callerOf(env)) ?? context.local(),
    maxBytes: async () => settings.maxBytes ?? (env.TAGENT_FOR_PROGRAM ? undefined : LIMITS.readerBytes),
    local: () => {
      wantsProcess = true;
      return Promise.reject(new Error("this command needs the caller's process, but asked for it too late"));
    },
    signal,
    exitCode: 0,
  };
  // Catch everything: once the reply has been hijacked, Fastify would not answer the caller.
  const status = await runProgram(args, context).catch((error: unknown) => {
    wantsProcess = true;
    stderr += `${messageOf(error)}\n`;
    return 1;
  });
  return !hasActed && wantsProcess ? undefined : { status, stdout, stderr };
}
