import { type ChildProcess, spawn, spawnSync } from "node:child_process";

/** Of a server's log, this much is kept to explain a failed start. */
const LOG_TAIL_CHARACTERS = 4_000;
/** Only tells a hang from a busy machine. */
const START_TIMEOUT_MS = 60_000;

export function onPath(program: string): boolean {
  return spawnSync("/bin/sh", ["-c", 'command -v "$1"', "sh", program]).status === 0;
}

export interface Server {
  process: ChildProcess;
  /** Sends the signal and waits until the process is gone. Harmless when it already is. */
  end(signal: NodeJS.Signals): Promise<void>;
}

export class StartError extends Error {
  readonly exitCode: number | null;

  constructor(message: string, exitCode: number | null) {
    super(message);
    this.exitCode = exitCode;
  }
}

/** Starts a server and resolves when its log says that it is ready. */
export async function startServer(command: [string, ...string[]], readyLine: RegExp): Promise<Server> {
  // A test run that is killed skips its teardown; where it can, the kernel then ends the server.
  const [program, ...args] = onPath("setpriv") ? (["setpriv", "--pdeathsig", "TERM", ...command] as const) : command;
  const child = spawn(program, args, { stdio: ["ignore", "pipe", "pipe"] });
  const exited = new Promise((resolve) => child.once("exit", resolve).once("error", resolve));
  const end = async (signal: NodeJS.Signals): Promise<void> => {
    child.kill(signal);
    child.kill("SIGCONT"); // A frozen process handles no signal.
    await exited;
  };

  let log = "";
  const deadline = AbortSignal.timeout(START_TIMEOUT_MS);
  try {
    await new Promise<void>((resolve, reject) => {
      const fail = (cause: string): void =>
        reject(new StartError(`${command.join(" ")} ${cause}:\n${log}`, child.exitCode));
      const read = (chunk: Buffer): void => {
        log += chunk;
        if (readyLine.test(log)) resolve();
        log = log.slice(-LOG_TAIL_CHARACTERS);
      };
      child.stdout.on("data", read);
      child.stderr.on("data", read);
      child.once("error", reject).once("close", () => fail("ended before it was ready"));
      deadline.addEventListener("abort", () => fail("did not get ready"));
    });
  } catch (error) {
    await end("SIGKILL");
    throw error;
  }
  return { process: child, end };
}
