import { areNeighbours, type Passage } from "./passage.ts";

/** A line repeats if it differs only in its numbers from one of this many lines above it. */
const PERIOD = 4;
/** A run of repeating lines counts from `least` lines on, and `kept` lines stay at each of its ends. */
const RUN = { least: 40, kept: 10 };

/** A `flood` is a run that reaches into the middle of the output, which was too long to remember. */
export type Repetition = "some" | "flood";

/** For each passage, whether it lies inside a run of lines that differ only in their numbers. */
export function findRepetition(passages: readonly Passage[]): (Repetition | undefined)[] {
  const shapes = passages.map(({ text }) => text.replace(/(?:(?<![ \t])[ \t]+)?\d+/g, "0"));
  const found: (Repetition | undefined)[] = passages.map(() => undefined);
  const followsGap = (at: number): boolean =>
    at > 0 && at < passages.length && !areNeighbours(passages[at - 1], passages[at]);
  const repeats = (at: number): boolean =>
    passages[at]?.lines === 1 && shapes.slice(Math.max(0, at - PERIOD), at).includes(shapes[at] ?? "");
  for (let start = 0, end = 1; start < passages.length; start = end++) {
    while (repeats(end) && !followsGap(end)) end++;
    if (end - start < RUN.least) continue;
    const [isOpenBefore, isOpenAfter] = [followsGap(start), followsGap(end)];
    const kind = isOpenBefore || isOpenAfter ? "flood" : "some";
    found.fill(kind, isOpenBefore ? start : start + RUN.kept, isOpenAfter ? end : end - RUN.kept);
  }
  return found;
}
