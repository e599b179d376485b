// Agent skills: directories of a user's home that hold instructions for a model, in a SKILL.md.
import { basename, dirname } from "node:path/posix";
import { attempt } from "../protocol/attempt.ts";
import { LIMITS } from "../protocol/limits.ts";
import { checkLimit } from "./file-error.ts";
import type { Files } from "./files.ts";

const SKILL_FILE = "SKILL.md";
/** Where skills are looked for. Of two skills with one name, the earlier counts. */
const SKILL_GLOBS = [".agents", ".cptr", ".claude", ".codex"].map((owner) => `${owner}/skills/*/${SKILL_FILE}`);
const RESOURCE_GLOBS = ["*", "*/*", "*/*/*", "*/*/*/*"];
const FRONT_MATTER = /^\s*---[^\S\n]*\n(.*?\n)---[^\S\n]*(?:\n|$)/s;

export interface Skill {
  name: string;
  description: string;
  /** The path of its SKILL.md. */
  location: string;
}

export interface WholeSkill extends Skill {
  /** The instructions, without the front matter. */
  content: string;
  /** The skill's other files, relative to its directory. */
  resources: string[];
}

export async function listSkills(files: Files, home: string, signal?: AbortSignal): Promise<Skill[]> {
  const skills = new Map<string, Skill>();
  for await (const [skill] of skillsIn(files, home, signal)) {
    if (!skills.has(skill.name)) skills.set(skill.name, skill);
    checkLimit("The number of skills", skills.size, LIMITS.skills);
  }
  return [...skills.values()];
}

export async function readSkill(
  files: Files,
  home: string,
  name: string,
  signal?: AbortSignal,
): Promise<WholeSkill | undefined> {
  for await (const [skill, content] of skillsIn(files, home, signal)) {
    if (skill.name !== name) continue;
    const resources: string[] = [];
    for await (const path of files.matching(dirname(skill.location), RESOURCE_GLOBS, signal)) {
      if (basename(path) !== SKILL_FILE && resources.push(path) === LIMITS.skillResources) break;
    }
    return { ...skill, content, resources: resources.sort() };
  }
  return undefined;
}

/** Yields each skill with its instructions. Skips any without a description: a model could not tell when to use it. */
async function* skillsIn(files: Files, home: string, signal?: AbortSignal): AsyncGenerator<[Skill, string]> {
  for await (const [location, text] of files.readMatching(home, SKILL_GLOBS, signal)) {
    const [head = "", fields = ""] = FRONT_MATTER.exec(text) ?? [];
    const name = (await fieldOf(fields, "name")) || basename(dirname(location));
    const description = (await fieldOf(fields, "description")).slice(0, LIMITS.skillDescriptionLength);
    if (description) yield [{ name, description, location }, text.slice(head.length).trim()];
  }
}

/**
 * Front matter is meant to be YAML, but agents accept much that is not, such as `description: Use when: ...`. So each
 * field is read alone, and its text is taken literally unless it is a quoted or block string of YAML.
 */
async function fieldOf(fields: string, key: string): Promise<string> {
  const [, rest = ""] = new RegExp(`(?:^|\\n)["']?${key}["']?[^\\S\\n]*:([^]*?)(?=\\n\\S|$)`).exec(fields) ?? [];
  const { parse } = await import("yaml");
  const options = { schema: "failsafe", logLevel: "error" } as const;
  const parsed: unknown =
    /^\s*["'|>]/.test(rest) && attempt(() => parse(`text: ${rest.trimStart().replace(/\n\t/g, "\n ")}`, options).text);
  const text =
    typeof parsed === "string"
      ? parsed
      : rest
          .split("\n")
          .flatMap((line) => line.trim() || [])
          .join(" ");
  // A copy, since a slice would keep the whole file's text in memory.
  return Buffer.from(text.trim()).toString();
}
