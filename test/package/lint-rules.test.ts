import { spawnSync } from "node:child_process";
import { cpSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { newUser, ROOT } from "../support/tagent.ts";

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

/** Lints the same expressions in each of `folders`, and returns those that one of our own rules refuses. */
function refusedIn(folders: string[], lines: string[]) {
  const user = newUser();
  for (const name of ["biome.json", "lint"]) cpSync(join(ROOT, name), join(user.home, name), { recursive: true });
  const source = lines.map((line, index) => `export const value${index} = ${line};\n`).join("");
  for (const folder of folders) user.writeFile(`src/${folder}/guard.ts`, source);
  const args = ["lint", "--vcs-enabled=false", "--reporter=github", "src"];
  const { status, stdout } = spawnSync(join(ROOT, "node_modules/.bin/biome"), args, { cwd: user.home });
  expect(status).toBe(1);
  const found = [...stdout.toString().matchAll(/title=plugin,file=\S*?src\/(\S+)\/guard\.ts,line=(\d+)/g)];
  return found.map(([, folder, line]) => [folder, lines[line - 1]]);
}

test.each(["sidecar", "sidecar/compat"])("a runtime's name may be compared in runtime/, but not in %s/", (folder) => {
  expect(refusedIn([folder, "runtime"], [...REFUSED, ...ALLOWED])).toEqual(REFUSED.map((line) => [folder, line]));
});

test("an adapter may start no process and no timer", () => {
  const lines = ["setTimeout(forget, 1)", "setInterval(sweep, 1)", "runtime.spawn({ argv })"];
  expect(refusedIn(["sidecar/compat", "jobs"], lines)).toEqual(lines.map((line) => ["sidecar/compat", line]));
});
