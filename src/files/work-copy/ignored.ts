// Says which of a box's new files git would ignore. The box may have no git, so the server's is asked, in a scratch
// tree that holds nothing but the rules.
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { succeeds } from "../../protocol/attempt.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { checkLimit } from "../file-error.ts";
import { type GitScope, gitFailure, tryGit } from "./git.ts";
import { onDisk, parentsOf, pathList, splitList } from "./paths.ts";
import { contentOf, type Stored } from "./store.ts";

/** The rules from outside the copied directory. Each character of a rule stands for one byte. */
export interface OuterRules {
  /** The user's own ignore file, and the repository's `info/exclude`. */
  excludes: string;
  /** From the top of the repository down: each directory's `.gitignore`, and the name of the next directory. */
  parents: { rules: string; child: string }[];
}

export function isRuleFile(path: string): boolean {
  return path === ".gitignore" || path.endsWith("/.gitignore");
}

export async function withoutIgnored(
  scratch: GitScope,
  paths: readonly string[],
  { excludes, parents }: OuterRules,
  ruleFiles: readonly [path: string, file: Stored][],
): Promise<string[]> {
  const top = join(scratch.cwd, "tree");
  let cwd = top;
  await mkdir(top);
  for (const { rules, child } of parents) {
    await writeFile(join(cwd, ".gitignore"), rules, "latin1");
    cwd = join(cwd, child);
    await mkdir(cwd);
  }
  await mkdir(join(scratch.cwd, "info"), { recursive: true });
  await writeFile(join(scratch.cwd, "info/exclude"), excludes, "latin1");
  let entries = 0;
  for (const [path, file] of ruleFiles) {
    const directories = parentsOf(path);
    entries += directories.length + 1;
    checkLimit("the number of .gitignore files and their directories", entries, LIMITS.changedFiles);
    // This machine may not take the name. The rules in that directory then hide nothing.
    if (await succeeds(mkdir(onDisk(cwd, directories.at(-1) ?? ""), { recursive: true })))
      await succeeds(writeFile(onDisk(cwd, path), contentOf(file)));
  }
  const exact = ["-c", "core.ignoreCase=false", "-c", "core.precomposeUnicode=false"];
  const args = [...exact, "--work-tree", top, "check-ignore", "--no-index", "--stdin", "-z"];
  const result = await tryGit({ ...scratch, cwd }, args, pathList(paths));
  if (result.code !== 0 && result.code !== 1) throw gitFailure(result);
  const ignored = new Set(splitList(result.output));
  return paths.filter((path) => !ignored.has(`./${path}`));
}
