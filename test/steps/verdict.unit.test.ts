import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { judge } from "../../src/steps/verdict/verdict.ts";

// Facts recorded from real programs, by `npm run accuracy -- --record <file>`. Whether each program truly wanted input
// comes from that run's scripts, and is model-labelled.
const cases = readFileSync(new URL("recorded-facts.jsonl", import.meta.url), "utf8")
  .trim()
  .split("\n")
  .map((line) => JSON.parse(line));
const questions = cases.filter(({ wantsInput }) => wantsInput);

test.each(questions)("$from is a question, with evidence $evidence", ({ facts, evidence }) => {
  expect(judge(facts)).toBe(evidence);
  expect(evidence).toBeDefined();
});

test.each(cases.filter(({ wantsInput }) => !wantsInput))(
  "$from is no question, or at most a guess",
  ({ facts, evidence }) => {
    expect(judge(facts)).toBe(evidence);
    expect(evidence).not.toBe("kernel");
  },
);

test("none of them is a question if no thread reads", () => {
  for (const { facts } of questions) expect(judge({ ...facts, job: { wait: "none" } })).toBeUndefined();
});

test("none of them is certain behind a relay, or with no word from the kernel", () => {
  for (const { facts } of questions) {
    const relayed = { ...facts, modes: { rawOutput: true }, sockets: { connection: "awaited" } };
    expect([judge(relayed), judge({ ...facts, job: { wait: "unknown" } })]).not.toContain("kernel");
  }
});
