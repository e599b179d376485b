// The process that draws one picture: it takes an order from stdin, and writes the file to stdout.
import { buffer } from "node:stream/consumers";
import { deserialize } from "node:v8";
import { messageOf } from "../protocol/errors.ts";
import type { PictureFormat } from "../protocol/terminal.ts";
import type { Grid } from "../pty/screen/grid.ts";

export interface Order {
  grid: Grid;
  format: PictureFormat;
  scale: number;
}

try {
  const { grid, format, scale }: Order = deserialize(await buffer(process.stdin));
  const draw = format === "svg" ? (await import("./svg.ts")).drawSvg : (await import("./png.ts")).drawPng;
  process.stdout.write(draw(grid, scale));
} catch (error) {
  process.stderr.write(messageOf(error));
  process.exitCode = 1;
}
