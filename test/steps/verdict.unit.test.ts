import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { judge, RULES } from "../../src/steps/verdict/rules.ts";

// Facts recorded from real programs, by `npm run accuracy -- --record <file>`. Whether each program wanted input is
// model-labelled: it comes from that run's scripts, and not from the judge.
const cases = readFileSync(new URL("recorded-facts.jsonl", import.meta.url), "utf8")
  .trim()
  .split("\n")
  .map((line) => JSON.parse(line));
const questions = cases.filter(({ wantsInput }) => wantsInput);
const others = cases.filter(({ wantsInput }) => !wantsInput);

/** This look came just after a spinner's tick. The judge finds that question only at a later look. */
const FOUND_LATER = ["ora 2 (host)"];

test.each(questions)("$from is a question", ({ from, facts }) => {
  const { name, says } = judge(facts);
  expect(says === "no" ? name : "asks").toBe(FOUND_LATER.includes(from) ? "not at rest yet" : "asks");
});

test.each(others)("$from is no question", ({ facts }) => {
  expect(judge(facts)).toMatchObject({ says: "no" });
});

test("no wording makes a program certain to wait, unless it is certain with any other", () => {
  const long = 60_000;
  const since = { activity: long, notReading: long, woken: long, newLine: long, computing: long };
  for (const { from, facts } of cases) {
    const isCertain = ["Working...", "Pushing (main) ", "Name: ", "Go on? [y/N] ", ">>> "].map((text) => {
      const frame = { ...facts.frame, lines: [text.trimEnd()], cursorLine: 0, beforeCursor: text, highlighted: [] };
      return judge({ ...facts, since, frame }).says === "kernel";
    });
    expect(new Set(isCertain).size, from).toBe(1);
  }
});

test("nothing is certain behind a relay, or with no word from the kernel", () => {
  for (const { facts } of cases) {
    const relayed = { ...facts, modes: { rawOutput: true }, sockets: { connection: "awaited" } };
    expect([judge(relayed).says, judge({ ...facts, job: { wait: "unknown" } }).says]).not.toContain("kernel");
  }
});

test.each([
  ["a prompt in any wording that has come back", ["db(8) ready "], { answeredPrompt: "db(7) ready" }, false, "quiet"],
  ["the same text, seen for the first time", ["db(8) ready "], {}, false, "no"],
  ["a command in a framed pane", ["│~$ make", "│", "└──", "help"], { shellPrompt: "│~$ " }, true, "no"],
  ["the next prompt in that pane", ["│~$ make", "│~$ ", "└──", "help"], { shellPrompt: "│~$ " }, true, "quiet"],
  ["a full screen that is loading", ["Welcome", "Loading plugins..."], {}, true, "no"],
])("behind a relay, %s", (_, lines, input, isAlternate, says) => {
  const cursorLine = Math.min(1, lines.length - 1);
  const facts = {
    job: { wait: "poll" },
    sockets: { connection: "awaited" },
    modes: { rawOutput: true, canonical: false },
    frame: { isAlternate, lines, cursorLine, beforeCursor: lines[cursorLine], highlighted: [] },
    since: { activity: 1000, notReading: 1000 },
    input: { isAnswered: true, ...input },
  };
  expect(judge(facts).says).toBe(says);
});

test("each rule has a name of its own", () => {
  expect(new Set(RULES.map(({ name }) => name)).size).toBe(RULES.length);
});
