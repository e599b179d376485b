import { DEFAULT_COLOUR, type Grid, STYLE, TRUE_COLOUR } from "../pty/screen/grid.ts";

/** These match what the emulator reports to programs that ask, since those choose their own colours to suit. */
const FOREGROUND = 0xe5e5e5;
export const BACKGROUND = 0x000000;

const NAMED = [
  ...[0x000000, 0xcd3131, 0x0dbc79, 0xe5e510, 0x2472c8, 0xbc3fbc, 0x11a8cd, 0xe5e5e5],
  ...[0x666666, 0xf14c4c, 0x23d18b, 0xf5f543, 0x3b8eea, 0xd670d6, 0x29b8db, 0xffffff],
];
const DIM_STRENGTH = 0.6;

/** What a cell is painted with, each as 0xRRGGBB. */
export function coloursOf(grid: Grid, index: number, hasCursor: boolean): { ink: number; ground: number } {
  const style = grid.style[index] ?? 0;
  let foreground = grid.foreground[index] ?? DEFAULT_COLOUR;
  // Programs count on bold to brighten: htop writes its grey as bold black.
  if (style & STYLE.bold && foreground >= 0 && foreground < 8) foreground += 8;
  let ink = resolve(foreground, FOREGROUND);
  let ground = resolve(grid.background[index] ?? DEFAULT_COLOUR, BACKGROUND);
  if (style & STYLE.inverse) [ink, ground] = [ground, ink];
  if (hasCursor)
    return isLight(ground) ? { ink: FOREGROUND, ground: BACKGROUND } : { ink: BACKGROUND, ground: FOREGROUND };
  return { ink: style & STYLE.dim ? blend(ink, ground, DIM_STRENGTH) : ink, ground };
}

export function blend(ink: number, ground: number, strength: number): number {
  const channel = (shift: number): number =>
    Math.round(((ink >> shift) & 0xff) * strength + ((ground >> shift) & 0xff) * (1 - strength)) << shift;
  return channel(16) | channel(8) | channel(0);
}

export function css(colour: number): string {
  return `#${colour.toString(16).padStart(6, "0")}`;
}

function resolve(colour: number, byDefault: number): number {
  if (colour === DEFAULT_COLOUR) return byDefault;
  if (colour >= TRUE_COLOUR) return colour - TRUE_COLOUR;
  if (colour >= 232) return (8 + 10 * (colour - 232)) * 0x010101;
  const level = (step: number): number => {
    const digit = Math.floor((colour - 16) / step) % 6;
    return digit === 0 ? 0 : 55 + 40 * digit;
  };
  return NAMED[colour] ?? (level(36) << 16) | (level(6) << 8) | level(1);
}

function isLight(colour: number): boolean {
  return 0.3 * (colour >> 16) + 0.59 * ((colour >> 8) & 0xff) + 0.11 * (colour & 0xff) > 160;
}
