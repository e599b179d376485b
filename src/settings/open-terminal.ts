import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { attempt } from "../protocol/attempt.ts";
import { messageOf, TagentError } from "../protocol/errors.ts";
import { type ConfigFile, readConfigText, readToml } from "./config-file.ts";
import { FORMS, type Form, readSetting } from "./settings.ts";

const MACHINE_FILE = "/etc/open-terminal/config.toml";
const WEEK_SECONDS = 604_800;
/** Open Terminal's settings that have no effect here. */
const IDLE_KEY = /^(enable_(notebooks|browser|desktop)|(log_flush|browser|desktop|uvicorn)_\w+)$/;

export interface OpenTerminalSettings {
  host: string | undefined;
  port: number | undefined;
  apiKey: string | undefined;
  corsOrigins: readonly string[];
  logDirectory: string;
  logBytes: number;
  logRetentionMs: number;
  binaryMimePrefixes: readonly string[];
  /** How long a call waits for a command unless it says otherwise. */
  waitMs: number;
  fileBrowserRoot: string;
  multiUser: boolean;
  userPrefix: string;
  maxTerminals: number;
  hasTerminals: boolean;
  hasSystemPrompt: boolean;
  term: string;
  systemPrompt: string | undefined;
  info: string | undefined;
  executeDescription: string | undefined;
  sessionDirectoryMs: number;
  /** What the operator should hear about the files. */
  warnings: string[];
}

interface Flags {
  apiKey?: string;
  config?: string;
  isolated?: boolean;
  corsAllowedOrigins?: string;
}

const list: Form<string[]> = {
  expected: "a list with commas",
  parse: (text) => text.split(",").flatMap((item) => item.trim() || []),
};
const amount: Form<number> = {
  expected: "a number that is not negative",
  parse: (text) => (/^\d+(\.\d*)?$/.test(text) ? Number(text) : undefined),
};
const prefix: Form<string> = {
  expected: "at most 12 lower-case letters, digits, _ or -",
  parse: (text) => (/^[a-z\d_][a-z\d_-]{0,11}$/.test(text) ? text : undefined),
};

/** Reads the settings from flags, then `OPEN_TERMINAL_*`, the user's file or `--config`, and the machine's file. */
export async function loadOpenTerminal(
  flags: Flags,
  env: NodeJS.ProcessEnv,
  cwd: string,
): Promise<OpenTerminalSettings> {
  const warnings: string[] = [];
  const home = env.HOME || homedir();
  const files = await readFiles(flags, env, cwd, warnings);
  const settings = combine(flags, env, files);
  const logs = settings.logDirectory || join(env.XDG_STATE_HOME || join(home, ".local/state"), "open-terminal/logs");
  return {
    ...settings,
    apiKey: flags.apiKey ?? keyOfFile(env, cwd) ?? settings.apiKey,
    logDirectory: resolve(cwd, logs.replace(/^~(?=\/)/, home)),
    warnings: [...warnings, ...settings.warnings],
  };
}

/** The variable names of the settings that are set in Open Terminal's files. */
export async function variablesInOpenTerminalFiles(
  flags: Flags,
  env: NodeJS.ProcessEnv,
  cwd: string,
): Promise<string[]> {
  const keys = (await readFiles(flags, env, cwd, [])).flatMap(({ table }) => Object.keys(table));
  return keys.map((key) => `OPEN_TERMINAL_${key.replace("max_terminal_", "max_").toUpperCase()}`);
}

async function readFiles(flags: Flags, env: NodeJS.ProcessEnv, cwd: string, warnings: string[]): Promise<ConfigFile[]> {
  const named = flags.config !== undefined && !/\.json$/i.test(flags.config) ? resolve(cwd, flags.config) : undefined;
  const usersFile = join(env.XDG_CONFIG_HOME || join(env.HOME || homedir(), ".config"), "open-terminal/config.toml");
  const variable = { name: "OPEN_TERMINAL_ISOLATED", raw: env.OPEN_TERMINAL_ISOLATED };
  const isIsolated = flags.isolated ?? readSetting([variable], FORMS.toggle);
  const files = named ? [await namedFile(named)] : [];
  if (!named && !isIsolated) files.push(await foundFile(usersFile, warnings));
  if (!isIsolated) files.push(await foundFile(MACHINE_FILE, warnings));
  return files;
}

/** The settings for a server that no operator started: nothing of Open Terminal's, and no other origin allowed. */
export function defaultOpenTerminal(stateDirectory: string): OpenTerminalSettings {
  return { ...combine({}, {}, []), corsOrigins: [], logDirectory: join(stateDirectory, "open-terminal") };
}

function combine(flags: Flags, env: NodeJS.ProcessEnv, files: readonly ConfigFile[]): OpenTerminalSettings {
  const known = new Set<string>();
  const sources = (key: string, variable: string | null = key): { name: string; raw: unknown }[] => {
    known.add(key);
    const name = `OPEN_TERMINAL_${variable?.toUpperCase()}`;
    const inFiles = files.map(({ path, table: { [key]: raw } }) => ({
      name: `${key} in ${path}`,
      raw: Array.isArray(raw) ? `${raw.join()},` : raw,
    }));
    return variable ? [{ name, raw: env[name] }, ...inFiles] : inFiles;
  };
  const read = <Value>(key: string, form: Form<Value>, variable?: string | null): Value | undefined =>
    readSetting(sources(key, variable), form);
  /** An empty list is a choice, unlike other empty values: it must not fall back to `*`. */
  const readList = (key: string, flag?: string): string[] | undefined => {
    const source = [{ name: key, raw: flag }, ...sources(key)].find(({ raw }) => raw !== undefined);
    return source && (readSetting([source], list) ?? []);
  };
  const settings = {
    host: read("host", FORMS.text, null),
    port: read("port", FORMS.port, null),
    apiKey: read("api_key", FORMS.text),
    corsOrigins: readList("cors_allowed_origins", flags.corsAllowedOrigins) ?? ["*"],
    logDirectory: read("log_dir", FORMS.text) ?? "",
    logBytes: read("max_log_size", FORMS.count) ?? 50_000_000,
    logRetentionMs: (read("log_retention", amount) ?? WEEK_SECONDS) * 1000,
    binaryMimePrefixes: readList("binary_mime_prefixes") ?? ["image"],
    waitMs: (read("execute_timeout", amount) ?? 0) * 1000,
    fileBrowserRoot: read("file_browser_root", FORMS.text) ?? "home",
    multiUser: read("multi_user", FORMS.toggle) ?? false,
    userPrefix: read("user_prefix", prefix) ?? "",
    maxTerminals: read("max_terminal_sessions", FORMS.count, "max_sessions") ?? 16,
    hasTerminals: read("enable_terminal", FORMS.toggle) ?? true,
    hasSystemPrompt: read("enable_system_prompt", FORMS.toggle) ?? true,
    term: read("term", FORMS.text) ?? "xterm-256color",
    systemPrompt: read("system_prompt", FORMS.text),
    info: read("info", FORMS.text),
    executeDescription: read("execute_description", FORMS.text),
    sessionDirectoryMs: (read("session_cwd_ttl", amount) ?? WEEK_SECONDS) * 1000,
  };
  const warnings = files.flatMap(({ path, table }) =>
    Object.keys(table).flatMap((key) =>
      known.has(key) || IDLE_KEY.test(key) ? [] : `${path}: there is no setting ${JSON.stringify(key)}`,
    ),
  );
  return { ...settings, warnings };
}

async function namedFile(path: string): Promise<ConfigFile> {
  const table = await readToml(path);
  if (table) return { path, table };
  throw new TagentError("invalid_settings", `--config: there is no file ${path}`, "Check the path.");
}

/** Reads a file that nobody named. If faulty it is ignored, unless that would lose `multi_user`'s isolation. */
async function foundFile(path: string, warnings: string[]): Promise<ConfigFile> {
  const table = await readToml(path).catch((error: unknown) => {
    if (/^\W*multi_user\b/m.test(attempt(() => readConfigText(path))?.replace(/#.*/g, "") ?? "")) throw error;
    warnings.push(`${messageOf(error)}. The whole file is ignored`);
    return undefined;
  });
  return { path, table: table ?? {} };
}

function keyOfFile(env: NodeJS.ProcessEnv, cwd: string): string | undefined {
  const path = env.OPEN_TERMINAL_API_KEY_FILE;
  if (!path) return undefined;
  if (env.OPEN_TERMINAL_API_KEY) {
    const message = "Both OPEN_TERMINAL_API_KEY and OPEN_TERMINAL_API_KEY_FILE are set";
    throw new TagentError("invalid_settings", message, "Unset one of them.");
  }
  const key = readConfigText(resolve(cwd, path))?.trim();
  if (key) return key;
  const message = `OPEN_TERMINAL_API_KEY_FILE: ${path} is ${key === undefined ? "missing" : "empty"}`;
  throw new TagentError("invalid_settings", message, "Put the key in that file.");
}
