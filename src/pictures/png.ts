import { createCanvas, GlobalFonts, Path2D, type SKRSContext2D } from "@napi-rs/canvas";
import type { Grid } from "../pty/screen/grid.ts";
import { BACKGROUND, css } from "./colours.ts";
import { eastAsianFonts, FONTS, type Font, isEmoji } from "./fonts.ts";
import { type Box, type Glyph, layOut } from "./layout.ts";
import { CELL, FONT_SIZE, pictureSize, WIDE_FONT_SIZE } from "./metrics.ts";
import type { Shape } from "./shape.ts";

export function drawPng(grid: Grid, scale: number): Buffer {
  const { width, height } = pictureSize(grid);
  const canvas = createCanvas(width * scale, height * scale);
  const painter = new Painter(canvas.getContext("2d"), scale);
  painter.box({ x: 0, y: 0, width, height, colour: BACKGROUND });
  // Paint all backgrounds first, or they would cut off glyphs that reach down from the row above.
  for (const { grounds } of layOut(grid)) for (const ground of grounds) painter.box(ground);
  for (const { y, glyphs, rules } of layOut(grid)) {
    for (const [index, glyph] of glyphs.entries()) {
      if (glyph.shape) painter.shape(glyph, glyph.shape, y);
      else if (glyph.text.trim() !== "") painter.text(glyph, y, (glyphs[index + 1]?.text ?? " ") === " ");
    }
    for (const rule of rules) painter.box(rule);
  }
  return canvas.toBuffer("image/png");
}

class Painter {
  readonly #context: SKRSContext2D;
  readonly #scale: number;
  readonly #paths = new Map<Shape, Path2D>();
  readonly #widths = new Map<string, number>();
  readonly #loaded = new Set<Font>();
  #font = "";

  constructor(context: SKRSContext2D, scale: number) {
    this.#context = context;
    this.#scale = scale;
    context.scale(scale, scale);
  }

  box({ x, y, width, height, colour }: Box): void {
    this.#context.fillStyle = css(colour);
    this.#context.fillRect(x, y, width, height);
  }

  shape({ x, colour }: Glyph, shape: Shape, y: number): void {
    const [context, scale] = [this.#context, this.#scale];
    const path = this.#paths.get(shape) ?? new Path2D(shape.path);
    this.#paths.set(shape, path);
    context.setTransform(scale, 0, 0, scale, x * scale, y * scale);
    context[shape.paint === "stroke" ? "strokeStyle" : "fillStyle"] = css(colour);
    if (shape.paint === "stroke") context.stroke(path);
    else context.fill(path);
    context.setTransform(scale, 0, 0, scale, 0, 0);
  }

  /** Centres a character in its cells. If it is too wide, it spreads over a following blank, or else is narrowed. */
  text({ text, x, width, colour, bold, italic }: Glyph, y: number, isBeforeBlank: boolean): void {
    const context = this.#context;
    const weight = isEmoji(text) ? "" : `${italic ? "italic " : ""}${bold ? "bold " : ""}`;
    const families = fontsFor(text, bold).map((font) => this.#load(font));
    const font = `${weight}${width > CELL.width ? WIDE_FONT_SIZE : FONT_SIZE}px ${families.join()}`;
    if (font !== this.#font) context.font = font;
    this.#font = font;
    const natural = this.#widths.get(font + text) ?? context.measureText(text).width;
    this.#widths.set(font + text, natural);
    const room = width + (isBeforeBlank ? CELL.width : 0.5);
    context.fillStyle = css(colour);
    context.fillText(
      text,
      x + Math.max(0, (Math.min(width, 2 * CELL.width) - natural) / 2),
      y + CELL.baseline,
      natural > room ? room : undefined,
    );
  }

  /** Registers each file as its own family: given two weights under one name, the rasteriser uses only one. */
  #load(font: Font): string {
    if (!this.#loaded.has(font) && !GlobalFonts.registerFromPath(font.path, font.name)) {
      throw new Error(`the font ${font.path} is damaged`);
    }
    this.#loaded.add(font);
    return `"${font.name}"`;
  }
}

/** The fonts to try, in order. Plain text loads no more than it needs. */
function fontsFor(text: string, bold: boolean): Font[] {
  const main = bold ? FONTS.bold : FONTS.regular;
  if (/^[ -\u017f]+$/.test(text)) return [main];
  if (isEmoji(text)) return [FONTS.emoji, FONTS.moreSymbols, FONTS.lastResort];
  return [main, FONTS.symbols, FONTS.moreSymbols, ...eastAsianFonts(text), FONTS.lastResort, FONTS.emoji];
}
