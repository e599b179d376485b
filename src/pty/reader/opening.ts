/** A line editor that has printed more than this is past its prompt. */
const MAX_LENGTH = 2000;

/** Where a line editor began to draw, and all the text and line ends that it has printed since. */
export interface Opening {
  /** The id of the line, and the text that already stood on it. */
  readonly id: number;
  readonly earlier: string;
  text: string;
  /** False while only an erasure suggests that a prompt begins here. */
  readonly isCertain: boolean;
}

/**
 * Follows the start of a line editor's prompt. Editors turn bracketed paste on for each line that they read. Most do
 * that just before they draw the prompt. The others first erase the screen below the cursor, draw, and then turn it on.
 */
export class OpeningTracker {
  current: Opening | undefined;
  /** How often pastes have been turned on. */
  #count = 0;
  #takesPastes = false;

  /** Identifies the line that the editor is reading. Undefined while pastes are off. */
  get turn(): number | undefined {
    return this.#takesPastes ? this.#count : undefined;
  }

  clone(): OpeningTracker {
    const copy = new OpeningTracker();
    copy.current = this.current && { ...this.current };
    copy.#count = this.#count;
    copy.#takesPastes = this.#takesPastes;
    return copy;
  }

  add(text: string): void {
    const { current } = this;
    if (!current) return;
    if (current.text.length + text.length <= MAX_LENGTH) current.text += text;
    else this.current = undefined;
  }

  erasedBelow(line: { id: number; text: string }): void {
    if (!this.#takesPastes && line.text === "") this.current = { id: line.id, earlier: "", text: "", isCertain: false };
  }

  setPasteMode(on: boolean, line: { id: number; text: string }): void {
    const drawn = line.text !== "" && this.current?.isCertain === false ? this.current : undefined;
    this.current = on ? { id: line.id, earlier: line.text, text: "", ...drawn, isCertain: true } : undefined;
    if (on) this.#count++;
    this.#takesPastes = on;
  }
}
