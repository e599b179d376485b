import { KIB } from "../../protocol/limits.ts";
import type { Size } from "../../protocol/terminal.ts";
import { Batcher } from "../../pty/batcher.ts";
import { type ChannelListener, checkInputRoom, type TiedChannel } from "../../pty/channel.ts";
import type { ExecEnd, ExecOutcome, ExecSocket } from "./exec-socket.ts";

/** Input goes out one piece at a time, so that the rest can still be discarded. */
const PIECE_BYTES = 16 * KIB;

/** A terminal in a pod. It has no relay process on this host, so its `pid` is 0. */
export class ExecChannel implements TiedChannel {
  readonly survives = false;
  readonly pid = 0;
  readonly #exec: ExecSocket;
  #pending: Buffer[] = [];
  #pendingBytes = 0;
  #isSending = false;
  #hasEnded = false;

  constructor(exec: ExecSocket, listener: ChannelListener, explain: (end: ExecEnd) => Promise<ExecOutcome>) {
    this.#exec = exec;
    const batcher = new Batcher((chunk) => listener.data(chunk));
    const take = (data: Buffer): void => batcher.push(data, data.length);
    exec.listen({ stdout: take, stderr: take });
    void exec.ended.then(async (end) => {
      this.#hasEnded = true;
      this.discardPendingInput();
      batcher.flush();
      const { code, lost } = await explain(end);
      if (lost) listener.lost(lost);
      else listener.exit(code);
    });
  }

  get hasPendingInput(): boolean {
    return this.#pendingBytes > 0 || this.#exec.hasUnsentInput;
  }

  write(data: Buffer): void {
    if (this.#hasEnded) return;
    checkInputRoom(this.#pendingBytes, data);
    for (let at = 0; at < data.length; at += PIECE_BYTES) this.#pending.push(data.subarray(at, at + PIECE_BYTES));
    this.#pendingBytes += data.length;
    if (!this.#isSending) this.#send();
  }

  discardPendingInput(): void {
    this.#pending = [];
    this.#pendingBytes = 0;
  }

  resize(size: Size): void {
    this.#exec.resize(size);
  }

  pause(): void {
    this.#exec.pause();
  }

  resume(): void {
    this.#exec.resume();
  }

  kill(): void {
    this.#exec.close();
  }

  #send(): void {
    const piece = this.#pending.shift();
    this.#isSending = piece !== undefined;
    if (!piece) return;
    this.#pendingBytes -= piece.length;
    this.#exec.write(piece, () => this.#send());
  }
}
