import { readFileSync } from "node:fs";
import type { Command } from "commander";
import { packagePath } from "../../settings/package.ts";
import { type Context, type JsonFlag, print, verb } from "../context.ts";

export function skillVerb(program: Command, context: Context): void {
  verb(program, "skill", "Print a one-page guide for agents, as a SKILL.md", [
    "tagent skill >> AGENTS.md",
    "mkdir -p .claude/skills/tagent && tagent skill > .claude/skills/tagent/SKILL.md",
  ]).action((flags: JsonFlag) => {
    const skill = readFileSync(packagePath("skill/SKILL.md"), "utf8");
    return print(context, flags, { ok: true, skill }, skill.trimEnd());
  });
}
