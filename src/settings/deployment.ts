import { statSync } from "node:fs";
import { resolve } from "node:path";
import { TagentError } from "../protocol/errors.ts";
import type { ToolSetName } from "../protocol/mcp.ts";
import type { RuntimeKind } from "../protocol/terminal.ts";
import { readDotEnv } from "./dot-env.ts";
import { loadOpenTerminal, type OpenTerminalSettings } from "./open-terminal.ts";
import { loadSandboxSettings, type SandboxSettings } from "./sandbox.ts";
import { FORMS, loadSettings, readVariable, type Settings } from "./settings.ts";

export interface ServeFlags {
  host?: string;
  port?: number;
  apiKey?: string;
  config?: string;
  isolated?: boolean;
  cwd?: string;
  corsAllowedOrigins?: string;
  runtime?: RuntimeKind;
  image?: string;
  redisUrl?: string;
  tools?: ToolSetName;
  auth: boolean;
}

/** How `tagent serve` was asked to run. Below tagent's own settings, those of the systems that it stands in for count. */
export interface Deployment {
  flags: ServeFlags;
  settings: Settings;
  sandbox: SandboxSettings;
  cwd: string;
  /** With the variables of `.env` beneath the real ones. */
  env: NodeJS.ProcessEnv;
  host: string;
  port: number;
  /** Undefined if none was given. */
  key: string | undefined;
  openTerminal: OpenTerminalSettings;
}

export async function loadDeployment(
  flags: ServeFlags,
  caller: { env: NodeJS.ProcessEnv; cwd: string },
): Promise<Deployment> {
  const cwd = resolve(caller.cwd, flags.cwd ?? ".");
  if (!statSync(cwd, { throwIfNoEntry: false })?.isDirectory()) {
    throw new TagentError("invalid_argument", `--cwd: ${cwd} is not a directory`, "Create it, or name another.");
  }
  const env = { ...(await readDotEnv(caller.cwd)), ...caller.env };
  refuseEgressFilter(env);
  const own = await loadSettings(env, caller.cwd);
  if (env.DOCKER_SOCKET_PATH) env.DOCKER_HOST ||= `unix://${env.DOCKER_SOCKET_PATH}`;
  const settings: Settings = {
    ...own,
    runtime: flags.runtime ?? own.runtime,
    image: flags.image ?? own.image,
    redisUrl: flags.redisUrl ?? own.redisUrl ?? readVariable(env, "REDIS_URL", FORMS.redisUrl),
  };
  const fallback = fallbackAddress(env);
  const openTerminal = await loadOpenTerminal(flags, env, caller.cwd);
  return {
    sandbox: await loadSandboxSettings(flags.config, { env, cwd: caller.cwd }),
    flags,
    settings,
    cwd,
    env,
    openTerminal,
    host: flags.host ?? own.listen.host ?? (env.ADDRESS || openTerminal.host || fallback.host),
    port: flags.port ?? own.listen.port ?? readVariable(env, "PORT", FORMS.port) ?? openTerminal.port ?? fallback.port,
    key: flags.apiKey ?? own.apiKey ?? openTerminal.apiKey,
  };
}

/** An image changes these. Its own `PORT` would beat the settings files, and every web server in a session would take it. */
function fallbackAddress(env: NodeJS.ProcessEnv): { host: string; port: number } {
  const port = readVariable(env, "TAGENT_DEFAULT_PORT", FORMS.port);
  return { host: env.TAGENT_DEFAULT_HOST || "127.0.0.1", port: port ?? 3000 };
}

/** Whoever sets this counts on it. Even when empty it has a meaning: no traffic at all. */
function refuseEgressFilter(env: NodeJS.ProcessEnv): void {
  if (env.OPEN_TERMINAL_ALLOWED_DOMAINS === undefined) return;
  throw new TagentError(
    "invalid_settings",
    "OPEN_TERMINAL_ALLOWED_DOMAINS is set, but tagent has no egress filter",
    "Restrict the network outside tagent, with a firewall, a proxy or a network policy. Then unset the variable.",
  );
}
