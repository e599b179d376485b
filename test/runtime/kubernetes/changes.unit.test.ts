import { expect, test } from "vitest";
import { showsNoWork } from "../../../src/runtime/kubernetes/changes.ts";

const file = (path: string) => `2027-01-05 10:00:00.000000000 +0000|regular file|${path}`;
const directory = (path: string) => `2027-01-05 10:00:00.000000000 +0000|directory|${path}`;
const MARK = file("/mark");

test.each([
  ["only the mark", [MARK], true],
  ["a shell's cache in any home", [MARK, directory("/srv/me"), file("/srv/me/.zcompdump")], true],
  ["a temporary file that has gone", [MARK, directory("/tmp")], true],
  ["no mark, as without stat or awk", [], false],
  ["an error", [MARK, "find: 'stat' terminated by signal 9"], false],
  ["a deleted file", [MARK, directory("/etc")], false],
  ["a new file", [MARK, directory("/tmp"), file("/tmp/note")], false],
  ["a name with a line break", [MARK, file("/tmp/.tagent-"), "note"], false],
  ["a list that was cut short", [MARK, ...Array(99).fill(file("/tmp/.tagent-1"))], false],
])("a search that finds %s", (_what, lines, isUntouched) => {
  expect(showsNoWork(lines.map((line) => `${line}\n`).join(""), "/mark", "/srv/me")).toBe(isUntouched);
});
