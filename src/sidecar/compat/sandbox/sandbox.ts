import { resolve } from "node:path/posix";
import type { Logger } from "pino";
import type { JobRequest, JobResult } from "../../../jobs/job.ts";
import type { Hold } from "../../../places/place.ts";
import type { Pool } from "../../../places/pool.ts";
import { CommandRefused } from "../../../policy/gate.ts";
import { DEFAULT_BLOCKED, type Objection, type PolicyRules } from "../../../policy/rules.ts";
import { succeeds } from "../../../protocol/attempt.ts";
import { messageOf, TagentError } from "../../../protocol/errors.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import type { Runtime } from "../../../runtime/runtime.ts";
import { SANDBOX_DEFAULTS, type SandboxSettings } from "../../../settings/sandbox.ts";
import type { Services } from "../../services.ts";
import { allowedDirectory, DirectoryRefused, ensureDirectory } from "./directories.ts";
import type { SandboxRequest } from "./requests.ts";

const SOURCE = "sandbox";
/** The API has no users or sessions, so all its callers share one container. */
const KEY = "shared";
const PROBE_MS = 5000;
const LOGGED_LENGTH = 1000;

export type SandboxOutcome =
  | { kind: "ended" | "timeout" | "cancellation"; result: JobResult; seconds: number }
  | { kind: "refused"; rule: string; reason: string }
  | { kind: "failed"; reason: string };

export interface SandboxListener extends Pick<JobRequest, "onOutput"> {
  signal: AbortSignal;
  /** Called once the request can no longer be turned down. */
  onStart?(): void;
}

/** The one place where this API's commands run, and its only state: the working directory. */
export class Sandbox {
  readonly settings: SandboxSettings;
  readonly #services: Services;
  readonly #log: Logger;
  readonly #pool: Pool;
  readonly #rules: PolicyRules;
  #home: string | undefined;
  #chosen: string | undefined;

  constructor(services: Services) {
    this.settings = services.deployment?.sandbox ?? SANDBOX_DEFAULTS;
    this.#services = services;
    this.#log = services.log.child({ source: SOURCE }, this.settings.logging ? {} : { level: "silent" });
    this.#pool = services.places.pool("sandbox", { defaults: { alsoKept: this.settings.workingDirectory } });
    const { allowed, blocked, blocksDefaults } = this.settings;
    this.#rules = { allowed, blocked: [...(blocksDefaults ? DEFAULT_BLOCKED : []), ...blocked] };
    services.lifecycle.add({ isIdle: () => this.#chosen === undefined });
  }

  /** What the policy has against the command, if anything. */
  async check(command: string, signal: AbortSignal): Promise<Objection | undefined> {
    try {
      await this.#services.jobs.permit({ source: SOURCE, ...this.#policed(command) }, signal);
      return undefined;
    } catch (error) {
      if (error instanceof CommandRefused) return error.objection;
      throw error;
    }
  }

  /** Runs a command. Throws only if the request is turned down: for its directory, or because too many are running. */
  async execute(request: SandboxRequest, { signal, onStart, onOutput }: SandboxListener): Promise<SandboxOutcome> {
    const command = request.command.slice(0, LOGGED_LENGTH);
    const seconds = Math.min(request.timeout ?? this.settings.defaultTimeout, this.settings.maxTimeout);
    try {
      const result = await this.#run({
        ...this.#policed(request.command),
        timeoutMs: seconds * 1000,
        maxOutputBytes: onOutput ? 0 : LIMITS.sandboxOutputBytes,
        signal,
        onOutput,
        onAccept: () => this.#log.info({ command }, "command started"),
        prepare: async ({ runtime }, signal) => {
          const cwd = await this.#directory(runtime, request.workingDirectory, signal);
          await ensureDirectory(runtime, cwd, signal);
          const shell = await shellOf(runtime);
          onStart?.();
          return { cwd, shell };
        },
      });
      const kind = result.stoppedBy === "timeout" ? "timeout" : result.stoppedBy ? "cancellation" : "ended";
      this.#log.info({ command, outcome: kind, exitCode: result.exitCode ?? undefined }, "command ended");
      return { kind, result, seconds };
    } catch (error) {
      if (error instanceof CommandRefused) return { kind: "refused", ...error.objection };
      this.#log.warn({ command, reason: messageOf(error) }, "command failed");
      if (error instanceof DirectoryRefused || (error instanceof TagentError && error.status === 429)) throw error;
      return { kind: "failed", reason: messageOf(error) };
    }
  }

  /** Runs one of the server's own scripts. Returns its output, or undefined if it did not succeed in time. */
  async probe(command: string, signal: AbortSignal): Promise<string | undefined> {
    const { exitCode, stdout } = await this.#run({
      command,
      policy: "own script",
      prepare: async ({ runtime }) => ({ cwd: "/", shell: await shellOf(runtime) }),
      timeoutMs: PROBE_MS,
      maxOutputBytes: LIMITS.sandboxOutputBytes,
      signal,
    });
    return exitCode === 0 ? stdout : undefined;
  }

  workingDirectory(signal: AbortSignal): Promise<string> {
    return this.#use((runtime) => this.#directory(runtime, undefined, signal));
  }

  changeDirectory(path: string, signal: AbortSignal): Promise<string> {
    return this.#use(async (runtime) => {
      const directory = await this.#directory(runtime, path, signal);
      await ensureDirectory(runtime, directory, signal).catch((error: unknown) => {
        throw error instanceof TagentError && error.status < 499 ? new DirectoryRefused(error.message) : error;
      });
      this.#chosen = directory;
      return directory;
    });
  }

  #run(job: Omit<JobRequest, "source" | "place">): Promise<JobResult> {
    const place = (): Promise<Hold> => this.#pool.hold(KEY);
    return this.#services.jobs.run({
      ...job,
      source: SOURCE,
      limit: LIMITS.sandboxCalls,
      env: this.settings.variables,
      place,
    });
  }

  async #directory(runtime: Runtime, path: string | undefined, signal: AbortSignal): Promise<string> {
    this.#home ??= await this.#findHome(runtime, signal);
    const current = this.#chosen ?? this.#home;
    return path === undefined ? current : allowedDirectory(runtime, path, { current, home: this.#home, signal });
  }

  async #findHome(runtime: Runtime, signal: AbortSignal): Promise<string> {
    if (this.#services.deployment?.flags.cwd && !this.#pool.confined) return runtime.cwd;
    const directory = resolve(runtime.cwd, this.settings.workingDirectory);
    try {
      await ensureDirectory(runtime, directory, signal);
      return directory;
    } catch (error) {
      if (!(error instanceof TagentError && error.status < 499)) throw error;
      const fallback = resolve(runtime.env.TMPDIR || "/tmp");
      this.#services.log.warn({ reason: error.message, fallback }, "cannot use the sandbox's DefaultWorkingDirectory");
      return fallback;
    }
  }

  /** The policy checks the command before and after sanitising, which can make an operator: `\|` becomes `\\|`. */
  #policed(original: string): Pick<JobRequest, "command" | "policy"> {
    const command = this.settings.sanitization ? original.replace(/\$\(|[`|]/g, "\\$&") : original;
    return { command, policy: { rules: this.#rules, original } };
  }

  async #use<Result>(work: (runtime: Runtime) => Promise<Result>): Promise<Result> {
    const { runtime, release } = await this.#pool.hold(KEY);
    return work(runtime).finally(release);
  }
}

async function shellOf(runtime: Runtime): Promise<string> {
  return (await succeeds(runtime.resolve("/bin/bash", { cwd: "/" }))) ? "/bin/bash" : "/bin/sh";
}
