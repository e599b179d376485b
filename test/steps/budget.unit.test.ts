import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { LIMITS } from "../../src/protocol/limits.ts";
import { Budget } from "../../src/steps/text/budget.ts";
import { FUZZ } from "../support/splitting.ts";
import { ROOT } from "../support/tagent.ts";

const NOTICE = /^\[… omitted: --lines (\d+):(\d+) …\]\n/gm;
const bytes = (text: string) => Buffer.byteLength(text);
const linesOf = (text: string) => text.split(/(?<=\n)/);
const times = (count: number, line: (at: number) => string) =>
  Array.from({ length: count }, (_, at) => line(at + 1)).join("");
/** A word for each number, so that lines differ in more than their digits. */
const word = (at: number) => [...String(at)].map((digit) => "abcdefghij"[digit]).join("");

function cut(text: string, maxBytes: number = LIMITS.readerBytes) {
  const budget = new Budget(maxBytes);
  for (const [index, line] of linesOf(text).entries()) budget.add(line, index + 1);
  return budget.finish();
}

test("a budget is never exceeded, what fits is untouched, and each notice stands for more than itself", () => {
  const common = fc.constantFrom("error: x", "  at y", "FAILED", "", "7", "é".repeat(900));
  const line = fc.oneof(fc.string({ unit: "grapheme", maxLength: 30 }), common, common);
  const lines = fc.array(line, { minLength: 1, maxLength: 300, size: "max" });
  fc.assert(
    fc.property(lines, fc.integer({ min: 1, max: 9000 }), (texts, maxBytes) => {
      const whole = `${texts.join("\n")}\n`;
      const { output, truncated, omittedLines } = cut(whole, maxBytes);
      expect(bytes(output)).toBeLessThanOrEqual(maxBytes);
      expect(truncated).toBe(bytes(whole) > maxBytes);
      if (!truncated) expect(output).toBe(whole);
      if (!truncated || maxBytes < 600) return;
      expect([output.includes("omitted"), output.slice(-3)]).toEqual([true, whole.slice(-3)]);
      const notices = [...output.matchAll(NOTICE)];
      const omitted = notices.map(([, from, to]) => linesOf(whole).slice(from - 1, Number(to)));
      expect(omitted.flat()).toHaveLength(omittedLines);
      for (const [at, [notice]] of notices.entries())
        expect(bytes(omitted[at].join(""))).toBeGreaterThan(bytes(notice));
    }),
    FUZZ,
  );
});

test.each([
  ["varied lines, just over it", times(1500, (at) => `compiling module ${word(at)}\n`)],
  ["varied lines, far over it", times(90_000, (at) => `compiling module ${word(at)}\n`)],
  ["a table of numbers", times(3000, (at) => `${at},${at * 7},${at % 13}\n`)],
  ["lines of 5 KB", times(30, (at) => `${word(at).repeat(5000).slice(0, 5000)}\n`)],
  ["one line", "x".repeat(90_000)],
  ["lines between two floods", times(40_000, (at) => `${at}\n`) + times(3000, (at) => `unit ${word(at)} is done\n`)],
])("the budget is used up by %s", (_name, text) => {
  const { output, truncated } = cut(text);
  expect([truncated, bytes(output) > LIMITS.readerBytes - 600]).toEqual([true, true]);
});

test("a flood of lines that differ in their numbers alone is cut to its ends and its errors", () => {
  const flood = (errorAt?: number) =>
    cut(times(50_000, (at) => (at === errorAt ? "error: no space left\n" : `${at % 2 ? "get" : "put"} ${at}\n`)))
      .output;
  expect(flood()).toMatch(/^get 1\n.*omitted: --lines \d+:\d+.*put 50000\n$/s);
  expect(flood().length).toBeLessThan(500);
  for (const errorAt of [100, 25_000, 49_500, 50_000]) {
    expect(flood(errorAt)).toContain(`get ${errorAt - 1}\nerror: no space left\n`);
  }
  expect(flood(25_000).length).toBeLessThan(1000);
});

test("repetition is cut before any other line is", () => {
  const varied = times(700, (at) => `linking ${word(at)}\n`);
  const { output } = cut(varied + times(2000, (at) => `downloaded ${at} of 2000\n`) + varied);
  expect([output.startsWith(varied), output.endsWith(varied)]).toEqual([true, true]);
});

const FAILURES = {
  pytest: (name) =>
    `_____ test_${name} _____\n\n    def test_${name}():\n${times(60, (at) => `        step_${word(at)} = prepare(${at})\n`)}>       assert total(cart) == 3\nE       KeyError: '${name}'\n\ncart.py:4: KeyError\n`,
  node: (name) =>
    `  ● ${name}\n\n    TypeError: ${name} is not a function\n${times(40, (at) => `      at ${word(at)} (src/${name}.js:${at}:3)\n`)}\n`,
  python: (name) =>
    `ERROR: test_${name}\nTraceback (most recent call last):\n${times(30, (at) => `  File "${word(at)}.py", line ${at}\n    go()\n`)}KeyError: '${name}'\n`,
};

test.each(Object.entries(FAILURES).flatMap((entry) => [0, 1000, 9000].map((before) => [...entry, before])))(
  "of many failures in the style of %s, the first stays whole, and so does the summary (%#)",
  (_style, failure, before) => {
    const progress = times(before, (at) => `test_${word(at)} ${at % 50 ? "PASSED" : "FAILED"}\n`);
    const reports = times(90, (at) => failure(word(at)));
    const summary = `${times(90, (at) => `FAILED test_${word(at)}\n`)}90 failed, 900 passed\n`;
    const { output } = cut(`${progress}===== FAILURES =====\n${reports}${summary}`);
    expect([output.includes(failure(word(1))), output.endsWith(summary)]).toEqual([true, true]);
  },
);

test("a later error is quoted with the indented lines under it", () => {
  const filler = times(9000, (at) => `step ${word(at)}\n`);
  const traceback = 'Traceback (most recent call last):\n  File "x.py", line 3\n    go()\nKeyError: 1\n';
  const { output } = cut(`${filler}error: the first\n${filler}${traceback}${filler}`);
  expect(output).toContain(`:18001 …]\n${traceback}[… omitted: --lines 18006:`);
});

test.each(["src/protocol", "src/sessions", "src/runtime/kubernetes", "test/policy", "shell"])(
  "of the source code in %s, no stray line is picked",
  (folder) => {
    const files = readdirSync(join(ROOT, folder), { withFileTypes: true }).filter((entry) => entry.isFile());
    const source = files.map(({ name }) => readFileSync(join(ROOT, folder, name), "utf8")).join("");
    const [start, end, ...more] = cut(source, 6000).output.split(/^\[… omitted.*\n/m);
    expect([source.startsWith(start), source.endsWith(end), more]).toEqual([true, true, []]);
  },
);

test("a large budget of short lines finds the error, and says exactly which lines it leaves out", () => {
  const whole = times(1_500_000, (at) => (at === 700_000 ? "ERR!\n" : `${at % 1000}\n`));
  const lines = linesOf(whole);
  const { output, omittedLines } = cut(whole, 2 ** 20);
  expect(output.includes("\n999\nERR!\n1\n")).toBe(true);
  expect(output.replace(NOTICE, (_, from, to) => lines.slice(from - 1, to).join("")) === whole).toBe(true);
  expect(output.replace(NOTICE, "").split("\n").length - 1).toBe(lines.length - omittedLines);
});

test.each([
  ["the largest budget", "budget.js", "Budget(2 ** 26)"],
  ["no budget", "whole.js", "Whole()"],
])("%s takes a flood of the shortest lines in a small heap", (_name, file, maker) => {
  const script = `const budget = new (await import("${ROOT}/dist/steps/text/${file}")).${maker};
    for (let number = 1; number <= 5e6; number++) budget.add("y\\n", number);
    console.log(budget.finish().output.length);`;
  const flags = ["--max-old-space-size=64", "--input-type=module", "--eval", script];
  expect(execFileSync(process.execPath, flags, { encoding: "utf8" })).toBe("10000000\n");
});
