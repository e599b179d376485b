// Reads a descriptor whose output must not go missing unnoticed. A sidecar can be killed between a read and the log, and
// the next one has to say so. That takes a note on disk *before* each read. But Node's streams read first and tell afterwards.
// So the stream is given a buffer with no room. libuv then reports ENOBUFS whenever there is something to read, and
// leaves the reading to us.
import { readSync } from "node:fs";
import type { Socket } from "node:net";
import { errnoOf } from "../protocol/errors.ts";
import { KIB, MIB } from "../protocol/limits.ts";
import { Batcher } from "./batcher.ts";
import { descriptorOf, keepNonBlocking } from "./descriptors.ts";
import { openTerminals } from "./launch.ts";

/** A read of a PTY gives this much if more is waiting. */
const FULL_READ_BYTES = 4095;
/** The most that is read in one go, before other sessions have their turn. */
const TURN_BYTES = 64 * KIB;
/** More than the kernel buffers. It ends the last drain even if a surviving background job keeps writing. */
const FINAL_DRAIN_BYTES = 1 * MIB;

const scratch = Buffer.allocUnsafeSlow(TURN_BYTES);
const STREAM_OPTIONS = { onread: { buffer: Buffer.alloc(0), callback: (): boolean => true }, allowHalfOpen: true };

export interface IntakeListener {
  /** Called with true before a read, and with false once all that was read has been passed to `data`. */
  reading(isReading: boolean): void;
  data(chunk: Buffer): void;
  /** Comes once, after the last `data`. */
  closed(): void;
}

export class Intake {
  readonly socket: Socket;
  readonly #listener: IntakeListener;
  readonly #batcher: Batcher;
  readonly #pauses = new Set<string>();
  readonly #openedFd: number;
  #isClosed = false;

  /** `open` makes the stream, and must pass the options on to it. */
  constructor(open: (options: object) => Socket, listener: IntakeListener) {
    this.#listener = listener;
    this.#batcher = new Batcher(
      (chunk) => listener.data(chunk),
      () => listener.reading(false),
    );
    const socket = open(STREAM_OPTIONS);
    const destroy = socket.destroy.bind(socket);
    socket.destroy = (error): Socket => {
      if (errnoOf(error) !== "ENOBUFS") return destroy(error);
      // A stream that is paused just after it was resumed starts to read again by itself.
      if (this.#pauses.size > 0) socket.pause();
      else if (!this.#read(TURN_BYTES, FULL_READ_BYTES)) this.close();
      return socket;
    };
    // The stream takes a hang-up for the end while the kernel still has output.
    this.socket = socket.on("end", () => this.drainAndClose()).on("error", () => this.close());
    this.#openedFd = this.fd ?? -1;
    keepNonBlocking(socket);
    socket.resume();
  }

  /** The descriptor, or undefined once it is closed: the number may then belong to another session. */
  get fd(): number | undefined {
    return descriptorOf(this.socket);
  }

  /** Reading goes on when each `reason` for a pause has been withdrawn. */
  setPaused(reason: "back-pressure" | "handover", isPaused: boolean): void {
    if (isPaused) this.#pauses.add(reason);
    else this.#pauses.delete(reason);
    if (this.#pauses.size > 0) this.socket.pause();
    else if (!this.socket.destroyed) this.socket.resume();
  }

  drainAndClose(): void {
    this.#read(FINAL_DRAIN_BYTES, 1);
    this.close();
  }

  close(): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    openTerminals.delete(this.#openedFd);
    this.socket.destroy();
    this.#batcher.flush();
    this.#listener.closed();
  }

  /** Reads up to `most` bytes, while each read gives at least `least`. Returns false if the other end has closed. */
  #read(most: number, least: number): boolean {
    this.#listener.reading(true);
    try {
      for (let total = 0, length = least; length >= least && total < most; total += length) {
        const { fd } = this;
        length = fd === undefined ? 0 : readOrEnd(fd);
        if (length === 0) return false;
        if (length > 0) this.#batcher.push(scratch, length);
      }
      return true;
    } finally {
      if (!this.#batcher.isHolding) this.#listener.reading(false);
    }
  }
}

/** How many bytes came: 0 at the end, which a PTY reports as an error, and -1 if there are none yet. */
function readOrEnd(fd: number): number {
  try {
    return readSync(fd, scratch);
  } catch (error) {
    return errnoOf(error) === "EAGAIN" ? -1 : 0;
  }
}
