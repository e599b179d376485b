import { ATTRIBUTES, type CellStyle, COLOUR_NAMES, type StyledSpan } from "../../protocol/terminal.ts";
import { DEFAULT_COLOUR, type Grid, STYLE, TRUE_COLOUR } from "./grid.ts";

/** The attributes that show on a space. Its background shows too, but not its colour or weight. */
const SEEN_ON_SPACE = STYLE.underline | STYLE.strike | STYLE.overline | STYLE.inverse;

/** The runs of cells that share a style other than the default one. */
export function findSpans({ rows, cols, text, foreground, background, style }: Grid): StyledSpan[] {
  const bitsAt = (index: number): number => (style[index] ?? 0) & ~STYLE.wide;
  const isAlike = (one: number, other: number): boolean =>
    bitsAt(one) === bitsAt(other) && foreground[one] === foreground[other] && background[one] === background[other];
  const spans: StyledSpan[] = [];
  for (let row = 0; row < rows; row++) {
    for (let start = row * cols, end = start; start < (row + 1) * cols; start = end) {
      let content = "";
      for (; end < (row + 1) * cols && isAlike(start, end); end += (style[end] ?? 0) & STYLE.wide ? 2 : 1)
        content += text[end] || " ";
      const found: CellStyle = { fg: colourOf(foreground[start]), bg: colourOf(background[start]) };
      for (const name of ATTRIBUTES) if (bitsAt(start) & STYLE[name]) found[name] = true;
      const showsOnSpace = found.bg !== undefined || (bitsAt(start) & SEEN_ON_SPACE) !== 0;
      const showsOnText = found.fg !== undefined || bitsAt(start) !== 0;
      if (showsOnSpace || (showsOnText && content.trim() !== ""))
        spans.push({ row, col: start - row * cols, width: end - start, text: content, ...found });
    }
  }
  return spans;
}

function colourOf(colour = DEFAULT_COLOUR): CellStyle["fg"] {
  if (colour === DEFAULT_COLOUR) return undefined;
  if (colour >= TRUE_COLOUR) return `#${(colour - TRUE_COLOUR).toString(16).padStart(6, "0")}`;
  return colour < 16 ? `${colour < 8 ? "" : "bright-"}${COLOUR_NAMES[colour % 8]}` : colour;
}
