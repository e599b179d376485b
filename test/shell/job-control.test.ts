import { describe, expect, test } from "vitest";
import { available } from "../services/needs.ts";
import { shellWith } from "../support/steps.ts";

const SLEEPER = "sh -c 'echo up; exec sleep 600'";

describe.runIf(available("zsh", "dash"))("the jobs of a `run` are those of a typed command", () => {
  test.each([
    ["bash", ""],
    ["zsh", ""],
    ["dash", "zsh"],
  ] as const)("in %s %s", async (shell, entered) => {
    const { run, press } = await shellWith(shell, "");
    if (entered) await run("--enter", entered);
    const jobs = async () => (await run("jobs")).output.replaceAll(" ", "").match(/^\[\d\][+-]?/gm);

    await run(`${SLEEPER}; echo after`, "--until", "up\\n");
    expect((await press("Ctrl+Z")).output).toContain("after\n");
    await run("bg");
    expect(await jobs()).toEqual(["[1]+"]);
    await run("set -e; cat <<END\ntext\nEND\nsleep 601 & sleep 602 &");
    expect(await jobs()).toEqual(["[1]", "[2]-", "[3]+"]);
    expect(await run("kill %3; wait $!")).toMatchObject({ exit_code: 143 });
    await run("kill %1; while kill -0 %1; do sleep 0.01; done; jobs");
    expect(await jobs()).toEqual(["[2]+"]);
  });

  test.each(["bash", "zsh", "dash"] as const)("%s leaves a stopped job at the second `exit`", async (shell) => {
    const { run, press } = await shellWith(shell, "");
    await run(SLEEPER, "--until", "up\\n");
    await press("Ctrl+Z");
    expect(await run("exit 5")).toMatchObject({ state: "done", output: expect.stringContaining("jobs") });
    expect(await run("exit 5")).toMatchObject({ state: "exited", exit_code: 5 });
  });

  test("zsh's options and variables stay as they were", async () => {
    const { run } = await shellWith("zsh", "setopt no_glob glob_subst sh_word_split");
    await run("REPLY='a b'; reply=(c d)");
    const shown = await run('echo "$REPLY" "$reply" * "(]" $options[extendedglob] $options[shwordsplit]');
    expect(shown.output).toBe("a b c d * (] off on\n");
    await run("unset REPLY reply");
    expect((await run("echo $+REPLY $+reply")).output).toBe("0 0\n");
  });

  test("zsh gives the status of a command that is cut short", async () => {
    const { run } = await shellWith("zsh", "");
    for (const [command, code] of Object.entries({ "return 3": 3, "(exit 7); echo *.none": 1, "echo 'open": 1 })) {
      expect(await run(command)).toMatchObject({ state: "done", exit_code: code });
      expect((await run("echo $?")).output).toBe(`${code}\n`);
    }
  });
});
