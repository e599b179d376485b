import { TagentError } from "../protocol/errors.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { Size } from "../protocol/terminal.ts";

/** What the next sidecar needs to take over a channel or a place. */
export interface Handover {
  /** The standby keeps these open, and the next sidecar finds them under the same numbers. */
  descriptors: number[];
  /** Plain data, which only the code that made the handover reads. */
  facts: object;
}

interface ChannelBasics {
  /** The process at the other end: the program, or a relay to it such as `docker exec`. 0 if none is on this host. */
  readonly pid: number;
  /** The terminal of `pid`. */
  readonly device?: string;
  /** Whether some of the input has not reached the terminal yet. */
  readonly hasPendingInput: boolean;
  /** Queues input and returns at once. Throws `limit_reached` if too much is queued. Does nothing after the exit. */
  write(data: Buffer): void;
  discardPendingInput(): void;
  resize(size: Size): void;
  /** Stops taking output, so that the program blocks once the terminal is full. The exit is still reported. */
  pause(): void;
  resume(): void;
  /** Signals `pid`, if it still runs. A channel with no process on this host is closed instead. */
  kill(signal: NodeJS.Signals): void;
  /** Checks whether the program has ended. Only a channel that is not told of the end needs this. */
  lookForEnd?(): void;
}

/** A channel that ends with the sidecar. */
export interface TiedChannel extends ChannelBasics {
  readonly survives: false;
}

/** A channel that the next sidecar can take over. It must call its listener's `reading` around every read. */
export interface SurvivingChannel extends ChannelBasics {
  readonly survives: true;
  /** Undefined once the channel has closed. */
  readonly handover: Handover | undefined;
  /** While the channel is frozen it reads nothing, so all output stays with the kernel for the next sidecar. */
  freeze(isFrozen: boolean): void;
  /** Empties the input queue, and returns what was in it for the next sidecar to write. */
  takePendingInput(): Buffer;
}

/** The way to a program on a pseudo-terminal, wherever that terminal is. It carries bytes and does not read them. */
export type PtyChannel = TiedChannel | SurvivingChannel;

export interface ChannelListener {
  data(chunk: Buffer): void;
  /**
   * Called with true before output is taken from the kernel, and with false once `data` has had it all. A crash in
   * between loses output.
   */
  reading(isReading: boolean): void;
  /**
   * Comes once, after the last `data`. A signal is reported as 128 + its number. The code is null if the program was an
   * earlier sidecar's child.
   */
  exit(code: number | null): void;
  /** Comes instead of `exit` if the link broke, so that nobody knows what became of the program. `reason` is a sentence. */
  lost(reason: string): void;
}

/** Opens a channel. It must return before it calls the listener. */
export type OpenChannel<Channel extends PtyChannel = PtyChannel> = (listener: ChannelListener) => Channel;

/** Stands in for a channel that closed under an earlier sidecar. `kill` reports the exit. */
export function closedChannel(pid: number): OpenChannel<TiedChannel> {
  const ignore = (): void => {};
  const input = { hasPendingInput: false, write: ignore, discardPendingInput: ignore };
  const output = { resize: ignore, pause: ignore, resume: ignore };
  return ({ exit }) => ({ survives: false, pid, ...input, ...output, kill: () => exit(null) });
}

/** Throws `limit_reached` if `data` would exceed the limit on queued input, which is the same for every channel. */
export function checkInputRoom(pendingBytes: number, data: Buffer): void {
  if (pendingBytes + data.length <= LIMITS.pendingInputBytes) return;
  const message = `The program has not read its last ${pendingBytes} bytes of input`;
  throw new TagentError("limit_reached", message, "Wait until it reads, or interrupt it with `signal`.");
}
