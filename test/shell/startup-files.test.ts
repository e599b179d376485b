import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { available } from "../services/needs.ts";
import { newUser, sharedUser } from "../support/tagent.ts";

const user = sharedUser();
// Otherwise fish spends seconds on completions from manual pages.
user.writeFile(".local/share/fish/generated_completions/.keep", "");

describe.runIf(available("zsh", "fish", "dash", "starship"))("startup files", () => {
  test.each([
    [
      "bash",
      ".bashrc",
      `alias hi='echo hello'; PROMPT_COMMAND=('PS1="[$?] "' true); trap : DEBUG; HISTFILE=~/.history`,
      /\[4\] $/,
    ],
    ["bash", ".bashrc", "alias hi='echo hello'; read -n1 -t1 -p 'Update? ' _; PS1='> '", /> $/],
    ["bash", ".bashrc", `alias hi='echo hello'; eval "$(starship init bash)"`, /<4> $/],
    ["bash", ".bashrc", "alias hi='echo hello'; readonly PROMPT_COMMAND=true HISTFILE=; PS1='[$?] '", /\[4\] $/],
    ["bash", ".bashrc", "exec zsh", /z> $/],
    [
      "zsh",
      ".zshrc",
      "alias hi='echo hello'; precmd() { PROMPT='[%?] '; echo noise }; precmd_functions=(); bindkey -v",
      /\[4\] $/,
    ],
    [
      "zsh",
      ".zshrc",
      `alias hi='echo hello'; HISTFILE=~/.history SAVEHIST=9; setopt inc_append_history; eval "$(starship init zsh)"`,
      /<4> $/,
    ],
    ["fish", ".config/fish/config.fish", "alias hi='echo hello'; starship init fish | source", /<4> $/],
    ["dash", ".shrc", "alias hi='echo hello'; PS1='[$?] '", /\[4\] $/],
  ])("%s with %s holding %s", async (shell, file, content, prompt) => {
    const own = newUser();
    own.env.ENV = join(own.home, ".shrc");
    own.writeFile(".local/share/fish/generated_completions/.keep", "");
    own.writeFile(
      ".config/starship.toml",
      "format = '<$status> '\nadd_newline = false\n[status]\ndisabled = false\nformat = '$status'",
    );
    own.writeFile(".zshrc", "alias hi='echo hello'; PROMPT='z> '");
    own.writeFile(file, content);
    const { id } = await own.json("start", "--shell", shell);
    expect(await own.json("run", id, "hi; sh -c 'exit 4'")).toMatchObject({
      state: "done",
      exit_code: 4,
      output: "hello\n",
    });
    await expect.poll(async () => (await own.json("screen", id)).screen, { timeout: 30_000 }).toMatch(prompt);
    await own.pty("run", id, "exit");
    expect(readFileSync(join(own.home, file), "utf8")).toBe(content);
    expect(existsSync(join(own.home, ".history"))).toBe(false);
  });

  test("a prompt that is exported takes no mark to other shells", async () => {
    const id = await user.start("--shell", "bash");
    await user.pty("run", id, 'export PS1="(venv) $PS1"');
    expect((await user.json("run", id, "dash")).prompt).toMatch(/^[#$]$/);
  });

  test("a shell that takes the first one's place is hooked in turn, and a nested one is a REPL", async () => {
    const id = await user.start("--", "bash", "--norc");
    for (const shell of ["zsh", "bash", "fish", "dash"]) {
      expect(await user.json("run", id, `exec ${shell}`)).toMatchObject({ state: "input", program: shell });
      expect(await user.json("run", id, "sh -c 'echo back; exit 2'")).toMatchObject({
        state: "done",
        exit_code: 2,
        output: "back\n",
      });
    }
    expect(await user.json("run", id, "bash")).toMatchObject({ state: "input" });
    expect(await user.json("send", id, "echo nested")).toMatchObject({ state: "input", output: "nested\n" });
    await user.pty("send", id, "zsh");
    expect((await user.json("send", id, "printf 'no\\nend'")).output).toBe("no\nend\n");
    await user.pty("send", id, "exit");
    expect(await user.json("send", id, "exit 6")).toMatchObject({ state: "done", exit_code: 6 });
  });
});
