import { join, resolve } from "node:path";
import { TagentError } from "../protocol/errors.ts";
import { type DotnetValue, sectionOfEnvironment, sectionOfFile } from "./dotnet.ts";
import { FORMS, type Form, readSetting } from "./settings.ts";

const SECTION = "SandboxTerminal";
/** A timer holds at most 2³¹ ms. */
const MAX_SECONDS = 24 * 86_400;
const SECONDS: Form<number> = {
  expected: `a whole number of seconds from 1 to ${MAX_SECONDS}`,
  parse: (text) => (Number(text) <= MAX_SECONDS ? FORMS.count.parse(text) : undefined),
};

/** The `SandboxTerminal` section. Timeouts are in seconds. */
export interface SandboxSettings {
  workingDirectory: string;
  defaultTimeout: number;
  maxTimeout: number;
  logging: boolean;
  sanitization: boolean;
  allowed: string[];
  blocked: string[];
  /** Whether the policy's default entries are blocked too. */
  blocksDefaults: boolean;
  variables: Record<string, string>;
  /** Where each unknown key was set, for a warning. */
  unknown: string[];
}

export const SANDBOX_DEFAULTS: SandboxSettings = {
  workingDirectory: "/tmp/sandbox",
  defaultTimeout: 30,
  maxTimeout: 300,
  logging: true,
  sanitization: false,
  allowed: [],
  blocked: [],
  blocksDefaults: true,
  variables: { TERM: "xterm-256color", LANG: "en_US.UTF-8", PATH: "/usr/local/bin:/usr/bin:/bin" },
  unknown: [],
};

/** As in .NET, keys match in any case, and each source overrides single values of those before it. */
export async function loadSandboxSettings(
  config: string | undefined,
  { env, cwd }: { env: NodeJS.ProcessEnv; cwd: string },
  tell: (line: string) => void = () => {},
): Promise<SandboxSettings> {
  const named = config?.toLowerCase().endsWith(".json") ? resolve(cwd, config) : undefined;
  const inFiles = named ? await readNamedFile(named) : await readFoundFiles(env, cwd, tell);
  // A named file gives a whole list or table, in place of the default one. A variable gives only one entry.
  const isInFile = (key: string): boolean => named !== undefined && inFiles.some((entry) => isUnder(entry, key));
  const section = new Section([...inFiles, ...sectionOfEnvironment(env, SECTION)]);
  const defaults = SANDBOX_DEFAULTS;
  const list = (key: string): string[] =>
    section
      .collection(key, "list")
      .map(([, text]) => text.trim())
      .filter(Boolean);
  const variables = Object.fromEntries(section.collection("EnvironmentVariables", "table"));
  return {
    workingDirectory: section.value("DefaultWorkingDirectory", FORMS.text) || defaults.workingDirectory,
    defaultTimeout: section.value("DefaultTimeout", SECONDS) ?? defaults.defaultTimeout,
    maxTimeout: section.value("MaxTimeout", SECONDS) ?? defaults.maxTimeout,
    logging: section.value("EnableLogging", FORMS.toggle) ?? defaults.logging,
    sanitization: section.value("EnableSanitization", FORMS.toggle) ?? defaults.sanitization,
    allowed: list("AllowedCommands"),
    blocked: list("BlockedCommands"),
    blocksDefaults: !isInFile("BlockedCommands"),
    variables: isInFile("EnvironmentVariables") ? variables : { ...defaults.variables, ...variables },
    unknown: section.unread(),
  };
}

async function readNamedFile(path: string): Promise<DotnetValue[]> {
  const entries = await sectionOfFile(path, SECTION);
  if (entries?.length) return entries;
  const [cause, hint] = entries
    ? [`has no "${SECTION}" section`, `Put the settings inside { "${SECTION}": { … } }.`]
    : ["does not exist", "Check the path."];
  throw new TagentError("invalid_settings", `--config: ${path} ${cause}`, hint);
}

/** Reads the files that nobody named. They give commands no variables, since BASH_ENV could run a stranger's code. */
async function readFoundFiles(
  env: NodeJS.ProcessEnv,
  cwd: string,
  tell: (line: string) => void,
): Promise<DotnetValue[]> {
  const stage = env.ASPNETCORE_ENVIRONMENT || env.DOTNET_ENVIRONMENT || "Production";
  const found: DotnetValue[] = [];
  for (const name of ["appsettings.json", `appsettings.${stage}.json`]) {
    const path = join(cwd, name);
    const entries = (await sectionOfFile(path, SECTION)) ?? [];
    const taken = entries.filter((entry) => !isUnder(entry, "EnvironmentVariables"));
    const keys = new Set(taken.flatMap(({ keys }) => keys[0] ?? []));
    if (keys.size > 0) tell(`${path}: took ${[...keys].join(", ")}`);
    if (taken.length < entries.length) {
      const reason = "since a file that nobody named gives commands no variables";
      tell(`${path}: passed over EnvironmentVariables, ${reason}. To use them, add --config ${name}`);
    }
    found.push(...taken);
  }
  return found;
}

class Section {
  readonly #entries: readonly DotnetValue[];
  readonly #read = new Set<DotnetValue>();

  constructor(entries: readonly DotnetValue[]) {
    this.#entries = entries;
    const scalar = entries.find(({ keys, raw }) => keys.length === 0 && raw !== undefined);
    if (scalar) throw misshapen(scalar, "an { object }");
  }

  value<Value>(key: string, form: Form<Value>): Value | undefined {
    const entries = this.#under(key);
    const nested = entries.find(({ keys, raw }) => keys.length > 1 || raw === undefined);
    if (nested) throw misshapen(nested, form.expected);
    return readSetting(entries.reverse(), form);
  }

  /** The keys and values of an array or object. */
  collection(key: string, shape: "list" | "table"): [string, string][] {
    const entries = this.#under(key);
    const items = new Map<string, string>();
    for (const entry of entries) {
      const { keys, raw } = entry;
      if (keys.length === 1 && !raw) continue;
      const [, item = ""] = keys;
      const isNamedRightly = (shape === "list" ? /^\d+$/ : /^(?!\d+$)[^=\0]+$/).test(item);
      if (keys.length > 2 || !isNamedRightly || raw === undefined) {
        throw misshapen(
          entry,
          shape === "list"
            ? `a list of strings: ["ls"], or ${SECTION}__${key}__0=ls`
            : 'a table of strings: { "NAME": "value" }',
        );
      }
      if (raw.includes("\0"))
        throw new TagentError("invalid_settings", `${entry.name} holds a NUL character`, "Remove it.");
      items.set(item, raw);
    }
    return [...items];
  }

  unread(): string[] {
    return this.#entries.filter((entry) => entry.keys.length > 0 && !this.#read.has(entry)).map(({ name }) => name);
  }

  #under(key: string): DotnetValue[] {
    const entries = this.#entries.filter((entry) => isUnder(entry, key));
    for (const entry of entries) this.#read.add(entry);
    return entries;
  }
}

function isUnder({ keys }: DotnetValue, key: string): boolean {
  return keys[0]?.toLowerCase() === key.toLowerCase();
}

function misshapen({ name }: DotnetValue, expected: string): TagentError {
  return new TagentError("invalid_settings", `${name} has the wrong shape`, `The setting must be ${expected}.`);
}
