import type { IBufferCell, IBufferLine } from "@xterm/headless";

/** The private mode that turns each kind of mouse tracking on. */
export const MOUSE_MODES = { x10: 9, vt200: 1000, drag: 1002, any: 1003 };

/** Output that draws a line's cells from `left` up to `right` on a blank row. It starts and ends in the plain style. */
export function paintLine(line: IBufferLine | undefined, left: number, right: number, { trim = true } = {}): string {
  const cell = line?.getCell(left);
  let text = "";
  let style = "";
  for (let col = left; cell && col < right && line?.getCell(col, cell); col++) {
    if (cell.getWidth() === 0 && col > left) continue;
    const next = styleOf(cell);
    if (next !== style) text += `\x1b[0${next}m`;
    style = next;
    text += (col + cell.getWidth() <= right && cell.getChars()) || " ";
  }
  return style !== "" ? `${text}\x1b[m` : trim ? text.trimEnd() : text;
}

/** The cell's SGR parameters, each after a semicolon. */
export function styleOf(cell: IBufferCell): string {
  if (cell.isAttributeDefault()) return "";
  return (
    (cell.isBold() ? ";1" : "") +
    (cell.isDim() ? ";2" : "") +
    (cell.isItalic() ? ";3" : "") +
    (cell.isUnderline() ? ";4" : "") +
    (cell.isInverse() ? ";7" : "") +
    (cell.isInvisible() ? ";8" : "") +
    (cell.isStrikethrough() ? ";9" : "") +
    (cell.isOverline() ? ";53" : "") +
    (cell.isFgDefault() ? "" : colour(30, cell.getFgColor(), cell.isFgRGB())) +
    (cell.isBgDefault() ? "" : colour(40, cell.getBgColor(), cell.isBgRGB()))
  );
}

function colour(base: 30 | 40, value: number, isRgb: boolean): string {
  if (isRgb) return `;${base + 8};2;${value >> 16};${(value >> 8) & 0xff};${value & 0xff}`;
  if (value >= 16) return `;${base + 8};5;${value}`;
  return `;${value < 8 ? base + value : base + 60 + (value - 8)}`;
}
