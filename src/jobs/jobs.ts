import type { Hold } from "../places/place.ts";
import type { Policy } from "../policy/gate.ts";
import { checkCommandText } from "../protocol/command-text.ts";
import { serverStopping, TagentError } from "../protocol/errors.ts";
import { LIMITS } from "../protocol/limits.ts";
import { isNamed, type Party } from "../protocol/party.ts";
import type { Reporter } from "../protocol/reporter.ts";
import type { Size } from "../protocol/terminal.ts";
import { Bell } from "../pty/bell.ts";
import type { Registry } from "../sessions/registry.ts";
import { SessionProcess } from "./in-session.ts";
import { Job, type JobRequest, type JobResult } from "./job.ts";
import { LogFile, type LogFileSettings, removeOldLogFiles } from "./log-file.ts";
import { type JobProcess, type ShellCommand, spawnOnPipes, spawnOnTerminal } from "./process.ts";

const SWEEP_LOG_FILES_MS = 3_600_000;

/** A job that stays listed after its end, so that its caller can come back for the result. */
export type KeptJob = Job<SessionProcess> & { process: SessionProcess };

type KeptJobRequest = Omit<JobRequest, keyof LogFile["hooks"]> & {
  size: Size;
  logFiles: LogFileSettings;
  user?: string;
};

/** The table of all jobs, and the one way to start one. So the policy sees each, and the server's end kills each. */
export class Jobs {
  readonly #policy: Policy;
  readonly #registry: Registry;
  readonly #log: Reporter;
  readonly #table = new Set<Job>();
  /** The kept jobs that have ended, earliest first, each with the timer that forgets it. */
  readonly #expiries = new Map<Job, NodeJS.Timeout>();
  readonly #changes = new Bell();
  #changeCount = 0;
  #sweptAt = 0;

  constructor(policy: Policy, registry: Registry, log: Reporter) {
    this.#log = log;
    this.#policy = policy;
    this.#registry = registry;
  }

  /** Checks a command against the policy, and throws `CommandRefused`. Also for commands that start no job here. */
  async permit(
    { source, command, policy }: Pick<JobRequest, "source" | "command" | "policy">,
    signal?: AbortSignal,
  ): Promise<void> {
    if (policy === "own script") return;
    await this.#policy.enforce([policy?.original ?? command, command], { source, signal, rules: policy?.rules });
  }

  /** Runs a command with its input closed: on pipes, or with `tty` on a terminal, where all output is `stdout`. */
  run(request: JobRequest & { tty?: boolean }): Promise<JobResult> {
    const job = this.#add(request, ({ runtime }, command) =>
      (request.tty ? spawnOnTerminal : spawnOnPipes)(runtime, command),
    );
    return job.ended.finally(() => this.#forget(job));
  }

  /** Starts a kept job, in a session of its own. The job outlives `signal`, and stays listed for a while after. */
  async start({ signal, size, logFiles, user, ...request }: KeptJobRequest): Promise<KeptJob> {
    const warn = (err: unknown): void =>
      this.#log.warn({ err, directory: logFiles.logDirectory }, "the logs of commands failed");
    const file = new LogFile(logFiles, request.command, warn);
    const launch = (hold: Hold, command: ShellCommand): Promise<SessionProcess> =>
      SessionProcess.start(this.#registry, hold, { ...command, ...size }, user);
    const job = this.#add({ ...request, ...file.hooks }, launch, signal);
    void Promise.allSettled([job.ended]).then(() => (isKept(job) ? this.#forgetLater(job) : this.#forget(job)));
    await job.waitFor("start", Number.POSITIVE_INFINITY);
    this.#noteChange();
    if (Date.now() - this.#sweptAt >= SWEEP_LOG_FILES_MS) {
      this.#sweptAt = Date.now();
      removeOldLogFiles(logFiles, this.list(request.source)).catch(warn);
    }
    if (isKept(job)) return job;
    await job.ended;
    throw serverStopping();
  }

  /** The jobs of one source, oldest first. With no `owner`, those of all owners. */
  list(source: string, owner?: string): Job[] {
    return [...this.#table].filter((job) => job.source === source && (owner === undefined || job.owner === owner));
  }

  listKept(source: string, named: Partial<Party>): KeptJob[] {
    return this.list(source).filter((job): job is KeptJob => isKept(job) && !!job.party && isNamed(job.party, named));
  }

  /** Yields `listKept` now, and again whenever some kept job has started, ended or been forgotten. */
  async *followKept(source: string, named: Partial<Party>, signal: AbortSignal): AsyncGenerator<KeptJob[]> {
    for (;;) {
      const seen = this.#changeCount;
      yield this.listKept(source, named);
      await this.#changes.until(() => this.#changeCount !== seen, Number.POSITIVE_INFINITY, signal);
    }
  }

  async kill(source: string, owner?: string): Promise<void> {
    await Promise.allSettled(this.list(source, owner).map((job) => job.kill()));
  }

  /** A kept job counts after its end too, since its caller may yet come for the result. */
  isIdle(): boolean {
    return this.#table.size === 0;
  }

  async end(): Promise<void> {
    await Promise.allSettled([...this.#table].map((job) => job.kill()));
  }

  /** Creates a job and lists it. `checkSignal` cancels only the policy's check. */
  #add<Process extends JobProcess>(
    request: JobRequest<Process>,
    launch: (hold: Hold, command: ShellCommand) => Promise<Process>,
    checkSignal?: AbortSignal,
  ): Job<Process> {
    const { source, command, limit } = request;
    const isFull = limit !== undefined && this.list(source).length >= limit;
    const admit = async (signal: AbortSignal): Promise<void> => {
      await this.permit(request, checkSignal ?? signal);
      checkCommandText(command);
      request.onAccept?.();
      if (isFull) throw new TagentError("limit_reached", `${limit} commands are running`, "Wait for some to end.");
    };
    const job = new Job(request, { admit, launch });
    this.#table.add(job);
    return job;
  }

  #forget(job: Job): void {
    clearTimeout(this.#expiries.get(job));
    this.#expiries.delete(job);
    this.#table.delete(job);
    if (isKept(job)) this.#noteChange();
  }

  #noteChange(): void {
    this.#changeCount++;
    this.#changes.ring();
  }

  #forgetLater(job: Job): void {
    this.#noteChange();
    this.#expiries.set(job, setTimeout(() => this.#forget(job), LIMITS.endedCommandMs).unref());
    const [oldest] = this.#expiries.keys();
    if (oldest && this.#expiries.size > LIMITS.endedCommands) this.#forget(oldest);
  }
}

function isKept(job: Job): job is KeptJob {
  return job.process instanceof SessionProcess;
}
