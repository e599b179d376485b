import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { buffer } from "node:stream/consumers";
import { expect } from "vitest";
import type { User } from "../../support/tagent.ts";
import { TREE } from "./rig.ts";

/** Runs bash in the user's home. Each character of the result stands for one byte. */
export function bash({ home, env }: User, script: string, input?: Buffer) {
  return execFileSync("bash", ["-ec", script], { cwd: home, env, input }).toString("latin1");
}

/** The output of a `box` verb that has to succeed. */
export async function box(user: User, ...args: string[]) {
  const { status, stdout, stderr } = await user.tagent(["box", ...args]);
  expect(status, stderr).toBe(0);
  return stdout;
}

/** Runs a command in a new terminal of the box. */
export async function inBox(user: User, name: string, command: string) {
  const { id } = await user.json("start", "--box", name);
  const { output, exit_code } = await user.json("run", id, command, "--timeout", "0");
  await user.pty("stop", id);
  expect(exit_code, output).toBe(0);
  return output;
}

/** Copies the repository `name` into a box of that name, changes it there, and takes the changes in both ways. */
export async function roundTrip(user: User, name: string, flags: string[]) {
  const edit = `printf 'caf\\351\\r\\n' >>crlf; printf '\\0\\1' >>binary; mv moved 'new name'; chmod +x crlf; ln -s crlf link`;
  bash(
    user,
    `mkdir ${name}; cd ${name}; git init -q; echo '*.log' >.gitignore; printf 'a\\r\\n' >crlf; seq 9 >moved; git add .
    printf '\\0' >binary; touch secret.log; cp -a . ../${name}-patched; cp -a . ../${name}-edited; cd ../${name}-edited; ${edit}`,
  );
  expect(await box(user, "create", name, "--copy", name, ...flags)).toBe(`${name}\n`);
  expect(await inBox(user, name, `pwd; ls -1A | cat; ${edit}; touch build.log`)).toBe(
    "/app\n.git\n.gitignore\nbinary\ncrlf\nmoved\n",
  );

  const diff = user.spawn(["box", "diff", name]);
  const [patch] = await Promise.all([buffer(diff.stdout), once(diff, "close")]);
  bash(user, `cd ${name}-patched; git apply --whitespace=nowarn`, patch);
  expect(await box(user, "apply", name)).toContain(`Changed 5 files in ${user.home}/${name}\n  modified  binary\n`);
  for (const result of [name, `${name}-patched`])
    expect(bash(user, `cd ${result}; ${TREE}`)).toBe(bash(user, `cd ${name}-edited; ${TREE}`));
  return patch;
}
