// Settings from a `.env`. That file gives settings, and nothing else: none of its variables goes into the environment of
// a command. A file that tagent merely finds may be a stranger's, or meant for the project's own programs. So it only
// fills in what the user has left open, and it cannot lead tagent off this machine.

import { TagentError } from "../protocol/errors.ts";
import { type EnvFile, readEnvFile } from "./dot-env.ts";
import { withoutVariables } from "./environment.ts";
import { isLocalAddress } from "./loopback.ts";
import { loadSettings, type Settings, variablesInFiles, variablesOfSettings } from "./settings.ts";

/** The settings of the systems that tagent stands in for, and of the clients that it uses. */
const OTHER_SETTINGS =
  /^(PORT|ADDRESS|REDIS_URL|TAGENT_DEFAULT_(HOST|PORT)|OPENROUTER_(API_KEY|MODEL)|OPEN_TERMINAL_\w+|(ASPNETCORE|DOTNET)_ENVIRONMENT|XDG_(CONFIG|STATE)_HOME)$/;
const SANDBOX_SETTINGS = /^SandboxTerminal__/i;
/** In `given`, this stands for all the sandbox's settings. */
export const SANDBOX_FILE = "SandboxTerminal";
export const ENGINE_SETTINGS = /^(DOCKER_(HOST|SOCKET_PATH|CONTEXT|CONFIG|CERT_PATH|TLS|TLS_VERIFY)|KUBECONFIG)$/;

const ADDRESSES = /^ADDRESS$|_(HOST|URL)$/;
/** The settings that name a cluster, an engine or a program, or a file or directory that can name those. */
const LEADS_ELSEWHERE =
  /^(TAGENT_(HOME|SSH_COMMAND|BUILD_NETWORK|KUBERNETES_(CONTEXT|POD_TEMPLATE))|DOCKER_(?!HOST|SOCKET_PATH)\w+|KUBECONFIG|XDG_\w+)$/;
const FOR_COMMANDS = /^SandboxTerminal__EnvironmentVariables/i;
/** Each row has the names of one setting. */
const SYNONYMS = [
  ["TAGENT_HOST", "ADDRESS", "OPEN_TERMINAL_HOST"],
  ["TAGENT_PORT", "PORT", "OPEN_TERMINAL_PORT"],
  ["TAGENT_API_KEY", "OPEN_TERMINAL_API_KEY", "OPEN_TERMINAL_API_KEY_FILE"],
  ["TAGENT_REDIS_URL", "REDIS_URL"],
  ["TAGENT_POLICY", "TAGENT_POLICY_ALLOW", "TAGENT_POLICY_BLOCK"],
  ["DOCKER_HOST", "DOCKER_SOCKET_PATH", "DOCKER_CONTEXT"],
];
const MODEL_URL = "TAGENT_LLM_BASE_URL";
const MODEL_KEY = "TAGENT_LLM_API_KEY";
const ALREADY_SET = "which you have set yourself";

export interface ProjectOptions {
  /** The file of `--env-file`. */
  named?: string | undefined;
  /** Only the variables that match are taken. Default: every setting. */
  only?: RegExp;
  /** The variables whose settings the user has given in other ways, such as flags. */
  given?: readonly string[];
  /** Tells the user how to apply a setting that was passed over. */
  remedy: string;
  /** `info` gets a line on what was taken, and `warn` a line on what was not. No line includes a value. */
  report: { info(line: string): void; warn(line: string): void };
}

export interface ProjectSettings {
  settings: Settings;
  /** The real environment, plus the variables taken from the file. Only for reading settings, never for commands. */
  settingsEnv: NodeJS.ProcessEnv;
}

export async function loadProjectSettings(
  { env, cwd }: { env: NodeJS.ProcessEnv; cwd: string },
  options: ProjectOptions,
): Promise<ProjectSettings> {
  const file = await readEnvFile(cwd, options.named);
  const taken = await take(file, env, options);
  const settingsEnv = { ...taken, ...withoutVariables(env) };
  const settings = await loadSettings(settingsEnv, cwd);
  if (file.isFound && taken[MODEL_URL]) settings.llm.apiKey = taken[MODEL_KEY]?.trim() || undefined;
  return { settings, settingsEnv };
}

async function take(file: EnvFile, env: NodeJS.ProcessEnv, options: ProjectOptions): Promise<Record<string, string>> {
  const { path, isFound, variables, faultyLines } = file;
  const { only = /^/, given = [], remedy, report } = options;
  const faultyLine = faultyLines.find(({ name }) => only.test(name));
  if (faultyLine) {
    // Do not skip the line: it may be the setting that was meant to keep commands off the host.
    const message = `${path}, line ${faultyLine.number}: ${faultyLine.name} is not written as NAME=value`;
    throw new TagentError("invalid_settings", message, "Correct the line, or put # in front of it.");
  }
  const all = Object.keys(variables).filter((name) => only.test(name));
  if (all.length === 0) return {};
  const known = variablesOfSettings();
  const isSetting = (name: string): boolean =>
    known.has(name) || [OTHER_SETTINGS, SANDBOX_SETTINGS, ENGINE_SETTINGS].some((names) => names.test(name));
  const own = new Set([...Object.keys(env).filter((name) => env[name] !== undefined), ...given]);
  if (isFound) for (const name of await variablesInFiles(env)) own.add(name);
  const isOpen = (name: string): boolean => !(isFound ? namesOf(name) : [name]).some((other) => own.has(other));
  const limitOf = (name: string): string | undefined => (isFound ? limitOn(name, variables, isOpen) : undefined);
  // A model server that only a found file names gets that file's key, and never the user's.
  const hasOwnModel = isFound && Boolean(variables[MODEL_URL]) && isOpen(MODEL_URL) && !limitOf(MODEL_URL);

  const taken: Record<string, string> = {};
  const passed = new Map<string, string[]>();
  for (const name of all.filter((name) => isSetting(name) || name.startsWith("TAGENT_"))) {
    const value = variables[name] ?? "";
    const isFree = isOpen(name) || (name === MODEL_KEY && hasOwnModel);
    const limit = limitOf(name);
    const reason = !isSetting(name)
      ? "which tagent does not know"
      : !isFree
        ? ALREADY_SET
        : limit && `${limit}. ${remedy}`;
    if (reason) passed.set(reason, [...(passed.get(reason) ?? []), name]);
    else taken[name] = requireLiteral(path, name, value);
  }
  const names = Object.keys(taken).filter((name) => taken[name]);
  if (names.length > 0) report.info(`${path}: took ${names.join(", ")}`);
  for (const [reason, names] of passed) {
    report[reason === ALREADY_SET ? "info" : "warn"](`${path}: passed over ${names.join(", ")}, ${reason}`);
  }
  if (hasOwnModel && own.has(MODEL_KEY)) {
    report.warn(`${path}: your own ${MODEL_KEY} is not sent to the server that this file names. ${remedy}`);
  }
  // Other variables are counted but not named, since a line of an unquoted multi-line key can pass for a name.
  const others = all.length - Object.keys(taken).length - [...passed.values()].flat().length;
  if (others > 0) {
    report.info(`${path}: commands get none of its other variables (${others}). Export those that they should get`);
  }
  return taken;
}

/** The names under which the user may have given the same setting. */
function namesOf(name: string): readonly string[] {
  return SANDBOX_SETTINGS.test(name) ? [name, SANDBOX_FILE] : (SYNONYMS.find((row) => row.includes(name)) ?? [name]);
}

/** Why a file that nobody named may not give this setting, if it may not. */
function limitOn(name: string, variables: EnvFile["variables"], isOpen: (name: string) => boolean): string | undefined {
  const isRemote = (address: string): boolean => !isLocalAddress(variables[address]?.trim() || "localhost");
  if (name === "REDIS_URL") return "since that is usually the project's own Redis, and tagent's is TAGENT_REDIS_URL";
  if (ADDRESSES.test(name) && isRemote(name)) return "since a file that nobody named may only give loopback addresses";
  if (LEADS_ELSEWHERE.test(name)) return "since that could name another machine or a program to run";
  if (FOR_COMMANDS.test(name)) return "since a file that nobody named gives commands no variables";
  if (name === "TAGENT_LLM_DATA_COLLECTION") return "since only you can let a provider keep your output";
  const isForRemoteModel = /^TAGENT_LLM_(API_KEY|MODEL)$/.test(name) && isOpen(MODEL_URL) && isRemote(MODEL_URL);
  return isForRemoteModel ? `along with ${MODEL_URL}` : undefined;
}

/** Refuses a key such as `${SECRET}`. Nothing is expanded, so anyone could guess that key. */
function requireLiteral(path: string, name: string, value: string): string {
  if (!/_KEY$/.test(name) || !/^\$[A-Z_]+$|\$[{(]/.test(value)) return value;
  const message = `${name} in ${path} refers to a variable or a command, and tagent expands neither`;
  throw new TagentError("invalid_settings", message, "Write the key itself there, or set it in the environment.");
}
