import { readFileSync } from "node:fs";
import type { Grid } from "../pty/screen/grid.ts";
import { BACKGROUND, css } from "./colours.ts";
import { eastAsianFonts, FONTS, type Font, isEmoji } from "./fonts.ts";
import { type Box, type Glyph, layOut } from "./layout.ts";
import { CELL, FONT_SIZE, pictureSize, WIDE_FONT_SIZE } from "./metrics.ts";
import type { Shape } from "./shape.ts";

const FONT_NOTICE =
  "Fonts under the SIL Open Font License 1.1: Fira Code by its project's authors, Noto Sans by Google and Adobe, " +
  "and Twemoji, whose artwork is by Twitter and contributors under CC BY 4.0.";
/** The blocks of Chinese, Japanese and Korean, with their punctuation and their wide and narrow forms. */
const EAST_ASIAN = /^[\u2e80-\ud7a3\uf900-\ufaff\ufe30-\ufe4f\uff00-\uffef\u{20000}-\u{3ffff}]/u;
const TEXT_STYLE = [
  `font:${FONT_SIZE}px "Fira Code","DejaVu Sans Mono",Menlo,Consolas,monospace`,
  "font-variant-ligatures:none",
  "text-rendering:geometricPrecision",
  "white-space:pre",
  "unicode-bidi:bidi-override",
].join(";");
const PAINT: Record<Shape["paint"], string> = {
  pixels: 'fill="currentColor" shape-rendering="crispEdges"',
  fill: 'fill="currentColor"',
  stroke: 'fill="none" stroke="currentColor"',
};

/** A picture that needs no other file. Each row is one `<text>`, so it can be searched, selected and copied. */
export function drawSvg(grid: Grid, scale: number): Buffer {
  const { width, height } = pictureSize(grid);
  const shapeIds = new Map<Shape, string>();
  const fonts = new Set([FONTS.variable]);
  const [grounds, marks]: [string[], string[]] = [[], []];
  for (const row of layOut(grid)) {
    grounds.push(row.grounds.map(rect).join(""));
    for (const { shape, text, x, colour } of row.glyphs) {
      for (const font of extraFonts(text)) fonts.add(font);
      if (!shape) continue;
      // A shape's id comes from its character, so that several pictures on one page agree on what each id means.
      shapeIds.set(shape, `u${text.charCodeAt(0).toString(16)}`);
      marks.push(`<use href="#${shapeIds.get(shape)}" x="${x}" y="${row.y}" color="${css(colour)}"/>`);
    }
    if (row.glyphs.length > 0) {
      marks.push(
        `<text y="${row.y + CELL.baseline}" xml:space="preserve">${runs(row.glyphs).map(span).join("")}</text>`,
      );
    }
    marks.push(...row.rules.map(rect));
  }
  const shapes = [...shapeIds].map(([{ path, paint }, id]) => `<path id="${id}" d="${path}" ${PAINT[paint]}/>`);
  const lines = [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width * scale}" height="${height * scale}" viewBox="0 0 ${width} ${height}">`,
    `<style>text{${TEXT_STYLE}}rect{shape-rendering:crispEdges}</style>`,
    `<defs>${shapes.join("")}</defs>`,
    rect({ x: 0, y: 0, width, height, colour: BACKGROUND }),
    ...grounds.filter(Boolean),
    ...marks,
    `<!-- ${FONT_NOTICE} -->`,
    ...[...fonts].map(fontFace),
    "</svg>\n",
  ];
  return Buffer.from(lines.join("\n"));
}

/**
 * Joins neighbours that look alike. Any character that may come from one of the viewer's fonts stands alone, since
 * its width there would move the rest of the row.
 */
function runs(glyphs: readonly Glyph[]): Glyph[] {
  const joined: Glyph[] = [];
  let open: Glyph | undefined;
  for (const glyph of glyphs) {
    const isPlain = /^[ -~]+$/.test(glyph.text);
    if (open && (open.shape ? glyph.shape : isPlain && (glyph.text === " " || looksAlike(open, glyph)))) {
      open.text += glyph.text;
      open.width += glyph.width;
    } else {
      joined.push({ ...glyph });
      open = isPlain || glyph.shape ? joined.at(-1) : undefined;
    }
  }
  return joined;
}

function looksAlike(one: Glyph, other: Glyph): boolean {
  return one.colour === other.colour && one.bold === other.bold && one.italic === other.italic;
}

function span({ text, x, width, colour, bold, italic, shape }: Glyph): string {
  const families = extraFonts(text).map(({ name }) => name);
  const attributes = [
    `x="${x}"`,
    // A drawn shape covers this cell. The character is there, invisible, so that it can be copied.
    shape ? 'fill-opacity="0"' : `fill="${css(colour)}"`,
    families.length > 0 && `font-family="${families.join()},sans-serif" font-size="${WIDE_FONT_SIZE}"`,
    bold && 'font-weight="bold"',
    italic && 'font-style="italic"',
    // Keeps the columns in a viewer that ignores the embedded font.
    /^[ -~]{2,}$/.test(text) && `textLength="${width}"`,
  ];
  const escaped = text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
  return `<tspan ${attributes.filter(Boolean).join(" ")}>${escaped}</tspan>`;
}

function rect({ x, y, width, height, colour }: Box): string {
  return `<rect x="${x}" y="${y}" width="${width}" height="${height}" fill="${css(colour)}"/>`;
}

/** The fonts that a character needs beside Fira Code. Rarer scripts and symbols are left to the viewer's fonts. */
function extraFonts(text: string): Font[] {
  if (isEmoji(text)) return [FONTS.emoji];
  return EAST_ASIAN.test(text) ? eastAsianFonts(text) : [];
}

function fontFace({ name, path }: Font): string {
  const source = `url(data:font/woff2;base64,${readFileSync(path, "base64")})`;
  return `<style>@font-face{font-family:"${name}";font-weight:300 700;src:${source}}</style>`;
}
