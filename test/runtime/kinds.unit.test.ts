import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { RUNTIME_KINDS } from "../../src/protocol/terminal.ts";

test("lint/runtime-names.grit has the name of every kind of place", () => {
  const rule = readFileSync(new URL("../../lint/runtime-names.grit", import.meta.url), "utf8");
  expect(/pattern kind_name.*?\(\?:(.*?)\)/s.exec(rule)[1].split("|")).toEqual(
    expect.arrayContaining([...RUNTIME_KINDS]),
  );
});
