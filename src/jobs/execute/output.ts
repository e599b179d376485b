import { StringDecoder } from "node:string_decoder";
import type { EventLog } from "../../log/event-log.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { HtmlConverter } from "../../sessions/output/html.ts";
import type { Channel } from "../capture.ts";
import type { JobResult } from "../job.ts";

export interface ExecuteResult {
  /** Both outputs, in the order in which they arrived. */
  text: string;
  html: string;
  stdout: string;
  stderr: string;
  /** Null if the command was killed, or its exit code is not known. */
  exitCode: number | null;
  timedOut?: true;
  /** The reply holds only the start of the output. The streams had all of it. */
  truncated?: true;
  /** What has happened to the session's container since the last command. */
  notice?: string;
}

/** One command's output. It goes to the session's log as it comes, and its start is kept for the reply. */
export class ExecuteOutput {
  readonly #log: EventLog;
  readonly #command: string;
  readonly #merged: Buffer[] = [];
  #room: number = LIMITS.executeOutputBytes;
  #job: number | undefined;

  constructor(log: EventLog, command: string) {
    this.#log = log;
    this.#command = command.slice(0, LIMITS.streamedCommandLength);
  }

  take(channel: Channel, text: string): void {
    this.report(text, channel);
    if (this.#room > 0) this.#merged.push(Buffer.from(text).subarray(0, this.#room));
    this.#room -= Buffer.byteLength(text);
  }

  /** Sends text to the streams, not the reply. Each event names its command, since jobs may run side by side. */
  report(text: string, channel: Channel = "stderr"): void {
    this.#job ??= this.#log.lastSeq + 1;
    this.#log.append({ type: "job_output", job: this.#job, command: this.#command, channel, text });
  }

  finish({ stdout, stderr, exitCode, stoppedBy }: JobResult, timeoutMs: number): ExecuteResult {
    if (stoppedBy === "timeout") this.report(`The command was killed after ${timeoutMs / 1000} s\n`);
    if (stoppedBy === "cancellation") this.report("The command was killed, as its session or server is ending\n");
    const text = new StringDecoder().write(Buffer.concat(this.#merged));
    return {
      text,
      html: new HtmlConverter().push(text),
      stdout,
      stderr,
      exitCode,
      ...(stoppedBy === "timeout" && { timedOut: true }),
      ...(this.#room < 0 && { truncated: true }),
    };
  }
}
