import { type Grid, STYLE } from "../pty/screen/grid.ts";
import { BACKGROUND, blend, coloursOf } from "./colours.ts";
import { shapeOf } from "./drawn-characters.ts";
import { CELL, MARGIN } from "./metrics.ts";
import type { Shape } from "./shape.ts";

/** Where each kind of line runs, from the top of the cell. */
const RULES = [
  { style: STYLE.overline, offset: 0 },
  { style: STYLE.strike, offset: 8 },
  { style: STYLE.underline, offset: 14 },
];

/** An emoji of several parts: a flag, a skin tone or a joined one. The emulator gives each part its own cells. */
const JOINED_EMOJI =
  /^(?:\p{Regional_Indicator}{2}|\p{Extended_Pictographic}.*(?:\p{Emoji_Modifier}|\u200d\p{Extended_Pictographic})[\ufe0f\u200d]*)$/u;

/** A program can pile any number of combining marks on one cell. */
const MAX_CELL_LENGTH = 32;

export interface Box {
  x: number;
  y: number;
  width: number;
  height: number;
  colour: number;
}

/** One character in its place. A blank cell holds a space. */
export interface Glyph {
  text: string;
  x: number;
  width: number;
  colour: number;
  bold: boolean;
  italic: boolean;
  shape: Shape | undefined;
}

/** What to paint for one row, in this order. PNG and SVG both paint from it, so they show the same. */
export interface Row {
  y: number;
  grounds: Box[];
  glyphs: Glyph[];
  rules: Box[];
}

export function* layOut(grid: Grid): Generator<Row> {
  for (let row = 0; row < grid.rows; row++) yield layOutRow(grid, row);
}

function layOutRow(grid: Grid, row: number): Row {
  const y = MARGIN + row * CELL.height;
  const grounds: Box[] = [];
  const glyphs: Glyph[] = [];
  const rules = RULES.map((rule) => ({ ...rule, boxes: [] as Box[] }));
  for (let col = 0; col < grid.cols; ) {
    const index = row * grid.cols + col;
    const style = grid.style[index] ?? 0;
    const cells = style & STYLE.wide && col + 1 < grid.cols ? 2 : 1;
    const { ink, ground } = coloursOf(grid, index, grid.cursor === index || grid.cursor === index + cells - 1);
    const [x, width] = [MARGIN + col * CELL.width, cells * CELL.width];
    if (ground !== BACKGROUND) extend(grounds, { x, y, width, height: CELL.height, colour: ground });
    for (const rule of rules) {
      if (style & rule.style) extend(rule.boxes, { x, y: y + rule.offset, width, height: 1, colour: ink });
    }
    const text = printable(grid.text[index] || " ".repeat(cells));
    const shape = shapeOf(text);
    const colour = shape?.strength ? blend(ink, ground, shape.strength) : ink;
    join(glyphs, { text, x, width, colour, bold: (style & STYLE.bold) > 0, italic: (style & STYLE.italic) > 0, shape });
    col += cells;
  }
  glyphs.length = glyphs.findLastIndex(({ text }) => text !== " ") + 1;
  return { y, grounds, glyphs, rules: rules.flatMap(({ boxes }) => boxes) };
}

function extend(boxes: Box[], box: Box): void {
  const last = boxes.at(-1);
  if (last?.colour === box.colour && last.x + last.width === box.x) last.width += box.width;
  else boxes.push(box);
}

function join(glyphs: Glyph[], glyph: Glyph): void {
  const last = glyphs.at(-1);
  if (last && glyph.text > "\u2000" && JOINED_EMOJI.test(last.text + glyph.text)) {
    last.text += glyph.text;
    last.width += glyph.width;
  } else glyphs.push(glyph);
}

/** Removes characters that XML cannot hold, and those that would reorder the row, which a terminal does not do. */
function printable(text: string): string {
  return text
    .slice(0, MAX_CELL_LENGTH)
    .replace(/[\p{Cc}\p{Cs}\ufffe\uffff]/gu, "\ufffd")
    .replace(/\p{Bidi_Control}/gu, "");
}
