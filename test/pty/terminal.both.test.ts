import { createHash } from "node:crypto";
import { describe, expect, test } from "vitest";
import { places, python } from "../support/places.ts";
import { sharedUser } from "../support/tagent.ts";

const user = sharedUser();
const screen = async (id: string) => (await user.json("screen", id)).screen;

describe.each(places("python3", "vim", "pgrep"))("a terminal on the $place", ({ place, flags }) => {
  const start = (...more: string[]) => user.start(...flags, ...more);

  test("drives a Python REPL", async () => {
    const id = await start("--shell", "python3");
    await user.pty("write", id, String.raw`import math\nmath.sqrt(144)\n`);
    await user.pty("wait", id, "--until", "12\\.0\\n>>> ");
    expect(await screen(id)).toMatch(/>>> math.sqrt\(144\)\n12.0\n>>> $/);
    await user.pty("exec", id, "import time; time.sleep(600)");
    expect(await user.json("screen", id)).toMatchObject({ app_active: true });
    await user.pty("press", id, "Ctrl+C");
    expect(await user.json("screen", id)).toMatchObject({ app_active: false });
  });

  test("drives vim", async () => {
    const id = await start("--shell", "bash");
    await user.pty("exec", id, "vim -u NONE -n note.txt");
    expect(await user.json("wait", id)).toMatchObject({ state: "input", fullscreen: true });
    await user.pty("write", id, String.raw`ihéllo\e:wq\r`);
    await user.pty("wait", id);
    expect((await user.json("run", id, "cat note.txt; rm note.txt")).output).toBe("héllo\n");
  });

  test.each([
    ["write", String.raw`\x03`, 130],
    ["signal", "int", 130],
    ["signal", "SIGTERM", 143],
  ])("%s %s reaches the foreground job and spares the shell", async (verb, operand, code) => {
    const id = await start("--shell", "bash");
    await user.pty("run", id, "sh -c 'echo started; exec sleep 600'", "--until", "started");
    await user.pty(verb, id, operand);
    expect(await user.json("wait", id)).toMatchObject({ state: "done", exit_code: code });
  });

  test("has its size from the first byte, and a new one as soon as resize returns", async () => {
    const id = await start("-r", "33", "-c", "77", "--", "sh", "-c", "stty size; while read x; do stty size; done");
    expect(await screen(id)).toBe("33 77");
    for (const rows of [40, 12, 50, 13, 41]) {
      await user.pty("resize", id, "-r", String(rows));
      expect((await user.json("send", id, "")).output).toBe(`${rows} 77\n`);
    }
  });

  test("passes on every control key, Ctrl-P and Ctrl-Q too", async () => {
    const id = await start(
      "--",
      "python3",
      "-c",
      "import os,tty\ntty.setraw(0)\nwhile True: print(os.read(0,9).hex())",
    );
    for (const [key, hex] of Object.entries({ "C-p": "10", "C-q": "11", "C-z": "1a", "C-]": "1d", "C-_": "1f" })) {
      expect((await user.json("press", id, key)).output).toBe(`${hex}\n`);
    }
  });

  test("takes 1 MB of input whole, while other sessions answer", async () => {
    const other = await user.start();
    const reader = [
      "import hashlib, signal, sys, tty",
      "signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])",
      "tty.setraw(0)",
      "sys.stdin.buffer.read(1); signal.sigwait([signal.SIGUSR1])",
      "print(hashlib.md5(sys.stdin.buffer.read(1 << 20)).hexdigest())",
    ];
    const id = await start("--", "python3", "-c", reader.join("\n"));
    const text = Array.from({ length: 2 ** 17 }, (_, index) => String(index).padStart(8, "-")).join("");
    expect((await user.fetch("/v1/pty/write", { json: { id, input: `>${text}` } })).status).toBe(200);
    expect((await user.json("run", other, "echo awake")).output).toBe("awake\n");
    await user.pty("signal", id, "USR1");
    expect((await user.json("wait", id, "--exit")).output).toBe(`${createHash("md5").update(text).digest("hex")}\n`);
  });

  test("loses no output of programs that exit at once", async () => {
    // process.test.ts forces this race on the host. In a container the engine takes part, and no test can hold that.
    const count = place === "host" ? 4 : 20;
    const join = place === "host" ? [] : [{ join: await start("--shell", "cat") }];
    const call = async (name: string, json: object) => (await user.fetch(`/v1/pty/${name}`, { json })).json();
    await user.pty("list");
    const lengths = new Set<number>();
    const worker = async () => {
      for (let turn = 0; turn < count / 4; turn++) {
        const { id } = await call("start", { shell: "printf", args: ["%0102400d", "0"], ...join[0] });
        await call("wait", { id, exit: true });
        lengths.add((await call("read", { id })).bytes);
        await call("stop", { id });
      }
    };
    await Promise.all([worker(), worker(), worker(), worker()]);
    expect([...lengths]).toEqual([102400]);
  });

  test("reports death by a signal as 128 plus its number", async () => {
    const id = await start("--", "sh", "-c", "kill -TERM $$");
    expect(await user.json("wait", id)).toMatchObject({ state: "exited", exit_code: 143 });
  });

  test("gives no child another session's terminal", async () => {
    for (let count = 0; count < 12; count++) await user.start("--shell", "cat");
    const id = await start("--", "ls", "-l", "/proc/self/fd/");
    const { output } = await user.json("wait", id, "--exit");
    expect(output).toContain("/dev/pts/");
    expect(output).not.toContain("ptmx");
  });

  test("leaves no process behind when it is stopped", async () => {
    const witness = await start("--shell", "bash");
    const id = await user.start("--shell", "bash", ...(place === "host" ? [] : ["--join", witness]));
    const nap = `sleep ${600 + Math.random()}`;
    const escapes = [
      `nohup ${nap} >/dev/null 2>&1 &`,
      `(setsid ${nap} &)`,
      `(trap '' HUP TERM; exec env -i ${nap}) &`,
      `${nap} & kill -STOP $!`,
    ];
    await user.pty("run", id, escapes.join("\n"));
    const count = async () => Number((await user.json("run", witness, `pgrep -cfx '${nap}'`)).output);
    await expect.poll(count, { timeout: 30_000 }).toBeGreaterThanOrEqual(3);
    await user.pty("stop", id);
    expect(await count()).toBe(0);
  });

  test("answers the queries that programs wait on", async () => {
    const id = await start("--shell", "bash", "-r", "30", "-c", "100");
    const ask = (query: string) =>
      python(`import os,tty; tty.setcbreak(0); os.write(1,b"\\033${query}"); print(os.read(0,99))`);
    expect((await user.json("run", id, ask("[18t"))).output).toBe("b'\\x1b[8;30;100t'\n");
    expect((await user.json("run", id, ask("]11;?\\007"))).output).toContain("]11;rgb:");
    expect((await user.json("run", id, ask("[6n"))).output).toMatch(/\[\d+;1R/);
  });

  test("survives binary output and sequences that would stall or swallow", async () => {
    const id = await start("--shell", "bash");
    await user.pty(
      "run",
      id,
      python("import os,random,sys; random.seed(1); sys.stdout.buffer.write(random.randbytes(1<<20))"),
    );
    await user.pty(
      "run",
      id,
      String.raw`printf '\033cx\033[2000000000b\033[2000000000S\033[6n\033(0\033]0;never ends'`,
    );
    expect(await user.json("run", id, "echo lower case")).toMatchObject({ state: "done", output: "lower case\n" });
    expect(await screen(id)).toContain("\nlower case\n");
  });
});
