import { TagentError } from "../protocol/errors.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { Size } from "../protocol/terminal.ts";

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
}

export interface ChannelListener {
  data(chunk: Buffer): void;
  /** Comes once, after the last `data`. A signal is reported as 128 + its number. */
  exit(code: number): void;
  /** Comes instead of `exit` if the link broke, so that nobody knows what became of the program. `reason` is a sentence. */
  lost(reason: string): void;
}

/** Opens a channel. It must return before it calls the listener. */
export type OpenChannel<Channel extends PtyChannel = PtyChannel> = (listener: ChannelListener) => Channel;

/** The limit on queued input that every channel keeps. */
export function checkInputRoom(pendingBytes: number, data: Buffer): void {
  if (pendingBytes + data.length <= LIMITS.pendingInputBytes) return;
  const message = `The program has not read its last ${pendingBytes} bytes of input`;
  throw new TagentError("limit_reached", message, "Wait until it reads, or interrupt it with `signal`.");
}
