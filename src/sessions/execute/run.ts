import { StringDecoder } from "node:string_decoder";
import { LIMITS } from "../../protocol/limits.ts";
import { gitIdentity } from "../../runtime/git-identity.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { HtmlConverter } from "../html.ts";
import { type Channel, runJob } from "../job.ts";
import type { ExecuteSession } from "./execute-session.ts";

export interface ExecuteRequest {
  command: string;
  /** Becomes git's `user.name` and `user.email`. */
  user: { id: string; email?: string };
  /** Run on a terminal: in colour, with everything on `stdout`. */
  tty?: boolean;
  /** 0 for none. Default: the setting `execute_timeout`. */
  timeoutMs?: number;
}

export interface ExecuteResult {
  /** Both outputs, in the order in which they arrived. */
  text: string;
  html: string;
  stdout: string;
  stderr: string;
  /** Null if the command was killed. */
  exitCode: number | null;
  timedOut?: true;
  /** The reply holds only the start of the output. The streams had all of it. */
  truncated?: true;
  /** What has happened to the session's container since the last command. */
  notice?: string;
}

/** Runs one command of a session, and logs its output as it comes. */
export async function runCommand(
  session: ExecuteSession,
  runtime: Runtime,
  { command, user, tty, timeoutMs }: ExecuteRequest & { timeoutMs: number },
): Promise<ExecuteResult> {
  const { name: shell } = await runtime.resolve(undefined, { env: { SHELL: "bash" } });
  const report = reporterFor(session, command);
  const merged: Buffer[] = [];
  let room: number = LIMITS.executeOutputBytes;
  const { stdout, stderr, exitCode, stoppedBy } = await runJob(runtime, {
    command,
    shell,
    tty,
    timeoutMs,
    signal: session.signal,
    maxOutputBytes: LIMITS.executeOutputBytes,
    env: gitIdentity({ git_name: user.id, git_email: user.email }),
    onOutput: (channel, text) => {
      report(channel, text);
      if (room > 0) merged.push(Buffer.from(text).subarray(0, room));
      room -= Buffer.byteLength(text);
    },
  });
  if (stoppedBy === "timeout") report("stderr", `The command was killed after ${timeoutMs / 1000} s\n`);
  if (stoppedBy === "cancellation") report("stderr", "The command was killed, as its session or server is ending\n");
  const text = new StringDecoder().write(Buffer.concat(merged));
  return {
    text,
    html: new HtmlConverter().push(text),
    stdout,
    stderr,
    exitCode,
    ...(stoppedBy === "timeout" && { timedOut: true }),
    ...(room < 0 && { truncated: true }),
  };
}

/** Logs one job's output. Each event names the command, since a session's jobs may run side by side. */
export function reporterFor({ log }: ExecuteSession, wholeCommand: string): (channel: Channel, text: string) => void {
  const command = wholeCommand.slice(0, LIMITS.streamedCommandLength);
  let job: number | undefined;
  return (channel, text) => {
    job ??= log.lastSeq + 1;
    log.append({ type: "job_output", job, command, channel, text });
  };
}
