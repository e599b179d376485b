import type { Readable, Writable } from "node:stream";

export interface Program {
  argv: readonly string[];
  /** Default: the runtime's own `cwd`. */
  cwd?: string;
  /** Laid over the runtime's own environment. */
  env?: Readonly<Record<string, string>>;
}

/** A program on pipes. */
export interface PipedProcess {
  readonly stdin: Writable;
  readonly stdout: Readable;
  readonly stderr: Readable;
  /** The exit code (128 + signal if killed), once the program has ended and both outputs have closed. */
  readonly exited: Promise<number>;
  /** Kills the program and all that it started. */
  kill(): Promise<void>;
}

/** Where things run: this host or a container. */
export interface Runtime {
  /** Where programs start unless they name a directory. */
  readonly cwd: string;
  spawn(program: Program): Promise<PipedProcess>;
}
