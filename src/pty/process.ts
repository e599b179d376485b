// Runs a program on a pseudo-terminal of this host. Only the fork comes from node-pty (`binding.ts` says why), so
// reading and writing are done here. Output must not be lost at the exit: the kernel may still hold some, so it is
// drained before the exit is reported. Input must not block the event loop: a PTY takes only a few KiB at a time, so
// the rest is queued and retried on a timer.
import { readSync, writeSync } from "node:fs";
import { ReadStream } from "node:tty";
import { attempt } from "../protocol/attempt.ts";
import { errnoOf, messageOf, TagentError } from "../protocol/errors.ts";
import { KIB, MIB } from "../protocol/limits.ts";
import type { Size } from "../protocol/terminal.ts";
import { Batcher } from "./batcher.ts";
import { type Binding, loadBinding } from "./binding.ts";
import { type ChannelListener, checkInputRoom, type OpenChannel, type PtyChannel } from "./channel.ts";
import { type Launch, openTerminals, withoutInheritedDescriptors } from "./launch.ts";

/** A full PTY gives no event when it has room again, so a write is retried: soon at first, then less often. */
const RETRY_MS = { first: 1, last: 50 };
/** More than the kernel buffers. It ends the last drain even if a surviving background job keeps writing. */
const FINAL_DRAIN_BYTES = 1 * MIB;
const READ_BYTES = 64 * KIB;

const scratch = Buffer.allocUnsafeSlow(READ_BYTES);

export function forked(launch: Launch, size: Size): OpenChannel {
  return (listener) => new PtyProcess(launch, size, listener);
}

/** A child of this process, forked onto a new pseudo-terminal. */
export class PtyProcess implements PtyChannel {
  readonly pid: number;
  /** The path of the child's side of the terminal. */
  readonly device: string;
  readonly #listener: ChannelListener;
  readonly #batcher = new Batcher((chunk) => this.#listener.data(chunk));
  readonly #socket: ReadStream;
  /** Unset on close: the number may then belong to another session. */
  #fd: number | undefined;
  #pending: Buffer[] = [];
  #pendingBytes = 0;
  #retry: NodeJS.Timeout | undefined;
  #exited = false;

  constructor(launch: Launch, size: Size, listener: ChannelListener) {
    const { binding, spawnHelper } = loadBinding();
    const [file = "", ...args] = withoutInheritedDescriptors(launch.argv);
    const env = Object.entries(launch.env).map(([name, value]) => `${name}=${value}`);
    const onExit = (code: number, signal: number): void => this.#onExit(signal ? 128 + signal : code);
    let child: ReturnType<Binding["fork"]>;
    try {
      child = binding.fork(file, args, env, launch.cwd, size.cols, size.rows, -1, -1, true, spawnHelper, onExit);
    } catch (error) {
      const hint = "The system may be out of terminals, descriptors or processes: stop some sessions.";
      throw new TagentError("spawn_failed", `Failed to spawn PTY: ${messageOf(error)}`, hint);
    }
    this.pid = child.pid;
    this.device = child.pty;
    this.#fd = child.fd;
    openTerminals.add(child.fd);
    this.#listener = listener;
    // `onread` bypasses the stream's buffer, so no byte is ever held anywhere but in the kernel.
    const onread = { buffer: scratch, callback: (length: number): boolean => this.#deliver(length) };
    this.#socket = new ReadStream(child.fd, { onread, allowHalfOpen: true } as object);
    // The stream takes a hang-up for the end while the kernel still has output.
    this.#socket.on("end", () => this.#drainAndClose());
    this.#socket.on("error", () => this.#close());
    this.#socket.resume();
  }

  get hasPendingInput(): boolean {
    return this.#pendingBytes > 0;
  }

  write(data: Buffer): void {
    if (this.#fd === undefined || data.length === 0) return;
    checkInputRoom(this.#pendingBytes, data);
    this.#pending.push(data);
    this.#pendingBytes += data.length;
    if (!this.#retry) this.#flush(RETRY_MS.first);
  }

  discardPendingInput(): void {
    clearTimeout(this.#retry);
    this.#retry = undefined;
    this.#pending = [];
    this.#pendingBytes = 0;
  }

  resize({ cols, rows }: Size): void {
    if (this.#fd !== undefined && !this.#socket.destroyed) loadBinding().binding.resize(this.#fd, cols, rows, 0, 0);
  }

  pause(): void {
    this.#socket.pause();
  }

  resume(): void {
    if (this.#fd !== undefined) this.#socket.resume();
  }

  kill(signal: NodeJS.Signals): void {
    // It fails if the process has just ended, or has become another user's.
    if (!this.#exited) attempt(() => process.kill(this.pid, signal));
  }

  #deliver(length: number): boolean {
    this.#batcher.push(scratch, length);
    return true;
  }

  #flush(retryMs: number): void {
    this.#retry = undefined;
    let progressed = false;
    for (let head = this.#pending[0]; head && this.#fd !== undefined; head = this.#pending[0]) {
      if (this.#socket.destroyed) return;
      try {
        const written = writeSync(this.#fd, head);
        progressed = true;
        this.#pendingBytes -= written;
        if (written === head.length) this.#pending.shift();
        else this.#pending[0] = head.subarray(written);
      } catch (error) {
        if (errnoOf(error) !== "EAGAIN") break;
        const delay = progressed ? RETRY_MS.first : retryMs;
        this.#retry = setTimeout(() => this.#flush(Math.min(delay * 2, RETRY_MS.last)), delay);
        return;
      }
    }
    this.discardPendingInput();
  }

  #onExit(code: number): void {
    this.#exited = true;
    this.#drainAndClose();
    this.#batcher.flush();
    this.#listener.exit(code);
  }

  #drainAndClose(): void {
    for (let drained = 0; this.#fd !== undefined && !this.#socket.destroyed && drained < FINAL_DRAIN_BYTES; ) {
      const fd = this.#fd;
      const length = attempt(() => readSync(fd, scratch));
      if (!length) break; // EAGAIN or EIO: nothing is left.
      drained += length;
      this.#deliver(length);
    }
    this.#close();
  }

  #close(): void {
    if (this.#fd !== undefined) openTerminals.delete(this.#fd);
    this.#fd = undefined;
    this.discardPendingInput();
    this.#socket.destroy();
  }
}
