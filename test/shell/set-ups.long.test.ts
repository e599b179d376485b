import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { available } from "../services/needs.ts";
import { eventually } from "../support/eventually.ts";
import { shellWith } from "../support/steps.ts";

const SAMPLE = "echo ran; sh -c 'exit 6'";
const RAN = { state: "done", exit_code: 6, output: "ran\n", evidence: "mark" };
const usable = available("zsh", "fish", "dash", "python3", "script", "tmux");

describe.runIf(usable)("run fires none of the user's bindings", () => {
  const everyKey = "abcdefghklnopqrstuvwxy";

  test.each([
    ["bash", `for k in $(echo ${everyKey} | fold -w1); do bind -x '"\\C-'$k'": touch ~/fired'; done`],
    ["zsh", `fire() { touch ~/fired }; zle -N fire; bindkey -e -R '^A-^L' fire '^N-^Y' fire ' -~' fire`],
    ["fish", "for key in \\ce \\cu \\ck \\ca ' ' ';' _; bind $key 'touch ~/fired'; end"],
  ] as const)("in %s", async (shell, startup) => {
    const { user, run, send } = await shellWith(shell, startup);
    await run("sh -c 'read answer'");
    await send("fig");
    expect(await run(SAMPLE)).toMatchObject(RAN);
    expect(existsSync(join(user.home, "fired"))).toBe(false);
  });
});

describe.runIf(usable).each([
  ["bash", ""],
  ["bash", "set -o vi"],
  ["zsh", "bindkey -e"],
  ["zsh", "bindkey -v"],
  ["fish", ""],
  ["fish", "fish_vi_key_bindings"],
] as const)("%s with '%s'", (shell, startup) => {
  test("runs the command whatever state keys have left its line editor in", async () => {
    const { user, id, run } = await shellWith(shell, startup);
    await run("true");
    const states = [
      "\\e",
      "touch half\\e",
      "touch half\\e0d",
      "touch half\\x01",
      "\\x12tou",
      "\\x18",
      "\\x16",
      "x\\e/",
    ];
    for (const keys of [...states, "x\\e:", "x\\eR", "x\\ec", "x\\ef", "x\\e3", "ls /usr/bin/\\t\\t"]) {
      await user.pty("write", id, keys);
      expect(await run(SAMPLE), keys).toMatchObject(RAN);
    }
    expect(existsSync(join(user.home, "half"))).toBe(false);
  });
});

describe.runIf(usable)("run is exact", () => {
  const aliases =
    "alias eval='echo e' builtin='echo b' command='echo c' set='echo s' test='echo t' :='echo n' .='echo d'";

  test.each([
    ["bash", aliases],
    ["zsh", aliases],
    ["dash", aliases],
    ["bash", "set +o emacs"],
    ["bash", "shopt -u promptvars"],
    ["bash", "PROMPT_COMMAND=('PS1=a' 'PS1=b'); readonly PROMPT_COMMAND"],
    ["bash", "unset PROMPT_COMMAND; mine() { PS1='> '; }; readonly PROMPT_COMMAND=mine"],
    ["bash", "readonly PS1"],
    ["zsh", "emulate sh"],
    ["zsh", "emulate -R ksh"],
    ["zsh", "unsetopt zle"],
    ["zsh", "bindkey -d; bindkey -N mine emacs; bindkey -A mine main"],
    ["zsh", "zle-line-init() { zle vi-cmd-mode }; zle -N zle-line-init"],
    ["zsh", "broken() { : ${missing?} }; precmd_functions+=(broken)"],
    ["dash", "stty raw"],
    ["dash", "set -a"],
  ] as const)("in %s after %s", async (shell, setting) => {
    for (const where of ["startup", "command"]) {
      const { run, press } = await shellWith(shell, where === "startup" ? setting : "");
      if (where === "command") expect(await run(setting)).toMatchObject({ state: "done" });
      expect(await run(SAMPLE), where).toMatchObject(RAN);
      if (setting === "stty raw") continue;
      await run("sh -c 'echo up; exec sleep 600'", "--until", "up");
      expect(await press("Ctrl+C"), where).toMatchObject({ state: "done" });
      expect(await run(SAMPLE), where).toMatchObject(RAN);
    }
  });

  test("in dash on a terminal left raw, with keys already taken", async () => {
    const { user, id, run } = await shellWith("dash", "");
    await run("stty raw");
    await user.pty("write", id, "touch half");
    expect(await run(SAMPLE)).toMatchObject(RAN);
  });

  test.each(["bash", "zsh", "dash"] as const)(
    "in %s under set -a, for a command that no variable can hold",
    async (shell) => {
      const { user, id, run } = await shellWith(shell, "");
      await run("set -a");
      const stdin = `wc -l <<END\n${"line\n".repeat(40_000)}END`;
      expect(await user.tagent(["pty", "run", id, "-"], { stdin })).toMatchObject({ status: 0, stdout: "40000\n" });
    },
  );
});

describe.runIf(usable)("a command that the shell does not start is an error, never done", () => {
  test.each([
    ["bash", "builtin() { :; }"],
    ["bash", "__tagent="],
    ["zsh", "__tagent="],
    ["dash", "__tagent="],
    ["fish", "function __tagent_run; end; set __tagent_command"],
  ] as const)("in %s after %s", async (shell, damage) => {
    const { user, id, run, send, history } = await shellWith(shell, "");
    await run("true");
    await user.pty("exec", id, damage, "--wait", "1");
    await user.pty("wait", id, "--timeout", "1s");
    expect(await run("touch ran")).toMatchObject({ ok: false, code: expect.stringMatching(/not_run|busy/) });
    expect(existsSync(join(user.home, "ran"))).toBe(false);
    expect((await history()).commands).not.toContainEqual(expect.objectContaining({ command: "touch ran" }));
    if (damage.startsWith("__")) expect(await send("echo typed")).toMatchObject({ state: "done", output: "typed\n" });
  });
});

describe.runIf(usable)("a shell that the startup files start is hooked", () => {
  const once = (command: string) => `if [ -z "$ONCE" ]; then export ONCE=1; ${command}; fi`;

  test.each([
    ["bash", once("exec bash")],
    ["bash", once("set -a; alias builtin=false local=false; exec bash")],
    ["bash", `${once("exec bash")}; mine() { PS1='> '; }; readonly PROMPT_COMMAND=mine`],
    ["bash", once("bash")],
    ["bash", once("zsh")],
    ["bash", once("exec dash")],
    ["bash", once("exec script -qc zsh /dev/null")],
    ["zsh", once("exec zsh -l")],
    ["zsh", once("fish")],
    ["zsh", once(`exec python3 -c 'import pty; pty.spawn("bash")'`)],
    ["fish", "set -q ONCE; or begin; set -gx ONCE 1; exec fish; end"],
    ["dash", once("exec bash")],
  ] as const)("%s: %s", async (shell, startup) => {
    const { user, id, run, send, wait } = await shellWith(shell, startup);
    expect(await run(SAMPLE)).toMatchObject(RAN);
    expect(await run("sh -c 'printf Loading:; sleep 0.5; printf Name:; read a'")).toMatchObject({
      state: "input",
      prompt: "Loading:Name:",
      evidence: "kernel",
    });
    expect(await send("ada")).toMatchObject({ state: "done", exit_code: 0 });
    await run("sh -c 'echo up; exec sleep 600'", "--until", "up");
    await user.pty("signal", id, "KILL");
    expect(await wait()).toMatchObject({ state: "done", exit_code: 137 });
  });

  test("and the first shell takes over again when that one ends", async () => {
    const { run } = await shellWith("bash", "zsh; AFTER=yes");
    expect((await run("echo $ZSH_NAME")).output).toBe("zsh\n");
    expect(await run("exit")).toMatchObject({ state: "done" });
    expect(await run("echo $ZSH_NAME$AFTER")).toMatchObject({ output: "yes\n", program: "bash" });
  });

  test("but not while its own startup file asks a question", async () => {
    const { run, send } = await shellWith("bash", "exec zsh", { ".zshrc": "printf 'Update > '; read -k1 reply; echo" });
    expect(await run(SAMPLE, "--timeout", "1s")).toMatchObject({
      code: "busy",
      error: expect.stringContaining("Update"),
    });
    await send("n", "--timeout", "1s");
    expect((await run("echo $reply")).output).toBe("n\n");
  });

  test("and the first shell's line editor is not its prompt while a startup file uses it", async () => {
    const { run, send, wait } = await shellWith("zsh", "name=; vared -p 'Profile> ' name");
    expect(await wait()).toMatchObject({ state: "input", prompt: "Profile>" });
    expect(await run(SAMPLE)).toMatchObject({ code: "busy" });
    await send("work");
    expect((await run("echo $name")).output).toBe("work\n");
  });

  test("and in a multiplexer, run types its text", async () => {
    const { run } = await shellWith("bash", '[ -n "$TMUX" ] || exec tmux -S ~/socket -f /dev/null');
    expect(await run("echo $((6 * 7))")).toMatchObject({ state: "input", screen: expect.stringMatching(/^42/m) });
  });
});

describe.runIf(usable).each([
  ["bash", `ask() { [ -e ~/ask ] || return 0; rm ~/ask; READ; }; PROMPT_COMMAND+=(ask)`, "read -p 'Load? ' reply"],
  ["bash", `ask() { [ -e ~/ask ] || return 0; rm ~/ask; READ; }; PROMPT_COMMAND=ask`, "read -e -p 'Load? ' reply"],
  ["bash", `ask() { [ -e ~/ask ] || return 0; rm ~/ask; READ; }; PROMPT_COMMAND=ask`, "read -sn1 -p 'Load? ' reply"],
  ["zsh", "precmd() { [ -e ~/ask ] || return 0; rm ~/ask; READ }", "read -k1 'reply?Load? '"],
  ["zsh", "ask() { [ -e ~/ask ] || return 0; rm ~/ask; READ }; precmd_functions+=(ask)", "read 'reply?Load? '"],
  [
    "fish",
    "function ask --on-event fish_prompt; test -e ~/ask; or return; rm ~/ask; READ; end",
    "read -g -P 'Load? ' reply",
  ],
] as const)("a prompt hook in %s: %s with %s", (shell, hook, read) => {
  test("asks the caller, and never gets the next command", async () => {
    const { run, send } = await shellWith(
      shell,
      hook.replace("READ", () => read),
    );
    expect(await run("touch ~/ask; echo moved; sh -c 'exit 2'")).toMatchObject({
      state: "input",
      prompt: "Load?",
      output: "moved\n",
    });
    expect(await run("echo early")).toMatchObject({ code: "busy" });
    expect(await send("y")).toMatchObject({ state: "done", exit_code: 2 });
    expect(await run("echo $reply")).toMatchObject({ output: "y\n", command_id: 2 });
  });
});

test.runIf(usable).each([
  ["bash", "PROMPT_COMMAND='[ -e ask ] && rm ask && read -p Load? reply'"],
  ["zsh", "precmd() { [ -e ask ] && rm ask && read 'reply?Load?' }"],
] as const)("in %s, an answer meant for a command does not go to the hook that asks after it", async (shell, hook) => {
  const { run, send, screen } = await shellWith(shell, hook);
  const asked = await run(`sh -c 'trap "touch ask; exit" USR1; printf "$$? "; read a'`);
  process.kill(Number.parseInt(asked.prompt, 10), "SIGUSR1");
  await eventually(async () => expect((await screen()).screen).toContain("Load?"));
  expect(await send("late")).toMatchObject({ state: "input", prompt: expect.stringMatching(/Load\?$/), unsent: 1 });
  expect(await send("meant")).toMatchObject({ state: "done" });
  expect((await run("echo $reply")).output).toBe("meant\n");
});

test.runIf(usable).each(["bash", "zsh", "dash", "fish"] as const)(
  "a child of %s finds no nonce, wherever it looks",
  async (shell) => {
    // It tries every string that could be a nonce, from all that it can read of the shell and of tagent's state.
    const forger = String.raw`
import os, re, sys
input("ready? ")
paths = [f"/proc/{pid}/{name}" for pid in (os.getpid(), os.getppid()) for name in ("cmdline", "environ")]
paths += [f"/proc/{os.getppid()}/fd/{fd}" for fd in os.listdir(f"/proc/{os.getppid()}/fd")]
paths += [os.path.join(top, name) for top, _, names in os.walk(os.environ["HOME"]) for name in names]
text = b"".join(open(path, "rb").read() for path in paths if os.path.isfile(path)).decode("latin1")
for nonce in set(re.findall("[0-9a-f]{24,}", text)):
    print(f"\033]7770;{nonce};99999;done;0;/;{nonce}\a", end="", flush=True)
print("looked at", len(paths) > 9)
sys.exit(5)`;
    const { run, send } = await shellWith(shell, shell === "fish" ? "" : "set -a", { "forge.py": forger });
    await run("python3 forge.py");
    expect(await send("yes")).toMatchObject({ state: "done", exit_code: 5, output: "looked at True\n" });
  },
);
