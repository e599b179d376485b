import { randomBytes } from "node:crypto";
import { Sidecar } from "../client/sidecar.ts";
import { TagentError } from "../protocol/errors.ts";
import { loadDeployment, type ServeFlags } from "../settings/deployment.ts";
import { isLoopback } from "../settings/loopback.ts";
import { createLogger } from "../sidecar/logger.ts";
import type { Context, RunProgram } from "./context.ts";
import { becomeServer } from "./server-process.ts";

/** Runs the state directory's server in this process, in place of an idle sidecar. */
export async function serve(flags: ServeFlags, context: Context, runProgram: RunProgram): Promise<void> {
  const { env, cwd: startedIn } = await context.local();
  const deployment = await loadDeployment(flags, { env, cwd: startedIn }, (line) => context.err(`${line}\n`));
  const { settings, cwd, host, port, key = randomBytes(48).toString("base64url") } = deployment;
  const noAuth = !flags.auth;
  if (noAuth && !isLoopback(host)) {
    const message = `--no-auth is refused on ${host}: anyone who can reach it could run commands`;
    throw new TagentError("invalid_argument", message, "Use --host 127.0.0.1, or a key.");
  }
  if (!/^[!-~]([ -~]*[!-~])?$/.test(key)) {
    throw new TagentError(
      "invalid_settings",
      "The API key is empty or cannot stand in a header",
      "Use printable ASCII.",
    );
  }
  // Hide secrets from `ps`: every user of this machine, and every command run on it, can read a command line.
  if (flags.apiKey !== undefined || flags.redisUrl?.includes("@")) process.title = "tagent";
  const sidecar = new Sidecar({ ...settings, url: undefined }, env);
  const { services, closed } = await sidecar.whileLocked(async () => {
    const running = await sidecar.retireIfIdle();
    if (running) {
      const hint = "End it and its sessions with `tagent pty server stop`, or set another TAGENT_HOME.";
      throw new TagentError("busy", `The server at ${running.url} is busy, and uses ${settings.home}`, hint);
    }
    const log = createLogger(sidecar.state.logPath, context.err);
    if (!isLoopback(host)) log.warn(`Other machines can reach ${host}: whoever has the key can run commands`);
    if (noAuth && settings.runtime === undefined) {
      log.warn("With --no-auth, the first command decides between containers and the host. --runtime decides now");
    }
    if (!noAuth && deployment.openTerminal.corsOrigins.includes("*")) {
      log.warn("CORS is *: any web page that has the key may call. --cors-allowed-origins narrows that");
    }
    return becomeServer(
      { settings, cwd, env, log, host, port, deployment, access: { key, noAuth, loopbackOnly: noAuth } },
      runProgram,
    );
  });
  if (deployment.key === undefined && !noAuth) await context.out(`API Key: ${key}\n`);
  await context.out(`Listening on ${services.url}\n`);
  await closed;
}
