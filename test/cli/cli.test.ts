import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { ENTRIES, newUser, ROOT, sharedUser } from "../support/tagent.ts";

describe.each(Object.entries(ENTRIES))("through the %s entry", (_name, entry) => {
  const user = sharedUser({ entry });
  const failure = (message: string) => ({ status: 1, stdout: "", stderr: `${message}\n` });
  const silence = { status: 0, stdout: "", stderr: "" };

  test("the server verbs say what they did", async () => {
    const log = join(user.state, "logs.jsonl");
    expect((await user.pty("server", "status")).stdout).toBe(`  Status: stopped\n  Log:    ${log}\n`);
    expect((await user.pty("server", "stop")).stdout).toBe("PTY server is not running\n");
    expect((await user.pty("server", "start")).stdout).toBe(`PTY server started (PID: ${user.server.pid})\n`);
    const { pid, url } = user.server;
    expect((await user.pty("server", "start")).stdout).toBe(`PTY server already running (PID: ${pid})\n`);
    expect((await user.pty("server", "status")).stdout).toBe(
      `  Status: running\n  PID:      ${pid}\n  Sessions: 0\n  Log:    ${log}\n`,
    );
    expect(JSON.parse((await user.pty("server", "status", "--json")).stdout)).toEqual({
      running: true,
      pid,
      url,
      sessions: 0,
      log,
    });
    expect((await user.pty("list")).stdout).toBe("No active PTY sessions\n");
    expect((await user.pty("list", "--json")).stdout).toBe("[]\n");
    expect((await user.pty("server", "stop")).stdout).toBe("PTY server stopped\n");
    expect((await user.pty("server", "status")).stdout).toContain("stopped");
  });

  test("replies have the contract's keys in its order", async () => {
    const started = (await user.pty("start", "--json", "-s", "sh", "-r", "10", "-c", "0")).stdout;
    expect(started).toMatch(/^\{"ok":true,"id":"[0-9a-f]{8}","pid":\d+,"rows":10,"cols":120,"shell":"sh"\}\n$/);
    const { id, pid } = JSON.parse(started);
    expect((await user.pty("list")).stdout).toMatch(
      new RegExp(`^  ${id}  pid=${pid}  sh  120x10  \\d+s  idle\n    ${user.home}\n$`),
    );
    expect((await user.pty("exec", id, "read answer", "--json")).stdout).toBe('{"ok":true,"submitted":true}\n');
    await user.pty("wait", id);
    const keys = async (...args: [string, ...string[]]) => Object.keys([await user.json(...args)].flat()[0]).join(" ");
    expect(await keys("screen", id)).toBe("ok screen rows cols cursor app_active active_command exited");
    expect(await keys("read", id)).toBe("ok output bytes app_active active_command exited exit_code");
    expect(await keys("list")).toMatch(
      /^id pid shell cwd rows cols started_at last_activity app_active active_command exited exit_code state /,
    );
    expect((await user.pty("list")).stdout).toContain("running: read answer\n");
    expect((await user.pty("write", id, "", "--json")).stdout).toBe('{"ok":true}\n');
    expect(await user.json("wait", id)).toMatchObject({ state: "done", exit_code: 0 });
    expect(await user.json("screen", id)).toMatchObject({ app_active: false });
    expect((await user.pty("resize", id, "-c", "90")).stdout).toBe("90x10\n");
    expect(await user.pty("stop", id)).toEqual(silence);
    expect(await user.pty("screen", id)).toEqual(failure(`Session not found: ${id}`));
  });

  test("an ended session answers reads and refuses input", async () => {
    const id = await user.start("--", "sh", "-c", "printf 'bye 😀'; exit 3");
    expect(await user.json("read", id)).toMatchObject({ output: "bye 😀", bytes: 6, exited: true, exit_code: 3 });
    expect(await user.pty("read", id)).toEqual(silence);
    expect((await user.pty("screen", id)).stdout).toBe("bye 😀\n");
    expect((await user.pty("list")).stdout).toContain("exited (3)");
    for (const args of [["exec", "x"], ["write", "x"], ["signal"], ["resize", "-r", "5"]]) {
      expect(await user.pty(args[0], id, ...args.slice(1), "--json")).toEqual(failure("Session has exited"));
    }
  });

  test("write applies its escapes in one pass, unless it is raw", async () => {
    const id = await user.start("--", "sh", "-c", "stty raw -echo; dd bs=1 count=18 2>/dev/null | od -An -tx1 -w32");
    await user.pty("write", id, String.raw`\t\e\\n\xe9\x3\0\r`);
    await user.pty("write", id, String.raw`\n\x41`, "--raw");
    expect((await user.json("wait", id, "--exit")).output.trim()).toBe(
      "09 1b 5c 6e c3 a9 5c 78 33 5c 30 0d 5c 6e 5c 78 34 31",
    );
  });

  test("a session gets its caller's environment and directory, less tagent's keys", async () => {
    const cwd = join(user.home, "project");
    mkdirSync(join(cwd, "src"), { recursive: true });
    const env = { root: "a b", TAGENT_LLM_API_KEY: "hidden", PAGER: "less", SHELL: undefined };
    const start = (...flags: string[]) => user.tagent(["pty", "start", ...flags], { cwd, env });
    await start("--name", "first", "-d", "src", "-e", "ONE=1=2", "-e", "TWO=");
    await start("--name", "second", "--pager");
    const probe = 'echo "$PWD|$root|$ONE|${TWO-unset}|$TAGENT_LLM_API_KEY|$PAGER|$TERM|${BASH_VERSION:+bash}"';
    expect((await user.pty("run", "first", probe)).stdout).toBe(`${cwd}/src|a b|1=2|||cat|xterm-256color|bash\n`);
    expect((await user.pty("run", "second", probe)).stdout).toBe(`${cwd}|a b||unset||less|xterm-256color|bash\n`);
    expect((await start("--name", "first")).stderr).toContain("The name first is in use");
    await Promise.all([user.pty("stop", "first"), user.pty("stop", "second")]);
  });

  test.each([
    [["start", "--shell", "no-such-shell"], /^Failed to spawn PTY: no-such-shell was not found/],
    [["start", "--shell", "bash -l"], /after `--`/],
    [["start", "--cwd", "/no/such/place"], /^Failed to spawn PTY: \/no\/such\/place is not a directory/],
    [["start", "--rows", "many"], /--rows.*from 1 to 500/],
    [["start", "--cols", "1001"], /--cols.*from 2 to 1000/],
    [["start", "--memory", "1g"], /memory is a setting of containers\nAdd --docker/],
    [["start", "-e", "NAME"], /--env.*KEY=VALUE/],
    [["start", "--name", "a:b"], /name: must not/],
    [["read", "x", "--ms", "soon"], /--ms/],
    [["read", "nobody"], /^Session not found: nobody\n$/],
    [["output", "../.."], /^Session not found/],
    [["frobnicate"], /unknown command 'frobnicate'/],
  ])("%j is refused with its cause", async (args, message) => {
    expect(await user.pty(...args)).toEqual({ status: 1, stdout: "", stderr: expect.stringMatching(message) });
    expect(await user.json("list")).toEqual([]);
  });

  test("exec and signal have the contract's errors", async () => {
    const id = await user.start();
    expect(await user.pty("exec", id, "")).toEqual(failure("command is required"));
    expect(await user.pty("signal", id, "nope")).toEqual(failure("Unsupported signal: NOPE"));
  });

  test("a step's exit status and status line say its state", async () => {
    const id = await user.start();
    const run = (...args: string[]) => user.pty("run", id, ...args);
    expect(await run("echo ok")).toEqual({ status: 0, stdout: "ok\n", stderr: "" });
    expect(await run("(exit 7)")).toEqual({ status: 7, stdout: "", stderr: "[done: exit code 7]\n" });
    expect(await run("true", "--until", "never")).toMatchObject({
      status: 1,
      stderr: "[done: exit code 0; no match]\n",
    });
    const merged = ["sh", "-c", '"$@" 2>&1', "sh", ...entry];
    for (const printed of ["no end", "an end\n", ""]) {
      const { stdout } = await user.tagent(["pty", "run", id, `printf '${printed}'; false`], { entry: merged });
      expect(stdout).toBe(`${printed.replace(/end$/, "end\n")}[done: exit code 1]\n`);
    }
    expect(await run("printf x; false")).toEqual({ status: 1, stdout: "x", stderr: "[done: exit code 1]\n" });
    expect(await user.json("wait", id, "--idle", "1s", "--exit")).toMatchObject({ code: "invalid_argument" });
    const asks = `[input: bash asks "Name:"; answer with: tagent pty send ${id} <text>]\n`;
    expect(await run("read -p 'Name: ' a; read -s -p 'Key: ' b; sleep 600")).toEqual({
      status: 123,
      stdout: "",
      stderr: asks,
    });
    expect(await user.pty("wait", id, "--until", "never")).toMatchObject({ status: 123 });
    const hidden = `[input: bash asks "Key:" (hidden); answer with: tagent pty send ${id} --secret -]\n`;
    expect(await user.pty("send", id, "ada")).toEqual({ status: 0, stdout: "", stderr: hidden });
    expect(await user.pty("send", id, "x", "--timeout", "100ms")).toMatchObject({
      status: 124,
      stderr: expect.stringContaining("[running: "),
    });
    const busy = await run("ls", "--json");
    expect([busy.status, Object.keys(JSON.parse(busy.stdout))]).toEqual([125, ["ok", "code", "error", "hint"]]);
    expect(await run("ls", "--timeout", "5")).toMatchObject({
      status: 125,
      stderr: expect.stringMatching(/--timeout.*500ms/),
    });
    expect(await user.json("wait", "nobody")).toMatchObject({ ok: false, code: "session_not_found" });
    await user.pty("signal", id, "sigkill");
    expect(await user.pty("wait", id)).toMatchObject({ status: 137 });
    expect(await user.tagent(["pty", "run", id, "-"], { stdin: "echo piped\n" })).toMatchObject({
      status: 0,
      stdout: "piped\n",
    });
    expect(await run("exit 9")).toMatchObject({ status: 9, stderr: "[exited: the session ended with code 9]\n" });
  });
});

describe("both entries", () => {
  const user = sharedUser();

  test("print the same bytes", async () => {
    const id = await user.start();
    const odd = String.raw`printf 'a\0b \\c %%s \001\177 é 😀  \n\n'; seq 20000`;
    await user.pty("run", id, odd);
    for (const args of [
      ["screen", id],
      ["screen", id, "--json", "--marks"],
      ["output", id],
      ["output", id, "--head", "2", "--json"],
      ["history", id],
      ["run", id, odd, "--max-bytes", "300"],
      ["run", id, "--", "", ""],
      ["send", "--help"],
      ["press", id, "Hyper+é"],
      ["screen"],
      [],
    ]) {
      const launched = await user.pty(...args);
      expect(await user.tagent(["pty", ...args], { entry: ENTRIES.node }), args.join(" ")).toEqual(launched);
    }
  });

  test("relay raw output whole, also in the way that an old bash has to", async () => {
    const launcher = readFileSync(ENTRIES.launcher[0], "utf8");
    expect(launcher).toContain("BASH_VERSINFO[0] > 4");
    const old = user.writeFile("old/bin/tagent", launcher.replace("BASH_VERSINFO[0] > 4", "0"), 0o755);
    // With no Node entry beside it, it can only succeed by relaying.
    symlinkSync(join(ROOT, "dist"), join(user.home, "old/dist"));
    for (const entry of [...Object.values(ENTRIES), [old]]) {
      const id = await user.start("--", "printf", String.raw`\0\001\177\\c\033[1m%%b \n`);
      expect((await user.tagent(["pty", "read", id], { entry })).stdout).toBe("\0\x01\x7f\\c\x1b[1m%b \r\n");
    }
  });
});

test("several arguments are one command, unless one of them would lose its quotes", async () => {
  const user = newUser();
  const id = await user.start();
  expect((await user.pty("run", id, "echo", "a/b.c", "é=1", "HEAD~2")).stdout).toBe("a/b.c é=1 HEAD~2\n");
  for (const word of ["my file", "", "*", "$HOME", "it's", "a;b", "~", "x=~", 'say "hi"', "a\\b"]) {
    const { code, hint } = await user.json("run", id, "printf", "%s.", word);
    expect(code, word).toBe("invalid_argument");
    const shown = `${ENTRIES.launcher[0]}${hint.slice(hint.indexOf(" pty run"))}`;
    expect((await user.tagent([shown], { entry: ["bash", "-c"] })).stdout).toBe(`${word}.`);
  }
  expect((await user.json("history", id)).commands).toHaveLength(11);
});
