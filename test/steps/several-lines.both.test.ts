import { describe, expect, test } from "vitest";
import { places, python } from "../support/places.ts";
import { verbsOf } from "../support/steps.ts";
import { sharedUser } from "../support/tagent.ts";

const user = sharedUser();

/** An editor for several lines. It draws a margin, indents after a typed line end, and drops every tab. */
const INDENTING_EDITOR = python(String.raw`import os, re, tty
tty.setcbreak(0); os.write(1, b"\033[?2004hcode: "); text = b""; pasting = False
while not text.endswith(b"end") or pasting or key != b"\n":
  key = os.read(0, 1)
  if key == b"\033": pasting = os.read(0, 5) == b"[200~"
  elif key == b"\x7f": text = text[:-1]; os.write(1, b"\b \b")
  elif key == b"\n" and (pasting or not text.endswith(b"end")):
    text += b"\n" if pasting else b"\n  "; os.write(1, b"\n....  ")
  elif key >= b" ": text += key; os.write(1, key)
print("\033[?2004l\n", text)`);

/** An editor for several lines that keeps tabs, and draws each as `sign`. */
const tabDrawingEditor = (sign: string): string =>
  python(String.raw`import os, tty
tty.setcbreak(0); os.write(1, b"\033[?2004hcode: "); text = b""; pasting = False; sign = "${sign}"
while (key := os.read(0, 1)) != b"\n" or pasting:
  if key == b"\033": pasting = os.read(0, 5) == b"[200~"
  elif key == b"\x7f": os.write(1, b"\b \b" * (len(sign) if text.endswith(b"\t") else 1)); text = text[:-1]
  else: text += key; os.write(1, {b"\n": b"\n....  ", b"\t": sign.encode()}.get(key, key))
print("\033[?2004l\n", text)`);

/** Throws away whatever comes between its two questions, as prompt libraries on an event loop do. */
const LATE_QUESTION = `node -e 'const lines = readline.promises.createInterface(process.stdin, process.stdout);
lines.question("Host: ").then((host) => setTimeout(async () => {
  console.log([host, await lines.question("Port: ")]); lines.close(); }, 300))'`;

describe.each(places("python3", "zsh"))("on the $place", ({ flags }) => {
  const open = async () => verbsOf(user, await user.start(...flags, "--shell", "bash"));

  test.each([
    ["readline", `read -ep 'Host: ' a; read -ep '> ' b; echo "[ '$a', '$b' ]"`],
    ["zsh's editor", `zsh -fc 'a= b=; vared -p "Host: " a; vared -p "> " b; echo "[ \${(qq)a}, \${(qq)b} ]"'`],
    ["an event loop", LATE_QUESTION],
  ])("each question of %s gets a line of its own", async (_, command) => {
    const { run, send } = await open();
    await run(command);
    expect(await send("db\n5432")).toMatchObject({
      state: "done",
      output: expect.stringContaining("[ 'db', '5432' ]"),
    });
  });

  test("many answers keep their tabs and empty lines, and those left over are counted", async () => {
    const { run, send } = await open();
    const answers = ["", "a\tb", ...Array.from({ length: 18 }, (_, index) => (index % 5 ? `n${index}` : ""))];
    await run(`all=; for i in {1..20}; do IFS= read -ep "Item $i: " a; all+="$a,"; done; echo "$all"`);
    expect(await send([...answers, "touch leaked", "touch leaked"].join("\n"))).toMatchObject({
      state: "done",
      output: `${answers.join(",")},\n`,
      unsent: 2,
    });
  });

  test("output that equals a later answer is not taken for its echo", async () => {
    const { run, send } = await open();
    await run("read -ep 'Host: ' a; echo 5432; read -ep 'Port: ' b");
    expect(await send("db\n5432")).toMatchObject({ state: "done", output: "5432\n" });
  });

  test.each(["$", "❯", "➜  app git:(main)"])(
    "a nested shell at %s takes a block whole, and gets no answers that are left over",
    async (prompt) => {
      const { run, send } = await open();
      await run(`LC_ALL=C.UTF-8 PS1='${prompt} ' bash --norc`);
      expect((await send("cat <<E\na\tb\nE\nread -ep 'Host: ' a; read -ep '> ' b")).output).toBe("a\tb\n");
      expect(await send("db\n5432\necho leaked")).toMatchObject({ output: "", prompt, unsent: 1 });
    },
  );

  test("a line is not drawn over output that has no line end", async () => {
    const { run, send } = await open();
    await run(
      python(String.raw`import os, tty
tty.setcbreak(0); os.write(1, b"\033[?2004h42"); keys = b""
while not keys.endswith(b"\n"): keys += os.read(0, 1)
print("\033[?2004l\n", keys)`),
    );
    expect((await send("quit")).output).toContain(String.raw`b'quit\n'`);
  });

  test.each([
    ["|┈┈┈", String.raw`b'one\ntwo\n\tend'`],
    ["<tab>", String.raw`b'one\ntwo\n    end'`],
  ])("a tab that is drawn as %s costs none of the text before it", async (sign, text) => {
    const { run, send } = await open();
    await run(tabDrawingEditor(sign));
    expect((await send("one\ntwo\n\tend")).output).toContain(text);
  });

  test("a key that brings a full screen back may start a command there", async () => {
    const { run, send } = await open();
    await run(
      String.raw`(read -sn1 -p 'Press ENTER or type command' key; printf '\e[?1049h\e[H:'; read -e rest; printf '\e[?1049l'; exit $rest)`,
    );
    expect(await send(":42")).toMatchObject({ state: "done", exit_code: 42 });
  });

  test("an editor for several lines gets them as one text, and loses no tab unnoticed", async () => {
    const { run, send } = await open();
    await run(INDENTING_EDITOR);
    expect(await send("a\tb")).toMatchObject({ code: "invalid_argument" });
    expect((await send("begin\n\tone\n\n\t\ttwo\nend")).output).toContain(
      String.raw`b'begin\n    one\n\n        two\nend'`,
    );
  });
});
