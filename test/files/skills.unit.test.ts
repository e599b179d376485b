import { expect, test } from "vitest";
import type { Files } from "../../src/files/files.ts";
import { listSkills } from "../../src/files/skills.ts";

async function skillOf(text: string) {
  async function* readMatching() {
    yield ["/home/.claude/skills/folder/SKILL.md", text];
  }
  return (await listSkills({ readMatching } as unknown as Files, "/home"))[0];
}

test.each([
  ["description: Use when: C #1 fails", "Use when: C #1 fails"],
  ['description: "Say \\"hi\\"" # why', 'Say "hi"'],
  ["description: 'It''s'", "It's"],
  ['description: "Quoted" at the start', '"Quoted" at the start'],
  ["description: >-\n  one\n  two\nlicense: MIT", "one two"],
  ["description: |\n  one\n\n  two", "one\n\ntwo"],
  ["description: >\n\tone\n\ttwo", "one two"],
  ["description:\n  one\n  two", "one two"],
  ['description:\u00a0"pasted"', "pasted"],
  ["description: 1.10", "1.10"],
  ["metadata:\n  name: inner\n  description: inner\nhint: [a] [b]\ndescription: outer", "outer"],
])("the front matter %j", async (fields, description) => {
  expect(await skillOf(`\n--- \n${fields}\n---`)).toMatchObject({ name: "folder", description });
});

test.each(["# No front matter", "---\nname: a\n---\ndescription: in the body", "---\ndescription: never closed\n"])(
  "%j is no skill",
  async (text) => expect(await skillOf(text)).toBeUndefined(),
);
