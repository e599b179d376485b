import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { available } from "../services/needs.ts";
import { python } from "../support/places.ts";
import { sharedUser } from "../support/tagent.ts";

const user = sharedUser();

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

test.runIf(available("python3"))(
  "the echo of a paste is left out, also if the editor reads on before it draws",
  async () => {
    const editor = String.raw`import os, select, tty
tty.setcbreak(0)
os.write(1, b"\x1b[?2004h>>> ")
undrawn = b""
while True:
    keys = os.read(0, 999) if select.select([0], [], [], 0.1)[0] else b""
    undrawn += keys.replace(b"\x1b[200~", b"").replace(b"\x1b[201~", b"")
    is_enter = keys in (b"\r", b"\n")
    if is_enter or not keys:
        os.write(1, undrawn + (b"taken\n>>> " if is_enter else b""))
        undrawn = b""
`;
    const id = await user.start("--", "python3", user.writeFile("late-editor.py", editor));
    await user.pty("wait", id);
    expect(await user.json("send", id, "one\ntwo")).toMatchObject({ prompt: ">>>", output: "taken\n" });
  },
);

test.runIf(available("python3")).each(["before", "while"])(
  "the echo of a paste is left out, also if the editor stalls %s it draws",
  async (moment) => {
    const editor = String.raw`import os, select, sys, time, tty
tty.setcbreak(0); os.mkfifo(sys.argv[1]); timer = os.open(sys.argv[1], os.O_RDWR)
os.write(1, b"\x1b[?2004h> ")
if timer in select.select([0, timer], [], [])[0]: time.sleep(0.8)
text = os.read(0, 1999)[6:-6]
os.write(1, b"\n" * 2)
if sys.argv[1] == "while": time.sleep(0.4)
os.write(1, b"\x1b[H" + b"\\\n".join(text[at : at + 101] for at in range(505, 1000, 101)))
os.read(0, 1); print("\nresult")`;
    const script = user.writeFile("stalling-editor.py", editor);
    const id = await user.start("--cols", "102", "--rows", "5", "--", "python3", script, moment);
    await user.pty("wait", id);
    if (moment === "before") writeFileSync(join(user.home, moment), "tick");
    expect((await user.json("send", id, `(${"x".repeat(998)})`)).output).toBe("result\n");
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
