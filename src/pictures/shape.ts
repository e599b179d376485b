/** A character that is drawn as a path, since a font's glyph would leave seams between cells. */
export interface Shape {
  /** SVG path data, from the cell's top left corner. */
  path: string;
  /** `pixels` is a fill whose edges must stay sharp at any zoom. A stroke is one pixel wide. */
  paint: "pixels" | "fill" | "stroke";
  /** The share of the foreground colour that shows. Default: all of it. */
  strength?: number;
}

export function rectangle(x: number, y: number, width: number, height: number): string {
  return `M${x} ${y}h${width}v${height}h${-width}z`;
}
