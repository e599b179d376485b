import { Pattern } from "../../patterns/pattern.ts";
import { KIB, MIB } from "../../protocol/limits.ts";

/** How much earlier text is tested again with the next batch, so that a match may span lines. */
const OVERLAP = 8 * KIB;
/** With this much untested text, the step stops reading until it has been tested. */
const BATCH = 1 * MIB;

/** Looks for `--until`'s pattern in output as it comes. */
export class Until {
  readonly #pattern: Pattern;
  #finished = "";
  #tested: string | undefined;
  #untestedLength = 0;
  matched: string | undefined;

  constructor(source: string) {
    this.#pattern = new Pattern(source);
  }

  get isFull(): boolean {
    return this.#untestedLength >= BATCH;
  }

  add(text: string): void {
    if (this.matched !== undefined) return;
    this.#finished += text;
    this.#untestedLength += text.length;
  }

  /** Tests what was added, followed by `open`: text that may still change. */
  async test(open: string, signal?: AbortSignal): Promise<void> {
    const text = this.#finished + open;
    if (this.matched !== undefined || text === "" || text === this.#tested) return;
    const overlapStart =
      this.#finished.length > OVERLAP ? this.#finished.indexOf("\n", this.#finished.length - OVERLAP) : -1;
    this.#finished = this.#finished.slice(overlapStart + 1);
    this.#untestedLength = 0;
    this.#tested = this.#finished + open;
    this.matched = (await this.#pattern.match([text], signal))[0]?.[1];
  }
}
