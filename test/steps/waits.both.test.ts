import { existsSync, realpathSync } from "node:fs";
import { afterAll, describe, expect, test } from "vitest";
import { shellQuote } from "../../dist/pty/shell-quote.js";
import { eventually } from "../support/eventually.ts";
import { places, python } from "../support/places.ts";
import { verbsOf } from "../support/steps.ts";
import { sharedUser } from "../support/tagent.ts";

const user = sharedUser();
const LISTEN = 's = socket.create_server(("127.0.0.1", 0)); port = s.getsockname()[1]; print("port", port, flush=True)';
const withPort = (rest: string) => python(`import select, socket, subprocess, sys, time; ${LISTEN}\n${rest}`);
const SERVER = withPort("s.accept()");
const portIn = ({ output }) => Number(/port (\d+)/.exec(output)?.[1]);

describe.each(places("python3", "vim", "script"))("on the $place", ({ flags }) => {
  // `user.start` cannot tell concurrent tests apart, so these sessions are stopped at the end.
  const start = async (...args: string[]) => verbsOf(user, (await user.json("start", "--shell", "bash", ...args)).id);
  const open = () => start(...flags);
  afterAll(async () => void (await Promise.all((await user.json("list")).map(({ id }) => user.pty("stop", id)))));

  describe.concurrent("listening", () => {
    test("a server is reported once, and again after input", async () => {
      const { id, wait, press } = await open();
      const { status, stdout } = await user.pty("run", id, `script -qc ${shellQuote(SERVER)} /dev/null`, "--json");
      const reply = JSON.parse(stdout);
      const listening = { state: "running", evidence: "listening", ports: [portIn(reply)] };
      expect({ status, ...reply }).toMatchObject({ status: 124, ...listening });
      expect(await wait("--timeout", "3s")).toMatchObject({ evidence: "timeout" });
      expect(await press("Enter")).toMatchObject(listening);
    });

    test("a pattern waits on, and a wait on several then finds the server", async () => {
      const [server, other] = [await open(), await open()];
      await user.pty("exec", other.id, "sleep 600");
      const reply = await server.run(SERVER, "--until", "port \\d+");
      expect(await server.wait("--expect", "never", "--timeout", "3s")).toMatchObject({ evidence: "timeout" });
      const { status, stdout } = await user.pty("wait", server.id, other.id);
      expect([status, stdout]).toEqual([
        124,
        expect.stringContaining(`python3 is listening on port ${portIn(reply)};`),
      ]);
    });

    test.each([
      ["waits for a child", 'subprocess.run(["sleep", "4"], input=b"", capture_output=True)'],
      ["runs short children", 'for _ in range(8): subprocess.run("true"); time.sleep(0.5)'],
      ["talks to itself", 'for _ in range(8): socket.create_connection(("127.0.0.1", port)).close(); time.sleep(0.5)'],
      ["computes", "end = time.time() + 4\nwhile time.time() < end: pass"],
    ])("a test suite that prints its port and %s runs to its end", async (_, work) => {
      expect(await (await open()).run(withPort(work))).toMatchObject({ state: "done", exit_code: 0 });
    });

    test("the port of an earlier background job is not the command's", async () => {
      const { run } = await open();
      const port = portIn(await run(`mkfifo $$; ${SERVER} >$$ & head -n 1 $$; rm $$`));
      const quiet = python("import os, select; select.select([os.pipe()[0]], [], [], 4)");
      expect(await run(`echo ${port}; ${quiet}`)).toMatchObject({ state: "done", exit_code: 0 });
    });
  });

  /** A session that runs `program`, which goes on each time that `poke` writes to the pipe `gate`. */
  async function gated(program: string) {
    const keeper = await open();
    const { cwd } = await keeper.run("cd $(mktemp -d); mkfifo gate");
    const session = await start(...(flags.length > 0 ? ["--join", keeper.id] : []), "--cwd", cwd);
    const first = await session.run(program);
    return { ...session, first, keeper, poke: () => keeper.run(": >gate") };
  }

  test("a wait for new output passes over an old question, also on several sessions", async () => {
    const watcher = python(`import sys, threading, time
def rerun():
  while True: open("gate").read(); print("\\nrerun", flush=True); time.sleep(0.3); print("4 passed\\nAgain? ", end="", flush=True)
threading.Thread(target=rerun, daemon=True).start(); input("Again? ")`);
    const { id, first, wait, send, poke, keeper } = await gated(watcher);
    expect(first.state).toBe("input");
    expect(await wait("--new", "--timeout", "300ms")).toMatchObject({ state: "running", evidence: "timeout" });
    const rerun = { state: "input", prompt: "Again?", output: expect.stringContaining("rerun\n4 passed\n") };
    await poke();
    expect(await wait("--new")).toMatchObject(rerun);
    await poke();
    expect((await user.json("wait", id, keeper.id, "--new")).results).toMatchObject([rerun]);
    await send("");
    expect(await wait("--new")).toMatchObject({ state: "done", exit_code: 0 });
  });

  test("on a full screen, only other text is new", async () => {
    const { wait, poke } = await gated(
      python(`import sys, threading
def draw(text): print("\\033[?1049h\\033[H\\033[2K" + text, end="", flush=True)
def redraw():
  for text in ["one", "two"]: open("gate").read(); draw(text)
draw("one"); threading.Thread(target=redraw, daemon=True).start(); input()`),
    );
    await poke();
    expect(await wait("--new", "--timeout", "300ms")).toMatchObject({ evidence: "timeout" });
    await poke();
    expect(await wait("--new", "--idle", "50ms")).toMatchObject({ screen: "two" });
  });

  test.concurrent.each([
    [/^sleeping$/, "sleep 600"],
    [/^computing$/, "while :; do :; done"],
    [/^waiting for a connection$/, SERVER],
    [/^listening on port \d+$/, withPort("select.select([s], [], [])")],
    [/^waiting for a reply$/, python("import socket; one, other = socket.socketpair(); one.recv(1)")],
    [/^waiting for a pipe$/, python("import os; os.read(os.pipe()[0], 1)")],
    [/^waiting for input$/, "cat"],
  ])("a running job is said to be %s", async (doing, command) => {
    const { id, wait } = await open();
    await user.pty("exec", id, command);
    const briefly = ["--expect", "never", "--timeout", "100ms"];
    await eventually(async () => expect((await wait(...briefly)).doing).toMatch(doing));
    await eventually(async () =>
      expect(/; it is (.*?);/.exec((await user.pty("wait", id, ...briefly)).stderr)?.[1]).toMatch(doing),
    );
    await user.pty("stop", id);
  });

  test("a reply names the program behind a link, and leaves other names alone", async () => {
    const { run, send } = await open();
    await run("cd $(mktemp -d); ln -s $(command -v vim) editor; printf '#!/bin/sh\\nread x' >pager; chmod +x pager");
    const hasLink = flags.length > 0 || (existsSync("/etc/alternatives/vi") && /vim/.test(realpathSync("/usr/bin/vi")));
    const cases = [
      ["./editor", "vim", ":q"],
      ["./pager", "pager", ""],
      ["python3", "python3", "exit()"],
      ...(hasLink ? [["/usr/bin/vi", "vim", ":q"]] : []),
    ];
    for (const [command, program, quit] of cases) {
      expect(await run(command)).toMatchObject({ state: "input", program });
      await send(quit);
    }
  });
});
