import type { StepReply } from "../protocol/replies.ts";
import type { Step } from "./step.ts";
import { findCue } from "./verdict/cues.ts";

/** How long a program with only an old question on its screen gets to go on with what it has begun to print. */
const OLD_QUESTION_MS = 2000;

/**
 * For `wait --new`: whether the command has printed something that no step has returned. Only text counts. An echo, a
 * blank line, a cleared screen or a redraw of the same text does not.
 */
export class News {
  readonly #step: Step;
  /** The full screen that the caller knows. */
  #rows: readonly string[] | undefined;
  #cameAt: number | undefined;

  constructor(step: Step) {
    this.#step = step;
    this.#rows = step.session.briefing.now.stepRows;
  }

  /** Call this after the step has caught up. */
  async hasCome(): Promise<boolean> {
    if (this.#cameAt === undefined && (this.#unreturnedText().trim() !== "" || (await this.#hasScreenChanged())))
      this.#cameAt = performance.now();
    return this.#cameAt !== undefined;
  }

  /** Whether a program that seems to ask may only be pausing, below a question that it had asked before the news. */
  mayBeOld(evidence: StepReply["evidence"]): boolean {
    const { screen, quietMs } = this.#step.session.terminal;
    // A monitor, or a prompt with a log above it, is never quiet for long. So there the time counts from the first news.
    const sinceNewsMs = performance.now() - (this.#cameAt ?? 0);
    const waitedMs = evidence === "kernel" || screen.isAlternate ? Math.max(quietMs, sinceNewsMs) : quietMs;
    if (waitedMs >= OLD_QUESTION_MS) return false;
    if (screen.isAlternate) return true;
    const [frame, text] = [screen.frame(), this.#unreturnedText()];
    const ifNew = (line: string): string => (text.includes(line.trim()) ? line : "");
    const cue = findCue({
      ...frame,
      lines: frame.lines.map(ifNew),
      beforeCursor: ifNew(frame.beforeCursor),
      takesPastes: false,
    });
    return cue === "none" || cue !== findCue(frame);
  }

  /** Leaves out what has scrolled off the screen. */
  #unreturnedText(): string {
    let unreturned = "";
    this.#step.reading?.transcript.peek((text) => {
      unreturned += text;
    });
    return unreturned;
  }

  async #hasScreenChanged(): Promise<boolean> {
    const { reading, session } = this.#step;
    if (!reading?.transcript.isFullscreen) return false;
    await session.terminal.screen.settled();
    const rows = session.terminal.screen.rows({ marked: true }).map((row) => row.trimEnd());
    const known = this.#rows ?? rows;
    this.#rows = known;
    return rows.some((row, index) => row !== "" && row !== known[index]);
  }
}
