import { spawnSync } from "node:child_process";
import { cpSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { newUser, ROOT } from "./support/tagent.ts";

const REFUSED = [
  'settings.runtime === "docker"',
  '"local" !== kind',
  'settings.runtime === "ssh"',
  'session.runtime.record.kind === "ssh"',
  "record.container ? 1 : 0",
  "!session?.runtime.record.account",
  "sessions.filter(({ container }) => container)",
  '() => { switch (kind) { case "docker": return 1; } }',
];
const ALLOWED = ["isConfined(settings.runtime)", "{ container: record.container }", 'flags.docker ? "docker" : kind'];

test("the linter refuses a comparison of runtimes' names, except inside runtime/", () => {
  const user = newUser();
  for (const name of ["biome.json", "lint"]) cpSync(join(ROOT, name), join(user.home, name), { recursive: true });
  const lines = [...REFUSED, ...ALLOWED];
  const source = lines.map((line, index) => `export const value${index} = ${line};\n`).join("");
  for (const folder of ["sidecar", "runtime"]) user.writeFile(`src/${folder}/guard.ts`, source);
  const args = ["lint", "--vcs-enabled=false", "--reporter=github", "src"];
  const { status, stdout } = spawnSync(join(ROOT, "node_modules/.bin/biome"), args, { cwd: user.home });
  const found = [...stdout.toString().matchAll(/title=plugin,file=\S*src\/(\w+)\/guard\.ts,line=(\d+)/g)];
  expect(found.map(([, folder, line]) => [folder, lines[line - 1]])).toEqual(REFUSED.map((line) => ["sidecar", line]));
  expect(status).toBe(1);
});
