import type { Readable } from "node:stream";
import { StringDecoder } from "node:string_decoder";
import { setTimeout as delay, setImmediate as nextTurn } from "node:timers/promises";
import { TagentError } from "../protocol/errors.ts";
import { KIB, LIMITS, MIB } from "../protocol/limits.ts";
import { Bell } from "../pty/bell.ts";
import { Utf8Aligner } from "../pty/utf8.ts";
import type { PipedProcess, Program, Runtime } from "../runtime/runtime.ts";
import { spawnOnTerminal } from "./terminal-process.ts";

/** Linux refuses a single argument of 128 KiB. */
export const MAX_ARGUMENT_BYTES = 100 * KIB;
/** How long the outputs may stay open after the end. Whatever holds them then is a background child, which may stay. */
const LINGER_MS = 200;

export type Channel = "stdout" | "stderr";

export interface JobRequest extends Omit<Program, "argv"> {
  command: string;
  /** Runs it with `-c`. */
  shell: string;
  /** Run on a terminal instead of pipes: both outputs arrive as `stdout`. */
  tty?: boolean;
  /** 0 for none. */
  timeoutMs: number;
  /** How much of each output the result keeps. */
  maxOutputBytes: number;
  /** Whether more than that ends the job. Otherwise it runs on, and `onOutput` still gets it all. */
  killOnOverflow?: boolean;
  /**
   * Gets output as it happens, cut between characters. While a promise that it returns is pending, the job waits, so
   * that must resolve when `over` aborts.
   */
  onOutput?(channel: Channel, text: string, over: AbortSignal): void | Promise<void>;
  /** Aborting kills the job. */
  signal?: AbortSignal;
}

export interface JobResult {
  /** Null if the job was killed for `stoppedBy`. */
  exitCode: number | null;
  stdout: string;
  stderr: string;
  /** An output was longer than `maxOutputBytes`. */
  truncated: boolean;
  stoppedBy?: "timeout" | "cancellation" | "overflow";
  durationMs: number;
}

const NOT_RUN: JobResult = {
  exitCode: null,
  stdout: "",
  stderr: "",
  truncated: false,
  stoppedBy: "cancellation",
  durationMs: 0,
};

/** Runs one command on pipes, with its standard input closed. Stopping it kills all that it started. */
export async function runJob(runtime: Runtime, request: JobRequest): Promise<JobResult> {
  const { command, timeoutMs, signal } = request;
  checkCommandText(command);
  if (signal?.aborted) return { ...NOT_RUN };
  const started = performance.now();
  const child = await (request.tty ? spawnOnTerminal : spawnOnPipes)(runtime, request);

  const bell = new Bell();
  const over = new AbortController();
  const stdout = new Capture("stdout", child.stdout, request, bell, over.signal);
  const stderr = new Capture("stderr", child.stderr, request, bell, over.signal);
  const truncated = (): boolean => stdout.overflowed || stderr.overflowed;
  let exitCode: number | null = null;
  void child.exited.then((code) => {
    exitCode = code;
    bell.ring();
  });
  const overflowed = (): boolean => request.killOnOverflow === true && truncated();
  const deadline = performance.now() + (timeoutMs || Number.POSITIVE_INFINITY);
  const until = (condition: () => boolean): Promise<JobResult["stoppedBy"]> =>
    bell.until(condition, deadline - performance.now(), signal).then(
      (inTime) => (inTime ? undefined : "timeout"),
      () => "cancellation",
    );
  let stoppedBy = await until(() => exitCode !== null || overflowed());
  if (stoppedBy || overflowed()) await child.kill();
  const finished = Promise.all([stdout.finish(), stderr.finish()]).then(() => bell.ring());
  // A listener that has stalled gets no more time than the command itself.
  await until(() => stdout.finished && stderr.finished);
  over.abort();
  await finished;
  if (overflowed()) stoppedBy ??= "overflow";
  return {
    exitCode: stoppedBy ? null : exitCode,
    stdout: stdout.text(),
    stderr: stderr.text(),
    truncated: truncated(),
    stoppedBy,
    durationMs: Math.round(performance.now() - started),
  };
}

async function spawnOnPipes(runtime: Runtime, { command, shell, cwd, env }: JobRequest): Promise<PipedProcess> {
  const long = Buffer.byteLength(command) > MAX_ARGUMENT_BYTES;
  const child = await runtime.spawn({ argv: [shell, "-c", long ? 'eval "$(cat)"' : command], cwd, env });
  child.stdin.end(long ? command : undefined);
  return child;
}

/** Throws for text that no shell can be given. */
export function checkCommandText(command: string): void {
  if (command.includes("\0")) {
    throw new TagentError("invalid_argument", "A command cannot hold a NUL character", "Produce it with printf '\\0'.");
  }
  if (Buffer.byteLength(command) > LIMITS.textBytes) {
    throw new TagentError("too_large", `A command may have at most ${LIMITS.textBytes / MIB} MiB`, "Put it in a file.");
  }
}

/** One output of a job. */
class Capture {
  overflowed = false;
  finished = false;
  readonly #kept: Buffer[] = [];
  readonly #closed: Promise<void>;
  #room: number;
  #delivering: void | Promise<void> = undefined;
  #received = 0;

  constructor(channel: Channel, stream: Readable, request: JobRequest, bell: Bell, over: AbortSignal) {
    this.#room = request.maxOutputBytes;
    const aligner = new Utf8Aligner();
    const take = async (data: Buffer): Promise<void> => {
      if (this.finished || data.length === 0) return;
      this.#keep(data);
      bell.ring();
      this.#delivering = request.onOutput?.(channel, data.toString(), over);
      await this.#delivering;
    };
    this.#closed = (async () => {
      for await (const chunk of stream as AsyncIterable<Buffer>) await take(aligner.push(chunk));
      await take(aligner.flush());
    })().catch(() => {});
  }

  /** Waits for what the program left in the pipe, but not for a background child. */
  async finish(): Promise<void> {
    const closed = new AbortController();
    void this.#closed.then(() => closed.abort());
    const limit = this.#received + MIB;
    for (let before = -1; before !== this.#received && this.#received < limit && !closed.signal.aborted; ) {
      before = this.#received;
      await Promise.resolve(this.#delivering).catch(() => {});
      await delay(LINGER_MS, undefined, { signal: closed.signal }).then(nextTurn, () => {});
      // A chatty child that writes little at a time never reaches the limit.
      if (this.#received - before < 4 * KIB) break;
    }
    this.finished = true;
  }

  text(): string {
    return new StringDecoder().write(Buffer.concat(this.#kept));
  }

  #keep(data: Buffer): void {
    if (this.#room > 0) this.#kept.push(data.subarray(0, this.#room));
    this.overflowed ||= data.length > this.#room;
    this.#room = Math.max(0, this.#room - data.length);
    this.#received += data.length;
  }
}
