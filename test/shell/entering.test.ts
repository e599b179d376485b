import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { available } from "../services/needs.ts";
import { shellWith, verbsOf } from "../support/steps.ts";

const SAMPLE = "echo ran; sh -c 'exit 6'";
const RAN = { state: "done", exit_code: 6, output: "ran\n", evidence: "mark" };
const usable = available("zsh", "fish", "dash", "busybox", "python3", "script", "starship");

/** A session whose own shell is dash, so that the startup files are the inner shell's alone. */
function outerShell(files: Record<string, string> = {}) {
  return shellWith("dash", "", files);
}

describe.runIf(usable)("a shell on this host", () => {
  test.each(["bash", "zsh", "fish", "dash", "busybox sh", "script -qc zsh /dev/null"])("%s", async (via) => {
    const { user, id, run, send, screen, history } = await outerShell();
    const shell = { depth: 1, via };
    expect(await run("--enter", via)).toMatchObject({ state: "done", exit_code: 0, shell });
    expect(await run(`cd /usr; ${SAMPLE}`)).toMatchObject({ ...RAN, cwd: "/usr", shell });
    expect(await run("sh -c 'read a; echo got $a'")).toMatchObject({ state: "input", evidence: "kernel", shell });
    expect(await send("fig")).toMatchObject({ state: "done", output: "got fig\n" });
    expect(await screen()).toMatchObject({ shell, screen: expect.stringContaining("cd /usr; echo ran") });
    expect((await user.json("read", id)).output).not.toMatch(/__tagent|#,/);

    const left = await run("exit 3");
    expect(left).toMatchObject({ state: "done", shell_ended: true, cwd: user.home });
    expect(left.shell).toBeUndefined();
    const { commands } = await history();
    expect(commands.map(({ exit_code }) => exit_code)).toEqual([left.exit_code, 6, 0, left.exit_code]);
    expect(commands.map((command) => command.shell?.depth)).toEqual([undefined, 1, 1, 1]);
    expect(await user.json("output", id, "--command", "2")).toMatchObject({ output: "ran\n" });
    expect(await run(SAMPLE)).toMatchObject(RAN);
  });

  test.each([
    ["bash", ".bashrc", "set -euxa -o vi; IFS=:; TMOUT=9999; alias read=false printf=false echo='echo' eval=false"],
    ["bash", ".bashrc", 'eval "$(starship init bash)"'],
    ["bash", ".bashrc", "readonly PROMPT_COMMAND='true'; PATH=/nowhere"],
    ["bash --noediting", ".bashrc", ""],
    [
      "zsh",
      ".zshrc",
      "setopt rc_quotes ksh_arrays no_unset all_export correct; bindkey -v; alias -g run=walk; alias test=false",
    ],
    ["zsh", ".zshrc", "autoload -Uz promptinit; promptinit; prompt adam2"],
    ["fish", ".config/fish/config.fish", "fish_vi_key_bindings; starship init fish | source"],
    ["env ENV=$HOME/inner dash", "inner", "set -eu; alias test=false printf=false; PS1='$(echo here)$ '"],
  ])("%s with %s: %s", async (via, file, startup) => {
    const { run } = await outerShell({ [file]: startup });
    expect(await run("--enter", via)).toMatchObject({ exit_code: 0, shell: { depth: 1 } });
    for (const word of ["one", "two"]) {
      expect(await run(`/bin/echo ${word}`)).toMatchObject({
        exit_code: 0,
        output: expect.stringMatching(`${word}\n$`),
      });
    }
  });

  test.each([
    ["bash", ".bashrc", "HISTFILE=~/saved; HISTCONTROL=", "old\n"],
    ["bash", ".bashrc", "HISTFILE=~/saved; HISTCONTROL=; HISTTIMEFORMAT=%T; PROMPT_COMMAND='history -a'", "#1\nold\n"],
    ["zsh", ".zshrc", "HISTFILE=~/saved; SAVEHIST=99", "old\n"],
    ["zsh", ".zshrc", "HISTFILE=~/saved; SAVEHIST=99; setopt share_history extended_history", ": 1:0;old\n"],
  ])("%s keeps its history file as it was, with %s: %s", async (via, file, startup, saved) => {
    const { user, run } = await outerShell({ [file]: startup, saved });
    await run("--enter", via);
    await run("echo private");
    expect((await run("fc -ln 1")).output).not.toContain("__tagent");
    await run("exit");
    expect(readFileSync(join(user.home, "saved"), "utf8")).toBe(saved);
  });

  test("shells nest to the limit, and each exit returns to the one outside", async () => {
    const { run } = await outerShell();
    for (let depth = 1; depth <= 8; depth++) {
      expect(await run("--enter", depth % 2 ? "bash" : "zsh")).toMatchObject({ shell: { depth } });
    }
    expect(await run("exit 4")).toMatchObject({ exit_code: 4, shell_ended: true, shell: { depth: 7, via: "bash" } });
    await run("--enter", "zsh");
    expect(await run("--enter", "bash")).toMatchObject({ code: "limit_reached" });
  });

  test("a plain run that lands at a shell's prompt names enter", async () => {
    const { user, id, run } = await outerShell();
    expect((await user.pty("run", id, "bash")).stderr).toContain(`tagent pty enter ${id}`);
    expect(await run("true")).toMatchObject({ code: "busy", hint: expect.stringContaining(`enter ${id}`) });
    expect(await user.pty("enter", id)).toMatchObject({ status: 0, stderr: expect.stringMatching(/on \w+@\S+\]/) });
    expect(await user.json("list")).toMatchObject([{ entered: { via: "bash" }, app_active: false }]);
    expect(await user.json("enter", id)).toMatchObject({ code: "not_a_shell" });
  });

  test("a session whose program is no shell can enter one", async () => {
    const { user } = await outerShell();
    const id = await user.start("--", "script", "-qec", "bash", "/dev/null");
    const { run } = verbsOf(user, id);
    expect(await user.json("enter", id)).toMatchObject({ exit_code: 0, shell: { depth: 1 } });
    expect(await run(SAMPLE)).toMatchObject(RAN);
    await run("exit 5");
    expect(await user.json("wait", id, "--exit")).toMatchObject({ state: "exited", exit_code: 5 });
  });

  test("input that a command left unread does not reach the entered shell", async () => {
    const { user, id, run, wait } = await outerShell();
    await run("--enter", "bash");
    await run("echo ready; until [ -e go ]; do sleep 0.01; done", "--until", "ready");
    await user.pty("write", id, "touch ran\\n");
    await wait("--until", "touch ran");
    user.writeFile("go", "");
    await wait();
    await run("true");
    expect(existsSync(join(user.home, "ran"))).toBe(false);
  });

  test("a command has a limit of its own", async () => {
    const { user, id, run } = await outerShell();
    await run("--enter", "bash");
    const { stdout } = await user.tagent(["pty", "run", id, "--json", "-"], { stdin: `: ${"x".repeat(1 << 20)}` });
    expect(JSON.parse(stdout)).toMatchObject({ code: "too_large" });
  });
});

describe.runIf(usable)("what is no shell is typed nothing", () => {
  test.each([
    ["a REPL", "python3 -q"],
    ["a program with a shell's prompt", `python3 -c 'print(repr(input("me@box:~$ ")))'`],
    ["a script with a shell's prompt", `bash -c 'read -p "me@box:~$ " a; echo "$a"'`],
    ["the shell's own read", `printf 'me@box:~$ '; read a`],
    ["a password prompt", `python3 -c 'import getpass; getpass.getpass("Passwort: ")'`],
  ])("%s", async (_name, command) => {
    const { user, id, run, screen } = await outerShell();
    expect((await run(command)).can_enter).toBeUndefined();
    const before = await screen();
    expect(await user.pty("enter", id)).toMatchObject({ status: 125, stderr: expect.stringContaining("not_a_shell") });
    expect(await screen()).toEqual(before);
  });

  test("run --enter succeeds only with a shell", async () => {
    const { run, send } = await outerShell();
    expect(await run("--enter", "true")).toMatchObject({ code: "not_a_shell" });
    expect(await run("--enter", "false")).toMatchObject({ state: "done", exit_code: 1 });
    expect(await run("--enter", "printf 'Sure? '; read a")).toMatchObject({ state: "input", prompt: "Sure?" });
    await send("y");
    expect(await run("--enter", "python3 -q")).toMatchObject({ code: "not_a_shell" });
  });
});
