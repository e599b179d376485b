export interface ProcessInfo {
  pid: number;
  name: string;
  parent: number;
  group: number;
  /** The foreground process group of its terminal; 0 or less without one. */
  foreground: number;
  /** The kernel's letter for its first thread: `R` runs, `T` is stopped, `S` and `I` sleep. */
  state?: string;
  /** Without `/proc`, the session is known only if the same listing has the leader of the process's terminal. */
  session?: number;
  /**
   * The start time, which tells a process from a later one with its pid. In clock ticks since boot, or without `/proc`
   * in milliseconds.
   */
  started?: number;
  /** The path of its controlling terminal, if that is a pseudo-terminal. Unknown without `/proc`, like `image`. */
  terminal?: string;
  /** A mask of the first 31 signals, with bit 0 for signal 1. */
  ignoredSignals?: number;
  /** Changes when the process replaces its program with `exec`. */
  image?: string;
}
