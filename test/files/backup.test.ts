import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { backUp, recover } from "../../src/files/work-copy/backup.ts";
import { LocalProvider } from "../../src/runtime/local/provider.ts";
import { loadSettings } from "../../src/settings/settings.ts";
import { newUser } from "../support/tagent.ts";

test("a baseline comes back from a box only as it was put there", async () => {
  const user = newUser();
  const { home, env } = user;
  const provider = new LocalProvider({ settings: await loadSettings(env, home), cwd: home, env, owner: undefined });
  const scope = { runtime: Object.assign(await provider.create({ key: "test" }), { lastingDirectory: home }) };
  user.writeFile("first/contents", "one");
  user.writeFile("first/baseline.json", "{}");
  const backup = await backUp(scope, join(home, "first"));
  await recover(scope, join(home, "next"), backup);
  expect(["contents", "baseline.json"].map((name) => readFileSync(join(home, "next", name), "utf8"))).toEqual([
    "one",
    "{}",
  ]);

  for (const altered of ["two", "one more", ""]) {
    user.writeFile(".tagent-copy/contents", altered);
    await recover(scope, join(home, "other"), backup);
    expect(readdirSync(join(home, "other"))).toEqual([]);
  }
});
