// A job is one command with a deadline. In every API that runs commands it has the same life: the policy accepts it,
// its place is held, it is started, and it ends by itself or is killed with all that it started. Only the way in which
// its process is started differs: on pipes, on a terminal that nobody types on, or in a session that people can watch.

import { randomUUID } from "node:crypto";
import { addAbortListener } from "node:events";
import { takeRestartNotice } from "../places/box.ts";
import type { Hold } from "../places/place.ts";
import type { PolicyRules } from "../policy/rules.ts";
import type { Party } from "../protocol/party.ts";
import { OUT_OF_MEMORY } from "../protocol/step-text.ts";
import { Bell } from "../pty/bell.ts";
import { notAnswering, SILENT, unlessSilent } from "../runtime/silence.ts";
import type { System } from "../runtime/system.ts";
import { Capture, type OutputOptions } from "./capture.ts";
import type { JobProcess, ShellCommand } from "./process.ts";

const NO_EXIT_CODE = "The command's exit code is not known. It may still be running, and some output may be missing.";

export interface JobRequest<Process extends JobProcess = JobProcess>
  extends OutputOptions,
    Omit<ShellCommand, "shell"> {
  id?: string;
  /** The API or tool that asks. The log names it, and `limit` counts its jobs. */
  source: string;
  /** Who owns the job within that API: a user, a session or a conversation. */
  owner?: string;
  /** The owner, for an API whose commands belong to a user and a chat. */
  party?: Party;
  limit?: number;
  /** The API's own rules, and the command as the caller wrote it. "own script" is tagent's, and is not checked. */
  policy?: { rules: PolicyRules; original: string } | "own script";
  /** Takes a hold on the place where the job runs. The job releases the hold. */
  place(): Hold | Promise<Hold>;
  /** Chooses the parts of the command that depend on the place. The shell defaults to `/bin/sh`. */
  prepare?(hold: Hold, signal: AbortSignal): Promise<Partial<ShellCommand>>;
  /** Default: none. */
  timeoutMs?: number;
  /** Whether more than `maxOutputBytes` ends the job. Otherwise it runs on, and `onOutput` still gets it all. */
  killOnOverflow?: boolean;
  /** Aborting kills the job. */
  signal?: AbortSignal;
  /** Called once the policy has accepted the command. */
  onAccept?(): void;
  /** `onStart` is called before the first output, and `onEnd` after the last. The job waits for both. */
  onStart?(process: Process): Promise<void>;
  onEnd?(process: Process): Promise<void>;
}

export interface JobResult {
  /** Null if the job was killed for `stoppedBy`. Otherwise null means that it is not known, and `stderr` says so. */
  exitCode: number | null;
  stdout: string;
  stderr: string;
  /** Whether an output was longer than `maxOutputBytes`. */
  truncated: boolean;
  stoppedBy?: "timeout" | "cancellation" | "overflow";
}

/** The two steps of a job that `Jobs` supplies. */
interface JobSteps<Process> {
  admit(signal: AbortSignal): Promise<void>;
  launch(hold: Hold, command: ShellCommand): Promise<Process>;
}

export class Job<Process extends JobProcess = JobProcess> {
  readonly id: string;
  readonly source: string;
  readonly owner: string | undefined;
  readonly party: Party | undefined;
  readonly command: string;
  /** Resolves whatever the exit code. Rejects only if the command could not be started. */
  readonly ended: Promise<JobResult>;
  /** Set once the command has been started. */
  process: Process | undefined;
  isOver = false;
  readonly #bell = new Bell();
  readonly #cancel = new AbortController();
  #gently = false;
  #system: System | undefined;

  constructor(request: JobRequest<Process>, steps: JobSteps<Process>) {
    this.id = request.id ?? randomUUID();
    this.source = request.source;
    this.owner = request.owner;
    this.party = request.party;
    this.command = request.command;
    if (request.signal?.aborted) this.#cancel.abort();
    const listener = request.signal && addAbortListener(request.signal, () => this.#cancel.abort());
    this.ended = this.#live(request, steps).finally(() => {
      listener?.[Symbol.dispose]();
      this.isOver = true;
      this.#bell.ring();
    });
  }

  /** Waits for at most `ms` until the job has started, or until it is over. */
  async waitFor(moment: "start" | "end", ms: number, signal?: AbortSignal): Promise<void> {
    await this.#bell.until(() => this.isOver || (moment === "start" && this.process !== undefined), ms, signal);
  }

  /** Ends the command and all that it started, and waits for that. `gently` gives them a moment to clean up. */
  async kill(gently = false): Promise<void> {
    this.#gently = gently;
    this.#cancel.abort();
    const result = await this.ended.catch(() => undefined);
    // A command that ended by itself may have left daemons.
    if (!result?.stoppedBy) await this.#killProcess();
  }

  /** Kills the process, but gives up on a place that does not answer, so that the job's deadline still holds. */
  async #killProcess(): Promise<void> {
    if (this.process && this.#system) await unlessSilent(this.#system, this.process.kill(this.#gently));
  }

  async #live(request: JobRequest<Process>, { admit, launch }: JobSteps<Process>): Promise<JobResult> {
    const { command, cwd, env } = request;
    const { signal } = this.#cancel;
    let hold: Hold | undefined;
    try {
      await admit(signal);
      hold = await request.place();
      const { system } = hold.runtime;
      this.#system = system;
      const chosen = request.prepare && (await unlessSilent(system, request.prepare(hold, signal)));
      if (chosen === SILENT) throw notAnswering("The command was not started.");
      signal.throwIfAborted();
      const process = await launch(hold, { command, shell: "/bin/sh", cwd, env, ...chosen });
      await request.onStart?.(process);
      this.process = process;
      this.#bell.ring();
      const result = await this.#supervise(process, request, hold);
      await request.onEnd?.(process);
      return result;
    } catch (error) {
      if (!signal.aborted || this.process) throw error;
      return { exitCode: null, stdout: "", stderr: "", truncated: false, stoppedBy: "cancellation" };
    } finally {
      // A place that could not be removed is left to the next sweep.
      await hold?.release().catch(() => {});
    }
  }

  async #supervise(process: Process, request: JobRequest<Process>, hold: Hold): Promise<JobResult> {
    const { runtime } = hold;
    const notice = request.policy === "own script" ? undefined : takeRestartNotice(hold);
    const bell = new Bell();
    const over = new AbortController();
    const stdout = new Capture("stdout", process.stdout, request, bell, over.signal);
    const stderr = new Capture("stderr", process.stderr, request, bell, over.signal);
    const truncated = (): boolean => stdout.overflowed || stderr.overflowed;
    let exitCode: number | null | undefined;
    void process.exited.then((code) => {
      exitCode = code;
      bell.ring();
    });
    const overflowed = (): boolean => request.killOnOverflow === true && truncated();
    const deadline = performance.now() + (request.timeoutMs || Number.POSITIVE_INFINITY);
    const until = (condition: () => boolean): Promise<JobResult["stoppedBy"]> =>
      bell.until(condition, deadline - performance.now(), this.#cancel.signal).then(
        (inTime) => (inTime ? undefined : "timeout"),
        () => "cancellation",
      );
    let stoppedBy = await until(() => exitCode !== undefined || overflowed());
    if (stoppedBy || overflowed()) await this.#killProcess();
    const finished = Promise.all([stdout.finish(), stderr.finish()]).then(() => bell.ring());
    // A listener that has stalled gets no more time than the command itself.
    await until(() => stdout.finished && stderr.finished);
    over.abort();
    await finished;
    if (overflowed()) stoppedBy ??= "overflow";
    if (notice) await stderr.remark(`${notice}.`);
    if (!stoppedBy && exitCode === null) await stderr.remark(NO_EXIT_CODE);
    const memoryKill = !stoppedBy && exitCode ? runtime.takeMemoryKill?.() : undefined;
    if (memoryKill && (await unlessSilent(runtime.system, memoryKill)) === true) await stderr.remark(OUT_OF_MEMORY);
    const outputs = { stdout: stdout.text(), stderr: stderr.text(), truncated: truncated() };
    return { exitCode: stoppedBy ? null : (exitCode ?? null), ...outputs, stoppedBy };
  }
}
