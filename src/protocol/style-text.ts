import type { StyledSpan } from "./terminal.ts";

/** The lines that follow a screen whose styles were asked for. */
export function styleLines(styles: readonly StyledSpan[] | undefined): string[] {
  return styles ? ["[styles]", ...styles.map(styleLine)] : [];
}

function styleLine({ row, col, text, width: _width, ...style }: StyledSpan): string {
  const words = Object.entries(style).flatMap(([key, value]) =>
    value === true ? key : value ? `${key}=${value}` : [],
  );
  return `row ${row} col ${col}: ${JSON.stringify(text)} ${words.join(" ")}`;
}
