import { LIMITS } from "../../protocol/limits.ts";
import { checkLimit } from "../file-error.ts";

type CharacterTest = (character: string) => boolean;

/** A set, whose first member may be `]`, or else any one character. */
const TOKEN = /\[(?:!|(?!!)).[^\]]*\]|./gsu;
const RANGE = /(.)(?:-(.))?/gsu;

/**
 * A test for any of these globs: `*` (which also matches `/`), `?`, `[set]` and `[!set]`.
 * Each place in a glob is one bit, and all advance at once, so a text is read once whatever the globs.
 */
export function wildcard(globs: readonly string[]): (text: string) => boolean {
  checkLimit("The length of the globs", globs.join(" ").length, LIMITS.patternLength);
  const steps: [place: bigint, CharacterTest][] = [];
  let [starts, stars, ends, place] = [0n, 0n, 0n, 1n];
  for (const glob of globs) {
    starts |= place;
    for (const token of glob.match(TOKEN) ?? []) {
      if (token === "*") {
        stars |= place;
      } else {
        steps.push([place, testOf(token)]);
        place <<= 1n;
      }
    }
    ends |= place;
    place <<= 1n;
  }
  const known = new Map<string, bigint>();
  const placesTaking = (character: string): bigint => {
    const places = known.get(character) ?? steps.reduce((all, [bit, test]) => (test(character) ? all | bit : all), 0n);
    known.set(character, places);
    return places;
  };
  return (text) => {
    let reached = starts;
    for (const character of text) {
      reached = ((reached & placesTaking(character)) << 1n) | (reached & stars);
      if (reached === 0n) break;
    }
    return (reached & ends) !== 0n;
  };
}

function testOf(token: string): CharacterTest {
  if (token === "?") return () => true;
  if (token === "[" || !token.startsWith("[")) return (character) => character === token;
  const negated = token[1] === "!";
  const members = token.slice(negated ? 2 : 1, -1).matchAll(RANGE);
  const ranges = [...members].map(([, low = "", high = low]) => [codeOf(low), codeOf(high)] as const);
  return (character) => ranges.some(([low, high]) => codeOf(character) >= low && codeOf(character) <= high) !== negated;
}

function codeOf(character: string): number {
  return character.codePointAt(0) ?? 0;
}
