import { writeFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { available } from "../../services/needs.ts";
import { verbsOf } from "../../support/steps.ts";
import { sharedUser } from "../../support/tagent.ts";
import { login, sharedSshd, through } from "./fixture.ts";

describe.runIf(available("sshd", "zsh", "fish"))("a far startup file that starts another program", () => {
  const box = sharedSshd();
  const user = sharedUser();

  /** Gives `dev` a home in which ~/.profile reads this ~/.bashrc, as on Debian. */
  async function writeBashrc(text: string): Promise<void> {
    const completions = ".local/share/fish/generated_completions";
    await box.run(`cd /home/dev; mkdir -p ${completions}; touch .zshrc; echo '. ~/.bashrc' >.profile; chown -R dev .`);
    writeFileSync(`${box.root}/home/dev/.bashrc`, `${text}\n`);
  }

  test.each([
    ["exec zsh", "zsh"],
    ["[ -t 0 ] && exec fish", "fish"],
    ['[ -n "$ONCE" ] || ONCE=1 exec bash -l', "bash"],
    ["[ -t 0 ] && read -t 1.5 -n 1 key", "bash"],
  ])("works: %s", async (bashrc, program) => {
    await writeBashrc(bashrc);
    const first = await login(user, box.config);
    const second = verbsOf(user, (await user.json("start", "--join", first.id)).id);
    for (const { run } of [first, second])
      expect(await run("sh -c 'echo hi; exit 3'")).toMatchObject({ exit_code: 3, output: "hi\n", program });
    expect(await second.run("exit 4")).toMatchObject({ exit_code: 4 });
    for (const { id } of [second, first]) await user.pty("stop", id);
    expect(await box.run("find /dev/shm -mindepth 1; grep -rl /.tagent- /home/dev || true")).toBe("");
  });

  test.each([
    ["exec fish", /starts another program in the shell's place/],
    ["zsh", /has left zsh waiting for input/],
    ["[ -t 0 ] && exec cat >~/typed", /has left cat waiting for input/],
    ["[ -t 0 ] && read -p 'Name? ' name && echo yes >~/typed", /has left bash waiting for input \(Name\?\)/],
    [
      "echo 'read \"?Update? \" && echo yes >~/typed' >~/.zshrc; exec zsh",
      /has left zsh waiting for input \(Update\?\)/,
    ],
  ])("is named, with the remedy, and gets no input: %s", async (bashrc, cause) => {
    await writeBashrc(bashrc);
    await box.run("rm -f /home/dev/typed");
    const { stderr } = await user.tagent(["pty", "start", "--ssh", "box"], { env: through(box.config) });
    expect(stderr).toMatch(cause);
    expect(stderr).toContain("only if the shell is interactive");
    expect(await box.run("cat /home/dev/typed 2>/dev/null || true")).toBe("");
  });
});
