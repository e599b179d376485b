import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { LIMITS } from "../../../protocol/limits.ts";
import type { Environment } from "../../../runtime/runtime.ts";
import { TerminalJob } from "../../../sessions/terminal-job.ts";
import type { OpenTerminalSettings } from "../../../settings/open-terminal.ts";
import { RecentMap } from "../../recent-map.ts";
import type { Services } from "../../services.ts";
import { Refusal } from "./errors.ts";
import { ProcessLog, removeOldLogs } from "./process-log.ts";
import type { Caller } from "./users.ts";

export const TERMINAL_SIZE = { rows: 24, cols: 80 };
const SWEEP_EVERY_MS = 3_600_000;

export interface Process {
  id: string;
  user: string;
  command: string;
  job: TerminalJob;
  log: ProcessLog;
  /** Resolves when the command has ended and its log is complete. */
  logged: Promise<void>;
}

/** The commands of `/execute`, by their ids and their users. */
export class Processes {
  readonly #services: Services;
  readonly #settings: OpenTerminalSettings;
  readonly #processes = new Map<string, Process>();
  /** When each ended one is forgotten. Those that run are sessions, which have a limit of their own. */
  readonly #expiries = new RecentMap<string, NodeJS.Timeout>(LIMITS.endedCommands, (id) => this.forget(id));
  #sweptAt = 0;

  constructor(services: Services, settings: OpenTerminalSettings) {
    this.#services = services;
    this.#settings = settings;
    // A finished command has no session any more, but its caller may yet come for the result.
    services.lifecycle.add({ isIdle: () => this.#processes.size === 0, end: async () => {} });
  }

  async start(
    caller: Caller,
    request: { command: string; cwd?: string; env?: Environment },
    signal: AbortSignal,
  ): Promise<Process> {
    const { command, env } = request;
    await this.#services.policy.enforce(command, { source: "run_command", signal });
    const { place, absolute, files } = await caller.workspace();
    const cwd = absolute(request.cwd ?? ".");
    const id = newId();
    const directory = join(this.#settings.logDirectory, "processes");
    const warn = (err: unknown): void => this.#services.log.warn({ err, directory }, "the logs of commands failed");
    const log = new ProcessLog(join(directory, `${id}.jsonl`), this.#settings.logBytes, warn);
    const job = await TerminalJob.start(this.#services.registry, place, {
      command,
      cwd,
      env: { TERM: this.#settings.term, ...env },
      ...TERMINAL_SIZE,
      onStart: (pid) => log.start(command, pid),
      onOutput: (pieces) => log.output(pieces),
    }).catch(async (error: unknown) => {
      if ((await files.stat(cwd))?.type === "directory") throw error;
      throw new Refusal(400, `Working directory not found: ${cwd}`);
    });
    const logged = job.ended.then(() => log.end(exitCodeOf(job)), warn);
    const process = { id, user: caller.user, command, job, log, logged };
    this.#processes.set(id, process);
    void logged.then(() => this.#forgetLater(id));
    this.#sweep(directory).catch(warn);
    return process;
  }

  /** Oldest first. */
  list({ user }: Caller): Process[] {
    return [...this.#processes.values()].filter((process) => process.user === user);
  }

  get({ user }: Caller, id = ""): Process {
    const process = this.#processes.get(id);
    if (process?.user !== user) throw new Refusal(404, "Process not found");
    return process;
  }

  forget(id: string): void {
    clearTimeout(this.#expiries.get(id));
    this.#expiries.delete(id);
    this.#processes.delete(id);
  }

  #forgetLater(id: string): void {
    if (this.#processes.has(id))
      this.#expiries.set(id, setTimeout(() => this.forget(id), LIMITS.endedCommandMs).unref());
  }

  async #sweep(directory: string): Promise<void> {
    if (Date.now() - this.#sweptAt < SWEEP_EVERY_MS) return;
    this.#sweptAt = Date.now();
    const inUse = new Set([...this.#processes.values()].map(({ log }) => log.path));
    await removeOldLogs(directory, this.#settings.logRetentionMs, inUse);
  }
}

/** As Python reports it: minus the signal's number. */
export function exitCodeOf({ ending }: TerminalJob): number | null {
  return ending ? (ending.bySignal ? 128 - ending.code : ending.code) : null;
}

/** `YYYYMMDD-HHMMSS-<6 hex>`, in local time. */
function newId(): string {
  const local = new Date(Date.now() - new Date().getTimezoneOffset() * 60_000).toISOString();
  return `${local.slice(0, 19).replace(/[-:]/g, "").replace("T", "-")}-${randomBytes(3).toString("hex")}`;
}
