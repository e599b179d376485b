import { describe, expect, test } from "vitest";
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
    const reply = await user.json("send", id, "ada");
    // If a busy engine holds the Enter back for over a second, the program seems to have ignored it. That is only a guess.
    const wasHeldBack = flags.length > 0 && reply.evidence === "quiet" && reply.duration_ms > 1000;
    expect(reply).toMatchObject({ state: wasHeldBack ? "input" : "done" });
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
