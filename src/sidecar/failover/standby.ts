// The standby is a small `sh` that holds the sidecar's terminals and its listening socket, and otherwise sleeps in a
// read of a pipe. When the sidecar dies the pipe closes, and the standby starts the next sidecar, which finds all
// descriptors under their old numbers. Programs merely block on a full terminal meanwhile, and callers wait in the
// socket's queue.
//
// Descriptors cannot be added to a running process, so each change takes a new standby. For a moment there are two.
// `standby.json` says which of them counts, and a sidecar that is started by the other standby exits at once.
import { type ChildProcess, type StdioOptions, spawn } from "node:child_process";
import { serialize } from "node:v8";
import type { StateDirectory } from "../../client/state.ts";
import { attempt } from "../../protocol/attempt.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { restoreNonBlocking } from "../../pty/descriptors.ts";
import { openTerminals } from "../../pty/launch.ts";
import { descriptorsOf, type SessionHandover } from "../../sessions/handover/handovers.ts";
import { seal } from "../../sessions/handover/sealing.ts";
import { identityOf, isAlive, type ProcessIdentity } from "../../settings/process-identity.ts";
import type { Settings } from "../../settings/settings.ts";

/** The next sidecar's command is in variables, so that a search for the sidecar's command line does not find the standby too. */
export const NEXT_VARIABLES = { node: "TAGENT_NEXT_NODE", main: "TAGENT_NEXT_MAIN" };

/**
 * The standby's program. A sidecar that is up replaces the standby, so the loop repeats only if a sidecar dies before
 * it gets that far.
 */
const SCRIPT = `read -r key; read -r _
for _ in ${"try ".repeat(LIMITS.crashesInARow)}; do echo "$key" | "$${NEXT_VARIABLES.node}" "$${NEXT_VARIABLES.main}" && exit; done
echo "tagent: the next sidecar does not start, so the sessions are lost" >&2`;

/** What the standby is to start. */
export interface NextSidecar {
  node: string;
  main: string;
  env: NodeJS.ProcessEnv;
}

/** What a sidecar tells the next one. */
export interface HandoverRecord {
  /** Every descriptor that the standby holds. */
  descriptors: number[];
  listener: number;
  sessions: Map<string, SessionHandover>;
  accessKey: string;
  settings: Settings;
  /** The sidecar made way on purpose. */
  isRestart: boolean;
}

export class Standby {
  /** Resolves when the last standby has let go of its descriptors. */
  released: Promise<unknown> | undefined;
  readonly #state: StateDirectory;
  readonly #key: Buffer;
  readonly #onLost: () => void;
  /** The current standby: a child of this process, or the standby that started it. */
  #current: ChildProcess | ProcessIdentity | undefined;

  /** `onLost` is called if someone else ends the standby. */
  constructor(state: StateDirectory, key: Buffer, parent: ProcessIdentity | undefined, onLost: () => void) {
    this.#onLost = onLost;
    this.#state = state;
    this.#key = key;
    this.#current = parent;
  }

  /** Starts a new standby, and ends the last one. If this throws, the last standby stays. */
  replace({ node, main, env }: NextSidecar, record: Omit<HandoverRecord, "descriptors">, crashes: number): void {
    const held = [record.listener, ...openTerminals, ...[...record.sessions.values()].flatMap(descriptorsOf)];
    const descriptors = [...new Set(held)];
    const stdio: StdioOptions = Array.from({ length: Math.max(...descriptors) + 1 }, () => "ignore");
    for (const fd of [1, 2, ...descriptors]) stdio[fd] = fd;
    stdio[0] = "pipe";
    const child = spawn("/bin/sh", ["-c", SCRIPT, "tagent-standby"], {
      cwd: "/",
      env: { ...env, [NEXT_VARIABLES.node]: node, [NEXT_VARIABLES.main]: main },
      detached: true,
      stdio,
    }).on("error", () => {});
    restoreNonBlocking();
    // A child with no pid must not be killed: Node would signal an arbitrary pid, often 0, which is this process's
    // group.
    if (child.pid === undefined) throw new Error("The system is out of processes or descriptors");
    try {
      child.stdin?.on("error", () => {}).write(`${this.#key.toString("hex")}\n`);
      const sealed = seal(this.#key, serialize({ ...record, descriptors }));
      this.#state.recordStandby({ ...identityOf(child.pid), crashes, handover: sealed.toString("base64") });
    } catch (error) {
      child.kill("SIGKILL");
      throw error;
    }
    this.#endCurrent();
    this.#current = child.on("exit", () => this.#current === child && this.#onLost());
  }

  /** Whether the state directory has lost its record of the standby. */
  get isUnrecorded(): boolean {
    return this.#current !== undefined && !this.#state.findStandby();
  }

  dismiss(): void {
    if (this.#current) this.#state.withdrawStandby();
    this.#endCurrent();
  }

  #endCurrent(): void {
    const current = this.#current;
    this.#current = undefined;
    if (!current) return;
    if (!("kill" in current)) attempt(() => isAlive(current) && process.kill(current.pid, "SIGKILL"));
    else if (current.kill("SIGKILL")) this.released = new Promise((resolve) => current.once("exit", resolve));
  }
}
