// The basics of `run`, `send`, `press` and `wait`, with no word from the kernel about what a program waits for.
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { available } from "../services/needs.ts";
import { python } from "../support/places.ts";
import { shellWith, verbsOf } from "../support/steps.ts";
import { User } from "../support/tagent.ts";

const done = (output: string, exit_code = 0) => ({ state: "done", evidence: "mark", output, exit_code });
const asks = (more = {}) => ({ state: "input", evidence: "quiet", ...more });

const MENU = `import curses
def choose(window):
  row = 0
  while True:
    for at, name in enumerate(["red", "green"]): window.addstr(at, 0, name, curses.A_REVERSE * (at == row))
    if window.getch() != curses.KEY_DOWN: return row
    row += 1
print("chose", curses.wrapper(choose))`;

describe.runIf(available("zsh", "python3", "git")).each(["/bin/bash", "zsh"])("in %s", (shell) => {
  const user = new User();
  let session: ReturnType<typeof verbsOf>;
  beforeAll(async () => {
    session = verbsOf(user, (await user.json("start", "--shell", shell)).id);
  });
  afterAll(() => user.dispose());
  const secret = async (text: string) =>
    JSON.parse((await user.tagent(["pty", "send", session.id, "--json", "--secret", "-"], { stdin: text })).stdout);

  test.each([
    ["both outputs and a code", "echo out; sh -c 'echo err >&2; exit 9'", done("out\nerr\n", 9)],
    ["a here-document", "cat <<'END'\n\t$HOME  \nEND", done("\t$HOME  \n")],
    ["a comment and an exclamation mark", 'echo "hi!there" # why', done("hi!there\n")],
    ["text beyond ASCII, and the bytes that bash marks with", "printf 'größe 漢\\001\\177\\n'", done("größe 漢\n")],
    ["no last line end", "printf open", done("open")],
    ["a progress display", "for n in 1 2 3; do printf '\\rpart %s' $n; done; echo", done("part 3\n")],
    ["a line wider than the screen", python('print("x" * 7000)'), done(`${"x".repeat(7000)}\n`)],
    ["silence", "echo a; sleep 2.5; echo b", done("a\nb\n")],
    ["waits for children", "sleep 1 | cat; v=$(sleep 1); (sleep 1 & wait); echo over", done("over\n")],
    ["a loop that waits", "for n in 1 2 3 4 5 6 7 8; do sleep 0.15; done", done("")],
    [
      "a query to the terminal",
      `${python('import os, tty; tty.setcbreak(0); os.write(1, b"\\033[6n"); print(os.read(0, 20)[-1:])')}; stty icanon echo`,
      done("b'R'\n"),
    ],
  ])("a command with %s is exact", async (_, command, reply) => {
    expect(await session.run(command)).toMatchObject(reply);
  });

  test("the directory and variables last, also after an open quote", async () => {
    await session.run("mkdir -p süd; cd süd; KEPT=yes");
    expect((await session.run("echo 'never closed")).exit_code).toBeGreaterThan(0);
    expect(await session.run("echo $KEPT")).toMatchObject({ ...done("yes\n"), cwd: `${user.home}/süd` });
  });

  test("a flood keeps its error, and no pager opens", async () => {
    const { output } = await session.run("seq 50000; echo 'error: midway'; seq 50000", "--max-bytes=16384");
    expect([output.length < 16_384, output]).toEqual([true, expect.stringContaining("error: midway")]);
    expect((await user.json("output", session.id, "--lines", "31000:31000")).output).toBe("31000\n");
    const diff = await session.run("seq 200 >numbers; git diff --no-index /dev/null numbers");
    expect(diff).toMatchObject({ state: "done", output: expect.stringContaining("+200\n") });
  });

  test("a running command refuses another, names its program and directory, and ends at Ctrl+C", async () => {
    const command = "(cd ~/süd/.. && exec sh -c 'echo up 1; exec sleep 600')";
    expect(await session.run(command, "--until", "up \\d")).toMatchObject({ state: "running", matched: "up 1" });
    expect(await session.run("echo next")).toMatchObject({ code: "busy" });
    expect(await session.wait("--timeout", "1s")).toMatchObject({ state: "running", program: "sleep", cwd: user.home });
    expect(await session.press("Ctrl+C")).toMatchObject({ state: "done", exit_code: 130 });
  });

  test("the shell's own read is a question even with no prompt", async () => {
    expect(await session.run('read -r answer; echo "<$answer>"')).toMatchObject(asks({ secret: false }));
    expect(await secret("hidden\n")).toMatchObject({ code: "echo_on" });
    expect(await session.send("x".repeat(5000))).toMatchObject({ code: "line_too_long" });
    expect(await session.send("--", "--force;")).toMatchObject(done("<--force;>\n"));
  });

  test("another program's read with no prompt passes for work, and still takes its answer", async () => {
    const command = `${python('print(input("hidden? ") * 2)')} | tail -n 1`;
    expect(await session.run(command, "--timeout", "1s")).toMatchObject({ state: "running" });
    expect(await session.send("ab")).toMatchObject({ state: "done", output: expect.stringContaining("abab") });
  });

  test("a password is asked for as a secret", async () => {
    const command = python('import getpass; print(len(getpass.getpass("Token: ")))');
    expect(await session.run(command)).toMatchObject(asks({ secret: true, prompt: "Token:" }));
    expect(await secret("sesame\n")).toMatchObject({ state: "done", output: expect.stringMatching(/^\s*6\n$/) });
  });

  test("a REPL takes a block, and is waited for", async () => {
    expect(await session.run("python3 -q")).toMatchObject(asks({ prompt: ">>>" }));
    await session.send("def half(n):\n    return n // 2\n");
    expect(await session.send("import time; time.sleep(1); half(84)")).toMatchObject(asks({ output: "42\n" }));
    expect(await session.press("Ctrl+D")).toMatchObject({ state: "done", exit_code: 0 });
  });

  test("a server that takes keys is running, until it is signalled", async () => {
    const server = `node -e 'process.stdin.resume(); net.createServer().listen(0, "127.0.0.1", () => console.log("ready"))'`;
    await session.run(server, "--until", "ready");
    expect(await session.wait("--timeout", "1s")).toMatchObject({ state: "running" });
    await user.pty("signal", session.id, "INT");
    expect(await session.wait()).toMatchObject({ state: "done", exit_code: 130 });
  });

  test("a menu shows its selection, and takes arrow keys", async () => {
    const selected = (name: string) => ({ fullscreen: true, highlights: [expect.objectContaining({ text: name })] });
    expect(await session.run(python(MENU))).toMatchObject(asks(selected("red")));
    expect(await session.press("Down")).toMatchObject(asks(selected("green")));
    expect(await session.press("Enter")).toMatchObject({ state: "done", output: expect.stringContaining("chose 1") });
  });

  test("a line editor that a command opens is not taken for a new shell", async () => {
    const edit = shell === "zsh" ? "line=; vared -p '$ ' line" : "read -e -p '$ ' line";
    expect(await session.run(`${edit}; echo "<$line>"`)).toMatchObject(asks());
    expect(await session.run("echo next")).toMatchObject({ code: "busy" });
    expect(await session.send("own")).toMatchObject({ state: "done", output: expect.stringContaining("<own>") });
  });

  test("a shell that replaces itself is hooked each time", async () => {
    for (const next of [shell, shell, shell === "zsh" ? "/bin/bash" : "zsh"]) {
      expect(await session.run(`exec ${next}`)).toMatchObject(asks());
      expect(await session.run("echo $KEPT; (exit 3)")).toMatchObject(done("\n", 3));
    }
  });

  test("under set -e, a failure ends only its command", async () => {
    for (const failure of ["false", "echo $UNSET"]) {
      const reply = await session.run(`FRUIT=fig; set -eu; ${failure}; FRUIT=plum`);
      expect(reply).toMatchObject({ state: "done", exit_code: 1 });
      expect(await session.run("false; echo $FRUIT$UNSET")).toMatchObject(done("fig\n"));
    }
  });
});

describe.runIf(available("zsh"))("a startup file", () => {
  test.each([
    ["bash", "read -r -n 1 -t 1 -p 'Upgrade? ' _"],
    ["bash", '[ -n "$AGAIN" ] || AGAIN=1 exec bash'],
    ["bash", "exec zsh"],
    ["zsh", '[ -n "$AGAIN" ] || AGAIN=1 exec zsh'],
    ["zsh", "precmd() { PROMPT=$'%d\\n» '; RPROMPT=%T }"],
  ] as const)("of %s may hold %s", async (shell, startup) => {
    const { run } = await shellWith(shell, startup);
    expect(await run("echo whole; (exit 5)")).toMatchObject(done("whole\n", 5));
  });
});
