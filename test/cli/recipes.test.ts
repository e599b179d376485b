import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { available } from "../services/needs.ts";
import { newUser, ROOT } from "../support/tagent.ts";

/** Each `$ ` line of a page's console blocks, with the lines shown after it. */
function examples(page: string) {
  const blocks = [...page.matchAll(/```console\n(.*?)```/gs)].map((block) => block[1]).join("");
  return blocks
    .split(/^\$ /m)
    .slice(1)
    .map((example) => example.trimEnd().split("\n"));
}

const escaped = (text: string) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

test.runIf(available("python3", "git", "vim", "whiptail", "npm"))("the recipes do what they show", async () => {
  const user = newUser({
    env: { PATH: `${join(ROOT, "bin")}:${process.env.PATH}`, npm_config_update_notifier: "false" },
  });
  const recipes = examples(readFileSync(join(ROOT, "docs/recipes.md"), "utf8"));
  expect(recipes.length).toBeGreaterThan(30);
  for (const [command, ...shown] of recipes) {
    expect(command).not.toContain("sleep");
    // As on a terminal, both outputs go to one place.
    const { status, stdout } = await user.tagent([`exec 2>&1; ${command}`], { entry: ["bash", "-c"] });
    for (const line of shown) expect(stdout, command).toMatch(new RegExp(line.split("…").map(escaped).join(".*")));
    if (!shown.some((line) => line.startsWith("["))) expect(status, `${command}\n${stdout}`).toBe(0);
  }
});
