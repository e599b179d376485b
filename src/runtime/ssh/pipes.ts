// A program on pipes is an `ssh -T` whose command is only `exec /bin/sh`. All login shells read that alike, and it shows
// nothing in a list of processes. What is to run follows on the standard input.

import { randomUUID } from "node:crypto";
import { text } from "node:stream/consumers";
import { setTimeout as delay } from "node:timers/promises";
import { LIMITS } from "../../protocol/limits.ts";
import { execScript, type RelayedProcess, readPast } from "../remote/relay.ts";
import type { Environment } from "../runtime.ts";
import { SSH_FAILED } from "./command.ts";
import type { SshConnection } from "./connection.ts";
import { startError, startupError } from "./errors.ts";

/** A client usually ends by itself once its pipes are closed. It is killed if it has not after this long. */
const END_MS = 1000;
/** A connection's first program on pipes may take this long to start before the cause is looked for. */
const SLOW_START_MS = 1000;
const COMMAND = "exec /bin/sh";

export async function startOnPipes(
  connection: SshConnection,
  argv: string[],
  env: Environment,
): Promise<RelayedProcess> {
  const { host, destination } = connection.target;
  const client = connection.client(["-T"]);
  const child = await host.spawn({ ...client, argv: [...client.argv, COMMAND] });
  const { stdin, stdout, stderr } = child;
  let isDropped = false;
  const close = (): void => {
    if (isDropped) return;
    isDropped = true;
    for (const stream of [stdin, stdout, stderr]) stream.destroy();
    const killing = setTimeout(() => void child.kill().catch(() => {}), END_MS).unref();
    void child.exited.then(() => clearTimeout(killing));
  };

  // The marker ends whatever the login shell prints. sh has read the whole group by then, so later input is the program's.
  // sh stays as the program's parent, to turn a signal into an exit code. Its own "Killed" is discarded.
  const marker = randomUUID();
  const program = `exec 3>&2 2>/dev/null; (exec 2>&3 3>&-; ${execScript(argv, env)}\n); exit`;
  stdin.write(`{ cd /; echo ${marker}; echo ${marker} >&2; ${program}\n}\n`);
  const timer = setTimeout(close, LIMITS.sshLoginMs);
  const starts = await Promise.all([stdout, stderr].map((stream) => readPast(stream, `${marker}\n`)));
  if (starts.every(({ isFound }) => isFound)) {
    clearTimeout(timer);
    const confirmed = async (code: number | null): Promise<number | null> =>
      isDropped || (code === SSH_FAILED && !(await connection.isUp())) ? null : code;
    return { stdin, stdout, stderr, exited: child.exited.then(confirmed), closed: child.closed.then(confirmed), close };
  }
  const code = await child.exited.finally(() => clearTimeout(timer));
  close();
  await connection.requireUp();
  throw startError(destination, argv[0] ?? "", code, starts.map(({ before }) => before).join("\n"));
}

/**
 * Waits for `started`, but throws if a startup file keeps any program on pipes from starting. A POSIX shell that takes the
 * first one's place does no harm, since it reads the script as `sh` would. Another, such as fish, may wait for the end of
 * its input. So if the start is slow, a second client sends a short script and ends its input.
 */
export async function unlessDisplaced<T>(connection: SshConnection, started: Promise<T>): Promise<T> {
  const check = async (): Promise<T> => {
    if (await Promise.race([started.then(() => true), delay(SLOW_START_MS, false, { ref: false })])) return started;
    const { host, destination } = connection.target;
    const client = connection.client(["-T"]);
    const child = await host.spawn({ ...client, argv: [...client.argv, COMMAND] });
    const { stdin, stdout, stderr, exited } = child;
    started.finally(() => child.kill()).catch(() => {});
    const marker = randomUUID();
    stdin.end(`case x in x) echo ${marker};; esac\n`);
    stderr.resume();
    if ((await text(stdout)).includes(marker) || (await exited) === SSH_FAILED) return started;
    throw startupError(destination, undefined, "");
  };
  return Promise.race([started, check()]);
}
