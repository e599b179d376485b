import { createRequire } from "node:module";
import { GlobalFonts } from "@napi-rs/canvas";

const require = createRequire(import.meta.url);

/** Each file is a family of its own: given two weights under one name, the rasteriser always takes the last. */
type Family = readonly [name: string, file: string];

const REGULAR: Family = ["fira", "firacode/distr/ttf/FiraCode-Regular.ttf"];
const BOLD: Family = ["firabold", "firacode/distr/ttf/FiraCode-Bold.ttf"];
const SYMBOLS: Family[] = [
  ["mono", "dejavu-fonts-ttf/ttf/DejaVuSansMono.ttf"],
  ["symbols", "dejavu-fonts-ttf/ttf/DejaVuSans.ttf"],
];
const EMOJI: Family = ["emoji", "twemoji-colr-font/twemoji.woff2"];
/** Coarse, but it has nearly every character of the Basic Multilingual Plane. */
const LAST_RESORT: Family = ["unifont", "@fontsource/unifont/files/unifont-latin-400-normal.woff2"];
/** Each comes in about a hundred slices, of which a screen needs few. The first also has kana and traditional forms. */
const EAST_ASIAN = ["noto-sans-sc", "noto-sans-kr"];

const loaded = new Set<string>();
const choices = new Map<string, string>();
let slices: Map<number, Family[]> | undefined;

export function isEmoji(text: string): boolean {
  return /^\p{Emoji_Presentation}(?!\ufe0e)|^\p{Emoji}[\ufe0f\p{Emoji_Modifier}]/u.test(text);
}

/** The CSS font families to try for a character, in order. Loads those that are new. */
export function familiesFor(text: string, bold: boolean): string {
  const main = bold ? BOLD : REGULAR;
  const families = choices.get(main[0] + text) ?? choose(text, main).map(load).join(",");
  choices.set(main[0] + text, families);
  return families;
}

function choose(text: string, main: Family): Family[] {
  if (/^[ -\u017f]+$/.test(text)) return [main];
  if (isEmoji(text)) return [EMOJI, ...SYMBOLS, LAST_RESORT];
  slices ??= indexSlices();
  return [main, ...SYMBOLS, ...(slices.get(text.codePointAt(0) ?? 0) ?? []), LAST_RESORT, EMOJI];
}

function load([name, file]: Family): string {
  if (loaded.has(name)) return name;
  if (!GlobalFonts.registerFromPath(require.resolve(file), name)) throw new Error(`The font ${file} is damaged`);
  loaded.add(name);
  return name;
}

function indexSlices(): Map<number, Family[]> {
  const index = new Map<number, Family[]>();
  for (const font of EAST_ASIAN) {
    const ranges = require(`@fontsource-variable/${font}/unicode.json`) as Record<string, string>;
    for (const [key, list] of Object.entries(ranges)) {
      const name = `${font}-${key.replace(/[[\]]/g, "")}`;
      const slice: Family = [name, `@fontsource-variable/${font}/files/${name}-wght-normal.woff2`];
      for (const [, first = "", last = first] of list.matchAll(/U\+(\w+)(?:-(\w+))?/g)) {
        for (let code = Number.parseInt(first, 16); code <= Number.parseInt(last, 16); code++) {
          index.set(code, [...(index.get(code) ?? []), slice]);
        }
      }
    }
  }
  return index;
}
