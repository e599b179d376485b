// Starting `docker exec -it` is most of the time that a session needs in a container of the warm pool. So a terminal is
// opened together with each container, before anyone knows what will run on it. A shell waits there until the command is
// typed to it. The shell prints a signal byte before and after it reads, so that the command's echo can be left out.
//
// The session gets the real channel, with nothing wrapped around it. Only the listener is passed through this class.

import { setTimeout as delay } from "node:timers/promises";
import type { Size } from "../../protocol/terminal.ts";
import type { ChannelListener, OpenChannel, SurvivingChannel } from "../../pty/channel.ts";
import { shellQuote } from "../../pty/shell-quote.ts";

const SIGNAL = 0x1e;
const SIGNAL_TIMEOUT_MS = 10_000;
const WAIT = String.raw`printf '\036'; read -r __tagent_line; printf '\036'; eval "$__tagent_line"`;

export class EarlyTerminal {
  readonly #size: Size;
  readonly #channel: SurvivingChannel;
  readonly #signalled: Promise<void>;
  #signals = 0;
  #hasEnded = false;
  #listener: ChannelListener | undefined;

  /** `start` runs a command in the container, on a terminal of `size`. */
  constructor(size: Size, start: (argv: string[]) => OpenChannel<SurvivingChannel>) {
    let wake = (): void => {};
    this.#size = size;
    this.#signalled = new Promise((resolve) => {
      wake = resolve;
    });
    // `Required`, so that the compiler demands even a callback that is optional.
    const forwarder: Required<ChannelListener> = {
      data: (chunk) => {
        const rest = this.#afterSignals(chunk);
        if (this.#signals > 0) wake();
        if (rest.length > 0) this.#listener?.data(rest);
      },
      reading: (isReading) => this.#listener?.reading(isReading),
      exit: (code) => {
        this.#hasEnded = true;
        wake();
        this.#listener?.exit(code);
      },
      lost: (reason) => this.#listener?.lost(reason),
    };
    this.#channel = start(["/bin/sh", "-c", WAIT])(forwarder);
  }

  /**
   * Runs `argv` on this terminal. Undefined if the waiting shell has gone, or if the terminal has another size. Resizing
   * is no remedy: the `docker` client may send its first size to the engine late, and so undo the resize.
   */
  async use(argv: string[], { rows, cols }: Size): Promise<OpenChannel<SurvivingChannel> | undefined> {
    const fits = rows === this.#size.rows && cols === this.#size.cols;
    if (fits) await Promise.race([this.#signalled, delay(SIGNAL_TIMEOUT_MS, undefined, { ref: false })]);
    if (!fits || this.#hasEnded || this.#signals === 0) return void this.close();
    return (listener) => {
      this.#listener = listener;
      this.#channel.write(Buffer.from(`exec ${argv.map(shellQuote).join(" ")}\n`));
      return this.#channel;
    };
  }

  /** Ends the waiting shell with an empty command. Killing the `docker` client would leave the shell running. */
  close(): void {
    this.#channel.write(Buffer.from("\n"));
  }

  #afterSignals(chunk: Buffer): Buffer {
    if (this.#signals === 2) return chunk;
    const at = chunk.indexOf(SIGNAL);
    if (at < 0) return Buffer.alloc(0);
    this.#signals++;
    return this.#afterSignals(chunk.subarray(at + 1));
  }
}
