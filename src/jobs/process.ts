import { randomBytes } from "node:crypto";
import { PassThrough } from "node:stream";
import { KIB } from "../protocol/limits.ts";
import { DEFAULT_SIZE } from "../protocol/terminal.ts";
import { type Terminal, UNHOOKED } from "../pty/terminal.ts";
import { FAMILY_VARIABLE, Family } from "../runtime/processes/family.ts";
import type { PipedProcess, Program, Runtime } from "../runtime/runtime.ts";
import { startTerminal } from "../runtime/start-terminal.ts";
import { terminalEnvironment } from "../sessions/starting/launch.ts";

/** Linux refuses a single argument of 128 KiB. */
export const MAX_ARGUMENT_BYTES = 100 * KIB;
/** In these modes a read of the terminal returns nothing at once, as one of a closed input does. */
const LAUNCH = 'stty -icanon min 0 time 0 2>/dev/null; eval "set --; $(cat "$1")"';

export interface ShellCommand extends Omit<Program, "argv"> {
  command: string;
  /** The shell that runs the command, with `-c`. */
  shell: string;
}

/** What a job needs of its process, however that was started. */
export interface JobProcess extends Pick<PipedProcess, "stdout" | "stderr" | "exited"> {
  /** Kills the process and all that it started. Only a process in a session heeds `gently`. */
  kill(gently: boolean): Promise<void>;
}

export async function spawnOnPipes(runtime: Runtime, { command, shell, cwd, env }: ShellCommand): Promise<JobProcess> {
  const long = Buffer.byteLength(command) > MAX_ARGUMENT_BYTES;
  const child = await runtime.spawn({ argv: [shell, "-c", long ? 'eval "$(cat)"' : command], cwd, env });
  child.stdin.end(long ? command : undefined);
  return child;
}

export async function spawnOnTerminal(
  runtime: Runtime,
  { shell, command, ...program }: ShellCommand,
): Promise<JobProcess> {
  const tag = randomBytes(12).toString("hex");
  const nonce = randomBytes(12).toString("hex");
  const scratch = runtime.scratchDirectory(tag);
  const { cwd } = await runtime.resolve(shell, program);
  await runtime.system.writeFile(`${scratch}/command`, command);
  const argv = [shell, "-c", LAUNCH, shell, `${scratch}/command`];
  const env = { ...terminalEnvironment(program), [FAMILY_VARIABLE]: tag };
  const stdout = new PassThrough();
  const start = async (): Promise<{ terminal: Terminal; pid: number }> => {
    const { terminal, locate } = await startTerminal(
      runtime,
      { argv, env, cwd, scratch, nonce, size: DEFAULT_SIZE },
      { ...UNHOOKED, output: (data) => void stdout.write(data), exit: () => void stdout.end() },
    );
    return { terminal, pid: (await locate()).pid };
  };
  const { terminal, pid } = await start().catch(async (error: unknown) => {
    await runtime.system.removeDirectory(scratch);
    throw error;
  });
  const family = new Family(runtime.system, pid, tag);
  const exited = terminal.ended.then(async () => {
    family.leaderEnded();
    await runtime.system.removeDirectory(scratch);
    return terminal.exitCode ?? null;
  });
  const kill = async (): Promise<void> => {
    await family.kill();
    terminal.channel.kill("SIGKILL");
  };
  return { stdout, stderr: new PassThrough().end(), exited, kill };
}
