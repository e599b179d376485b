import { cpSync, mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { processesOf } from "./crash.ts";
import { eventually } from "./eventually.ts";
import { ROOT, type User } from "./tagent.ts";

/** Another installation of tagent, without the packages in `lacking`. */
export function install(user: User, lacking: string[] = []) {
  const root = join(user.home, "installed");
  for (const name of ["bin", "dist", "shell", "package.json"])
    cpSync(join(ROOT, name), join(root, name), { recursive: true });
  mkdirSync(join(root, "node_modules"));
  for (const name of readdirSync(join(ROOT, "node_modules"))) {
    if (!lacking.includes(name)) symlinkSync(join(ROOT, "node_modules", name), join(root, "node_modules", name));
  }
  // A sidecar writes its code cache there as it exits, which must not race with the removal of the home.
  onTestFinished(async () => {
    await user.pty("server", "stop");
    await eventually(() => expect(processesOf(user).filter((line) => line.includes(root))).toEqual([]));
  });
  return { root, entry: [join(root, "bin/tagent")] };
}
