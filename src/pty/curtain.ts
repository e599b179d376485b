import { KIB } from "../protocol/limits.ts";
import { MODES_AND_QUERIES } from "./disguise.ts";

/** A line editor may redraw a long line for each character, so only this much of the latest output is kept. */
const MAX_HELD_BYTES = 256 * KIB;
const ERASE_LINE = "\r\x1b[K";

/** Keeps the exchange by which a shell is entered off the screen and out of the log, and lets tagent read it. */
export class Curtain {
  #held = "";
  #isDiscarding = false;

  get text(): string {
    return Buffer.from(this.#held, "latin1").toString();
  }

  /** Holds a chunk back, and returns its mode switches and queries. Those must pass: a shell may await a reply. */
  hold(chunk: Buffer): Buffer {
    const text = chunk.toString("latin1");
    this.#held = (this.#held + text).slice(-MAX_HELD_BYTES);
    return Buffer.from(text.match(MODES_AND_QUERIES)?.join("") ?? "", "latin1");
  }

  /** The exchange has gone well, so nobody needs to see it. The next prompt will take the place of the last. */
  discard(): void {
    this.#isDiscarding = true;
  }

  release(): Buffer {
    return Buffer.from(this.#isDiscarding ? ERASE_LINE : this.#held.replace(MODES_AND_QUERIES, ""), "latin1");
  }
}
