import type { Duplex, Readable, Writable } from "node:stream";
import type { Size } from "../protocol/terminal.ts";
import type { Handover, OpenChannel, SurvivingChannel } from "../pty/channel.ts";
import type { RuntimeRecord } from "./kinds.ts";
import type { System } from "./system.ts";

export type Environment = Readonly<Record<string, string>>;

export interface Program {
  argv: readonly string[];
  /** Default: the runtime's own `cwd`. */
  cwd?: string;
  /** Laid over the runtime's own environment. */
  env?: Environment;
}

/** A program on pipes. */
export interface PipedProcess {
  readonly stdin: Writable;
  readonly stdout: Readable;
  readonly stderr: Readable;
  /** The exit code, or 128 + the signal that killed it. Null if that is not known, as after a lost link. */
  readonly exited: Promise<number | null>;
  /** Like `exited`, but also waits until both outputs have closed. A background child may hold them open. */
  readonly closed: Promise<number | null>;
  /** Kills the program and all that it started. */
  kill(): Promise<void>;
}

/** A TCP port, as it is reached from inside a runtime. */
export interface PortAddress {
  address: string;
  port: number;
}

export interface TerminalRequest extends Program {
  size: Size;
  /** The terminal's own directory inside the runtime. */
  scratch: string;
  /** What to print before and after `pid;device`, if the runtime has to announce them. */
  announcement: readonly [string, string];
}

export interface TerminalLaunch {
  /** Opens the channel. Call it at once, and only once. */
  open: OpenChannel;
  /** True if the channel is only a relay, and the real program announces its pid and terminal from inside. */
  relayed: boolean;
}

/** How the terminals of a place outlive the sidecar. */
export interface Survival {
  /** What `Provider.attach` is given in the next sidecar. Undefined once the place's link has ended. */
  handover(): Handover | undefined;
  /** Opens a terminal again in the next sidecar, from the `handover` of its channel. */
  takeOverTerminal(handover: Handover): OpenChannel<SurvivingChannel>;
}

/** Where things run: this host, perhaps as another account, a container, or another machine. */
export interface Runtime {
  readonly record: RuntimeRecord;
  /** Where programs start unless they name a directory. */
  readonly cwd: string;
  /** What programs inherit, as far as that is known from outside. */
  readonly env: Environment;
  readonly system: System;
  /** What a container was given of its host, if a caller can choose that. */
  readonly sharing?: { hasMounts: boolean; network: string | undefined };
  /**
   * Checks that a program can start, and gives its name as it should be run and its absolute directory.
   * With no name, it is the default shell: `$SHELL`, else bash, else sh.
   */
  resolve(name: string | undefined, program: Omit<Program, "argv">): Promise<{ name: string; cwd: string }>;
  /** A directory for one terminal's private files. `System.writeFile` creates it. */
  scratchDirectory(id: string): string;
  /** Gives the channel to a program on a terminal inside the runtime. */
  terminal(request: TerminalRequest): Promise<TerminalLaunch>;
  /** Without this, the place's terminals end with the sidecar. */
  readonly survival?: Survival;
  spawn(program: Program): Promise<PipedProcess>;
  /**
   * Connects from inside, so the place needs no network but its loopback. Undefined if nothing there accepts. Each
   * direction ends by itself; a connection that is cut closes without an `end`. `signal` cuts it at any time.
   */
  connect(endpoint: PortAddress, signal: AbortSignal): Promise<Duplex | undefined>;
  /** Set if the place was made anew as this runtime was opened. Of its files, only those in these directories are left. */
  readonly keptOnly?: readonly string[];
  /** Where tagent's own files outlast a stop of a confined place. Default: `/tmp`. */
  readonly lastingDirectory?: string;
  /** True where a session goes on after a lost link, until the place is known to have ended. */
  readonly canReconnect?: boolean;
  /** Replaces a link that has dropped, where the place outlasts it. Throws if the place is out of reach or gone. */
  reconnect?(): Promise<void>;
  /**
   * Whether a confined place has certainly stopped or gone. One that is frozen, or out of memory or processes, has not.
   * This throws if that cannot be found out.
   */
  hasStopped?(): Promise<boolean>;
  /** Whether the kernel has killed a process here for lack of memory since the last call. Not every place can tell. */
  takeMemoryKill?(): Promise<boolean>;
  /** Closes this process's links to a confined place that is about to be stopped. The runtime is of no use after that. */
  disconnect?(): Promise<void>;
  /** Ends the runtime for good: a container is removed with its files, and the log gets `reason`. */
  destroy(reason?: string): Promise<void>;
}
