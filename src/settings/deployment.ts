import { statSync } from "node:fs";
import { resolve } from "node:path";
import { TagentError } from "../protocol/errors.ts";
import type { ToolSetName } from "../protocol/mcp.ts";
import type { RuntimeKind } from "../protocol/terminal.ts";
import { withoutVariables } from "./environment.ts";
import { loadOpenTerminal, type OpenTerminalSettings, variablesInOpenTerminalFiles } from "./open-terminal.ts";
import {
  ENGINE_SETTINGS,
  loadProjectSettings,
  type ProjectOptions,
  type ProjectSettings,
  SANDBOX_FILE,
} from "./project.ts";
import { loadSandboxSettings, type SandboxSettings } from "./sandbox.ts";
import { FORMS, readVariable, type Settings } from "./settings.ts";

export interface ServeFlags {
  host?: string;
  port?: number;
  apiKey?: string;
  config?: string;
  envFile?: string;
  isolated?: boolean;
  cwd?: string;
  corsAllowedOrigins?: string;
  runtime?: RuntimeKind;
  image?: string;
  redisUrl?: string;
  tools?: ToolSetName;
  auth: boolean;
}

/** How `tagent serve` was asked to run. Settings of the systems that it stands in for rank below tagent's own. */
export interface Deployment extends ProjectSettings {
  flags: ServeFlags;
  sandbox: SandboxSettings;
  cwd: string;
  host: string;
  port: number;
  /** The API key, or undefined if none was given. */
  key: string | undefined;
  openTerminal: OpenTerminalSettings;
}

interface Starter {
  env: NodeJS.ProcessEnv;
  cwd: string;
}

/** Each of these flags overrides the variable that is named beside it. */
const FLAG_VARIABLES = {
  host: "TAGENT_HOST",
  port: "TAGENT_PORT",
  apiKey: "TAGENT_API_KEY",
  runtime: "TAGENT_RUNTIME",
  image: "TAGENT_IMAGE",
  redisUrl: "TAGENT_REDIS_URL",
  corsAllowedOrigins: "OPEN_TERMINAL_CORS_ALLOWED_ORIGINS",
};

/** Loads the settings of `serve`. `tell` gets a line for what was taken from, or ignored in, the directory's files. */
export async function loadDeployment(
  flags: ServeFlags,
  caller: Starter,
  tell: (line: string) => void = () => {},
): Promise<Deployment> {
  const cwd = resolve(caller.cwd, flags.cwd ?? ".");
  if (!statSync(cwd, { throwIfNoEntry: false })?.isDirectory()) {
    throw new TagentError("invalid_argument", `--cwd: ${cwd} is not a directory`, "Create it, or name another.");
  }
  const given = [
    ...Object.entries(FLAG_VARIABLES).flatMap(([flag, name]) => (flag in flags ? name : [])),
    ...(flags.config?.toLowerCase().endsWith(".json") ? [SANDBOX_FILE] : []),
    ...(flags.envFile === undefined ? await variablesInOpenTerminalFiles(flags, caller.env, caller.cwd) : []),
  ];
  const { settings: own, settingsEnv: env } = await loadServerSettings(caller, {
    named: flags.envFile,
    given,
    remedy: "To use that, add --env-file .env",
    report: { info: tell, warn: tell },
  });
  const settings: Settings = {
    ...own,
    runtime: flags.runtime ?? own.runtime,
    image: flags.image ?? own.image,
    redisUrl: flags.redisUrl ?? own.redisUrl ?? readVariable(env, "REDIS_URL", FORMS.redisUrl),
  };
  const fallback = fallbackAddress(env);
  const openTerminal = await loadOpenTerminal(flags, env, caller.cwd);
  return {
    sandbox: await loadSandboxSettings(flags.config, { env, cwd: caller.cwd }, tell),
    flags,
    settings,
    cwd,
    settingsEnv: env,
    openTerminal,
    host: flags.host ?? own.listen.host ?? (env.ADDRESS || openTerminal.host || fallback.host),
    port: flags.port ?? own.listen.port ?? readVariable(env, "PORT", FORMS.port) ?? openTerminal.port ?? fallback.port,
    key: flags.apiKey ?? own.apiKey ?? openTerminal.apiKey,
  };
}

/** tagent's own settings, and the engine's, for a server or for `tagent/services`. */
export async function loadServerSettings(starter: Starter, options: ProjectOptions): Promise<ProjectSettings> {
  const { settings, settingsEnv: env } = await loadProjectSettings(starter, options);
  refuseEgressFilter(env);
  const named = Object.entries(withoutVariables(env)).filter(([name, value]) => ENGINE_SETTINGS.test(name) && value);
  const socket = env.DOCKER_SOCKET_PATH ? [["DOCKER_HOST", `unix://${env.DOCKER_SOCKET_PATH}`]] : [];
  return { settings: { ...settings, engineVariables: Object.fromEntries([...socket, ...named]) }, settingsEnv: env };
}

/** The default address, which an image changes. `PORT` would override the files, and reach sessions' web servers. */
function fallbackAddress(env: NodeJS.ProcessEnv): { host: string; port: number } {
  const port = readVariable(env, "TAGENT_DEFAULT_PORT", FORMS.port);
  return { host: env.TAGENT_DEFAULT_HOST || "127.0.0.1", port: port ?? 3000 };
}

/** Throws if the filter is set, since the operator relies on it. Even an empty value counts: it means no traffic. */
function refuseEgressFilter(env: NodeJS.ProcessEnv): void {
  if (env.OPEN_TERMINAL_ALLOWED_DOMAINS === undefined) return;
  throw new TagentError(
    "invalid_settings",
    "OPEN_TERMINAL_ALLOWED_DOMAINS is set, but tagent has no egress filter",
    "Restrict the network outside tagent, with a firewall, a proxy or a network policy. Then unset the variable.",
  );
}
