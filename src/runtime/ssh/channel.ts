import { EventEmitter } from "node:events";
import { constants } from "node:os";
import { KIB, MIB } from "../../protocol/limits.ts";
import type { Field, Fields } from "./wire.ts";

/** The messages of RFC 4254 that concern a channel. */
export const MESSAGE = {
  open: 90,
  opened: 91,
  refused: 92,
  window: 93,
  data: 94,
  stderr: 95,
  eof: 96,
  close: 97,
  request: 98,
  success: 99,
  failure: 100,
} as const;

/** How much the server may send that has not been taken yet. It bounds what a paused channel holds. */
export const WINDOW_BYTES = 1 * MIB;
export const PACKET_BYTES = 32 * KIB;

interface Events {
  data: [chunk: Buffer];
  stderr: [chunk: Buffer];
  eof: [];
  /** All queued input has been sent. */
  drain: [];
  /** `exitCode` has been set. */
  exit: [];
  /** Comes once, and last. */
  close: [];
}

/** One channel of an SSH connection: a program, or a TCP connection made from the far side. */
export class SshChannel extends EventEmitter<Events> {
  /** The exit code, or 128 + the signal. Null for an end without one. It stays undefined if the link breaks first. */
  exitCode: number | null | undefined;
  isClosed = false;
  /** Input that the server has no room for yet. */
  pendingBytes = 0;
  readonly #send: (type: number, ...fields: Field[]) => void;
  readonly #packetBytes: number;
  readonly #replies: ((isGranted: boolean) => void)[] = [];
  #pending: Buffer[] = [];
  #room: number;
  /** Output that has been delivered, and for which the server has not been given new room. */
  #taken = 0;
  #isPaused = false;

  /** `send` addresses a message to the server's end of this channel. */
  constructor(send: (type: number, ...fields: Field[]) => void, room: number, packetBytes: number) {
    super();
    this.#send = (...message): void => void (this.isClosed || send(...message));
    this.#room = room;
    this.#packetBytes = Math.max(1, Math.min(packetBytes, PACKET_BYTES));
  }

  /** Says whether the server has granted the request. */
  ask(name: string, ...fields: Field[]): Promise<boolean> {
    this.#send(MESSAGE.request, name, true, ...fields);
    return new Promise((resolve) => (this.isClosed ? resolve(false) : this.#replies.push(resolve)));
  }

  /** A request that needs no reply. */
  tell(name: string, ...fields: Field[]): void {
    this.#send(MESSAGE.request, name, false, ...fields);
  }

  write(data: Buffer): void {
    if (this.isClosed || data.length === 0) return;
    this.#pending.push(data);
    this.pendingBytes += data.length;
    this.#flush();
  }

  /** Takes out the input that has not been sent. */
  takePending(): Buffer[] {
    this.pendingBytes = 0;
    return this.#pending.splice(0);
  }

  /** Ends the input. None may be pending. */
  end(): void {
    this.#send(MESSAGE.eof);
  }

  /** Gives the server no more room. What it may already send still arrives. */
  pause(): void {
    this.#isPaused = true;
  }

  resume(): void {
    this.#isPaused = false;
    this.#giveRoom(0);
  }

  /** It does not wait for the server, whose link may hang. */
  close(): void {
    if (this.isClosed) return;
    this.#send(MESSAGE.close);
    this.isClosed = true;
    this.takePending();
    for (const reply of this.#replies.splice(0)) reply(false);
    this.emit("close");
  }

  receive(type: number, fields: Fields): void {
    if (this.isClosed) return;
    if (type === MESSAGE.data || type === MESSAGE.stderr) {
      if (type === MESSAGE.stderr) fields.number();
      const chunk = fields.bytes();
      this.emit(type === MESSAGE.data ? "data" : "stderr", chunk);
      this.#giveRoom(chunk.length);
    } else if (type === MESSAGE.window) {
      this.#room += fields.number();
      this.#flush();
    } else if (type === MESSAGE.request) this.#onRequest(fields);
    else if (type === MESSAGE.success || type === MESSAGE.failure) this.#replies.shift()?.(type === MESSAGE.success);
    else if (type === MESSAGE.eof) this.emit("eof");
    else if (type === MESSAGE.close) this.close();
  }

  #onRequest(fields: Fields): void {
    const name = fields.text();
    // Any reply satisfies a server that asks whether its client is alive.
    if (fields.byte()) this.#send(MESSAGE.failure);
    if (name !== "exit-status" && name !== "exit-signal") return;
    this.exitCode = name === "exit-status" ? fields.number() : codeOfSignal(fields.text());
    this.emit("exit");
  }

  #giveRoom(taken: number): void {
    this.#taken += taken;
    if (this.#isPaused || this.#taken < WINDOW_BYTES / 4) return;
    this.#send(MESSAGE.window, this.#taken);
    this.#taken = 0;
  }

  #flush(): void {
    for (let head = this.#pending[0]; head && this.#room > 0; head = this.#pending[0]) {
      const part = head.subarray(0, Math.min(this.#room, this.#packetBytes));
      if (part.length === head.length) this.#pending.shift();
      else this.#pending[0] = head.subarray(part.length);
      this.#room -= part.length;
      this.pendingBytes -= part.length;
      this.#send(MESSAGE.data, part);
    }
    if (this.pendingBytes === 0) this.emit("drain");
  }
}

function codeOfSignal(name: string): number | null {
  const number: number | undefined = constants.signals[`SIG${name}` as NodeJS.Signals];
  return number === undefined ? null : 128 + number;
}
