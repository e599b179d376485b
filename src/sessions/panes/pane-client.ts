import { setTimeout as delay } from "node:timers/promises";
import { KIB } from "../../protocol/limits.ts";
import { Bell } from "../../pty/bell.ts";
import type { OutputPiece } from "./output-bytes.ts";
import type { Pane } from "./pane.ts";

const MAX_PIECE_BYTES = 64 * KIB;
/** How far the output may be ahead of a client that says what it has drawn. */
const WINDOW_BYTES = 256 * KIB;
const BETWEEN_LOOKS_MS = 500;
/** A terminal's answer to a query. The session's emulator answers those, so a client's would be taken for keys. */
const REPORT =
  /^\x1b(\[(\??\d+;\d+R|[?>][\d;]*c|0n|\??[\d;]+\$y|\d+;\d+;\d+t)|\][\d;]+rgb:[\da-f/]+(\x07|\x1b\\)|P[^\x1b]*\x1b\\)$/;

export interface Resumption {
  /** How many bytes of output the client has. */
  cursor: number;
  /** Whether the client will acknowledge what it has drawn. */
  acknowledges: boolean;
}

/** One connection to a pane, until `leave`. A slow client holds up only its own output. */
export class PaneClient {
  readonly pane: Pane;
  readonly #person = Symbol("pane");
  readonly #acknowledgements = new Bell();
  readonly #windowBytes: number;
  #sent: number;
  #drawn: number;

  constructor(pane: Pane, resumption: Resumption | undefined) {
    this.pane = pane;
    this.#sent = this.#drawn = resumption?.cursor ?? 0;
    this.#windowBytes = resumption?.acknowledges ? WINDOW_BYTES : Number.POSITIVE_INFINITY;
    pane.connect(this.#person, resumption !== undefined);
  }

  leave(): void {
    this.pane.disconnect(this.#person);
  }

  setVisible(isVisible: boolean): void {
    this.pane.setVisible(this.#person, isVisible);
  }

  /** The output for this client, until the session ends. `hasSkipped` says that output before the piece is left out. */
  async *output(signal: AbortSignal): AsyncGenerator<OutputPiece & { hasSkipped: boolean }> {
    const room = (): number => this.#drawn + this.#windowBytes - this.#sent;
    for await (const { start, data } of this.pane.output.read(this.#sent, signal)) {
      for (let at = 0; at < data.length; at = this.#sent - start) {
        await this.#acknowledgements.until(() => room() > 0, Number.POSITIVE_INFINITY, signal);
        const piece = { start: start + at, data: data.subarray(at, at + Math.min(MAX_PIECE_BYTES, room())) };
        const skipped = piece.start - this.#sent;
        this.#drawn += skipped;
        this.#sent = piece.start + piece.data.length;
        yield { ...piece, hasSkipped: skipped > 0 };
      }
    }
  }

  /** Notes how much the client has drawn. Returns false if that is more than was sent. */
  acknowledge(cursor: number): boolean {
    if (cursor > this.#sent) return false;
    this.#drawn = Math.max(this.#drawn, cursor);
    this.#acknowledgements.ring();
    return true;
  }

  /** Yields the foreground program whenever it changes. Looks only after input or output, so an idle pane is free. */
  async *programs(signal: AbortSignal): AsyncGenerator<{ pid: number; name: string }> {
    const { terminal, tty, log } = this.pane.session;
    const activity = (): number => log.lastSeq + terminal.inputCount;
    for (let told = ""; ; ) {
      const [seen, wasQuiet] = [activity(), terminal.quietMs >= BETWEEN_LOOKS_MS];
      const { pid, name } = (await tty.look()).foreground?.process ?? {};
      if (pid !== undefined && name !== undefined && told !== `${pid} ${name}`) yield { pid, name };
      told = `${pid} ${name}`;
      if (wasQuiet) await terminal.bell.until(() => activity() !== seen, Number.POSITIVE_INFINITY, signal);
      await delay(BETWEEN_LOOKS_MS, undefined, { signal });
    }
  }

  async type(keys: Buffer): Promise<void> {
    if (REPORT.test(keys.toString("latin1"))) return;
    await this.pane.session.keyboard.typeForPerson(this.#person, keys);
    this.pane.noteUse();
  }
}
