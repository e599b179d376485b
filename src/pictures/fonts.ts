import { createRequire } from "node:module";

const require = createRequire(import.meta.url);

/** A font file in one of the installed packages. */
export interface Font {
  name: string;
  path: string;
}

export const FONTS = {
  regular: font("Fira Regular", "firacode/distr/ttf/FiraCode-Regular.ttf"),
  bold: font("Fira Heavy", "firacode/distr/ttf/FiraCode-Bold.ttf"),
  /** A variable font, with both weights in a fifth of the size. */
  variable: font("Fira Code", "firacode/distr/woff2/FiraCode-VF.woff2"),
  symbols: font("DejaVu Sans Mono", "dejavu-fonts-ttf/ttf/DejaVuSansMono.ttf"),
  moreSymbols: font("DejaVu Sans", "dejavu-fonts-ttf/ttf/DejaVuSans.ttf"),
  emoji: font("Twemoji", "twemoji-colr-font/twemoji.woff2"),
  /** Coarse, but it has nearly every character of the Basic Multilingual Plane. */
  lastResort: font("Unifont", "@fontsource/unifont/files/unifont-latin-400-normal.woff2"),
};

/** Each font comes in about a hundred slices, and a screen needs few. The first also has kana and traditional forms. */
const EAST_ASIAN = ["noto-sans-sc", "noto-sans-kr"];

let slices: Map<number, Font[]> | undefined;

export function isEmoji(text: string): boolean {
  return /^\p{Emoji_Presentation}(?!\ufe0e)|^\p{Emoji}[\ufe0f\p{Emoji_Modifier}]/u.test(text);
}

/** The slices of the East Asian fonts that list this character. */
export function eastAsianFonts(text: string): Font[] {
  slices ??= indexSlices();
  return slices.get(text.codePointAt(0) ?? 0) ?? [];
}

function font(name: string, file: string): Font {
  return { name, path: require.resolve(file) };
}

function indexSlices(): Map<number, Font[]> {
  const index = new Map<number, Font[]>();
  for (const family of EAST_ASIAN) {
    const ranges = require(`@fontsource-variable/${family}/unicode.json`) as Record<string, string>;
    for (const [key, list] of Object.entries(ranges)) {
      const name = `${family}-${key.replace(/[[\]]/g, "")}`;
      const slice = font(name, `@fontsource-variable/${family}/files/${name}-wght-normal.woff2`);
      for (const [, first = "", last = first] of list.matchAll(/U\+(\w+)(?:-(\w+))?/g)) {
        for (let code = Number.parseInt(first, 16); code <= Number.parseInt(last, 16); code++) {
          index.set(code, [...(index.get(code) ?? []), slice]);
        }
      }
    }
  }
  return index;
}
