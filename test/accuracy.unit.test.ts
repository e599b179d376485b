import { expect, test } from "vitest";
import { judge } from "../accuracy/judge.js";
import { done, input, listening, NO_SELECTION, press, prints, run, running, send } from "../accuracy/moments.js";
import { casesOf } from "../accuracy/recording.js";
import { promptsOn } from "../accuracy/stray.js";

/** The prompts on a screen of one line, where `‸` stands for the cursor. */
const at = (line: string) => promptsOn({ screen: line.replace("‸", ""), cursor: { x: line.indexOf("‸"), y: 0 } });

/** Judges a step that goes from the prompt `db> ` to the prompt `more> `, each with a clock at its right. */
function faultOf(step: object, truth: object, reply: object): string | undefined {
  const prompts = { answered: at("db> ‸      12:00"), waiting: at("more> ‸      12:01") };
  return judge({ step, truth, reply: { state: "input", output: "", ...reply }, port: 8000, ...prompts })?.fault;
}

test.each([
  "6 * 7\n42",
  "db> 6 * 7\n42",
  "db> 6 * 7   12:00\n42",
  "db> *****\n42",
  "db>\n42",
  "42\nmore> ",
  "42\nmore>   12:01",
])("the output %j has stray text", (output) =>
  expect(faultOf(send("6 * 7"), input("42"), { output })).toBe("stray text"),
);

test("a prompt that a key has answered is stray, and so is a selection where there is none", () => {
  expect(faultOf(press("Ctrl+C"), input(), { output: "db> ^C" })).toBe("stray text");
  expect(faultOf(run("vim"), { ...input(), ...NO_SELECTION }, { highlights: [{ text: "def" }] })).toBe("stray text");
});

test.each([
  ["a summary", input(), "✔ Name · Ada"],
  ["a quotation in an error", input(), "Unknown name:\n  Ada"],
  ["a line that only begins like the prompt", input(), "db> is ready"],
  ["a result that the truth demands", input("Ada"), "Ada"],
  ["a line that the script allows", { ...input(), ...prints("db> Ada") }, "db> Ada"],
])("%s is not stray", (_, truth, output) => expect(faultOf(send("Ada"), truth, { output })).toBeUndefined());

test("`listening` is right only for an idle server, and only with its port", () => {
  const reply = { state: "running", evidence: "listening", ports: [8000] };
  expect(faultOf(run("serve"), listening(), reply)).toBeUndefined();
  expect(faultOf(run("serve"), listening(), { ...reply, ports: [9000] })).toBe("other");
  expect(faultOf(run("serve"), listening(), { ...reply, evidence: "timeout" })).toBe("other");
  expect(faultOf(run("serve"), running(), reply)).toBe("other");
  expect(faultOf(run("serve"), done(0), reply)).toBe("other");
});

test("a recording takes its labels from the script and the timeline, whatever the judge said", () => {
  const look = (at: number, line: string, evidence?: string) => ({
    at,
    evidence,
    facts: { frame: { lines: [line], cursorLine: 0 }, since: { activity: at, input: at }, input: {} },
  });
  const looks = [
    look(100, "Name:", "kernel"),
    look(900, "Name: Ada"),
    look(1200, "Saving:", "kernel"),
    look(1900, "Saving:", "kernel"),
    look(2100, "Publish?"),
    look(5100, "Publish?"),
  ];
  const result = {
    step: send("Ada"),
    truth: input("Publish?"),
    onTrack: true,
    asked: 0,
    pausedAt: 2200,
    ended: 5200,
    looks,
  };
  const lines = casesOf([{ name: "form", place: "host", results: [result] }])
    .trim()
    .split("\n");
  expect(lines.map((line: string) => JSON.parse(line))).toEqual([
    { from: "form 1 (host)", wantsInput: false, facts: looks[3]?.facts },
    { from: "form 1 (host)", wantsInput: true, facts: looks[5]?.facts },
  ]);
});
