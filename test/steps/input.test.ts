import { describe, expect, test } from "vitest";
import { Probe } from "../../src/runtime/processes/probe.ts";
import { readSystemCall } from "../../src/runtime/processes/syscalls.ts";
import { IMAGES } from "../services/docker.ts";
import { available } from "../services/needs.ts";
import { places, python } from "../support/places.ts";
import { sharedUser } from "../support/tagent.ts";

const user = sharedUser();
/** V8's timer for tidying its heap looks like one of the script's own, and may be set again several times. */
const node = (code: string) => `node --no-memory-reducer --no-memory-reducer-for-small-heaps -e '${code}'`;

describe.each(places("python3", "whiptail", "less"))("input on the $place", ({ flags }) => {
  const open = () => user.start(...flags, "--shell", "bash");

  test("is found in every way of waiting", async () => {
    const id = await open();
    for (const [command, prompt] of [
      ["read a", ""],
      ["read -t 600 -p 'Soon ' a", "Soon"],
      ["x=$(head -n 1 </dev/tty)", ""],
      [`${python('print(input("name? "))')} | tail -n 1`, expect.any(String)],
      [python("import select; select.select([0],[],[]); input()"), ""],
      [
        python(
          'import select; p=select.poll(); p.register(0, select.POLLIN); print("> ", end="", flush=True); p.poll(600000); input()',
        ),
        ">",
      ],
      [
        python("import threading,time; threading.Thread(target=time.sleep,args=[600],daemon=True).start(); input()"),
        "",
      ],
      [
        node(
          'const r=require("readline").createInterface(process.stdin,process.stdout); r.question("Your name ",()=>r.close())',
        ),
        "Your name",
      ],
      [node('console.log("Type a line"); process.stdin.once("data",()=>process.exit())'), ""],
    ]) {
      expect(await user.json("run", id, command), command).toMatchObject({
        state: "input",
        evidence: "kernel",
        prompt,
        secret: false,
      });
      expect(await user.json("send", id, "x"), command).toMatchObject({ state: "done", exit_code: 0 });
    }
  });

  test("is not found in silence, in text like a prompt, or in a reader of a pipe", async () => {
    const id = await open();
    const command = "printf 'Password: '; sleep 0.6; sleep 0.6 | cat; x=$(sleep 0.6); echo over";
    expect(await user.json("run", id, command)).toMatchObject({ state: "done", output: "Password: over\n" });
  });

  test("is not found in a server or a build that listens for keys", async () => {
    const id = await open();
    const listener = "threading.Thread(target=sys.stdin.read,daemon=True).start()";
    for (const command of [
      node(
        'process.stdin.setRawMode(true).on("data",()=>{}); require("net").createServer().listen(0,"127.0.0.1",()=>process.stdout.write("up"))',
      ),
      node('process.stdin.on("data",()=>{}); setTimeout(()=>{},6e5); process.stdout.write("up, building...")'),
      python(
        `import socket,sys,threading; s=socket.create_server(("127.0.0.1",0)); ${listener}; print("up"); s.accept()`,
      ),
      python(`import sys,threading,time; ${listener}; print("up"); time.sleep(600)`),
    ]) {
      expect(await user.json("run", id, command, "--until", "up"), command).toMatchObject({ state: "running" });
      expect(await user.json("wait", id, "--timeout", "700ms"), command).toMatchObject({
        state: "running",
        evidence: "timeout",
      });
      await user.pty("signal", id, "KILL");
      await user.pty("wait", id);
    }
  });

  test("in a REPL comes only after the answer", async () => {
    const id = await user.start(...flags, "--shell", "node");
    const reply = await user.json("run", id, "await new Promise((done) => setTimeout(done, 700, 6 * 7))");
    expect(reply).toMatchObject({ state: "input", prompt: ">", output: "42\n" });
    expect((await user.json("send", id, 'void process.stdout.write("no end")')).output).toContain("no end");
    for (let turn = 0; turn < 20; turn++)
      expect((await user.json("send", id, `${turn} + 1`)).output).toBe(`${turn + 1}\n`);
  });

  test("comes only after a timer that the answer has set", async () => {
    const id = await open();
    await user.pty(
      "run",
      id,
      node(
        'process.stdout.write("Name? "); process.stdin.setRawMode(true).on("data",(key)=>key[0]==13&&setTimeout(process.exit,600))',
      ),
    );
    expect(await user.json("send", id, "ada")).toMatchObject({ state: "done" });
  });

  test("shows the selected item of curses, whiptail and inline menus", async () => {
    const id = await open();
    const selected = (reply) => reply.highlights.map(({ text }) => text).join("|");
    const whiptail = await user.json("run", id, "whiptail --menu Fruit 12 40 3 a apple m mango o olive");
    expect([whiptail.fullscreen, selected(whiptail)]).toEqual([true, expect.stringMatching(/^a\W+apple$/)]);
    expect((await user.pty("press", id, "down")).stdout).toMatch(/«m\W+mango»/);
    expect(await user.json("press", id, "Enter")).toMatchObject({ state: "done", output: "m" });

    const items = '["apple","mango","olive"]';
    const curses = `import curses\ndef menu(s):\n at=0\n while True:\n  for i,w in enumerate(${items}): s.addstr(i,0,w,curses.A_REVERSE*(i==at))\n  if s.getch()!=curses.KEY_DOWN: return at\n  at+=1\nprint(curses.wrapper(menu))`;
    const inline = `import os,tty\ntty.setcbreak(0); at=0\nwhile True:\n for i,w in enumerate(${items}): print("\\033[K"+"\\033[7m"*(i==at)+w+"\\033[m")\n if os.read(0,9)!=b"\\033[B": break\n at+=1; print("\\033[3A",end="")\nprint(at)`;
    for (const menu of [curses, inline]) {
      expect(selected(await user.json("run", id, python(menu)))).toBe("apple");
      expect(selected(await user.json("press", id, "Down", "Down"))).toBe("olive");
      expect(await user.json("press", id, "Enter")).toMatchObject({ state: "done", output: "2\n" });
    }
  });

  test("takes clicks where the program tracks the mouse", async () => {
    const id = await open();
    const mouse =
      'import os,tty; tty.setcbreak(0); print("\\033[?1049h\\033[H漢 [OK] x x",end="",flush=True); os.read(0,1); print("\\033[?1000;1006h",end="",flush=True); got=os.read(0,99); print("\\033[?1000;1006;1049l"+repr(got))';
    await user.pty("run", id, python(mouse));
    expect(await user.json("click", id, "--text", "OK")).toMatchObject({ code: "no_mouse" });
    await user.pty("press", id, "Space");
    expect(await user.json("click", id, "--text", "Cancel")).toMatchObject({ code: "not_found" });
    expect(await user.json("click", id, "--text", "x")).toMatchObject({ hint: expect.stringContaining("8 0, 10 0") });
    expect(await user.json("click", id, "120", "0")).toMatchObject({ code: "invalid_argument" });
    expect((await user.json("click", id, "--text", "OK")).output).toBe("b'\\x1b[<0;5;1M\\x1b[<0;5;1m'\n");
  });

  test("goes line by line, and never on to the shell", async () => {
    const id = await open();
    await user.pty("run", id, "read -p 'a? ' a; sleep 0.2; read -p 'b? ' b; echo \"$a$b\"");
    expect(await user.json("send", id, "1\n2\ntouch stray")).toMatchObject({
      state: "done",
      output: "12\n",
      unsent: 1,
    });
    await user.pty("run", id, "read -n1 -p 'a? ' a; read -p 'b? ' b; echo \"[$a][$b]\"");
    expect(await user.json("send", id, "y")).toMatchObject({ state: "input", prompt: "a? yb?" });
    expect((await user.json("send", id, "z")).output).toBe("[y][z]\n");
    await user.pty("run", id, "cat");
    expect(await user.json("send", id, `ok\n${"x".repeat(4096)}`)).toMatchObject({ code: "line_too_long" });
    expect(await user.json("press", id, "a", "NoSuchKey")).toMatchObject({ code: "unknown_key" });
    expect(await user.json("send", id, "same\tsame")).toMatchObject({ state: "input", output: "same\tsame\n" });
    expect(await user.json("send", id, "ab", "--no-enter")).toMatchObject({ state: "input", output: "" });
    expect(await user.json("press", id, "c", "Enter", "Ctrl+D")).toMatchObject({ state: "done", output: "abc\n" });
    expect((await user.json("run", id, "ls stray")).exit_code).toBe(2);
  });

  test("of steps at once is never interleaved", async () => {
    const id = await open();
    await user.pty("run", id, "lines=$(cat)");
    await Promise.all(
      [..."abcd"].map((letter) => user.pty("send", id, `${letter}\n${letter}\n${letter}`, "--enter-delay", "10ms")),
    );
    await user.pty("press", id, "Ctrl+D");
    expect((await user.json("run", id, "echo $lines")).output).toMatch(/^(([a-d]) \2 \2\s){4}$/);
  });
});

test.runIf(available("docker"))("input is not reported while earlier output is still on its way", async () => {
  const id = await user.start("--image", IMAGES.tools, "--shell", "bash");
  await user.pty(
    "run",
    id,
    `sh -c 'echo started; trap "echo late; exec cat" USR1; while :; do sleep 0.05; done'`,
    "--until",
    "started",
  );
  const { pid: relay } = (await user.json("list")).find((session) => session.id === id);
  process.kill(relay, "SIGSTOP");
  await user.pty("signal", id, "USR1");
  const early = await user.json("wait", id, "--timeout", "2s");
  process.kill(relay, "SIGCONT");
  expect(early).toMatchObject({ state: "running" });
  expect(await user.json("wait", id)).toMatchObject({ state: "input", output: expect.stringContaining("late\n") });
});

test.runIf(available("python3"))(
  "the echo of a paste is left out, however long the editor works before it draws",
  async () => {
    const editor = String.raw`import os, time, tty
tty.setcbreak(0); os.write(1, b"\x1b[?2004h> "); text = os.read(0, 99)[6:-6]
time.sleep(0.4); os.write(1, text.replace(b"\r", b"\n"))
os.read(0, 1); print("\nresult")`;
    const id = await user.start();
    await user.pty("run", id, python(editor));
    expect(await user.json("send", id, "one\ntwo\nthree")).toMatchObject({ state: "done", output: "result\n" });
  },
);

describe.runIf(available("python3", "python3.13"))("multi-line code", () => {
  const source = 'def greet(name):\n\tif name:\n\t\treturn "a" + name\n\treturn "é"\n';

  test.each(["python3", "python3.13"])("reaches %s unchanged", async (shell) => {
    const id = await user.start("--shell", shell);
    expect(await user.json("send", id, source)).toMatchObject({ state: "input", prompt: ">>>", output: "" });
    expect(
      await user.json(
        "send",
        id,
        source.replace("greet", "spaced").replace(/^\t+/gm, (tabs) => "    ".repeat(tabs.length)),
      ),
    ).toMatchObject({ prompt: ">>>", output: "" });
    expect((await user.json("send", id, 'greet("c"), spaced("")')).output).toBe("('ac', 'é')\n");
    expect((await user.json("send", id, 'print("no end", end="")')).output).toBe("no end");
    const tab = await user.json("send", id, '"a\tb"');
    expect(tab).toMatchObject(shell === "python3" ? { output: "'a\\tb'\n" } : { code: "invalid_argument" });
    expect((await user.json("send", id, `len("${"x".repeat(300)}")`)).output).toBe("300\n");
    expect((await user.json("send", id, `len("${"x".repeat(6000)}")`)).output).toBe("6000\n");
  });
});

describe.runIf(available("python3", "vim", "ps"))("with no word from the kernel", () => {
  const blind = sharedUser({ env: { TAGENT_PROBE: "off" } });

  test.each(["bash", "sh"])("%s marks still hold, and input is reported as a guess", async (shell) => {
    const id = await blind.start("--shell", shell);
    expect(await blind.json("run", id, "echo a; sleep 1; echo b")).toMatchObject({ state: "done", output: "a\nb\n" });
    expect(await blind.json("run", id, "python3 -q")).toMatchObject({
      state: "input",
      evidence: "quiet",
      prompt: ">>>",
    });
    expect(await blind.json("send", id, "import time; time.sleep(1); 42")).toMatchObject({
      state: "input",
      output: "42\n",
    });
    expect(await blind.json("send", id, 'import getpass; _ = getpass.getpass("")')).toMatchObject({ secret: true });
    await blind.pty("send", id, "x");
    await blind.pty("press", id, "Ctrl+D");
    expect(await blind.json("run", id, "vim -u NONE -n")).toMatchObject({
      state: "input",
      fullscreen: true,
      program: "vim",
    });
    await blind.pty("signal", id, "KILL");
    expect(await blind.json("wait", id)).toMatchObject({ state: "done", exit_code: 137 });
  });
});

test.each([
  ["63 0x3 0x0 0x1", { kind: "read", fds: [3] }],
  ["72 0x4 0x1000 0x0 0x0 0x0 0x0", { kind: "poll", fds: [3], timed: false }],
  ["73 0x2000 0x1 0x5000 0x0", { kind: "poll", fds: [7], timed: true }],
  ["22 0x9 0x0 0x400 0xffffffff", { kind: "poll", fds: [17], timed: false }],
  ["0 0x0 0x0 0x0", { kind: "elsewhere" }],
])("on arm64, the system call %s is read as %j", async (line, wait) => {
  const memory = { 4096: [0b1000], 8192: [7, 0, 0, 0, 1, 0, 0, 0] };
  const system = {
    machine: "aarch64",
    readText: async (path) => (path.endsWith("syscall") ? line : "tfd:       17 events:       19 data: 11\n"),
    readMemory: async (_pid, address) => Buffer.from(memory[address]),
  };
  expect(await readSystemCall(system, 1, 1)).toMatchObject(wait);
});

test.each([
  ["0 0xb 0x0 0x1", "read"],
  ["running", "none"],
])("a read of the terminal that is %j at a second look counts as %s", async (second, wait) => {
  const calls = ["0 0xb 0x0 0x1", second];
  const files = { stat: `9 (zsh) S 1 9 9 34816 9 ${"0 ".repeat(44)}`, schedstat: "5 5 5" };
  const system = {
    machine: "x86_64",
    listNumbers: async () => [9],
    readText: async (path) => (path.endsWith("syscall") ? calls.shift() : files[path.split("/").at(-1)]),
    descriptors: async () => ["/dev/pts/0"],
  };
  expect(await new Probe(system, 9, "/dev/pts/0").look()).toMatchObject({ job: { wait } });
});
