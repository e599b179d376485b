// Reaches an engine at `ssh://…` as the `docker` client does: each connection is the system's ssh, which runs
// `docker system dial-stdio` there. So the user's configuration, keys and known hosts all apply. dockerode's own ssh
// client would ignore them, and accept any host key.
import { spawn } from "node:child_process";
import { Agent } from "node:http";
import type { Socket } from "node:net";
import { TagentError } from "../../protocol/errors.ts";
import { KIB } from "../../protocol/limits.ts";
import { withoutInheritedDescriptors } from "../../pty/launch.ts";
import { shellQuote } from "../../pty/shell-quote.ts";
import type { Environment } from "../runtime.ts";
import { lastWords, loginError } from "../ssh/errors.ts";

/** A login takes far longer than a call, so a connection is kept this long for the next one. */
const IDLE_MS = 10_000;
const KEPT_COMPLAINT_LENGTH = 8 * KIB;
/** How long ssh gets to finish its error message after the connection has closed. */
const END_MS = 1000;
/** ssh's exit code for a failure of its own. Any other code is that of the remote command. */
const SSH_FAILED = 255;
/** ssh must not prompt, since nobody could answer. A link that has hung for a minute counts as dropped. */
const OPTIONS = ["BatchMode=yes", "ConnectTimeout=30", "ServerAliveInterval=15", "ClearAllForwardings=yes"];
/**
 * Gives ssh one socket as both input and output. The other end is then a real `net.Socket`, with the timeouts and the
 * half-close that HTTP relies on.
 */
const ON_ONE_SOCKET = 'exec "$@" <&3 >&3 3>&-';

export class SshDialer extends Agent {
  /** This host, as one argument of `ssh`. */
  readonly #destination: string;
  /** Resolves when the latest connection has closed. */
  #ending: Promise<{ said: string; exitCode: number | null }> | undefined;
  readonly #argv: string[];
  readonly #env: Environment;

  /** The URL's path, if any, is that of the engine's socket there. */
  constructor({ username, hostname, port, pathname }: URL, env: Environment) {
    super({ keepAlive: true, timeout: IDLE_MS });
    const login = [...(username ? ["-l", decodeURIComponent(username)] : []), ...(port ? ["-p", port] : [])];
    const socket = /[^/]/.test(pathname) ? ` ${shellQuote(`--host=unix://${decodeURIComponent(pathname)}`)}` : "";
    const options = OPTIONS.flatMap((option) => ["-o", option]);
    const host = hostname.replace(/^\[|\]$/g, "");
    this.#destination = login.length > 0 ? `ssh://${username && `${username}@`}${hostname}${port && `:${port}`}` : host;
    this.#argv = ["ssh", "-T", ...options, ...login, "--", host, `docker${socket} system dial-stdio`];
    this.#env = env;
  }

  override createConnection(): Socket {
    const child = spawn("/bin/sh", ["-c", ON_ONE_SOCKET, "sh", ...withoutInheritedDescriptors(this.#argv)], {
      cwd: "/",
      env: this.#env,
      detached: true,
      stdio: ["ignore", "ignore", "pipe", "pipe"],
    }).on("error", () => {});
    if (child.pid === undefined)
      throw new Error("ssh cannot be started: the system is out of processes or descriptors");
    const [stderr, socket] = child.stdio.slice(2) as [Socket, Socket];
    let said = "";
    stderr.setEncoding("utf8").on("data", (text: string) => {
      said = (said + text).slice(-KEPT_COMPLAINT_LENGTH);
    });
    // Only the connection decides whether this process may end.
    child.unref();
    stderr.unref();
    this.#ending = new Promise((resolve) => {
      let timer: NodeJS.Timeout | undefined;
      const end = (): void => {
        clearTimeout(timer);
        child.kill();
        resolve({ said, exitCode: child.exitCode });
      };
      child.once("close", end);
      socket.prependOnceListener("close", () => {
        timer = setTimeout(end, END_MS);
      });
    });
    return socket;
  }

  /** Describes the failure of the latest connection, after `prefix`. Undefined if ssh has printed nothing. */
  async explain(prefix: string): Promise<TagentError | undefined> {
    this.destroy();
    const { said, exitCode } = (await this.#ending) ?? {};
    if (!said) return undefined;
    const { message, hint } =
      exitCode === SSH_FAILED
        ? loginError(this.#destination, said)
        : { message: lastWords(said), hint: "Docker must run there, and that account must be able to use `docker`." };
    return new TagentError("engine_unavailable", `${prefix}: ${message}`, hint);
  }
}
