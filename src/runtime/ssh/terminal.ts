// A terminal is an `ssh -tt` on a terminal of this host, so the next sidecar takes it over like any other.

import { randomUUID } from "node:crypto";
import { KIB, LIMITS } from "../../protocol/limits.ts";
import type { Size } from "../../protocol/terminal.ts";
import type { ChannelListener, OpenChannel, SurvivingChannel } from "../../pty/channel.ts";
import { forked } from "../../pty/process.ts";
import { FAMILY_VARIABLE } from "../processes/family.ts";
import type { ShellSystem } from "../remote/shell-system.ts";
import { SILENT, unlessSilent } from "../silence.ts";
import { ON_TERMINAL, SSH_FAILED } from "./command.ts";
import type { SshConnection } from "./connection.ts";
import { startError } from "./errors.ts";
import { readStatus, statusPrefix, TERMINAL_READY, WAITER } from "./far-scripts.ts";
import { pastStartupFiles } from "./startup.ts";

const KEPT_GREETING_BYTES = 8 * KIB;

/**
 * Runs the client, and ends with its exit status. `$0` is the far launch script. The last argument is the start of the
 * status file's path, and this script's pid completes it.
 *
 * The client makes the terminal raw only while the far program runs, and output can come before and after that. So
 * `stty` makes it raw for good. The master would write to the terminal itself, and such a write blocks: one terminal
 * that nobody reads would stop the whole connection. So the output goes through a pipe and `cat`.
 */
const RELAY = `stty raw -echo -iexten || exit
exec 3>&1
prefix=$1; shift
exit "$({ { "$@" "$prefix$$" "$0" 3>&- 4>&-; echo $? >&4; } | cat >&3; } 4>&1)"`;

/**
 * Starts the far script `launch`, whose path needs no quotes. Resolves when the far terminal is ready for input, so that
 * nothing can be typed earlier.
 */
export async function startOnTerminal(
  connection: SshConnection,
  system: ShellSystem,
  launch: string,
  size: Size,
): Promise<OpenChannel<SurvivingChannel>> {
  const { argv, cwd, env } = connection.client(ON_TERMINAL);
  const relay = ["/bin/sh", "-c", RELAY, launch, statusPrefix(connection.directory), ...argv, WAITER];
  // The caller may itself run in a session, whose `stop` ends every process that has its tag.
  const open = forked({ argv: relay, cwd, env: { ...env, [FAMILY_VARIABLE]: randomUUID() } }, size);
  const { channel, output, outcome } = openUntilReady(open);
  const pending = {
    destination: connection.target.destination,
    command: `${WAITER} ${statusPrefix(connection.directory)}${channel.pid} ${launch}`,
    output,
    type: (text: string): void => void channel.write(Buffer.from(text)),
  };
  const started = await (connection.isShellReplaced ? pastStartupFiles(system, pending, outcome) : outcome).catch(
    (error) => {
      channel.kill("SIGKILL");
      throw error;
    },
  );
  if (typeof started === "function") return started;
  await connection.requireUp();
  throw startError(pending.destination, "a terminal", started, output());
}

/** A terminal whose far program has not yet begun. */
interface Opening {
  channel: SurvivingChannel;
  /** What has come before `TERMINAL_READY`. */
  output(): string;
  /** A way to listen to the channel, or the client's exit status if it has ended first. */
  outcome: Promise<OpenChannel<SurvivingChannel> | number | null>;
}

/** Opens the channel and drops its output up to `TERMINAL_READY`. Later events are kept for the listener that is to come. */
function openUntilReady(open: OpenChannel<SurvivingChannel>): Opening {
  let resolve: (outcome: Awaited<Opening["outcome"]>) => void;
  const outcome: Opening["outcome"] = new Promise((settle) => {
    resolve = settle;
  });
  /** Undefined once the terminal is ready. */
  let greeting: Buffer | undefined = Buffer.alloc(0);
  let listener: ChannelListener | undefined;
  const kept: ((listener: ChannelListener) => void)[] = [];
  const tell = (event: (listener: ChannelListener) => void): void =>
    void (listener ? event(listener) : kept.push(event));
  const attach: OpenChannel<SurvivingChannel> = (next) => {
    setImmediate(() => {
      listener = next;
      for (const event of kept.splice(0)) event(next);
    });
    return channel;
  };

  const timer = setTimeout(() => channel.kill("SIGKILL"), LIMITS.sshLoginMs);
  const onGreeting = (before: Buffer, chunk: Buffer): void => {
    greeting = Buffer.concat([before.subarray(-KEPT_GREETING_BYTES), chunk]);
    const at = greeting.indexOf(TERMINAL_READY);
    if (at < 0) return;
    const rest = greeting.subarray(at + TERMINAL_READY.length);
    greeting = undefined;
    clearTimeout(timer);
    tell((to) => to.reading(true));
    if (rest.length > 0) tell((to) => to.data(rest));
    resolve(attach);
  };
  const channel = open({
    data: (chunk) => (greeting ? onGreeting(greeting, chunk) : tell((to) => to.data(chunk))),
    reading: (isReading) => void (greeting || tell((to) => to.reading(isReading))),
    exit(code): void {
      clearTimeout(timer);
      if (greeting) resolve(code);
      else tell((to) => to.exit(code));
    },
    lost: (reason) => tell((to) => to.lost(reason)),
  });
  return { channel, output: () => greeting?.toString() ?? "", outcome };
}

/**
 * Reports how the far program has ended, where the client's exit status does not say. That is so for `SSH_FAILED`, and
 * after a takeover, when no status is known. The far status file then decides.
 */
export function withFarExit(
  open: OpenChannel<SurvivingChannel>,
  connection: SshConnection,
  system: ShellSystem,
): OpenChannel<SurvivingChannel> {
  return (listener) => {
    const report = async (code: number | null): Promise<void> => {
      const ask = async (): Promise<string | undefined> => {
        if (connection.isClosing || !(await connection.isUp())) return undefined;
        return (await system.run(readStatus(statusPrefix(connection.directory) + channel.pid))).output.trim();
      };
      // The question also removes the status file, so it is asked even when its answer is not needed.
      const asked = ask().catch(() => undefined);
      if (code !== null && code !== SSH_FAILED) return listener.exit(code);
      const status = await unlessSilent(system, asked);
      if (status !== SILENT && /^\d+$/.test(status ?? "")) listener.exit(Number(status));
      else if (status === "" || connection.isClosing) listener.exit(null);
      else listener.lost(connection.lostReason);
    };
    const channel = open({ ...listener, exit: (code) => void report(code) });
    return channel;
  };
}
