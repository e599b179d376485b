import { type ChildProcess, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { cacheDirectory } from "./cache.ts";

/** Of a server's log, this much is kept to explain a failed start. */
const LOG_TAIL_CHARACTERS = 4_000;
/** Only tells a hang from a busy machine. */
const START_TIMEOUT_MS = 60_000;
/** Another process may take a free port before the server binds it. */
const PORT_ATTEMPTS = 5;

/**
 * Whether the program starts in the bare environment that tests give it. Finding its name on PATH is not enough: pyenv,
 * asdf and the like leave a shim there for versions that are not selected.
 */
export function canRun(program: string): boolean {
  const env = { PATH: process.env.PATH, HOME: cacheDirectory("home") };
  const { status, stderr } = spawnSync(program, ["--version"], { env, cwd: "/", input: "", encoding: "utf8" });
  // A program that does not know the flag has still started.
  return (
    status === 0 ||
    (status !== null && /usage:|(illegal|invalid|unknown) (option|command)|applet not found/i.test(stderr))
  );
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
  const [program, ...args] = canRun("setpriv") ? (["setpriv", "--pdeathsig", "TERM", ...command] as const) : command;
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

export async function onFreePort(launch: (port: number) => Promise<Server>): Promise<[Server, number]> {
  for (let attempt = 1; ; attempt++) {
    const port = await freePort();
    try {
      return [await launch(port), port];
    } catch (error) {
      if (attempt === PORT_ATTEMPTS || !/already in use/i.test(String(error))) throw error;
    }
  }
}

export async function freePort(): Promise<number> {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), "close");
  return port;
}
