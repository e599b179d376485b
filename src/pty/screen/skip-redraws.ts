// A progress display names a row, prints on it and erases the rest, thousands of times a second. In a flood of that,
// nearly every stroke is drawn over before anyone can look, so it is cut out before the emulator parses it.
//
// A stroke is a jump to a cell, and the ASCII text, styles and erasures that follow it within the row. Nothing in a run
// of strokes scrolls or wraps. So a stroke has no effect if a later one erases its row from the same column or further
// left. Only the first stroke at each cell always stays: it may cut a wide character, or part a row from the one above.

import { KIB } from "../../protocol/limits.ts";
import type { Size } from "../../protocol/terminal.ts";
import { lastingStyles, type Skip } from "./skip.ts";

/** A run under `minBytes` is not worth skipping. `maxBytes` bounds how long other sessions wait for the parser. */
const RUN = { startsWithin: 256, minBytes: 4 * KIB, maxBytes: 256 * KIB };
const JUMP = /\x1b\[\d*(?:;\d*)?H/;
const [ESC, BRACKET, SEMICOLON, JUMP_FINAL, ERASE_FINAL, STYLE_FINAL] = [0x1b, 0x5b, 0x3b, 0x48, 0x4b, 0x6d];

interface Stroke {
  start: number;
  row: number;
  /** The first column that the stroke changes. */
  column: number;
  erases: boolean;
  /** Whether the stroke erases from the left margin, which also unjoins its row from a wrapped row above. */
  erasesAll: boolean;
}

/** Cuts out the strokes that are drawn over. Undefined if no long run of strokes begins near the start of `bytes`. */
export function skipRedraws(bytes: string, size: Size): Skip | undefined {
  const start = bytes.slice(0, RUN.startsWithin).search(JUMP);
  if (start < 0) return undefined;
  const { strokes, end } = readStrokes(bytes, start, size);
  if (end - start < RUN.minBytes) return undefined;
  const stays = findLasting(strokes, size);
  let equivalent = bytes.slice(0, start);
  let copied = start;
  strokes.forEach((stroke, index) => {
    if (!stays[index]) return;
    const stop = strokes[index + 1]?.start ?? end;
    equivalent += lastingStyles(bytes.slice(copied, stroke.start)) + bytes.slice(stroke.start, stop);
    copied = stop;
  });
  return { equivalent, length: end };
}

function findLasting(strokes: readonly Stroke[], { rows, cols }: Size): Uint8Array {
  const stays = new Uint8Array(strokes.length);
  const erasedFrom = new Int32Array(rows).fill(cols);
  for (let index = strokes.length - 1; index >= 0; index--) {
    const { row, column, erases } = strokes[index] as Stroke;
    if (column >= (erasedFrom[row] as number)) continue;
    stays[index] = 1;
    if (erases) erasedFrom[row] = column;
  }
  const seen = new Uint8Array(rows * (cols + 1));
  strokes.forEach(({ row, column, erasesAll }, index) => {
    const cell = row * (cols + 1) + (erasesAll ? cols : column);
    if (!seen[cell]) stays[index] = seen[cell] = 1;
  });
  return stays;
}

/** Reads from the jump at `start` up to the first byte that is no part of a stroke. */
function readStrokes(bytes: string, start: number, { rows, cols }: Size): { strokes: Stroke[]; end: number } {
  const strokes: Stroke[] = [];
  const limit = Math.min(bytes.length, RUN.maxBytes);
  let stroke: Stroke | undefined;
  let column = 0;
  let at = start;
  while (at < limit) {
    let code = bytes.charCodeAt(at);
    if (code >= 0x20 && code < 0x7f && ++column < cols) {
      at++;
      continue;
    }
    if (code !== ESC || bytes.charCodeAt(at + 1) !== BRACKET) break;
    let first = 0;
    let second = 0;
    let separators = 0;
    let final = at + 2;
    for (; final < limit; final++) {
      code = bytes.charCodeAt(final);
      if (code === SEMICOLON) separators++;
      else if (code < 0x30 || code > 0x39) break;
      else if (separators === 0) first = 10 * first + code - 0x30;
      else second = 10 * second + code - 0x30;
    }
    if (code === JUMP_FINAL && separators < 2 && first <= rows && second < cols) {
      column = Math.max(second - 1, 0);
      stroke = { start: at, row: Math.max(first - 1, 0), column, erases: false, erasesAll: false };
      strokes.push(stroke);
    } else if (code === ERASE_FINAL && stroke && separators === 0 && (first === 0 || first === 2)) {
      stroke.erases = true;
      stroke.erasesAll ||= first === 2 || column === 0;
      if (stroke.erasesAll) stroke.column = 0;
    } else if (code !== STYLE_FINAL) break;
    at = final + 1;
  }
  return { strokes, end: at };
}
