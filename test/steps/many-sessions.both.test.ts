import { describe, expect, test } from "vitest";
import { connect } from "../../dist/index.js";
import { waitMany } from "../../dist/sidecar/api/wait-many.js";
import { eventually } from "../support/eventually.ts";
import { places } from "../support/places.ts";
import { sharedUser } from "../support/tagent.ts";

const user = sharedUser();
const summary = ({ results }) => results.map(({ name, state, exit_code, output }) => [name, state, exit_code, output]);

test("a session that is stopped during the wait is named as the caller named it", async () => {
  await user.start("--shell", "bash", "--name", "doomed");
  const client = await connect({ env: user.env });
  const stopsAfterPoll = async (name, input) => {
    const reply = await client.call(name, input);
    if (name === "pty/poll") await user.pty("stop", "doomed");
    return reply;
  };
  expect((await waitMany(stopsAfterPoll, { ids: ["doomed"] }, {})).errors).toMatchObject([
    { code: "session_not_found", error: "Session doomed was stopped during the wait" },
  ]);
});

describe.each(places("vim"))("on the $place", ({ flags }) => {
  /** Sessions in one place. The first is left idle, to open the gates that the others' commands wait at. */
  async function open(...names: string[]) {
    const keeper = await user.start(...flags, "--shell", "bash");
    const join = flags.length > 0 ? ["--join", keeper] : [];
    for (const name of names) await user.start(...join, "--shell", "bash", "--name", name);
    const directory = (await user.json("run", keeper, "cd $(mktemp -d); mkfifo one two three")).cwd;
    const gate = (name: string) => `cat ${directory}/${name}`;
    const release = (name: string) => user.json("run", keeper, `: > ${name}`);
    return { keeper, directory, gate, release };
  }

  test("a wait on several returns those that need a decision, and leaves the others' output unread", async () => {
    const { keeper, gate, release } = await open("a", "b", "c");
    await user.pty("exec", "a", `echo A; ${gate("one")}`);
    await user.pty("exec", "b", `echo B; ${gate("two")}; (exit 3)`);
    await user.pty("exec", "c", `echo C; ${gate("three")}; read -p 'Name? '`);
    const timedOut = await user.pty("wait", "a", "b", "c", keeper, "--timeout", "200ms", "--json");
    expect(timedOut.status).toBe(124);
    expect(JSON.parse(timedOut.stdout)).toEqual({ ok: true, results: [], pending: ["a", "b", "c"], timed_out: true });

    const waiting = user.pty("wait", "a", "b", "c");
    await release("two");
    expect(await waiting).toEqual({
      status: 3,
      stdout: "==> b [done: exit code 3]\nB\n",
      stderr: "[running: a, c; go on with: tagent pty wait a c]\n",
    });

    // The end of b is no news the second time.
    const again = user.json("wait", "a", "b", "c");
    await release("three");
    expect(summary(await again)).toEqual([["c", "input", null, "C\n"]]);

    const all = user.pty("wait", "c", "a", "--all");
    await release("one");
    expect(await all).toMatchObject({
      status: 0,
      stdout: '==> c [input: bash asks "Name?"; answer with: tagent pty send c <text>]\n==> a [done: exit code 0]\nA\n',
    });
    expect(summary(await user.json("wait", "a", "b"))).toEqual([
      ["a", "done", 0, ""],
      ["b", "done", 3, ""],
    ]);
    expect(await user.json("wait", "a", "nobody")).toMatchObject({ code: "session_not_found" });
  });

  test("--all keeps the finished results at its timeout, and a pattern or a session's end counts", async () => {
    const { gate } = await open("server", "build");
    await user.pty("exec", "server", `echo listening on 80; ${gate("one")}`);
    await user.json("run", "build", "false");
    const partly = await user.pty("wait", "server", "build", "--all", "--timeout", "2s", "--json");
    expect([partly.status, summary(JSON.parse(partly.stdout))]).toEqual([124, [["build", "done", 1, ""]]]);
    const { results } = await user.json("wait", "build", "server", "--until", "listening on \\d+");
    expect(results).toMatchObject([{ name: "server", state: "running", matched: "listening on 80" }]);
    const early = await user.pty("wait", "build", "server", "--exit", "--timeout", "1ms");
    expect(early.stderr).toContain("go on with: tagent pty wait build server --exit]");
    await user.pty("exec", "build", "exit 7");
    const ended = await user.json("wait", "build", "server", "--exit");
    expect(ended.results).toMatchObject([{ name: "build", state: "exited", exit_code: 7 }]);
  });

  test("one session's error costs the others no output", async () => {
    await open("inner", "build");
    await user.json("run", "inner", "--enter", "bash --norc");
    await user.pty("exec", "inner", "exit");
    await user.pty("exec", "build", "echo important");
    const { status, stdout, stderr } = await user.pty("wait", "inner", "build", "--all");
    expect([status, stdout]).toEqual([125, "==> build [done: exit code 0]\nimportant\n"]);
    expect(stderr).toMatch(/^\[error shell_ended: Session inner: The shell that "bash --norc" opened has ended/);
  });

  test("list has each session's state, prompt, directory and last exit code, and reads no output", async () => {
    const { directory, gate } = await open("idle", "busy", "asks", "editor", "ended", "gone");
    await user.json("run", "idle", `cd ${directory}; (exit 4)`);
    await user.json("run", "busy", "false");
    await user.pty("exec", "busy", `(cd /usr; printf 'Go on? '; ${gate("one")})`);
    await user.pty("exec", "asks", "echo first; read -p 'Name? '");
    await user.json("run", "editor", "vim -u NONE -n");
    await user.json("run", "ended", "exit 5");
    await user.json("run", "gone", "(exit 6)");
    await user.pty("stop", "gone");
    const listed = async (...more) => Object.fromEntries((await user.json("list", ...more)).map((it) => [it.name, it]));
    await eventually(async () =>
      expect(await listed()).toMatchObject({
        idle: { state: "idle", live_cwd: directory, last_exit_code: 4 },
        busy: { state: "running", live_cwd: "/usr", last_exit_code: 1 },
        asks: { state: "input", prompt: "Name?", last_exit_code: null },
        editor: { state: "input", fullscreen: true },
        ended: { state: "exited", exit_code: 5 },
      }),
    );
    expect(await listed()).not.toHaveProperty("gone");
    expect((await listed("--all")).gone).toMatchObject({ state: "stopped", last_exit_code: 6 });
    const { stdout } = await user.pty("list");
    expect(stdout).toContain(`live_cwd=${directory}  last_exit_code=4\n`);
    expect(stdout).toContain('input="Name?"\n');
    expect(await user.json("wait", "asks")).toMatchObject({ state: "input", output: "first\n" });
  });

  test("--diff gives the rows that changed since the last step", async () => {
    const id = await user.start(...flags, "--shell", "bash");
    const first = await user.json("run", id, "seq 3 | vim -u NONE -n --not-a-term -", "--diff");
    expect(first.changed.slice(0, 4).map(({ text }) => text)).toEqual(["1", "2", "3", "~"]);
    await user.json("press", id, "j");
    const { stdout, stderr } = await user.pty("press", id, "r", "x", "--diff");
    expect(stdout).toBe("1: x\n");
    expect(stderr).toContain("1 row changed; the cursor is at row 1, column 0");
    expect(await user.json("wait", id, "--diff")).toMatchObject({ state: "input", screen: "", changed: [] });
    const selected = await user.json("press", id, "V", "k", "--diff");
    expect(selected.marked_screen).toMatch(/^1: «x/m);
    expect((await user.json("wait", id)).screen).toMatch(/^1 *\nx *\n3\n~/);
  });
});
