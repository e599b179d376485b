import type { Terminal as Emulator } from "@xterm/headless";

/** The part of the screen in which a program's present question would stand, as plain data. */
export interface Frame {
  isAlternate: boolean;
  isCursorHidden: boolean;
  /** Whether bracketed paste is on. A program turns it on when it takes text. */
  takesPastes: boolean;
  /** Whether the program has moved the cursor along its row to where it is. A line editor does so, and a `print` does not. */
  isCursorPlaced?: boolean;
  /** The frame's lines down to the cursor or the last text, with wrapped rows joined. */
  lines: string[];
  /** The index of the cursor's line, and what stands on that line before the cursor. */
  cursorLine: number;
  beforeCursor: string;
  /** The indexes of the lines that begin with a highlight. */
  highlighted: number[];
  /** Where the first line is, counted from the start of the session, so that scrolling does not change it. */
  top: number;
}

/** Reads the rows from `firstRow` on. `highlights` are cells of the screen. */
export function readLines(
  emulator: Emulator,
  firstRow: number,
  highlights: readonly { row: number; col: number }[],
): Pick<Frame, "lines" | "cursorLine" | "beforeCursor" | "highlighted"> {
  const buffer = emulator.buffer.active;
  const frame = { lines: [] as string[], cursorLine: 0, beforeCursor: "", highlighted: [] as number[] };
  for (let row = firstRow; row < emulator.rows; row++) {
    const line = buffer.getLine(buffer.baseY + row);
    if (!line) break;
    const start = line.isWrapped ? (frame.lines.pop() ?? "") : "";
    const index = frame.lines.push(start + line.translateToString(false)) - 1;
    if (row === buffer.cursorY) {
      frame.cursorLine = index;
      frame.beforeCursor = start + line.translateToString(false, 0, buffer.cursorX);
    }
    const first = highlights.find((highlight) => highlight.row === row);
    if (first && !/\p{L}/u.test(line.translateToString(false, 0, first.col))) frame.highlighted.push(index);
  }
  const lines = frame.lines.map((line) => line.trimEnd());
  return { ...frame, lines: lines.slice(0, Math.max(frame.cursorLine, lines.findLastIndex(Boolean)) + 1) };
}
