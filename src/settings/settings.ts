import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { parseObject } from "../protocol/attempt.ts";
import { BYTE_SIZE_FORMS, parseByteSize } from "../protocol/byte-size.ts";
import { DURATION_FORMS, parseDuration } from "../protocol/duration.ts";
import { TagentError } from "../protocol/errors.ts";
import { LIMITS, MIB } from "../protocol/limits.ts";
import { type ImageBuild, RUNTIME_KINDS, type RuntimeKind } from "../protocol/terminal.ts";
import { type ConfigFile, readToml } from "./config-file.ts";
import { withoutVariables } from "./environment.ts";

const DAY_MS = 86_400_000;

export interface Settings {
  /** The state directory. Each has at most one sidecar. */
  home: string;
  /** Where sessions run. Undefined if nobody chose: then the server's choice holds, or else this host. */
  runtime: RuntimeKind | undefined;
  image: string | undefined;
  /** The ssh client and its flags. */
  sshCommand: string[] | undefined;
  /** Docker's `--runtime`, or a pod's `runtimeClassName`. */
  ociRuntime: string | undefined;
  /** `podTemplate` is an absolute path. A `startTimeoutMs` of 0 waits for ever. */
  kubernetes: {
    context?: string;
    namespace?: string;
    podTemplate?: string;
    installation?: string;
    startTimeoutMs: number;
    storageClass?: string;
    storageBytes: number;
  };
  /** Variables such as `DOCKER_HOST` that are for the engine's or the cluster's client alone. No command gets them. */
  engineVariables?: Record<string, string>;
  /** How a missing default image is built. */
  build: Omit<ImageBuild, "tag">;
  redisUrl: string | undefined;
  url: string | undefined;
  apiKey: string | undefined;
  llm: {
    baseUrl: string | undefined;
    apiKey: string | undefined;
    model: string | undefined;
    allowsDataCollection?: boolean;
  };
  /** The chat agent's rounds for one message, its model's context size, and its limits on one `executeCommand`. */
  agent: { maxRounds: number | undefined; contextBytes: number | undefined; timeoutMs: number; outputBytes: number };
  /** A step's output budget. If undefined, a person or a model gets the default, and a program gets all output. */
  maxBytes: number | undefined;
  /** 0 keeps idle sessions for ever. */
  idleTimeoutMs: number;
  maxSessions: number;
  /** Applies where users are kept apart, and counts terminals and commands alike. */
  maxSessionsPerUser: number;
  /**
   * The limits of boxes. `max` run at once in each pool. One that is idle for `idleMs` is stopped, and one that has been
   * stopped for `expiryMs` is removed; 0 means never.
   */
  containers: { max: number; idleMs: number; maxStopped: number; maxDiskBytes: number; expiryMs: number };
  /** How many unused containers wait ready. They are of the default runtime and image, unless this names others. */
  warmPool: { size: number; runtime?: RuntimeKind; image?: string };
  /** The deadline of a command of `/execute` that names none. */
  executeTimeoutMs: number;
  /** Where the other servers behind the same Redis reach this one. */
  advertiseUrl: string | undefined;
  /** The cap on one session's log. */
  logBytes: number;
  /** How long, and up to what total, the logs of stopped sessions are kept. */
  retention: { ms: number; bytes: number };
  /** Whether to ask this host's kernel what programs wait for. */
  probe: boolean;
  /** Whether sessions outlive a sidecar that dies. */
  survive: boolean;
  /** The command policy. `block` adds to the built-in entries. */
  policy: { enabled: boolean; allow: string[]; block: string[] };
  /** The address of `tagent serve`. */
  listen: { host: string | undefined; port: number | undefined };
}

/** How one setting's text is read. `parse` gives undefined for bad text. */
export interface Form<Value> {
  expected: string;
  parse(text: string): Value | undefined;
  /** Reads an array. A form without this method refuses arrays. */
  parseArray?(items: unknown[]): Value | undefined;
}

const matching = (pattern: RegExp, expected: string): Form<string> => ({
  expected,
  parse: (text) => (pattern.test(text) ? text : undefined),
});

const parseArray = (items: unknown[]): string[] | undefined =>
  items.every((item) => typeof item === "string") ? items.map((item) => item.trim()).filter(Boolean) : undefined;

function parseList(text: string): string[] | undefined {
  if (!/^\[\s*["'\]]/.test(text)) return parseArray(text.split(/[,\n]/));
  const items = parseObject<unknown[]>(text);
  return items && parseArray(items);
}

/** Words between spaces. Quotes keep a word together, and nothing is expanded. */
function parseWords(text: string): string[] | undefined {
  const word = /(?:[^\s"']|"[^"]*"|'[^']*')+/g;
  if (text.replace(word, "").trim() !== "") return undefined;
  return text.match(word)?.map((each) => each.replace(/"([^"]*)"|'([^']*)'/g, "$1$2"));
}

export const FORMS = {
  text: matching(/^/, "text"),
  httpUrl: matching(/^https?:\/\/[^\s/]/, "a URL that begins with http:// or https://"),
  redisUrl: matching(/^rediss?:\/\/\S/, "a URL that begins with redis:// or rediss://"),
  namespace: matching(/^(?!-)[a-z0-9-]{1,63}(?<!-)$/, "at most 63 lower-case letters, digits and inner dashes"),
  storageClass: matching(/^(?![-.])[a-z0-9.-]{1,253}(?<![-.])$/, "the name of a storage class, or none"),
  duration: { expected: DURATION_FORMS, parse: parseDuration },
  size: { expected: BYTE_SIZE_FORMS, parse: parseByteSize },
  positiveSize: { expected: `${BYTE_SIZE_FORMS}, above 0`, parse: (text) => parseByteSize(text) || undefined },
  budget: {
    expected: `${BYTE_SIZE_FORMS}, from 1 byte to ${LIMITS.stepOutputBytes / MIB} MiB`,
    parse: (text) => [parseByteSize(text)].find((bytes) => bytes && bytes <= LIMITS.stepOutputBytes),
  },
  count: { expected: "a whole number above 0", parse: (text) => (/^[1-9]\d*$/.test(text) ? Number(text) : undefined) },
  countOrZero: { expected: "a whole number", parse: (text) => (/^\d+$/.test(text) ? Number(text) : undefined) },
  port: {
    expected: "a port from 0 to 65535",
    parse: (text) => (/^\d+$/.test(text) && Number(text) < 65536 ? Number(text) : undefined),
  },
  runtime: {
    expected: `one of ${RUNTIME_KINDS.join(", ")}`,
    parse: (text) => RUNTIME_KINDS.find((kind) => kind === text.toLowerCase()),
  },
  toggle: {
    expected: "on or off",
    parse: (text) => (/^(on|true|yes|1)$/i.test(text) ? true : /^(off|false|no|0)$/i.test(text) ? false : undefined),
  },
  permission: {
    expected: "allow or deny",
    parse: (text) => (/^allow$/i.test(text) ? true : /^deny$/i.test(text) ? false : undefined),
  },
  command: {
    expected: "a program and its flags, with every quote closed",
    parse: parseWords,
    parseArray: (items) => (items.length > 0 ? parseArray(items) : undefined),
  },
  list: { expected: 'a list such as ["a", "b"], or entries between commas', parse: parseList, parseArray },
} satisfies Record<string, Form<unknown>>;

/** Reads the setting `key` from `TAGENT_<KEY>`, else from the user's file, else from the machine's. */
type SettingReader = <Value>(key: string, form: Form<Value>) => Value | undefined;

/** The user's file, then the machine's. */
export function configPaths(env: NodeJS.ProcessEnv): string[] {
  const directory = env.XDG_CONFIG_HOME || join(env.HOME || homedir(), ".config");
  return [join(directory, "tagent/config.toml"), "/etc/tagent/config.toml"];
}

/** Loads only the settings that locate the server, so that a mistake in another cannot prevent stopping it. */
export function loadAddress(env: NodeJS.ProcessEnv, cwd: string): Promise<Settings> {
  return loadSettings(withoutVariables(env, /^TAGENT_(?!(HOME|URL|API_KEY)$)/), cwd, ["home", "url", "api_key"]);
}

/** Loads the settings. With `keys`, everything else in the files is ignored. */
export async function loadSettings(env: NodeJS.ProcessEnv, cwd: string, keys?: string[]): Promise<Settings> {
  const files = await Promise.all(
    configPaths(env).map(async (path) => ({ path, table: (await readToml(path, keys)) ?? {} })),
  );
  const asked = new Set<string>();
  const read: SettingReader = (key, form) => {
    asked.add(key);
    const variable = variableOf(key);
    const inFiles = files.map(({ path, table }) => ({ name: `${key} in ${path}`, raw: table[key] }));
    return readSetting([{ name: variable, raw: env[variable] }, ...inFiles], form);
  };
  const settings = readSettings(read, env, cwd);
  for (const file of files) refuseUnknownKeys(file, asked);
  return settings;
}

/** The `TAGENT_` variable of every setting. */
export function variablesOfSettings(): Set<string> {
  const names = new Set<string>();
  readSettings((key) => void names.add(variableOf(key)), {}, "/");
  return names;
}

/** The variable names of the settings that are set in the user's file or the machine's. */
export async function variablesInFiles(env: NodeJS.ProcessEnv): Promise<string[]> {
  const tables = await Promise.all(configPaths(env).map((path) => readToml(path)));
  return tables.flatMap((table) => Object.keys(table ?? {}).map(variableOf));
}

function variableOf(key: string): string {
  return `TAGENT_${key.toUpperCase()}`;
}

function readSettings(read: SettingReader, env: NodeJS.ProcessEnv, cwd: string): Settings {
  const userHome = env.HOME || homedir();
  const stateHome = env.XDG_STATE_HOME || join(userHome, ".local/state");
  const path: Form<string> = { expected: "a path", parse: (text) => resolve(cwd, text.replace(/^~(?=\/)/, userHome)) };
  const baseImage = read("base_image", FORMS.text);
  const ohMyZsh = read("oh_my_zsh", FORMS.toggle);
  const allow = read("policy_allow", FORMS.list) ?? [];
  const block = read("policy_block", FORMS.list) ?? [];
  const maxSessions = read("max_sessions", FORMS.count) ?? 1000;
  return {
    home: read("home", path) ?? resolve(cwd, stateHome, "tagent"),
    runtime: read("runtime", FORMS.runtime),
    image: read("image", FORMS.text),
    sshCommand: read("ssh_command", FORMS.command),
    ociRuntime: read("oci_runtime", FORMS.text),
    kubernetes: {
      context: read("kubernetes_context", FORMS.text),
      namespace: read("kubernetes_namespace", FORMS.namespace),
      podTemplate: read("kubernetes_pod_template", path),
      installation: read("kubernetes_installation", FORMS.namespace),
      startTimeoutMs: read("kubernetes_start_timeout", FORMS.duration) ?? 300_000,
      storageClass: read("kubernetes_storage_class", FORMS.storageClass),
      storageBytes: read("kubernetes_storage_size", FORMS.positiveSize) ?? 10_240 * MIB,
    },
    build: {
      args: { ...(baseImage && { BASE_IMAGE: baseImage }), ...(ohMyZsh === false && { OH_MY_ZSH: "false" }) },
      network: read("build_network", FORMS.text),
    },
    redisUrl: read("redis_url", FORMS.redisUrl),
    url: read("url", FORMS.httpUrl),
    apiKey: read("api_key", FORMS.text),
    llm: {
      baseUrl: read("llm_base_url", FORMS.httpUrl),
      apiKey: read("llm_api_key", FORMS.text),
      model: read("llm_model", FORMS.text),
      allowsDataCollection: read("llm_data_collection", FORMS.permission),
    },
    agent: {
      maxRounds: read("agent_max_rounds", FORMS.count),
      contextBytes: read("agent_context_size", FORMS.positiveSize),
      timeoutMs: read("agent_command_timeout", FORMS.duration) ?? 30_000,
      outputBytes: read("agent_output_size", FORMS.size) ?? MIB,
    },
    maxBytes: read("max_bytes", FORMS.budget),
    idleTimeoutMs: read("idle_timeout", FORMS.duration) ?? 0,
    maxSessions,
    maxSessionsPerUser: read("max_sessions_per_user", FORMS.count) ?? Math.ceil(maxSessions / 2),
    containers: {
      max: read("max_containers", FORMS.count) ?? 100,
      idleMs: read("container_idle_timeout", FORMS.duration) ?? DAY_MS,
      maxStopped: read("max_stopped_boxes", FORMS.count) ?? 1000,
      maxDiskBytes: read("max_box_disk", FORMS.positiveSize) ?? 100 * 1024 * MIB,
      expiryMs: read("box_expiry", FORMS.duration) ?? 0,
    },
    warmPool: {
      size: read("warm_pool", FORMS.countOrZero) ?? 0,
      runtime: read("warm_pool_runtime", FORMS.runtime),
      image: read("warm_pool_image", FORMS.text),
    },
    executeTimeoutMs: read("execute_timeout", FORMS.duration) ?? 600_000,
    advertiseUrl: read("advertise_url", FORMS.httpUrl),
    logBytes: read("log_size", FORMS.size) ?? 512 * MIB,
    retention: {
      ms: read("retention", FORMS.duration) ?? 7 * DAY_MS,
      bytes: read("retention_size", FORMS.size) ?? 2048 * MIB,
    },
    probe: read("probe", FORMS.toggle) ?? true,
    survive: read("survive", FORMS.toggle) ?? true,
    policy: { enabled: read("policy", FORMS.toggle) ?? allow.length + block.length > 0, allow, block },
    listen: { host: read("host", FORMS.text), port: read("port", FORMS.port) },
  };
}

/** The value of one variable, if it is set. */
export function readVariable<Value>(env: NodeJS.ProcessEnv, name: string, form: Form<Value>): Value | undefined {
  return readSetting([{ name, raw: env[name] }], form);
}

/** The value of the first source that has one. If the value is bad, the error gives the source's `name`. */
export function readSetting<Value>(
  sources: readonly { name: string; raw: unknown }[],
  form: Form<Value>,
): Value | undefined {
  const source = sources.find(({ raw }) => raw !== undefined && raw !== "");
  if (!source) return undefined;
  const { raw } = source;
  const value = Array.isArray(raw)
    ? form.parseArray?.(raw)
    : typeof raw === "object"
      ? undefined
      : form.parse(String(raw).trim());
  if (value !== undefined) return value;
  // The error does not quote a key, or a URL, which may hold a password.
  const shown = /url|key/i.test(source.name) ? "" : `, not ${JSON.stringify(source.raw)}`;
  throw new TagentError("invalid_settings", `${source.name} must be ${form.expected}${shown}`, "Correct or remove it.");
}

/** Throws for an unknown key: a misspelt `runtime` must not quietly run commands on the host. */
function refuseUnknownKeys({ path, table }: ConfigFile, known: ReadonlySet<string>): void {
  const unknown = Object.keys(table).find((key) => !known.has(key));
  if (unknown === undefined) return;
  const hint = `The settings are: ${[...known].join(", ")}.`;
  throw new TagentError("invalid_settings", `${path}: there is no setting ${JSON.stringify(unknown)}`, hint);
}
