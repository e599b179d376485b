import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { available } from "../services/needs.ts";
import { PASSWORD, type Sshd, startSshd } from "../services/sshd.ts";
import { eventually } from "../support/eventually.ts";
import { shellWith } from "../support/steps.ts";
import { takeOver } from "../support/viewer.ts";

describe.runIf(available("sshd", "zsh", "fish", "dash", "tcsh", "sudo", "python3"))("a shell behind ssh", () => {
  let box: Sshd;
  beforeAll(async () => {
    box = await startSshd();
    // Otherwise fish spends seconds on completions from manual pages.
    await box.run("su fish -s /bin/sh -c 'mkdir -p ~/.local/share/fish/generated_completions'");
  });
  afterAll(() => box?.stop());

  async function entered(account = "dev", config = box.config) {
    const session = await shellWith("bash", "");
    const via = `ssh -F ${config} ${account}@box`;
    const shell = { depth: 1, host: "box", user: account, via };
    expect(await session.run("--enter", via)).toMatchObject({ state: "done", exit_code: 0, shell });
    return { ...session, shell };
  }

  test.each(["dev", "zsh", "fish", "dash"])("%s's login shell, over a slow link", async (account) => {
    const link = await box.link(200);
    const { user, id, run, send, shell } = await entered(account, link.config);
    const text = 'a\tb !x "open $y `z` é😀 \x03\x04\x1b[A\r\n'.repeat(2600);
    const { stdout } = await user.tagent(["pty", "run", id, "--json", "-"], { stdin: `printf %s '${text}' | md5sum` });
    expect(JSON.parse(stdout).output).toBe(`${createHash("md5").update(text).digest("hex")}  -\n`);
    link.roundTripMs = 0;

    expect(await run("cd /usr; hostname; false")).toMatchObject({ exit_code: 1, output: "box\n", cwd: "/usr", shell });
    expect(await run("head -n 1")).toMatchObject({ state: "input", evidence: "quiet", program: "head", cwd: "/usr" });
    expect(await send("fig")).toMatchObject({ state: "done", evidence: "mark", output: "fig\n" });
    expect((await user.json("read", id)).output).not.toMatch(/__tagent|#,/);
    expect(await run("exit 3")).toMatchObject({ exit_code: 3, shell_ended: true });

    await eventually(async () => expect(await box.run(`pgrep -u ${account} -r R,S,D,T || true`)).toBe(""));
    expect(await box.run("grep -rlE '__tagent|hostname' /home /tmp /dev/shm || true")).toBe("");
  });

  test("a person's edited line is named by the far shell, and their password is blanked out", async () => {
    const { user, id, wait } = await entered();
    const person = await takeOver(user, id);
    const command = 'read -rsp "Word? " w; echo "got $w."';
    person.type(`${command.slice(1)}\x01r\r`);
    await eventually(async () => expect(await wait()).toMatchObject({ state: "input", secret: true }));
    for (const key of "hunter2\r") person.type(key);
    await person.sees("got [secret].");
    await person.handBack();
    expect((await wait("--handed-back")).commands).toMatchObject([{ command, shell: { host: "box" } }]);
  });

  test("silence is no question, and a far job can be interrupted but not killed apart from its link", async () => {
    const { user, id, run, wait } = await entered();
    expect(await run("printf 'Status: '; sleep 0.7; echo $GIT_PAGER")).toMatchObject({ output: "Status: cat\n" });
    await run("echo ready; sleep 999", "--until", "ready");
    expect(await user.pty("signal", id, "USR1")).toMatchObject({ stderr: expect.stringContaining("INT, QUIT") });
    await user.pty("signal", id, "INT");
    expect(await wait()).toMatchObject({ state: "done", exit_code: 130, shell: { depth: 1 } });
    expect((await user.pty("cp", `${id}:/etc/hosts`, "hosts")).stderr).toContain("entered shell on box");
  });

  test("a command whose link is ended under it has no exit code", async () => {
    const { user, id, run, history } = await entered();
    await run("echo ready; sleep 999", "--until", "ready");
    await user.pty("signal", id, "KILL");
    const codes = async () => (await history()).commands.map(({ exit_code }) => exit_code);
    await eventually(async () => expect(await codes()).toEqual([137, null]));
  });

  test("a password is asked for first, and sudo nests", async () => {
    const { user, id, run } = await shellWith("bash", "");
    const answer = async () =>
      JSON.parse((await user.tagent(["pty", "send", id, "--json", "--secret", "-"], { stdin: PASSWORD })).stdout);
    expect(await run("--enter", `ssh -F ${box.config} guest@box`)).toMatchObject({ state: "input", secret: true });
    expect(await user.json("enter", id)).toMatchObject({ code: "not_a_shell" });
    expect(await answer()).toMatchObject({ state: "input", can_enter: true });
    expect(await user.json("enter", id)).toMatchObject({ shell: { depth: 1, user: "guest" } });
    expect(await run("--enter", "sudo -i")).toMatchObject({ state: "input", secret: true });
    await answer();
    expect(await user.json("enter", id)).toMatchObject({ shell: { depth: 2, user: "root", via: "sudo -i" } });
    expect(await run("read a")).toMatchObject({ state: "input" });
    expect(await user.json("send", id, "")).toMatchObject({ state: "done", exit_code: 0 });
    expect(await run("exit 2")).toMatchObject({ exit_code: 2, shell_ended: true, shell: { depth: 1, user: "guest" } });
  });

  test("a console that only looks like a shell gets one echo, and a REPL nothing", async () => {
    const { run, press, screen } = await shellWith("bash", "");
    const far = (command) => run("--enter", `ssh -F ${box.config} -t box '${command}'`);
    const router = `while printf "Router# "; read -r line; do echo "$line" >>typed; echo "% Invalid input"; done`;
    expect(await far(router)).toMatchObject({ code: "not_a_shell" });
    expect(await box.run("cat /home/dev/typed; rm /home/dev/typed")).toMatch(/^echo \S+ "\[\$0\]";\n$/);
    await press("Ctrl+D");
    expect(await far("clear; python3 -q")).toMatchObject({ code: "not_a_shell" });
    expect((await screen()).screen.trim()).toBe(">>>");
    await press("Ctrl+D");
    expect(await far("tcsh")).toMatchObject({ code: "not_a_shell", error: "tcsh cannot be hooked" });
  });

  test.each([["run"], ["send"], ["exec"]])("after a drop, %s types nothing", async (verb) => {
    const link = await box.link();
    const { user, id, run, screen } = await entered("dev", link.config);
    link.drop();
    await eventually(async () => expect((await screen()).shell).toBeUndefined());
    expect((await user.pty(verb, id, "touch ran")).stderr).toContain("opened has ended");
    expect(await run("echo $PWD")).toMatchObject({ output: `${user.home}\n` });
    expect(existsSync(join(user.home, "ran"))).toBe(false);
  });

  test("a link that hangs honours the timeout, and what was on its way never runs here", async () => {
    const link = await box.link();
    const { user, id, run, wait, screen } = await entered("dev", link.config);
    link.freeze();
    const command = `touch ${user.home}/ran\n`.repeat(10_000);
    const { stdout } = await user.tagent(["pty", "run", id, "--json", "--timeout", "300ms", "-"], { stdin: command });
    expect(JSON.parse(stdout)).toMatchObject({ state: "running", evidence: "timeout", shell: { host: "box" } });
    link.drop();
    await eventually(async () => expect((await screen()).shell).toBeUndefined());
    expect(await wait()).toMatchObject({ code: "shell_ended" });
    expect(await run("true")).toMatchObject({ exit_code: 0, previous: { exit_code: null } });
    expect(existsSync(join(user.home, "ran"))).toBe(false);
  });
});
