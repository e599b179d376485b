import type { Size } from "../protocol/terminal.ts";

/** At this size a character of Fira Code is exactly one cell, so every edge falls on a whole pixel. */
export const FONT_SIZE = 13;
/** East Asian characters and emoji are square, and fill two cells better at this size. */
export const WIDE_FONT_SIZE = 14;
export const CELL = { width: 8, height: 16, baseline: 12 };
/** The border on every side of the screen, in pixels. */
export const MARGIN = 8;

export function pictureSize({ rows, cols }: Size): { width: number; height: number } {
  return { width: cols * CELL.width + 2 * MARGIN, height: rows * CELL.height + 2 * MARGIN };
}
