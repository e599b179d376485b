import { spawn } from "node:child_process";
import { closeSync, openSync, readFileSync } from "node:fs";
import { resolve } from "node:path";
import { TagentError } from "../protocol/errors.ts";
import { withoutVariables } from "../settings/environment.ts";
import { packagePath } from "../settings/package.ts";
import type { StateDirectory } from "./state.ts";

const BOOT_TIMEOUT_MS = 5000;
const LOG_LINES_SHOWN = 12;
/** They belong to the first caller's project or terminal, and must not steer a process that outlives both. */
const CALLER_ONLY = /^(NODE_(OPTIONS|ENV|CHANNEL_FD|V8_COVERAGE)|TAGENT_(URL|API_KEY|FAMILY))$/;

/** Starts a detached sidecar and waits until it says that it is ready. */
export async function bootSidecar(state: StateDirectory, env: NodeJS.ProcessEnv): Promise<void> {
  const args = [packagePath("bin/sidecar.cjs")];
  const log = openSync(state.logPath, "a", 0o600);
  // The sidecar works in another directory.
  const template = env.TAGENT_KUBERNETES_POD_TEMPLATE?.replace(/^[^~].*/, (path) => resolve(path));
  const child = spawn(process.execPath, args, {
    cwd: "/",
    env: { ...withoutVariables(env, CALLER_ONLY), TAGENT_HOME: state.home, TAGENT_KUBERNETES_POD_TEMPLATE: template },
    detached: true,
    stdio: ["ignore", log, log, "pipe"],
  });
  closeSync(log);
  const failure = await new Promise<string | undefined>((resolve) => {
    setTimeout(resolve, BOOT_TIMEOUT_MS, `it was not ready within ${BOOT_TIMEOUT_MS / 1000} s`).unref();
    child.stdio[3]?.once("data", () => resolve(undefined));
    child.on("error", (error) => resolve(error.message));
    child.on("exit", (code, signal) => resolve(`it ended with ${signal ?? `exit code ${code}`}`));
  });
  child.stdio[3]?.destroy();
  child.unref();
  if (failure === undefined) return;
  child.kill("SIGKILL");
  const lastLines = readFileSync(state.logPath, "utf8").trimEnd().split("\n").slice(-LOG_LINES_SHOWN);
  const details = [`Command: ${[process.execPath, ...args].join(" ")}`, `Log: ${state.logPath}`, ...lastLines];
  const message = [`Failed to start PTY server: ${failure}`, ...details].join("\n  ");
  throw new TagentError("server_unavailable", message, "`tagent doctor` checks the installation.");
}
