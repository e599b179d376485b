/// <reference types="node" preserve="true" />
// `tagent/services`: terminal-agent's `execute` as a function of this process. Importing it starts nothing.

import { z } from "zod";
import type { ExecuteResult } from "./jobs/execute/output.ts";
import { LIMITS } from "./protocol/limits.ts";
import { validate } from "./sidecar/api/call.ts";
import { executeBody } from "./sidecar/compat/session-execute/execute.ts";
import type { Embedded } from "./sidecar/embedded.ts";

export type { ExecuteResult };

export interface ExecuteArguments {
  command: string;
  /** Calls with the same id share a container. At most 1,024 characters; without one, the result names a new one. */
  sessionId?: string;
  /** Becomes git's `user.name` and `user.email`. */
  user?: { id: string; email: string };
  userId?: string;
  /** Every command has a shell of its own in the session's container, so this changes nothing. */
  newTerminalSession?: boolean;
  /** Run on a terminal: in colour, with everything on `stdout`. */
  tty?: boolean;
  /** 0 for none. Default: the setting `execute_timeout`. */
  timeoutMs?: number;
}

const definition = {
  name: "terminal:bash:execute:command",
  description: "Run a bash command in the session's container. Files carry over between calls; variables do not.",
  parameters: {
    type: "object",
    properties: {
      command: { type: "string", description: "The command to run" },
      sessionId: { type: "string", description: "Calls with the same id share their files" },
      user: {
        type: "object",
        description: "The author of git commits",
        properties: { id: { type: "string" }, email: { type: "string" } },
        required: ["id", "email"],
      },
    },
  },
  required: ["command", "user", "sessionId"],
};

/** `execute`, described for a model. */
export const definitions = { execute: definition, executeCommand: definition };

const parameters = executeBody.extend({ sessionId: z.string().max(LIMITS.userIdLength).nullish() });
let core: Promise<Embedded> | undefined;

/** Runs a command in its session's container, and resolves when it has ended, with any exit code. */
export async function execute(args: ExecuteArguments): Promise<ExecuteResult & { sessionId: string }> {
  const { sessionId, userId = "tagent", user = { id: userId }, ...job } = validate(parameters, args);
  const { executeSessions } = (await open()).services;
  const session = executeSessions.open(sessionId || undefined);
  return { ...(await executeSessions.execute(session, { ...job, user })), sessionId: session.id };
}

/** Kills what still runs and removes the containers. A program that ends by itself need not call it. */
export async function close(): Promise<void> {
  const closing = core;
  core = undefined;
  process.off("beforeExit", closeQuietly);
  await (await closing?.catch(() => undefined))?.close();
}

function open(): Promise<Embedded> {
  core ??= start().catch((error: unknown) => {
    core = undefined;
    throw error;
  });
  return core;
}

async function start(): Promise<Embedded> {
  const { loadServerSettings } = await import("./settings/deployment.ts");
  const { FORMS, readVariable } = await import("./settings/settings.ts");
  const { embed } = await import("./sidecar/embedded.ts");
  const program = { env: process.env, cwd: process.cwd() };
  const { settings, settingsEnv } = await loadServerSettings(program, {
    // The program's other variables, such as PORT, are its own business.
    only: /^(TAGENT_|DOCKER_|KUBECONFIG$|REDIS_URL$|OPEN_TERMINAL_ALLOWED_DOMAINS$)/,
    remedy: "To use that, set it in the environment, as `node --env-file=.env` does",
    report: { info: () => {}, warn: (line) => process.emitWarning(line, "TagentWarning") },
  });
  settings.redisUrl ??= readVariable(settingsEnv, "REDIS_URL", FORMS.redisUrl);
  const embedded = await embed({ ...program, settings });
  process.once("beforeExit", closeQuietly);
  return embedded;
}

function closeQuietly(): void {
  close().catch(() => {});
}
