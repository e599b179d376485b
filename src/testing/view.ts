// What the matchers read off a terminal's screen.
import { eastAsianWidth } from "get-east-asian-width";
import type { Terminal } from "../client/terminal.ts";
import type { CellStyle, StyledSpan } from "../protocol/terminal.ts";

export const SCREEN_HEADING = "The screen:";

export interface Cell {
  row: number;
  col: number;
}

/** The screen's text, without the invisible spaces at the end of each row. */
export async function readScreen(terminal: Terminal): Promise<string> {
  return trimRows((await terminal.screen()).screen);
}

export function trimRows(screen: string): string {
  return screen.replace(/ +$/gm, "").trimEnd();
}

export function withScreen(message: string, screen: string): string {
  const rows = screen.split("\n").map((text, row) => `${String(row).padStart(3)} │ ${text}`);
  return `${message}\n\n${SCREEN_HEADING}\n${rows.join("\n")}\n`;
}

/** For each occurrence of `text`, the cells of its characters. Spaces are skipped, since their style barely shows. */
export function findText(screen: string, text: string): Cell[][] {
  return screen.split("\n").flatMap((content, row) => {
    const places: Cell[][] = [];
    for (let at = content.indexOf(text); at >= 0 && text !== ""; at = content.indexOf(text, at + 1)) {
      const offsets = [...text.matchAll(/[^\s\p{M}]/gu)].map(({ index }) => at + index);
      places.push(offsets.map((offset) => ({ row, col: widthOf(content.slice(0, offset)) })));
    }
    return places;
  });
}

export function styleAt(spans: readonly StyledSpan[], { row, col }: Cell): CellStyle {
  const span = spans.find((span) => span.row === row && col >= span.col && col < span.col + span.width);
  const { row: _row, col: _col, width: _width, text: _text, ...style } = span ?? ({} as Partial<StyledSpan>);
  return style;
}

function widthOf(text: string): number {
  const characters = [...text.replace(/[\p{M}\p{Cf}]/gu, "")];
  return characters.reduce((sum, character) => sum + eastAsianWidth(character.codePointAt(0) ?? 0), 0);
}
