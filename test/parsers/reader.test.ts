import { execFileSync } from "node:child_process";
import fc from "fast-check";
import { expect, test } from "vitest";
import { OutputReader, plainText } from "../../src/pty/reader/output-reader.ts";
import { Utf8Aligner } from "../../src/pty/utf8.ts";
import { Budget } from "../../src/sessions/steps/budget.ts";
import { ROOT } from "../support/tagent.ts";
import { cuts, FUZZ, split, terminalOutput } from "./splitting.ts";

const SIZE = { rows: 5, cols: 20 };

test.each([
  ["colours and links", "\x1b[1;31mred\x1b[m \x1b]8;;http://x\x1b\\link\x1b]8;;\x07", "red link"],
  ["a progress bar", "10%\r50%\r100%\r\ndone", "100%\ndone"],
  ["a shorter frame that erases", "downloading\r\x1b[Kok", "ok"],
  ["a shorter frame that does not", "downloading\rok", "okwnloading"],
  ["a bar wider than the screen", `${"a".repeat(30)}\r${"b".repeat(30)}`, "b".repeat(30)],
  ["a spinner", "work |\b/\b-\bdone", "work done"],
  ["bars on several lines", "a 1%\r\nb 1%\r\n\x1b[2Aa 9%\r\nb 9%\r\n", "a 9%\nb 9%\n"],
  [
    "a redraw over a wrapped line",
    `keep\r\n${"x".repeat(30)}\r\n\x1b[2K\x1b[1A\x1b[2K\x1b[1A\x1b[2K\x1b[Gnew\r\n`,
    "keep\nnew\n",
  ],
  ["wide characters drawn over", "漢字x\rab", "ab字x"],
  ["a file with CRLF", "a\r\r\nb\r\r\n", "a\nb\n"],
  ["the alternate screen", "before\r\n\x1b[?1049h\x1b[Hhidden\x1b[?1049lafter", "before\nafter"],
  ["a status bar at the bottom", "one\r\n\x1b7\x1b[5;0fProgress\x1b8two", "one\ntwo"],
  ["frames after a clear", "kept\r\n\x1b[H\x1b[2Jold\r\n\x1b[H\x1b[2Jnew", "kept\nnew"],
  ["moves that stop at the margin", `a${"\x1b[999C".repeat(9)}b`, `a${" ".repeat(18)}b`],
  ["insertions that push text over the margin", `ab\b${"\x1b[9@".repeat(9)}`, "a".padEnd(20)],
  ["marks without end on one letter", `x\ra${"\u0301".repeat(99)}`, `a${"\u0301".repeat(63)}`],
  ["a title with no end", "\x1b]0;title\r\nnext", "\nnext"],
])("the reader handles %s", (_name, output, text) => {
  expect(plainText(Buffer.from(output), SIZE)).toBe(text);
});

test("plain text stays exact", () => {
  const line = fc.string({ unit: fc.constantFrom("a", " ", "\t", "漢", "😀", "e\u0301", "x".repeat(30)) });
  fc.assert(
    fc.property(fc.array(line), (lines) => plainText(Buffer.from(lines.join("\r\n")), SIZE) === lines.join("\n")),
    FUZZ,
  );
});

test("the reader gives the same lines however the bytes are split, and wherever it is cloned", () => {
  fc.assert(
    fc.property(terminalOutput, cuts, (output, sizes) => {
      const aligner = new Utf8Aligner();
      const lines: string[] = [];
      let reader = new OutputReader(SIZE);
      for (const chunk of split(Buffer.from(output), sizes)) {
        reader = reader.clone();
        reader.write(aligner.push(chunk), (text) => lines.push(text));
      }
      const text = [...lines, ...reader.openLines().map((line) => line.text)].join("\n");
      expect(text).toBe(plainText(Buffer.from(output), SIZE));
      expect(text).not.toMatch(/[\x1b\r\b]/);
    }),
    FUZZ,
  );
});

test("a budget is never exceeded, and what fits is untouched", () => {
  const line = fc.oneof(fc.string({ unit: "grapheme", maxLength: 30 }), fc.constantFrom("error: x", "é".repeat(900)));
  fc.assert(
    fc.property(
      fc.array(line, { maxLength: 200, size: "max" }),
      fc.integer({ min: 1, max: 9000 }),
      (lines, maxBytes) => {
        const budget = new Budget(maxBytes);
        for (const [index, text] of lines.entries()) budget.add(`${text}\n`, index + 1);
        const { output, truncated } = budget.finish();
        const whole = lines.map((text) => `${text}\n`).join("");
        expect(Buffer.byteLength(output)).toBeLessThanOrEqual(maxBytes);
        expect(truncated).toBe(Buffer.byteLength(whole) > maxBytes);
        if (!truncated) expect(output).toBe(whole);
        else if (maxBytes > 400)
          expect([output.includes("omitted"), output.slice(-3)]).toEqual([true, whole.slice(-3)]);
      },
    ),
    FUZZ,
  );
});

test("a large budget of short lines finds the error, and says exactly which lines it leaves out", () => {
  const lines = Array.from({ length: 900_000 }, (_, index) => (index === 400_000 ? "ERR!\n" : `${index % 1000}\n`));
  const budget = new Budget(2 ** 20);
  for (const [index, text] of lines.entries()) budget.add(text, index + 1);
  const { output, omittedLines } = budget.finish();
  const notice = /\[… omitted: --lines (\d+):(\d+) …\]\n/g;
  expect(output).toMatch(/:400000 …\]\nERR!\n\[… omitted: --lines 400002:/);
  expect(output.replace(notice, (_, from, to) => lines.slice(from - 1, to).join("")) === lines.join("")).toBe(true);
  expect(output.replace(notice, "").split("\n").length - 1).toBe(lines.length - omittedLines);
});

test("the largest budget takes a flood of the shortest lines in a small heap", () => {
  const script = `const budget = new (await import("${ROOT}/dist/sessions/steps/budget.js")).Budget(2 ** 26);
    for (let number = 1; number <= 5e6; number++) budget.add("y\\n", number);
    console.log(budget.finish().output.length);`;
  const flags = ["--max-old-space-size=64", "--input-type=module", "--eval", script];
  expect(execFileSync(process.execPath, flags, { encoding: "utf8" })).toBe("10000000\n");
});
