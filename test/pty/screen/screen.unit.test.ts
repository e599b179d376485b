import fc from "fast-check";
import { expect, test } from "vitest";
import { createEmulator } from "../../../src/pty/screen/emulator.ts";
import { Feed } from "../../../src/pty/screen/feed.ts";
import { FUZZ, split, terminalOutput } from "../../support/splitting.ts";

const SIZE = { rows: 6, cols: 20 };

/** Every cell of the screen and the scrollback, with its colours, and the cursor. */
function contentOf({ buffer: { active } }) {
  const rows = Array.from({ length: active.length }, (_, row) => active.getLine(row));
  const cells = rows.map((line) => Array.from({ length: SIZE.cols }, (_, col) => line.getCell(col)));
  const styles = cells.map((row) => row.map((cell) => [cell.getFgColor(), cell.getBgColor(), cell.isBold()]).join());
  return [active.cursorX, active.cursorY, ...rows.map((line, row) => line.translateToString() + styles[row])].join(
    "\n",
  );
}

test("skipping the lines of a flood leaves just what parsing them would", async () => {
  const line = fc.string({
    unit: fc.constantFrom("text ", "漢", "\t", "\r", "\x1b[1m", "\x1b[0m", "\x1b[42m", "\x1b[K"),
    maxLength: 6,
  });
  const flood = fc
    .tuple(line, fc.array(line, { minLength: 1, maxLength: 4 }))
    .map(([once, lines]) =>
      Array.from(
        { length: 6000 },
        (_, index) => `${index === 3000 ? once : ""}${index} of a flood ${lines[index % lines.length]}\r\n`,
      ).join(""),
    );
  let skippedBytes = 0;
  await fc.assert(
    fc.asyncProperty(terminalOutput, flood, terminalOutput, async (before, lines, after) => {
      const bytes = Buffer.from(before + lines + after);
      const [whole, fed] = [createEmulator(SIZE, () => {}), createEmulator(SIZE, () => {})];
      const write = fed.write.bind(fed);
      skippedBytes += bytes.length;
      fed.write = (data, done) => {
        skippedBytes -= data.length;
        write(data, done);
      };
      const feed = new Feed(fed, { pause() {}, resume() {} });
      for (const chunk of split(bytes, [4095])) feed.write(chunk);
      await Promise.all([feed.settled(), new Promise((done) => whole.write(bytes, done))]);
      return contentOf(fed) === contentOf(whole);
    }),
    { ...FUZZ, numRuns: FUZZ.numRuns / 16 },
  );
  expect(skippedBytes).toBeGreaterThan(100_000);
});
