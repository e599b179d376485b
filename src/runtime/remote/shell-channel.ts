import { randomUUID } from "node:crypto";
import type { Readable, Writable } from "node:stream";
import { MIB } from "../../protocol/limits.ts";

/** A shell that takes longer over one small request is stuck, or its machine is frozen. */
const REPLY_TIMEOUT_MS = 20_000;
/** The far side's `sh` is not trusted to keep its replies short. */
const MAX_REPLY_LENGTH = 16 * MIB;

export interface ShellPipes {
  stdin: Writable;
  stdout: Readable;
  close(): void;
}

export interface ShellReply {
  status: number;
  output: string;
}

/** One long-lived POSIX shell that answers small scripts in order. A new shell for each script would cost 80 ms. */
export class ShellChannel {
  readonly #pipes: ShellPipes;
  readonly #terminator = randomUUID();
  readonly #waiting: ((reply: ShellReply | undefined) => void)[] = [];
  #received = "";
  #timer: NodeJS.Timeout | undefined;
  isClosed = false;

  constructor(pipes: ShellPipes) {
    this.#pipes = pipes;
    pipes.stdout.setEncoding("utf8").on("data", (text: string) => this.#onData(text));
    pipes.stdout.on("close", () => this.close()).on("error", () => this.close());
    pipes.stdin.on("error", () => this.close());
  }

  /** Undefined if the shell has gone. */
  run(script: string): Promise<ShellReply | undefined> {
    if (this.isClosed) return Promise.resolve(undefined);
    return new Promise((resolve) => {
      if (this.#waiting.push(resolve) === 1) this.#restartTimer();
      // Requests of one turn of the event loop travel together.
      this.#pipes.stdin.cork();
      this.#pipes.stdin.write(`{ ${script}\n} </dev/null 2>/dev/null; echo "${this.#terminator} $?"\n`);
      process.nextTick(() => this.#pipes.stdin.uncork());
    });
  }

  close(): void {
    if (this.isClosed) return;
    this.isClosed = true;
    clearTimeout(this.#timer);
    this.#pipes.close();
    for (const resolve of this.#waiting.splice(0)) resolve(undefined);
  }

  #onData(text: string): void {
    this.#received += text;
    for (;;) {
      const end = this.#received.indexOf(this.#terminator);
      const lineEnd = end < 0 ? -1 : this.#received.indexOf("\n", end);
      if (lineEnd < 0) break;
      const status = Number(this.#received.slice(end + this.#terminator.length, lineEnd));
      this.#waiting.shift()?.({ status, output: this.#received.slice(0, end) });
      this.#received = this.#received.slice(lineEnd + 1);
      this.#restartTimer();
    }
    if (this.#received.length > MAX_REPLY_LENGTH) this.close();
  }

  #restartTimer(): void {
    clearTimeout(this.#timer);
    if (this.#waiting.length > 0) this.#timer = setTimeout(() => this.close(), REPLY_TIMEOUT_MS);
  }
}
