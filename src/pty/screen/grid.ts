import type { Terminal as Emulator, IBufferCell } from "@xterm/headless";

/** The bits of a cell's style. */
export const STYLE = {
  bold: 1,
  dim: 2,
  italic: 4,
  underline: 8,
  strike: 16,
  overline: 32,
  inverse: 64,
  /** The character also covers the next cell. */
  wide: 128,
} as const;

/** A colour is `DEFAULT_COLOUR`, an index into the 256 colours, or `TRUE_COLOUR` plus 0xRRGGBB. */
export const DEFAULT_COLOUR = -1;
export const TRUE_COLOUR = 0x1000000;

/** A copy of the visible cells, row after row. Flat arrays keep half a million cells small and quick to pass on. */
export interface Grid {
  rows: number;
  cols: number;
  /** Each cell's text. Empty for a blank or invisible cell, so that hidden text is never copied out. */
  text: string[];
  foreground: Int32Array;
  background: Int32Array;
  style: Uint8Array;
  /** The index of the cursor's cell, unless it is hidden. */
  cursor: number | undefined;
}

export function readGrid(emulator: Emulator, cursor: { x: number; y: number } | undefined): Grid {
  const { rows, cols } = emulator;
  const grid: Grid = {
    rows,
    cols,
    text: new Array<string>(rows * cols).fill(""),
    foreground: new Int32Array(rows * cols).fill(DEFAULT_COLOUR),
    background: new Int32Array(rows * cols).fill(DEFAULT_COLOUR),
    style: new Uint8Array(rows * cols),
    cursor: cursor && cursor.y * cols + cursor.x,
  };
  const buffer = emulator.buffer.active;
  const cell = buffer.getNullCell();
  for (let row = 0; row < rows; row++) {
    const line = buffer.getLine(buffer.baseY + row);
    for (let col = 0; col < cols && line?.getCell(col, cell); col++) {
      const index = row * cols + col;
      if (!cell.isInvisible()) grid.text[index] = cell.getChars();
      if (!cell.isFgDefault()) grid.foreground[index] = cell.getFgColor() + (cell.isFgRGB() ? TRUE_COLOUR : 0);
      if (!cell.isBgDefault()) grid.background[index] = cell.getBgColor() + (cell.isBgRGB() ? TRUE_COLOUR : 0);
      grid.style[index] = styleOf(cell);
    }
  }
  return grid;
}

function styleOf(cell: IBufferCell): number {
  return (
    (cell.isBold() && STYLE.bold) |
    (cell.isDim() && STYLE.dim) |
    (cell.isItalic() && STYLE.italic) |
    (cell.isUnderline() && STYLE.underline) |
    (cell.isStrikethrough() && STYLE.strike) |
    (cell.isOverline() && STYLE.overline) |
    (cell.isInverse() && STYLE.inverse) |
    (cell.getWidth() === 2 ? STYLE.wide : 0)
  );
}
