/**
 * The few things that tagent asks of the machine on which a program runs. Processes come and go while they are being
 * looked at, so a read gives nothing, not an error, for what is missing or forbidden. While a container does not
 * answer, its reads and signals wait: see `silence.ts`.
 */
export interface System {
  /** The kernel's processor, as `uname -m` would name it; undefined where there is no Linux `/proc` to read. */
  readonly machine: string | undefined;
  /** How long typed input may take to reach the program's terminal. */
  readonly latencyMs: number;
  /** How long the machine has left calls unanswered. Undefined on this host, which has no link that could hang. */
  readonly silentMs?: number;
  readText(path: string): Promise<string | undefined>;
  /** The numbered entries of a directory of `/proc`. */
  listNumbers(directory: string): Promise<number[]>;
  /** What each of a process's descriptors refers to. */
  descriptors(pid: number, fds: readonly number[]): Promise<(string | undefined)[]>;
  workingDirectory(pid: number): Promise<string | undefined>;
  readMemory(pid: number, address: bigint, length: number): Promise<Buffer | undefined>;
  /** A negative pid is a process group. Says whether the signal was delivered to all. */
  kill(pids: readonly number[], signal: NodeJS.Signals): Promise<boolean>;
  /** Runs a short command, with `input` (a terminal) as its standard input, and gives its output. */
  capture(argv: readonly string[], input?: string): Promise<string | undefined>;
  /** Writes ASCII to a terminal, as a program on it would. Says whether that was possible. */
  print(device: string, text: string): Promise<boolean>;
  /**
   * Whether some process, whoever owns it, is blocked in `read` on a terminal. Undefined if that cannot be found out.
   *
   * Linux lets one reader at a time wait on a terminal, so a second, non-blocking read fails with `EAGAIN` while there
   * is one. A read of zero bytes asks that question without taking any input.
   */
  hasBlockedReader(device: string): Promise<boolean | undefined>;
  /** Writes a private file, making its directory if need be. */
  writeFile(path: string, content: string): Promise<void>;
  removeDirectory(path: string): Promise<void>;
  /** Only where each question costs a round trip. A looker serves the looks at one terminal. */
  looker?(): Looker;
}

/** Makes a look, which is many reads that depend on each other, in few round trips. */
export interface Looker {
  /** The system for `look` to read. It must not be read at any other time. */
  readonly system: System;
  /**
   * Runs `look`. Each of its reads happens after this call, and after the reads whose answers it has had. Reads of
   * `after` happen after all of those, but in any order, and perhaps before they are asked for.
   */
  run<Found>(look: () => Promise<Found>): Promise<{ found: Found; after: System }>;
}
