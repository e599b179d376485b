import { spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { script } from "../../src/shell/scripts.ts";
import { message } from "../../src/shell/wire.ts";
import { available } from "../services/needs.ts";
import { FUZZ } from "../support/splitting.ts";
import { newUser } from "../support/tagent.ts";

const command = fc.string({
  unit: fc.constantFrom(..."a1 \t\n\r\\'\"`$!#,%;é😀\x03\x1b"),
  maxLength: 400,
  size: "max",
});

describe.runIf(available("dash", "busybox", "zsh", "fish"))("a message to an entered shell", () => {
  test.each([["dash"], ["bash"], ["busybox", "sh"]])("arrives exactly where sh is %s", (shell, ...args) => {
    const receive = (address: string, input: string) =>
      spawnSync(shell, [...args, "-c", script("receive.sh"), address], { input, encoding: "utf8" }).stdout;
    fc.assert(
      fc.property(command, (text) => {
        expect(receive("abc.7", message("sh", "abc.7", text))).toBe(`{ ${text}\n}`);
      }),
      { ...FUZZ, numRuns: FUZZ.numRuns / 20 },
    );
    expect(receive("abc.8", message("sh", "abc.7", "echo late"))).toBe("");
  });

  test.each(["dash", "bash", "zsh", "fish"])("runs nothing in %s, wherever it is cut", (shell) => {
    const user = newUser();
    const { home } = user;
    const lines = message("sh", "abc.7", "touch made; ls >listed\nid").split("\n");
    const input = lines.flatMap((line) => [...line].map((_, cut) => `${line.slice(cut)}\n`)).join("");
    const env = { PATH: process.env.PATH, HOME: home };
    const { stdout, stderr } = spawnSync(shell, [user.writeFile(".typed", input)], {
      cwd: home,
      env,
      encoding: "utf8",
    });
    expect(stderr).toMatch(/not found|Unknown command/);
    expect(stdout).toBe("");
    expect(readdirSync(home).filter((name) => !name.startsWith("."))).toEqual([]);
  });
});
