import { spawn } from "node:child_process";
import { closeSync, openSync, readFileSync } from "node:fs";
import { resolve } from "node:path";
import { attempt } from "../protocol/attempt.ts";
import { SANDBOX_REMEDY, TagentError } from "../protocol/errors.ts";
import { withoutVariables } from "../settings/environment.ts";
import { packagePath } from "../settings/package.ts";
import type { StateDirectory } from "./state.ts";

const BOOT_TIMEOUT_MS = 5000;
const LOG_LINES_SHOWN = 12;
/** Variables of the first caller's project or terminal. They must not steer the sidecar, which outlives both. */
const CALLER_ONLY = /^(NODE_(OPTIONS|ENV|CHANNEL_FD|V8_COVERAGE)|TAGENT_(URL|API_KEY|FAMILY|MAX_BYTES))$/;

/**
 * Some programs end their whole tree of processes when they quit. So a shell starts the sidecar, tells its pid and
 * leaves, and the sidecar is nobody's descendant.
 */
const DISOWN = '"$@" & echo "$!" >&3';

/** The environment of a sidecar that this caller starts. */
export function sidecarEnvironment(state: StateDirectory, env: NodeJS.ProcessEnv): Record<string, string> {
  // Make the path absolute, since the sidecar works in another directory.
  const template = env.TAGENT_KUBERNETES_POD_TEMPLATE?.replace(/^[^~].*/, (path) => resolve(path));
  const own = { TAGENT_HOME: state.home, ...(template && { TAGENT_KUBERNETES_POD_TEMPLATE: template }) };
  return { ...withoutVariables(env, CALLER_ONLY), ...own };
}

/** Starts a detached sidecar and waits until it says that it is ready. */
export async function bootSidecar(state: StateDirectory, env: NodeJS.ProcessEnv): Promise<void> {
  const args = [packagePath("bin/sidecar.cjs")];
  const log = openSync(state.logPath, "a", 0o600);
  const child = spawn("/bin/sh", ["-c", DISOWN, "sh", process.execPath, ...args], {
    cwd: "/",
    env: sidecarEnvironment(state, env),
    detached: true,
    stdio: ["ignore", log, log, "pipe"],
  });
  closeSync(log);
  let said = "";
  const failure = await new Promise<string | undefined>((resolve) => {
    setTimeout(resolve, BOOT_TIMEOUT_MS, `it was not ready within ${BOOT_TIMEOUT_MS / 1000} s`).unref();
    child.stdio[3]?.on("close", () => resolve("it ended before it was ready"));
    child.stdio[3]?.on("data", (text: Buffer) => {
      said += text;
      if (said.includes("ready")) resolve(undefined);
    });
    child.on("error", (error) => resolve(error.message));
  });
  const isRunning = child.stdio[3]?.destroyed === false;
  child.stdio[3]?.destroy();
  child.unref();
  if (failure === undefined) return;
  if (isRunning && Number(said) > 1) attempt(() => process.kill(Number(said), "SIGKILL"));
  const lastLines = readFileSync(state.logPath, "utf8").trimEnd().split("\n").slice(-LOG_LINES_SHOWN);
  if (lastLines.slice(-2).some((line) => line.includes("listen EPERM"))) {
    const message = "Failed to start PTY server: a sandbox forbids this command to listen on a port";
    throw new TagentError("server_unavailable", message, SANDBOX_REMEDY);
  }
  const details = [`Command: ${[process.execPath, ...args].join(" ")}`, `Log: ${state.logPath}`, ...lastLines];
  const message = [`Failed to start PTY server: ${failure}`, ...details].join("\n  ");
  throw new TagentError("server_unavailable", message, "`tagent doctor` checks the installation.");
}
