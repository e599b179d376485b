// The process that draws one picture: it takes an order as a message, and writes the file to stdout.
import { messageOf } from "../protocol/errors.ts";
import type { PictureFormat } from "../protocol/terminal.ts";
import type { Grid } from "../pty/screen/grid.ts";

export interface Order {
  grid: Grid;
  format: PictureFormat;
  scale: number;
}

async function draw({ grid, format, scale }: Order): Promise<Buffer> {
  if (format === "svg") return (await import("./svg.ts")).drawSvg(grid, scale);
  return (await import("./png.ts")).drawPng(grid, scale);
}

process.once("message", (order: Order) => {
  draw(order).then(
    (picture) => process.stdout.write(picture),
    (error: unknown) => {
      process.stderr.write(messageOf(error));
      process.exitCode = 1;
    },
  );
});
