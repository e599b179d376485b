import fc from "fast-check";
import { expect, test } from "vitest";
import { createEmulator } from "../../../src/pty/screen/emulator.ts";
import { Feed } from "../../../src/pty/screen/feed.ts";
import { skipRedraws } from "../../../src/pty/screen/skip-redraws.ts";
import { FUZZ, split, terminalOutput } from "../../support/splitting.ts";

const SIZE = { rows: 6, cols: 20 };

/** Every cell of the screen and the scrollback, with its colours, and the cursor. */
function contentOf({ buffer: { active } }) {
  const rows = Array.from({ length: active.length }, (_, row) => active.getLine(row));
  const cells = rows.map((line) => Array.from({ length: SIZE.cols }, (_, col) => line.getCell(col)));
  const styles = cells.map((row) => row.map((cell) => [cell.getFgColor(), cell.getBgColor(), cell.isBold()]).join());
  return [
    active.cursorX,
    active.cursorY,
    ...rows.map((line, row) => line.translateToString() + line.isWrapped + styles[row]),
  ].join("\n");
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
  await expectSameAsParsed(flood);
});

test("skipping the strokes that are drawn over leaves just what parsing them would", async () => {
  const ink = fc.constantFrom(
    "a",
    "text",
    "\x1b[1m",
    "\x1b[22m",
    "\x1b[m",
    "\x1b[42m",
    "\x1b[38;5;9m",
    "\x1b[K",
    "\x1b[2K",
  );
  const stroke = fc
    .tuple(fc.nat(SIZE.rows), fc.nat(7), fc.string({ unit: ink, maxLength: 3 }))
    .map(([row, column, rest]) => `\x1b[${row};${column}H${rest}`);
  const ground = fc.constantFrom(
    "",
    "\x1b[4h",
    "\x1b[2;4r\x1b[?6h",
    `\x1b[H${"漢".repeat(59)}`,
    `\x1b[Hx${"漢".repeat(50)}`,
  );
  const other = fc.constantFrom("\r\n", "漢", "\x1b[1K", "\x1b[9;30Hfar", "a text that is wider than a row", "\x1b[3b");
  const frame = fc.array(stroke, { minLength: 8, maxLength: 40 }).map((strokes) => strokes.join(""));
  const flood = fc
    .tuple(ground, frame, other, frame)
    .map(([before, first, between, last]) => before + first.repeat(300) + between + last.repeat(600));
  await expectSameAsParsed(flood, fc.constant(""));
});

async function expectSameAsParsed(flood: fc.Arbitrary<string>, ending = terminalOutput) {
  let skippedBytes = 0;
  await fc.assert(
    fc.asyncProperty(terminalOutput, flood, ending, async (before, lines, after) => {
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
}

test("a run of strokes and its equivalent draw the same over wide characters, and in insert mode", async () => {
  const ink = fc.constantFrom("a", "text", "\x1b[1m", "\x1b[m", "\x1b[41m", "\x1b[42m", "\x1b[K", "\x1b[2K");
  const stroke = fc
    .tuple(fc.nat(2), fc.nat(4), fc.string({ unit: ink, maxLength: 3 }))
    .map(([row, column, rest]) => `\x1b[${row};${column}H${rest}`);
  const draw = async (text: string) => {
    const emulator = createEmulator(SIZE, () => {});
    await new Promise<void>((done) => emulator.write(text, done));
    return contentOf(emulator);
  };
  await fc.assert(
    fc.asyncProperty(fc.constantFrom("", "x", "\x1b[4h"), fc.array(stroke), async (mode, strokes) => {
      const ground = mode + "漢".repeat(40);
      const run = strokes.join("") + "\x1b[6Hpadding\x1b[K".repeat(400);
      const { equivalent, length } = skipRedraws(run, SIZE);
      return length === run.length && (await draw(ground + equivalent)) === (await draw(ground + run));
    }),
    { ...FUZZ, numRuns: FUZZ.numRuns / 2 },
  );
});

test.each(["•", "𐀀", "é"])("%s is drawn wherever the parser's pieces are cut", async (character) => {
  for (let offset = 0; offset < 4; offset++) {
    const emulator = createEmulator(SIZE, () => {});
    const feed = new Feed(emulator, { pause() {}, resume() {} });
    const text = "x".repeat(offset) + character.repeat(3000);
    feed.write(Buffer.from(text));
    await feed.settled();
    const { active } = emulator.buffer;
    const rows = Array.from({ length: active.length }, (_, row) => active.getLine(row).translateToString(true));
    expect(rows.join("")).toBe(text);
  }
});
