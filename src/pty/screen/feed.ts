// Passes a program's output to the terminal emulator, which parses far more slowly than a program can print. Ordinary
// output goes in at once, in small pieces, so that other sessions get their turn. Output that keeps coming without a
// pause is a flood. It is collected first, so that `skip.ts` can leave out the lines that would only scroll away, and
// `skip-redraws.ts` what would be drawn over. If the emulator still falls behind, the PTY is paused, and that
// back-pressure blocks the program until it catches up.
import type { Terminal as Emulator } from "@xterm/headless";
import { KIB, LIMITS, MIB } from "../../protocol/limits.ts";
import { Bell } from "../bell.ts";
import { Utf8Aligner } from "../utf8.ts";
import { type Skip, skipScrolledLines } from "./skip.ts";
import { skipRedraws } from "./skip-redraws.ts";

/** The source is paused while this much waits for the parser. xterm throws once its backlog passes 50 MB. */
const PAUSE_AT_BYTES = 64 * KIB;
/** The parser takes each piece in one go, so its size bounds how long other sessions wait. */
const PIECE_BYTES = 4 * KIB;
/** Past `afterBytes` with no pause of `quietMs`, output is a flood, and is gathered so that most can be skipped. */
const FLOOD = { afterBytes: 32 * KIB, gatherBytes: 2 * MIB, quietMs: 10 };

export interface FlowControl {
  pause(): void;
  resume(): void;
}

export class Feed {
  readonly #emulator: Emulator;
  readonly #source: FlowControl;
  readonly #progress = new Bell();
  /** xterm loses a character such as • if a piece ends inside it, after a byte 0x80. */
  readonly #aligner = new Utf8Aligner();
  #gathered: Buffer[] = [];
  #gatheredBytes = 0;
  #quietTimer: NodeJS.Timeout | undefined;
  #burst = { bytes: 0, at: 0 };
  /** The bytes that wait for the parser, as a string with one character for each byte. */
  #queued = "";
  #isParsing = false;
  #isPaused = false;
  /** Whether a scrolling region is set. Below one, line feeds do not scroll, so no line may be skipped. */
  #hasRegion = false;
  #writtenBytes = 0;
  #parsedBytes = 0;

  constructor(emulator: Emulator, source: FlowControl) {
    this.#emulator = emulator;
    this.#source = source;
    emulator.parser.registerCsiHandler({ final: "r" }, ([top, bottom]) => {
      const whole = !bottom || Number(bottom) >= emulator.rows;
      // A region that is upside down is ignored, and the earlier one stays.
      if (!whole || Number(top) < emulator.rows) this.#hasRegion = !whole || Number(top) > 1;
      return false;
    });
  }

  write(data: Buffer): void {
    const now = performance.now();
    this.#burst = { bytes: data.length + (now - this.#burst.at < FLOOD.quietMs ? this.#burst.bytes : 0), at: now };
    this.#writtenBytes += data.length;
    this.#gathered.push(data);
    this.#gatheredBytes += data.length;
    if (this.#burst.bytes < FLOOD.afterBytes || this.#gatheredBytes >= FLOOD.gatherBytes) this.#release();
    else this.#quietTimer = this.#quietTimer?.refresh() ?? setTimeout(() => this.#release(), FLOOD.quietMs);
  }

  /** Resolves once all that was written so far is on the screen. */
  async settled(): Promise<void> {
    const target = this.#writtenBytes;
    this.#release();
    await this.#progress.until(() => this.#parsedBytes >= target, Number.POSITIVE_INFINITY);
  }

  #release(): void {
    clearTimeout(this.#quietTimer);
    this.#quietTimer = undefined;
    if (this.#gatheredBytes === 0) return;
    this.#queued += Buffer.concat(this.#gathered).toString("latin1");
    this.#gathered = [];
    this.#gatheredBytes = 0;
    if (this.#isParsing) {
      this.#regulate();
      return;
    }
    // After input the emulator parses at once, not on a timer: replies to queries and reads come a millisecond sooner.
    this.#emulator.input("");
    this.#parseNext();
  }

  #parseNext(): void {
    const skip = this.#queued.length > FLOOD.afterBytes ? this.#findSkip() : undefined;
    const piece = skip?.equivalent ?? this.#queued.slice(0, PIECE_BYTES);
    const length = skip?.length ?? piece.length;
    this.#queued = this.#queued.slice(length);
    this.#isParsing = length > 0;
    this.#regulate();
    if (length === 0) return;
    this.#emulator.write(this.#aligner.push(Buffer.from(piece, "latin1")), () => {
      this.#parsedBytes += length;
      this.#progress.ring();
      this.#parseNext();
    });
  }

  #findSkip(): Skip | undefined {
    const { rows, cols } = this.#emulator;
    const lines = this.#hasRegion ? undefined : skipScrolledLines(this.#queued, LIMITS.scrollbackLines + 2 * rows);
    return lines ?? skipRedraws(this.#queued, { rows, cols });
  }

  #regulate(): void {
    const pause = this.#queued.length > PAUSE_AT_BYTES;
    if (pause === this.#isPaused) return;
    this.#isPaused = pause;
    if (pause) this.#source.pause();
    else this.#source.resume();
  }
}
