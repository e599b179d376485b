import { markFrame } from "../../pty/marks.ts";
import type { Terminal } from "../../pty/terminal.ts";
import type { Tty } from "../../runtime/tty.ts";

/** How long one look waits for the mark. */
const WAIT_MS = 100;
/** The pause before another try, when the terminal has had no room for the mark. */
const RETRY_MS = 5;
/** With no output at all for this long, a mark is not coming: the terminal is stopped with Ctrl-S, or closed to us. */
const GIVE_UP_MS = { sent: 10_000, refused: 500 };

/**
 * Tells when all that a waiting program wrote has arrived, by sending a mark down the same path. Under load, or through
 * a container engine, output can lag seconds behind what the kernel says.
 */
export class Drain {
  readonly #terminal: Terminal;
  readonly #tty: Tty;
  #latest: { serial: number; since: number; isSent: boolean } | undefined;

  constructor(terminal: Terminal, tty: Tty) {
    this.#terminal = terminal;
    this.#tty = tty;
  }

  /** The serial number of the last mark that has come back. */
  get #arrived(): number {
    return Number(this.#terminal.ownMarks.sync ?? 0);
  }

  /** Waits, for at most `timeoutMs`, until all that has been written so far has arrived. */
  async awaitDrained(timeoutMs: number, signal?: AbortSignal): Promise<void> {
    const deadline = performance.now() + timeoutMs;
    for (let isRetry = false; !(await this.isDrained(isRetry)); isRetry = true) {
      if (performance.now() >= deadline || this.#terminal.exitCode !== undefined) return;
      await this.#terminal.bell.next(RETRY_MS, signal);
    }
  }

  /** Whether all output has arrived. With `unchanged`, the program has not run, so the last mark still counts. */
  async isDrained(unchanged: boolean): Promise<boolean> {
    const terminal = this.#terminal;
    if (!unchanged || !this.#latest) {
      const earlier = this.#latest && this.#latest.serial > this.#arrived ? this.#latest : undefined;
      this.#latest = {
        // With the clock in it, the number is also higher than that of an earlier sidecar's last mark.
        serial: Math.max((this.#latest?.serial ?? 0) + 1, Date.now()),
        since: earlier?.since ?? performance.now(),
        isSent: false,
      };
    }
    const mark = this.#latest;
    mark.isSent ||= await this.#tty.system.print(
      this.#tty.device,
      markFrame(terminal.nonce, "sync").join(String(mark.serial)),
    );
    if (mark.isSent && (await terminal.bell.until(() => this.#arrived >= mark.serial, WAIT_MS))) return true;
    const silentMs = performance.now() - Math.max(mark.since, terminal.lastOutputAt);
    return silentMs > (mark.isSent ? GIVE_UP_MS.sent : GIVE_UP_MS.refused);
  }
}
