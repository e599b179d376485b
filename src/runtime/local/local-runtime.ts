import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { accessSync, constants, statSync } from "node:fs";
import { connect } from "node:net";
import * as os from "node:os";
import { delimiter, join, resolve } from "node:path";
import type { Duplex } from "node:stream";
import { errnoOf, messageOf, TagentError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { openTerminals, withoutInheritedDescriptors } from "../../pty/launch.ts";
import { forked } from "../../pty/process.ts";
import { PROCESS_SETTINGS } from "../../pty/process-settings.ts";
import { FAMILY_VARIABLE, Family } from "../processes/family.ts";
import type {
  Environment,
  PipedProcess,
  PortAddress,
  Program,
  Runtime,
  TerminalLaunch,
  TerminalRequest,
} from "../runtime.ts";
import { missingDirectory, missingProgram } from "../start-errors.ts";
import { ON_HOST_TERMINALS } from "../survival.ts";
import type { System } from "../system.ts";
import { LocalSystem } from "./local-system.ts";
import { reportResets, reset } from "./sockets.ts";

const PLACE = "on this host";
/** These errors mean that nothing listens, or that this host has no such address, as when IPv6 is off. */
const UNANSWERED = ["ECONNREFUSED", "EADDRNOTAVAIL", "EAFNOSUPPORT", "ENETUNREACH"];
const DEFAULT_PATH = "/usr/local/bin:/usr/bin:/bin";

export interface LocalOptions {
  cwd: string;
  env: Environment;
  /** Where terminals keep their private files. */
  scratch: string;
  probe: boolean;
}

/** This host, as the sidecar's own user. */
export class LocalRuntime implements Runtime {
  readonly record = { kind: "local" } as const;
  readonly survival = ON_HOST_TERMINALS;
  readonly cwd: string;
  readonly env: Environment;
  readonly system: System;
  readonly #options: LocalOptions;

  constructor(options: LocalOptions) {
    this.cwd = options.cwd;
    this.env = options.env;
    this.system = new LocalSystem(options);
    this.#options = options;
  }

  async resolve(name: string | undefined, program: Omit<Program, "argv">): Promise<{ name: string; cwd: string }> {
    const { cwd, env } = this.#complete(program);
    if (!isUsable(cwd, "directory")) throw missingDirectory(cwd, PLACE);
    const candidates = name === undefined ? [env.SHELL, "bash", "sh"] : [name];
    const found = candidates.find((candidate) => candidate && findExecutable(candidate, env.PATH, cwd));
    if (found === undefined) throw missingProgram(name ?? "sh", PLACE);
    return { name: found.includes("/") ? resolve(cwd, found) : found, cwd };
  }

  scratchDirectory(id: string): string {
    return join(this.#options.scratch, id);
  }

  async terminal(request: TerminalRequest): Promise<TerminalLaunch> {
    return { open: forked({ argv: request.argv, ...this.#complete(request) }, request.size), relayed: false };
  }

  async spawn(program: Program): Promise<PipedProcess> {
    const { cwd, env } = this.#complete(program);
    if (!isUsable(cwd, "directory")) throw missingDirectory(cwd, PLACE);
    const tag = randomUUID();
    // The shell that closes inherited terminals doubles the cost of a small job. It is left out if it has nothing to
    // do.
    const direct =
      openTerminals.size === 0 &&
      !env[PROCESS_SETTINGS] &&
      findExecutable(program.argv[0] ?? "", env.PATH, cwd) !== undefined;
    const [file = "", ...args] = direct ? program.argv : withoutInheritedDescriptors(program.argv);
    // Node's pipes are sockets. With SHLVL at 0, bash takes a socket on stdin for a remote login, and reads ~/.bashrc.
    const SHLVL = String(Number(env.SHLVL) || 1);
    let child: ChildProcessWithoutNullStreams;
    try {
      child = spawn(file, args, { cwd, env: { ...env, SHLVL, [FAMILY_VARIABLE]: tag }, detached: true });
      await once(child, "spawn");
    } catch (error) {
      const hint = "The command or its environment may be too long, or the system out of processes.";
      throw new TagentError("spawn_failed", `Failed to start ${program.argv[0]}: ${messageOf(error)}`, hint);
    }
    const { stdin, stdout, stderr, pid = -1 } = child;
    const family = new Family(this.system, pid, tag);
    stdin.on("error", () => {}); // A program need not read its input.
    child.on("exit", () => family.leaderEnded());
    const codeAt = (event: "exit" | "close"): Promise<number> =>
      new Promise((settle) => {
        child.on(event, (code: number | null, signal: NodeJS.Signals | null) =>
          settle(signal ? 128 + os.constants.signals[signal] : (code ?? 1)),
        );
      });
    return { stdin, stdout, stderr, exited: codeAt("exit"), closed: codeAt("close"), kill: () => family.kill() };
  }

  async connect({ address: host, port }: PortAddress, signal: AbortSignal): Promise<Duplex | undefined> {
    signal.throwIfAborted();
    const socket = connect({ host, port, timeout: LIMITS.connectMs, allowHalfOpen: true, noDelay: true });
    socket.once("timeout", () => socket.destroy(Object.assign(new Error("No answer"), { code: "CONNECT_TIMEOUT" })));
    const cut = (): void => reset(socket);
    signal.addEventListener("abort", cut);
    reportResets(socket.once("close", () => signal.removeEventListener("abort", cut)));
    try {
      await once(socket, "connect", { signal });
      return socket.setTimeout(0);
    } catch (error) {
      if (UNANSWERED.includes(errnoOf(error) ?? "")) return undefined;
      throw error;
    }
  }

  async destroy(): Promise<void> {}

  #complete(program: Omit<Program, "argv">): { cwd: string; env: Environment } {
    const cwd = resolve(this.cwd, program.cwd ?? ".");
    return { cwd, env: { ...this.env, ...program.env, PWD: cwd } };
  }
}

/** The path that a shell would run for `name`. */
export function findExecutable(name: string, path = DEFAULT_PATH, cwd = "/"): string | undefined {
  const directories = name.includes("/") ? ["."] : path.split(delimiter);
  return directories.map((directory) => resolve(cwd, directory, name)).find((file) => isUsable(file, "file"));
}

function isUsable(path: string, kind: "file" | "directory"): boolean {
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    if (!(kind === "file" ? stats?.isFile() : stats?.isDirectory())) return false;
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}
