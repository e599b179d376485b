import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import type Docker from "dockerode";
import { messageOf, TagentError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { withoutInheritedDescriptors } from "../../pty/launch.ts";
import { findExecutable } from "../local/local-runtime.ts";
import type { Environment } from "../runtime.ts";
import { SshDialer } from "./ssh-dialer.ts";

const ANSWER_TIMEOUT_MS = 15_000;
/** All that the `docker` client needs to see of an environment. */
const CLIENT_VARIABLES =
  /^(PATH|HOME|SSH_AUTH_SOCK|DOCKER_(HOST|CONTEXT|CONFIG|CERT_PATH|TLS_VERIFY|TLS|API_VERSION))$/;
const PATH_VARIABLES = /^DOCKER_(CONFIG|CERT_PATH)$/;

const USUAL_HINT = "Check the container settings and `tagent doctor`.";
const HINTS: [reason: RegExp, hint: string][] = [
  [/unknown (or invalid )?runtime/i, "`docker info` lists the runtimes that --oci-runtime and oci_runtime can name."],
  [/no such container/i, "Stop the session and start another."],
  [/is not running/i, "Its files are kept. `start --join` and `cp` start it again."],
  [/is paused/i, "`docker unpause` lets it go on."],
  [/no space left/i, "Free some of the engine's disk: `docker system df` and `tagent box list` show what takes it."],
  [/max depth exceeded/i, "The image leaves no room for another layer. Use one with fewer layers."],
];

interface EngineAddress {
  host: string;
  /** The directory of `ca.pem`, `cert.pem` and `key.pem`, if the engine speaks TLS. */
  certificates?: string;
}

/** One Docker engine, resolved once, so that the API and the `docker` client cannot end up at different ones. */
export class Engine {
  readonly host: string;
  readonly certificates: string | undefined;
  readonly api: Docker;
  /** For builds, pulls and checkpoints, which may be silent for any length of time. */
  readonly patientApi: Docker;
  /** The `docker` client, and an environment that leads it to this engine. */
  readonly client: { path: string; env: Environment };
  /**
   * A key that is equal for engines that are reached at the same address, by the same client, with the same
   * credentials.
   */
  readonly route: string;
  readonly #dialer: SshDialer | undefined;

  private constructor(path: string, env: Environment, endpoint: EngineAddress, Client: typeof Docker) {
    const { DOCKER_CONTEXT: _context, ...rest } = env;
    const tls: Environment = endpoint.certificates ? { DOCKER_CERT_PATH: endpoint.certificates } : {};
    const verify: Environment = endpoint.certificates && !env.DOCKER_HOST ? { DOCKER_TLS_VERIFY: "1" } : {};
    this.host = endpoint.host;
    this.certificates = endpoint.certificates;
    this.client = { path, env: { ...rest, ...tls, ...verify, DOCKER_HOST: endpoint.host, DOCKER_CLI_HINTS: "false" } };
    this.#dialer = endpoint.host.startsWith("ssh://") ? new SshDialer(new URL(endpoint.host), env) : undefined;
    const options = { ...connectionOptions(endpoint), agent: this.#dialer };
    this.api = newApi(Client, { ...options, timeout: LIMITS.engineMs });
    this.patientApi = newApi(Client, options);
    const login = this.#dialer && [env.SSH_AUTH_SOCK, findExecutable("ssh", env.PATH)];
    this.route = JSON.stringify([endpoint, path, configDirectory(env), env.DOCKER_API_VERSION, login]);
  }

  /** Finds the engine that `docker` would use in this environment, and checks that it answers. */
  static async connect(environment: Environment, cwd = "/"): Promise<Engine> {
    const env = clientVariables(environment, cwd);
    const path = findExecutable("docker", env.PATH);
    if (!path) {
      throw new TagentError(
        "engine_unavailable",
        "The docker client is not on PATH",
        "Install Docker, then try again.",
      );
    }
    // Loaded only now, so that a server which merely describes its containers starts as fast as any other.
    const { default: Client } = await import("dockerode");
    let host = env.DOCKER_HOST ?? "the current Docker context";
    try {
      const endpoint = env.DOCKER_HOST ? addressOfVariables(env.DOCKER_HOST, env) : await addressOfContext(path, env);
      host = endpoint.host;
      const engine = new Engine(path, env, endpoint, Client);
      await engine.#ping();
      return engine;
    } catch (error) {
      throw error instanceof TagentError ? error : unreachable(host, error);
    }
  }

  async #ping(): Promise<void> {
    try {
      await promisify(this.api.modem.dial.bind(this.api.modem))({
        path: "/_ping",
        method: "GET",
        statusCodes: { 200: true },
        abortSignal: AbortSignal.timeout(ANSWER_TIMEOUT_MS),
      });
    } catch (error) {
      throw (await this.#dialer?.explain(`Cannot reach the Docker engine at ${this.host}`)) ?? error;
    }
  }

  /** Turns a failed call to the engine into an error for the user. */
  failure(action: string, error: unknown): TagentError {
    if (error instanceof TagentError) return error;
    if (statusOf(error) === undefined) return unreachable(this.host, error);
    const hint = HINTS.find(([reason]) => reason.test(reasonOf(error)))?.[1] ?? USUAL_HINT;
    return new TagentError("container_failed", `Cannot ${action}: ${reasonOf(error)}`, hint);
  }
}

/** The HTTP status with which the engine refused a call. */
export function statusOf(error: unknown): number | undefined {
  return (error as { statusCode?: number } | undefined)?.statusCode;
}

export function reasonOf(error: unknown): string {
  return messageOf(error)
    .replace(/^\(HTTP code \d+\) .*? - /, "")
    .trim();
}

function unreachable(host: string, error: unknown): TagentError {
  const hint = /EACCES/.test(messageOf(error))
    ? "Your user may not use its socket: join the docker group, or use rootless Docker."
    : "Start Docker, or point DOCKER_HOST at an engine.";
  return new TagentError("engine_unavailable", `Cannot reach the Docker engine at ${host}: ${messageOf(error)}`, hint);
}

/**
 * The `docker` client runs in another directory, so paths are made absolute. Empty variables are dropped, since the
 * client takes them as not set.
 */
function clientVariables(env: Environment, cwd: string): Environment {
  const entries = Object.entries(env).filter(([name, value]) => value && CLIENT_VARIABLES.test(name));
  return Object.fromEntries(
    entries.map(([name, value]) => [name, PATH_VARIABLES.test(name) ? resolve(cwd, value) : value]),
  );
}

function addressOfVariables(host: string, env: Environment): EngineAddress {
  if (!env.DOCKER_TLS_VERIFY && !env.DOCKER_TLS) return { host };
  return { host, certificates: env.DOCKER_CERT_PATH ?? configDirectory(env) };
}

function configDirectory(env: Environment): string {
  return env.DOCKER_CONFIG ?? join(env.HOME ?? homedir(), ".docker");
}

async function addressOfContext(client: string, env: Environment): Promise<EngineAddress> {
  const [file = "", ...args] = withoutInheritedDescriptors([client, "context", "inspect"]);
  const { stdout } = await promisify(execFile)(file, args, { env, cwd: "/", timeout: ANSWER_TIMEOUT_MS }).catch(
    (error: { stderr?: string }) =>
      Promise.reject(new Error(error.stderr?.trim() || "`docker context inspect` failed")),
  );
  const [context] = JSON.parse(stdout) as [
    { Endpoints: { docker: { Host: string } }; TLSMaterial?: { docker?: unknown }; Storage: { TLSPath: string } },
  ];
  const certificates = context.TLSMaterial?.docker ? join(context.Storage.TLSPath, "docker") : undefined;
  return { host: context.Endpoints.docker.Host, certificates };
}

/**
 * Whatever the options say, dockerode reads this process's own `DOCKER_HOST`, and then the certificates that go with it.
 * Those may be another engine's, or missing. So the variable is hidden for the moment.
 */
function newApi(Client: typeof Docker, options: Docker.DockerOptions): Docker {
  const { DOCKER_HOST } = process.env;
  delete process.env.DOCKER_HOST;
  try {
    return new Client(options);
  } finally {
    if (DOCKER_HOST !== undefined) process.env.DOCKER_HOST = DOCKER_HOST;
  }
}

function connectionOptions({ host, certificates }: EngineAddress): Docker.DockerOptions {
  if (host.startsWith("unix://")) return { protocol: "http", socketPath: host.slice("unix://".length) };
  const url = new URL(host.includes("://") ? host : `tcp://${host}`);
  // The dialer makes the connection, so this name only fills the Host header.
  if (url.protocol === "ssh:") return { protocol: "http", host: "docker" };
  if (!certificates) return { host: url.hostname, protocol: "http", port: url.port || 2375 };
  const [ca, cert, key] = ["ca", "cert", "key"].map((name) => readFileSync(join(certificates, `${name}.pem`)));
  return { host: url.hostname, protocol: "https", port: url.port || 2376, ca, cert, key };
}
