import { TagentError } from "../protocol/errors.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { Size } from "../protocol/terminal.ts";

/** What a sidecar's heir needs to take something over. The descriptors keep their numbers, and `facts` is plain data. */
export interface Bequest {
  descriptors: number[];
  facts: object;
}

export const EMPTY_BEQUEST: Bequest = { descriptors: [], facts: {} };

/** The way to a program on a pseudo-terminal, wherever that terminal is. It carries bytes and does not read them. */
export interface PtyChannel {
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
  /** Signals `pid`, if it still runs. A channel without one is closed instead. */
  kill(signal: NodeJS.Signals): void;
  /** Undefined if the channel cannot outlive this process, or has closed. */
  readonly bequest?: Bequest;
  /** A channel with a bequest has this. While it is frozen, all output stays with the kernel, for the heir to read. */
  freeze?(isFrozen: boolean): void;
  /** A channel with a bequest has this too. It takes the input out of the queue, for the heir to write. */
  takePendingInput?(): Buffer;
  /** Only for a channel that is not told when its program ends. */
  lookForEnd?(): void;
}

export interface ChannelListener {
  data(chunk: Buffer): void;
  /** A channel with a bequest says true before it takes output from the kernel, and false once it has passed all on. */
  reading?(isReading: boolean): void;
  /** Comes once, after the last `data`. A signal is reported as 128 + its number. Null if only an earlier sidecar was told. */
  exit(code: number | null): void;
  /** Comes instead of `exit` if the link broke, so that nobody knows what became of the program. `reason` is a sentence. */
  lost(reason: string): void;
}

/** Opens a channel. It must return before it calls the listener. */
export type OpenChannel<Channel extends PtyChannel = PtyChannel> = (listener: ChannelListener) => Channel;

/** Stands in for a channel that closed under an earlier sidecar. `kill` reports the exit. */
export function closedChannel(pid: number): OpenChannel {
  const ignore = (): void => {};
  const input = { hasPendingInput: false, write: ignore, discardPendingInput: ignore };
  return ({ exit }) => ({ pid, ...input, resize: ignore, pause: ignore, resume: ignore, kill: () => exit(null) });
}

/** The limit on queued input that every channel keeps. */
export function checkInputRoom(pendingBytes: number, data: Buffer): void {
  if (pendingBytes + data.length <= LIMITS.pendingInputBytes) return;
  const message = `The program has not read its last ${pendingBytes} bytes of input`;
  throw new TagentError("limit_reached", message, "Wait until it reads, or interrupt it with `signal`.");
}
