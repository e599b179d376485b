import { KIB, LIMITS } from "../../protocol/limits.ts";
import type { Budgeted } from "./budget.ts";
import { bytes } from "./passage.ts";

/** Short lines are joined into texts of about this length, which take far less memory. */
const PIECE_LENGTH = 64 * KIB;

/** Stands in for a `Budget` if the caller has set none. Gives all of the output, or none if it is too large. */
export class Whole {
  #pieces: string[] = [];
  #bytes = 0;
  #lines: string[] = [];
  #linesLength = 0;

  add(text: string): void {
    if (this.#bytes > LIMITS.stepOutputBytes) return;
    this.#lines.push(text);
    this.#linesLength += text.length;
    if (this.#linesLength >= PIECE_LENGTH) this.#join();
  }

  finish(): Budgeted {
    this.#join();
    return { output: this.#pieces.join(""), omittedLines: 0, truncated: this.#bytes > LIMITS.stepOutputBytes };
  }

  #join(): void {
    const piece = this.#lines.join("");
    [this.#lines, this.#linesLength] = [[], 0];
    this.#bytes += bytes(piece);
    if (this.#bytes > LIMITS.stepOutputBytes) this.#pieces = [];
    else this.#pieces.push(piece);
  }
}
