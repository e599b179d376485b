import type { Caller } from "../client/caller.ts";
import { checkPicturePackages } from "../pictures/packages.ts";
import { Places } from "../places/places.ts";
import { messageOf, toTagentError } from "../protocol/errors.ts";
import { DEFAULT_IMAGE, type RuntimeKind } from "../protocol/terminal.ts";
import { loadBinding } from "../pty/binding.ts";
import type { ProviderKind } from "../runtime/kinds.ts";
import { findExecutable } from "../runtime/local/local-runtime.ts";

const OLDEST_NODE = { major: 20, minor: 20 };
const SHELLS = ["bash", "zsh", "fish", "dash", "sh"];
const REDIS_TIMEOUT_MS = 3000;

export interface Check {
  name: string;
  /** `warn` is for something that is missing, but that the current settings do not need. */
  status: "ok" | "warn" | "fail";
  detail: string;
  remedy?: string;
}

type ProviderCheck = (caller: Caller, places: Places) => Promise<Check | Check[]>;

/** This host and its accounts have no check of their own, and Docker's covers foreign containers. */
const PROVIDER_CHECKS: Record<Exclude<ProviderKind, "local" | "account" | "foreign">, ProviderCheck> = {
  docker: checkDocker,
  ssh: ({ settings }, places) =>
    passes("SSH", settings.sshCommand ? "fail" : "warn", async () => (await places.provider("ssh")).check()),
  kubernetes: checkKubernetes,
};

export async function runChecks(caller: Caller): Promise<Check[]> {
  const places = new Places(caller);
  const binding = `the native binding loads (ABI ${process.versions.modules})`;
  const pictures = "the fonts and the canvas for screenshots are installed";
  const providers: Check[] = [];
  for (const check of Object.values(PROVIDER_CHECKS)) providers.push(...[await check(caller, places)].flat());
  return [
    checkNode(),
    await passes("PTY", "fail", loadBinding, binding),
    checkShells(caller),
    ...providers,
    await checkRedis(caller),
    await passes("Pictures", "warn", () => checkPicturePackages("png"), pictures),
  ];
}

function checkNode(): Check {
  const [major = 0, minor = 0] = process.versions.node.split(".").map(Number);
  const check = { name: "Node", detail: `${process.version} on ${process.platform}-${process.arch}` };
  if (major > OLDEST_NODE.major || (major === OLDEST_NODE.major && minor >= OLDEST_NODE.minor))
    return { ...check, status: "ok" };
  return { ...check, status: "fail", remedy: `Install Node ${OLDEST_NODE.major}.${OLDEST_NODE.minor} or later.` };
}

function checkShells({ env }: Caller): Check {
  const found = SHELLS.filter((shell) => findExecutable(shell, env.PATH));
  if (found.length === 0) return { name: "Shells", status: "fail", detail: "none is on PATH", remedy: "Install bash." };
  if (!env.SHELL || findExecutable(env.SHELL, env.PATH))
    return { name: "Shells", status: "ok", detail: found.join(", ") };
  return {
    name: "Shells",
    status: "warn",
    detail: `$SHELL (${env.SHELL}) is missing`,
    remedy: `Set it to one of: ${found.join(", ")}.`,
  };
}

async function checkDocker(caller: Caller, places: Places): Promise<Check[]> {
  const docker = await places.provider("docker");
  const image = docker.defaultImage;
  try {
    const { host, hasImage } = await docker.check();
    const get = image === DEFAULT_IMAGE ? "tagent image build" : `docker pull ${image}`;
    const missing = {
      status: "warn",
      detail: `${image} is missing`,
      remedy: `Run \`${get}\`, or let the first session do it.`,
    } as const;
    return [
      { name: "Docker", status: "ok", detail: host },
      { name: "Image", ...(hasImage ? { status: "ok", detail: image } : missing) },
    ];
  } catch (error) {
    return [
      failed("Docker", severity(caller, "docker"), error),
      { name: "Image", status: "warn", detail: `${image} cannot be checked without an engine` },
    ];
  }
}

/** A kubeconfig may name a production cluster, so the cluster is contacted only if pods are the default. */
async function checkKubernetes(caller: Caller, places: Places): Promise<Check> {
  const name = "Kubernetes";
  const status = severity(caller, "kubernetes");
  try {
    const kubernetes = await places.provider("kubernetes");
    if (status === "warn") {
      kubernetes.checkInstalled();
      return { name, status: "ok", detail: "not the default; TAGENT_RUNTIME=kubernetes checks the cluster" };
    }
    const { server, namespace, image, storageClass } = await kubernetes.check();
    const storage = storageClass
      ? `with volumes of the class ${storageClass}`
      : "with no volumes, so stopped boxes keep their pods";
    const detail = `${server} takes pods in the namespace ${namespace}, ${storage}`;
    if (image !== DEFAULT_IMAGE) return { name, status: "ok", detail };
    const remedy = "Push an image to a registry, and set `image` to its name.";
    return { name, status: "warn", detail: `${detail}, but cannot pull ${image}`, remedy };
  } catch (error) {
    return failed(name, status, error);
  }
}

/** Only the default kind of place has to work. */
function severity({ settings }: Caller, kind: RuntimeKind): Check["status"] {
  return settings.runtime === kind ? "fail" : "warn";
}

async function checkRedis({ settings: { redisUrl } }: Caller): Promise<Check> {
  if (redisUrl === undefined)
    return { name: "Redis", status: "ok", detail: "not used; TAGENT_REDIS_URL turns the mirror on" };
  const { Redis } = await import("ioredis");
  const timeouts = { connectTimeout: REDIS_TIMEOUT_MS, commandTimeout: REDIS_TIMEOUT_MS };
  const redis = new Redis(redisUrl, { ...timeouts, lazyConnect: true, retryStrategy: () => null });
  const place = `${redis.options.host}:${redis.options.port}`;
  let cause: unknown;
  redis.on("error", (error) => {
    cause ??= error;
  });
  try {
    await redis.connect();
    await redis.ping();
    return { name: "Redis", status: "ok", detail: place };
  } catch (error) {
    const detail = `${place} does not answer: ${messageOf(cause ?? error)}`;
    return { name: "Redis", status: "fail", detail, remedy: "Start Redis, or correct TAGENT_REDIS_URL." };
  } finally {
    redis.disconnect();
  }
}

/** Makes a check from `test`, which throws an error with a remedy if it fails. Its result is the default `detail`. */
async function passes(name: string, otherwise: Check["status"], test: () => unknown, detail?: string): Promise<Check> {
  try {
    const result = await test();
    return { name, status: "ok", detail: detail ?? String(result) };
  } catch (error) {
    return failed(name, otherwise, error);
  }
}

function failed(name: string, status: Check["status"], error: unknown): Check {
  const { message, hint } = toTagentError(error);
  return { name, status, detail: message, remedy: hint };
}
