import { describe, expect, test } from "vitest";
import { IMAGES } from "../services/docker.ts";
import { byPlace, places } from "../support/places.ts";
import { sharedUser } from "../support/tagent.ts";

const user = sharedUser();
// Otherwise fish spends seconds on completions from manual pages.
user.writeFile(".local/share/fish/generated_completions/.keep", "");
const shells = [
  ...places("zsh", "fish", "dash").flatMap((place) =>
    ["bash", "zsh", "dash", "fish"].map((shell) => ({ ...place, shell })),
  ),
  ...byPlace({ host: [], container: [{ place: "BusyBox image", flags: ["--image", IMAGES.busybox], shell: "sh" }] }),
];

test.each(byPlace({ host: [], container: [IMAGES.busybox] }))("in %s, an ERR trap fires once", async (image) => {
  const id = await user.start("--image", image);
  await user.pty("run", id, "trap 'echo failed' ERR");
  expect(await user.json("run", id, "false")).toMatchObject({ exit_code: 1, output: "failed\n" });
});

describe.each(shells)("$shell on the $place", ({ shell, flags }) => {
  const status = shell === "fish" ? "$status" : "$?";
  const open = async () => {
    const id = await user.start(...flags, "--shell", shell);
    const run = async (command: string, ...more: string[]) =>
      JSON.parse(
        (
          await user.tagent(["pty", "run", id, "--json", ...more, "--", command.length > 999 ? "-" : command], {
            stdin: command,
          })
        ).stdout,
      );
    return { id, run };
  };

  test("reports each command's exact output, code and directory", async () => {
    const { id, run } = await open();
    expect(await run("echo out; sh -c 'echo err >&2; exit 7'")).toMatchObject({
      state: "done",
      exit_code: 7,
      output: "out\nerr\n",
      evidence: "mark",
    });
    expect((await run(`echo ${status}`)).output).toBe("7\n");
    expect((await run(String.raw`printf 'a\tb  \n\n  c'`)).output).toBe("a\tb  \n\n  c");
    const odd = "/tmp/a;b é'\x07\nc";
    const quoted = `"${odd}"`;
    expect(await run(`mkdir -p ${quoted}; cd ${quoted}; export FRUIT=fig`)).toMatchObject({ output: "", cwd: odd });
    expect(await run(`cd /; rmdir ${quoted}; echo "$FRUIT!x" # note`)).toMatchObject({ output: "fig!x\n", cwd: "/" });
    expect(await run("echo 'open")).toMatchObject({ state: "done", exit_code: expect.toSatisfy((code) => code > 0) });
    expect((await run("echo 'a\tb'\necho two")).output).toBe("a\tb\ntwo\n");
    expect(await run(`echo '${"é0123456789".repeat(30_000)}' | wc -c`)).toMatchObject({ output: "360001\n" });
    await run("echo shown as written");
    const { screen } = await user.json("screen", id, "--scrollback", "1000");
    expect(screen).toMatch(/[#$>%] echo shown as written\nshown as written\n/);
    expect(screen + (await user.json("read", id)).output).not.toMatch(/__tagent|7770/);
    const { commands } = await user.json("history", id);
    expect(commands.slice(0, 2)).toMatchObject([
      { id: 1, exit_code: 7 },
      { id: 2, command: `echo ${status}`, exit_code: 0 },
    ]);
  });

  test("goes on after an interrupt, stray input and a forged mark", async () => {
    const { id, run } = await open();
    expect(await run("sh -c 'echo early; exec sleep 600'", "--until", "early")).toMatchObject({
      state: "running",
      matched: "early",
    });
    expect(await run("echo second")).toMatchObject({ ok: false, code: "busy" });
    expect(await user.json("press", id, "Ctrl+C")).toMatchObject({
      state: "done",
      exit_code: 130,
      output: expect.stringMatching(/^\n?$/),
    });
    await user.pty("write", id, "half typed");
    // The kernel echoes the answers, if they come before the command's end.
    expect((await run(String.raw`printf 'asks\033[6n\033[c'`)).output).toMatch(/^asks(\^\[[\d[;?Rc^]*)?$/);
    const forged = String.raw`printf '\033]7770;;999;done;0;/;\007\033]133;D;0\007'; env | grep -c tagent_nonce; sh -c 'exit 5'`;
    expect(await run(forged)).toMatchObject({ exit_code: 5, output: "0\n" });
    expect(await run('sh -c \'printf "Name: "; read a; echo "[$a]"\'')).toMatchObject({
      state: "input",
      prompt: "Name:",
      evidence: "kernel",
    });
    expect(await user.json("send", id, "--", "-x; y")).toMatchObject({ state: "done", output: "[-x; y]\n" });
  });

  test("never gives the shell an answer that the command left unread", async () => {
    const { id, run } = await open();
    const stray = `/tmp/stray-${id}`;
    await run(`sh -c 'echo started; trap exit USR1; while :; do sleep 0.05; done'`, "--until", "started");
    expect(await user.json("send", id, `touch ${stray}`, "--timeout", "100ms")).toMatchObject({ state: "running" });
    await user.pty("signal", id, "USR1");
    await user.pty("wait", id);
    expect(await run(`test -e ${stray}`)).toMatchObject({ state: "done", exit_code: 1 });
    expect(await run("exit 5")).toMatchObject({ state: "exited", exit_code: 5 });
  });

  test("runs a command after Ctrl+S has stopped the terminal's output", async () => {
    const { id, run } = await open();
    for (const setting of ["true", "stty -ixany"]) {
      await run(setting);
      await user.pty("write", id, "\\x13");
      expect(await run("echo resumed"), setting).toMatchObject({ state: "done", output: "resumed\n" });
    }
  });

  test("follows commands that are typed", async () => {
    const { id, run } = await open();
    await user.pty("exec", id, "sh -c 'printf typed; exit 3'");
    expect(await user.json("wait", id)).toMatchObject({ state: "done", exit_code: 3, output: "typed" });
    expect(await user.json("wait", id)).toMatchObject({ state: "done", exit_code: 3, output: "" });
    expect(await user.json("send", id, "echo sent")).toMatchObject({ state: "done", output: "sent\n" });
    expect(await user.json("press", id, "Enter")).toMatchObject({ state: "done", output: "" });
    expect((await run("echo run")).output).toBe("run\n");
    expect((await user.json("history", id)).commands).toMatchObject([{}, { command: "echo sent" }, {}]);
  });

  test("asks for the rest of an unfinished line", async () => {
    const { id } = await open();
    expect(await user.json("send", id, 'echo "one')).toMatchObject({ state: "input" });
    expect(await user.json("send", id, 'two"')).toMatchObject({ state: "done", output: "one\ntwo\n" });
    // A POSIX shell does not say what it runs.
    const command = shell.endsWith("dash") || shell === "sh" ? 'echo "one' : 'echo "one\ntwo"';
    expect((await user.json("history", id)).commands).toMatchObject([{ command }]);
    await user.pty("send", id, 'echo "never');
    expect(await user.json("press", id, "Ctrl+C")).toMatchObject({
      state: "done",
      output: expect.not.stringContaining(" ".repeat(80)),
    });
  });

  if (shell === "fish") return;

  test("keeps working when a command rewrites the prompt or the shell's options", async () => {
    const { run } = await open();
    await run("PS1='new> '; PROMPT_COMMAND=true; f() { echo called; }; set -aCu");
    expect(await run("f; cat <<'END'\n$HOME\t.\nEND")).toMatchObject({ state: "done", output: "called\n$HOME\t.\n" });
    expect((await run("env | grep -c '^__tagent_nonce'")).output).toBe("0\n");
    expect(await run("set -e; false && echo never")).toMatchObject({ state: "done", exit_code: 1 });
    expect((await run("echo $?")).output).toBe("1\n");
    expect(await run("KEPT=yes; set -e; false; echo never")).toMatchObject({ state: "done", exit_code: 1, output: "" });
    expect((await run("false; echo $KEPT")).output).toBe("yes\n");
  });
});
