import fc from "fast-check";
import { expect, test } from "vitest";
import { hunksOf } from "../../src/files/compare/hunks.ts";

const compare = (original: string[], revised: string[], ignoreWhitespace = false) =>
  hunksOf({ original, revised, ignoreWhitespace });
const numbers = (count: number) => Array.from({ length: count }, (_, index) => String(index + 1));

test("the hunks turn the original into the revised text", () => {
  const text = fc.array(fc.constantFrom(..."aaaabbcdef"), { maxLength: 40 });
  const holds = fc.property(text, text, (original, revised) => {
    const result = [...original];
    for (const { header, lines } of compare(original, revised).reverse()) {
      const [start, count] = (/-(\d+),(\d+)/.exec(header) ?? []).slice(1).map(Number);
      const without = (type: string) => lines.filter((line) => line.type !== type).map((line) => line.content);
      expect(result.splice(count ? start - 1 : start, count, ...without("removed"))).toEqual(without("added"));
      for (const { newNumber, content } of lines) if (newNumber) expect(revised[newNumber - 1]).toBe(content);
    }
    expect(result).toEqual(revised);
  });
  fc.assert(holds, { seed: 1, numRuns: 300 });
});

test("changes that are more than six lines apart get a hunk each", () => {
  const headers = (...changed: string[]) =>
    compare(
      numbers(20),
      numbers(20).map((line) => (changed.includes(line) ? "x" : line)),
    ).map(({ header }) => header);
  expect(headers("5", "12")).toEqual(["@@ -2,14 +2,14 @@"]);
  expect(headers("5", "13")).toEqual(["@@ -2,7 +2,7 @@", "@@ -10,7 +10,7 @@"]);
  expect(compare([], ["a"])[0].header).toBe("@@ -0,0 +1,1 @@");
});

test("marks the changed words, and can ignore whitespace", () => {
  const [{ lines }] = compare(["a  b", "le café noir"], ["a b", "le thé noir"], true);
  expect(lines[0]).toMatchObject({ type: "context", content: "a  b", revisedContent: "a b" });
  const marked = lines.map(({ segments }) => segments.map((it) => (it.changed ? `[${it.text}]` : it.text)).join(""));
  expect(marked).toEqual(["a  b", "le [café] noir", "le [thé] noir"]);
});
