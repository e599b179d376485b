import { resolve } from "node:path/posix";
import type { Logger } from "pino";
import type { Pool } from "../../../places/pool.ts";
import { DEFAULT_BLOCKED, type Verdict } from "../../../policy/rules.ts";
import { messageOf, TagentError, toTagentError } from "../../../protocol/errors.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import type { Runtime } from "../../../runtime/runtime.ts";
import { type JobRequest, type JobResult, runJob } from "../../../sessions/job.ts";
import { SANDBOX_DEFAULTS, type SandboxSettings } from "../../../settings/sandbox.ts";
import type { Services } from "../../services.ts";
import { allowedDirectory, DirectoryRefused, ensureDirectory } from "./directories.ts";
import type { ExecuteRequest } from "./requests.ts";

const PROBE_MS = 5000;
const LOGGED_LENGTH = 1000;

export type Outcome =
  | { kind: "ended"; result: JobResult }
  | { kind: "refused"; rule: string; reason: string }
  | { kind: "timeout"; seconds: number }
  | { kind: "cancellation" }
  | { kind: "failed"; reason: string };

export interface Listener extends Pick<JobRequest, "onOutput"> {
  signal: AbortSignal;
  /** The request can no longer be turned down. */
  onStart?(): void;
}

/** The one place where this API's commands run, and its only state: the working directory. */
export class Sandbox {
  readonly settings: SandboxSettings;
  readonly #services: Services;
  readonly #log: Logger;
  readonly #pool: Pool;
  readonly #calls = new Map<Promise<unknown>, AbortController>();
  #home: string | undefined;
  #chosen: string | undefined;

  constructor(services: Services) {
    this.settings = services.deployment?.sandbox ?? SANDBOX_DEFAULTS;
    this.#services = services;
    this.#log = services.log.child({ source: "sandbox" }, this.settings.logging ? {} : { level: "silent" });
    this.#pool = services.places.pool("sandbox");
    services.lifecycle.add({
      isIdle: () => this.#calls.size === 0 && this.#chosen === undefined,
      end: async () => {
        for (const controller of this.#calls.values()) controller.abort();
        await Promise.allSettled(this.#calls.keys());
      },
    });
  }

  async check(command: string, signal: AbortSignal): Promise<Verdict> {
    const { allowed, blocksDefaults } = this.settings;
    const blocked = [...(blocksDefaults ? DEFAULT_BLOCKED : []), ...this.settings.blocked];
    // Sanitising can also make an operator: it turns `\|` into `\\|`.
    for (const text of new Set([command, this.#sanitized(command)])) {
      const verdict = await this.#services.policy.judge(text, { source: "sandbox", signal }, { allowed, blocked });
      if (!verdict.safe) return verdict;
    }
    return { safe: true };
  }

  /** Throws only if the request is turned down: for its directory, or because too many are running. */
  async execute(request: ExecuteRequest, listener: Listener): Promise<Outcome> {
    const command = request.command.slice(0, LOGGED_LENGTH);
    try {
      const verdict = await this.check(request.command, listener.signal);
      if (!verdict.safe) return { kind: "refused", rule: verdict.rule, reason: verdict.reason };
      this.#log.info({ command }, "command started");
      const outcome = await this.#use(listener.signal, (runtime, signal) =>
        this.#run(runtime, request, { ...listener, signal }),
      );
      const exitCode = outcome.kind === "ended" ? outcome.result.exitCode : undefined;
      this.#log.info({ command, outcome: outcome.kind, exitCode }, "command ended");
      return outcome;
    } catch (error) {
      if (toTagentError(error).code === "cancelled") return { kind: "cancellation" };
      this.#log.warn({ command, reason: messageOf(error) }, "command failed");
      if (error instanceof DirectoryRefused || (error instanceof TagentError && error.status === 429)) throw error;
      return { kind: "failed", reason: messageOf(error) };
    }
  }

  /** The output of a script of the server's own, which no policy judges. Undefined if it did not succeed in time. */
  probe(command: string, signal: AbortSignal): Promise<string | undefined> {
    return this.#use(signal, async (runtime, signal) => {
      const { exitCode, stdout } = await runJob(runtime, {
        command,
        shell: await shellOf(runtime),
        cwd: "/",
        env: this.settings.variables,
        signal,
        timeoutMs: PROBE_MS,
        maxOutputBytes: LIMITS.sandboxOutputBytes,
      });
      return exitCode === 0 ? stdout : undefined;
    });
  }

  workingDirectory(signal: AbortSignal): Promise<string> {
    return this.#use(signal, (runtime, signal) => this.#directory(runtime, undefined, signal));
  }

  changeDirectory(path: string, signal: AbortSignal): Promise<string> {
    return this.#use(signal, async (runtime, signal) => {
      const directory = await this.#directory(runtime, path, signal);
      await ensureDirectory(runtime, directory, signal).catch((error: unknown) => {
        throw error instanceof TagentError && error.status < 499 ? new DirectoryRefused(error.message) : error;
      });
      this.#chosen = directory;
      return directory;
    });
  }

  async #run(runtime: Runtime, request: ExecuteRequest, { signal, onStart, onOutput }: Listener): Promise<Outcome> {
    const { defaultTimeout, maxTimeout, variables } = this.settings;
    const cwd = await this.#directory(runtime, request.workingDirectory, signal);
    await ensureDirectory(runtime, cwd, signal);
    const seconds = Math.min(request.timeout ?? defaultTimeout, maxTimeout);
    const shell = await shellOf(runtime);
    signal.throwIfAborted();
    onStart?.();
    const result = await runJob(runtime, {
      command: this.#sanitized(request.command),
      shell,
      cwd,
      env: variables,
      signal,
      onOutput,
      timeoutMs: seconds * 1000,
      maxOutputBytes: onOutput ? 0 : LIMITS.sandboxOutputBytes,
    });
    if (result.stoppedBy === "timeout") return { kind: "timeout", seconds };
    return result.stoppedBy ? { kind: "cancellation" } : { kind: "ended", result };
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

  #sanitized(command: string): string {
    return this.settings.sanitization ? command.replace(/\$\(|[`|]/g, "\\$&") : command;
  }

  /** Lends the runtime to `work`, which the caller's leaving or the server's end cuts short. */
  async #use<Result>(
    caller: AbortSignal,
    work: (runtime: Runtime, signal: AbortSignal) => Promise<Result>,
  ): Promise<Result> {
    if (this.#calls.size >= LIMITS.sandboxCalls) {
      throw new TagentError("limit_reached", `${LIMITS.sandboxCalls} commands are running`, "Wait for one to end.");
    }
    const controller = new AbortController();
    const signal = AbortSignal.any([caller, controller.signal]);
    // The API has no users or sessions, so all its callers share one container.
    const call = this.#pool.hold("shared").then(({ runtime, release }) => work(runtime, signal).finally(release));
    this.#calls.set(call, controller);
    return call.finally(() => this.#calls.delete(call));
  }
}

function shellOf(runtime: Runtime): Promise<string> {
  return runtime.resolve("/bin/bash", { cwd: "/" }).then(
    ({ name }) => name,
    () => "/bin/sh",
  );
}
