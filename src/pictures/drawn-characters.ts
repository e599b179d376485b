import { boxShape } from "./box-drawing.ts";
import { CELL } from "./metrics.ts";
import { rectangle, type Shape } from "./shape.ts";

const { width: W, height: H } = CELL;

/** U+2596 to U+259F, as bits: 1 upper left, 2 upper right, 4 lower left, 8 lower right. */
const QUADRANTS = [4, 8, 1, 13, 9, 7, 11, 2, 6, 14];
/** The column and row of the dot for each bit of a Braille pattern. */
const DOT_COLUMNS = [0, 0, 0, 1, 1, 1, 0, 1];
const DOT_ROWS = [0, 1, 2, 0, 1, 2, 3, 3];
/** The Powerline separators from U+E0B0, each solid and then as a line: the line's path, and the path to close it. */
const POWERLINE = [
  [`M0 0L${W} ${H / 2}L0 ${H}`, "z"],
  [`M${W} 0L0 ${H / 2}L${W} ${H}`, "z"],
  [`M0 0A${W - 0.5} ${H / 2} 0 0 1 0 ${H}`, "z"],
  [`M${W} 0A${W - 0.5} ${H / 2} 0 0 0 ${W} ${H}`, "z"],
  [`M0 0L${W} ${H}`, "H0z"],
  [`M${W} 0L0 ${H}`, `H${W}z`],
  [`M${W} 0L0 ${H}`, "V0z"],
  [`M0 0L${W} ${H}`, "V0z"],
];

const shapes = new Map<string, Shape>();

/** The shape of a box drawing, block, Braille or Powerline character. */
export function shapeOf(text: string): Shape | undefined {
  if (!/^[\u2500-\u259f\u2801-\u28ff\ue0b0-\ue0bf]$/.test(text)) return undefined;
  const shape = shapes.get(text) ?? draw(text);
  shapes.set(text, shape);
  return shape;
}

function draw(character: string): Shape {
  const code = character.charCodeAt(0);
  if (code < 0x2580) return boxShape(character);
  if (code >= 0x2591 && code <= 0x2593)
    return { path: eighths(0, 0, 8, 8), paint: "pixels", strength: (code - 0x2590) / 4 };
  if (code < 0x25a0) return { path: block(code - 0x2580), paint: "pixels" };
  if (code < 0x2900) return { path: braille(code - 0x2800), paint: "fill" };
  const [line = "", closing = ""] = POWERLINE[(code - 0xe0b0) >> 1] ?? [];
  return code % 2 === 0 ? { path: line + closing, paint: "fill" } : { path: line, paint: "stroke" };
}

function block(index: number): string {
  if (index === 0) return eighths(0, 0, 8, 4);
  if (index <= 8) return eighths(0, 8 - index, 8, index);
  if (index < 16) return eighths(0, 0, 16 - index, 8);
  if (index === 16) return eighths(4, 0, 4, 8);
  if (index === 20) return eighths(0, 0, 8, 1);
  if (index === 21) return eighths(7, 0, 1, 8);
  const quadrants = setBits(QUADRANTS[index - 22] ?? 0);
  return quadrants.map((bit) => eighths((bit % 2) * 4, (bit >> 1) * 4, 4, 4)).join("");
}

function braille(pattern: number): string {
  const dot = (bit: number): string =>
    `M${0.75 + (DOT_COLUMNS[bit] ?? 0) * (W / 2)} ${2 + (DOT_ROWS[bit] ?? 0) * (H / 4)}a1.25 1.25 0 0 0 2.5 0a1.25 1.25 0 0 0-2.5 0z`;
  return setBits(pattern).map(dot).join("");
}

function eighths(x: number, y: number, width: number, height: number): string {
  return rectangle((x * W) / 8, (y * H) / 8, (width * W) / 8, (height * H) / 8);
}

function setBits(byte: number): number[] {
  return [0, 1, 2, 3, 4, 5, 6, 7].filter((bit) => byte & (1 << bit));
}
