import { CELL } from "./metrics.ts";
import { rectangle, type Shape } from "./shape.ts";

/** Each character, then its arms up, right, down and left: 0 none, 1 light, 2 heavy, 3 double. */
const ARMS = `
  ─0101 ━0202 │1010 ┃2020 ┌0110 ┍0210 ┎0120 ┏0220 ┐0011 ┑0012 ┒0021 ┓0022 └1100 ┕1200 ┖2100 ┗2200
  ┘1001 ┙1002 ┚2001 ┛2002 ├1110 ┝1210 ┞2110 ┟1120 ┠2120 ┡2210 ┢1220 ┣2220 ┤1011 ┥1012 ┦2011 ┧1021
  ┨2021 ┩2012 ┪1022 ┫2022 ┬0111 ┭0112 ┮0211 ┯0212 ┰0121 ┱0122 ┲0221 ┳0222 ┴1101 ┵1102 ┶1201 ┷1202
  ┸2101 ┹2102 ┺2201 ┻2202 ┼1111 ┽1112 ┾1211 ┿1212 ╀2111 ╁1121 ╂2121 ╃2112 ╄2211 ╅1122 ╆1221 ╇2212
  ╈1222 ╉2122 ╊2221 ╋2222 ═0303 ║3030 ╒0310 ╓0130 ╔0330 ╕0013 ╖0031 ╗0033 ╘1300 ╙3100 ╚3300 ╛1003
  ╜3001 ╝3003 ╞1310 ╟3130 ╠3330 ╡1013 ╢3031 ╣3033 ╤0313 ╥0131 ╦0333 ╧1303 ╨3101 ╩3303 ╪1313 ╫3131
  ╬3333 ╴0001 ╵1000 ╶0100 ╷0010 ╸0002 ╹2000 ╺0200 ╻0020 ╼0201 ╽1020 ╾0102 ╿2010
`;
const DOUBLE = 3;
/** For each weight, how many pixels a line extends before and after the pixel on which a light line runs. */
const BEFORE = [0, 0, 1, 1];
const AFTER = [0, 0, 0, 1];
/** The lines with two, three and four dashes. In each string: light and heavy across, then light and heavy down. */
const DASHED = ["╌╍╎╏", "┄┅┆┇", "┈┉┊┋"];

const { width: W, height: H } = CELL;
const [X, Y] = [W / 2, H / 2];
const RADIUS = 3.5;

const STROKED: Record<string, string> = {
  "╭": arc(1, 1),
  "╮": arc(-1, 1),
  "╯": arc(-1, -1),
  "╰": arc(1, -1),
  "╱": `M0 ${H}L${W} 0`,
  "╲": `M0 0L${W} ${H}`,
  "╳": `M0 ${H}L${W} 0M0 0L${W} ${H}`,
};

/** The shape of a box drawing character, U+2500 to U+257F. */
export function boxShape(character: string): Shape {
  const stroked = STROKED[character];
  if (stroked) return { path: stroked, paint: "stroke" };
  const dashed = DASHED.findIndex((family) => family.includes(character));
  if (dashed >= 0) return { path: dashes(dashed + 2, DASHED[dashed]?.indexOf(character) ?? 0), paint: "pixels" };
  const at = ARMS.indexOf(character) + 1;
  const [up = 0, right = 0, down = 0, left = 0] = [...ARMS.slice(at, at + 4)].map(Number);
  const across = [...arm(left, right, up, down, -1), ...arm(right, left, up, down, 1)];
  const along = [...arm(up, down, left, right, -1), ...arm(down, up, left, right, 1)];
  const paths = [
    ...across.map((bar) => rectangle(...place(bar, X, W, Y))),
    ...along.map((bar) => {
      const [y, x, height, width] = place(bar, Y, H, X);
      return rectangle(x, y, width, height);
    }),
  ];
  return { path: paths.join(""), paint: "pixels" };
}

/** A line from the cell's edge to `overshoot` pixels past its centre, lying `offset` pixels to the side. */
interface Bar {
  direction: -1 | 1;
  overshoot: number;
  offset: number;
  thickness: number;
}

/** One arm, which ends where it meets the arms on its two sides. */
function arm(weight: number, opposite: number, before: number, after: number, direction: -1 | 1): Bar[] {
  if (weight === 0) return [];
  const reach = (direction === 1 ? BEFORE : AFTER)[Math.max(before, after)] ?? 0;
  if (weight === DOUBLE) {
    const rail = (offset: number, side: number): Bar => {
      return { direction, offset, thickness: 1, overshoot: side === DOUBLE ? -1 : reach };
    };
    return [rail(-1, before), rail(1, after)];
  }
  const endsAtRail = before === DOUBLE && after === DOUBLE && opposite === 0;
  return [{ direction, offset: 1 - weight, thickness: weight, overshoot: endsAtRail ? -1 : reach }];
}

/** A bar's start along and across its line, its length and its thickness. */
function place(bar: Bar, centre: number, extent: number, side: number): [number, number, number, number] {
  const [start, end] = bar.direction === 1 ? [centre - bar.overshoot, extent] : [0, centre + 1 + bar.overshoot];
  return [start, side + bar.offset, end - start, bar.thickness];
}

function dashes(count: number, variant: number): string {
  const [thickness, isUpright] = [1 + (variant % 2), variant >= 2];
  const extent = isUpright ? H : W;
  const edge = (dash: number): number => Math.round((dash * extent) / count);
  return Array.from({ length: count }, (_, dash) => {
    const length = edge(dash + 1) - edge(dash);
    return isUpright
      ? rectangle(X + 1 - thickness, edge(dash) + 1, thickness, length - 2)
      : rectangle(edge(dash), Y + 1 - thickness, length - 1, thickness);
  }).join("");
}

function arc(right: number, down: number): string {
  const [x, y] = [X + 0.5, Y + 0.5];
  const curve = `A${RADIUS} ${RADIUS} 0 0 ${right === down ? 1 : 0} ${x + right * RADIUS} ${y}`;
  return `M${x} ${down > 0 ? H : 0}V${y + down * RADIUS}${curve}H${right > 0 ? W : 0}`;
}
