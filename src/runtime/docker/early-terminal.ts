// `docker exec -it` takes about as long as all else in the start of a session. So it is begun together with its
// container, before anyone knows what will run on the terminal. A shell waits there until the command is typed to it.
// It prints a signal before and after it reads, so that the command's echo can be kept from the terminal's reader.

import { setTimeout as delay } from "node:timers/promises";
import type { Size } from "../../protocol/terminal.ts";
import type { ChannelListener, OpenChannel, PtyChannel } from "../../pty/channel.ts";
import { shellQuote } from "../../pty/shell-quote.ts";

const SIGNAL = 0x1e;
const SIGNAL_TIMEOUT_MS = 10_000;
const WAIT = String.raw`printf '\036'; read -r __tagent_line; printf '\036'; eval "$__tagent_line"`;

export class EarlyTerminal {
  readonly #size: Size;
  readonly #channel: PtyChannel;
  readonly #signalled: Promise<void>;
  #signals = 0;
  #hasEnded = false;
  #listener: ChannelListener | undefined;

  /** `start` runs a command in the container, on a terminal of `size`. */
  constructor(size: Size, start: (argv: string[]) => OpenChannel) {
    let wake = (): void => {};
    this.#size = size;
    this.#signalled = new Promise((resolve) => {
      wake = resolve;
    });
    const forwarder: ChannelListener = {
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
   * Undefined if the shell has gone, or the size is another: the client sends its first size to the engine in its own
   * time, which could undo a resize.
   */
  async use(argv: string[], { rows, cols }: Size): Promise<OpenChannel | undefined> {
    const fits = rows === this.#size.rows && cols === this.#size.cols;
    if (fits) await Promise.race([this.#signalled, delay(SIGNAL_TIMEOUT_MS, undefined, { ref: false })]);
    if (!fits || this.#hasEnded || this.#signals === 0) return void this.close();
    return (listener) => {
      this.#listener = listener;
      this.#channel.write(Buffer.from(`exec ${argv.map(shellQuote).join(" ")}\n`));
      return this.#channel;
    };
  }

  /** The shell would outlive a client that was killed, so it is given an empty command. */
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
