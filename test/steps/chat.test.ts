import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { LIMITS } from "../../src/protocol/limits.ts";
import { available } from "../services/needs.ts";
import { eventually } from "../support/eventually.ts";
import { python } from "../support/places.ts";
import { verbsOf } from "../support/steps.ts";
import { sharedUser } from "../support/tagent.ts";

const user = sharedUser();

async function chat(mode: "full" | "inline") {
  const session = verbsOf(user, await user.start());
  const opened = await session.run(`${process.execPath} ${join(import.meta.dirname, "chat-stand-in.cjs")} ${mode}`);
  expect(opened.state).toBe("input");
  return session;
}

function lines(count: number) {
  return Array.from(
    { length: count },
    (_, at) => `Line ${at + 1} of ${count}, with some more words to fill it.\n`,
  ).join("");
}

test("a turn in an inline chat is one send, with an answer past the usual budget", async () => {
  const { send } = await chat("inline");
  expect(await send("Write 500 lines")).toMatchObject({ state: "input", output: expect.stringContaining(lines(500)) });
});

test("a full-screen chat's answer is the output, although most of it was never drawn", async () => {
  const { id, send, screen } = await chat("full");
  expect(await send("Write 500 lines")).toMatchObject({ state: "input", output: lines(500) });
  expect(await screen()).toMatchObject({ rows: 24 });
  expect((await send("Write 2 lines")).output).toBe(lines(2));
  expect((await user.json("output", id)).output).toBe(lines(500) + lines(2));
});

test("a turn that a timeout and a dialog divide gives each part once", async () => {
  const { send, wait, press } = await chat("full");
  expect(await send("First ask, then write 40 lines", "--timeout", "1ms")).toMatchObject({ state: "running" });
  const asked = await wait();
  expect(asked).toMatchObject({ state: "input", output: expect.stringContaining("Before the question.") });
  expect(asked.screen).toContain("1. Yes");
  expect((await press("Enter")).output).toBe(lines(40));
});

test("a caller that goes away, or runs out of time, leaves the tall screen at once and loses no answer", async () => {
  const { id, wait, screen } = await chat("full");
  const heights = () => readFileSync(join(user.home, "heights"), "utf8");
  const caller = user.spawn(["pty", "send", id, "Write 500 lines, and stall", "--timeout", "0"]);
  await eventually(() => expect(heights()).toBe("200\n"));
  caller.kill();
  await eventually(() => expect(heights()).toBe("200\n24\n"));
  expect(await wait("--timeout", "2s")).toMatchObject({ state: "running", output: "" });
  expect(await screen()).toMatchObject({ rows: 24 });
  expect(heights()).not.toContain(String(LIMITS.answerRows));
  user.writeFile("go", "");
  expect(await wait()).toMatchObject({ state: "input", output: lines(500) });
});

test("an answer too long for any screen says that its start may be missing", async () => {
  const { output } = await (await chat("full")).send("Write 2100 lines");
  expect(output).toMatch(/^\[… the message is not on the screen.*\nLine \d+ of.*Line 2100 of/s);
});

test.runIf(available("python3"))("a chat that acts late on its keys does not get the Enter with the text", async () => {
  const late = String.raw`import hashlib, os, queue, threading, time, tty
tty.setraw(0); keys = queue.Queue(); draw = lambda text: os.write(1, b"\x1b[H> %s\x1b[3Hhelp\x1b[1;3H" % text)
def read():
    while True: keys.put(os.read(0, 99))
threading.Thread(target=read, daemon=True).start(); os.write(1, b"\x1b[?1049h\x1b[?2004h"); draw(b"")
text = keys.get(); end = time.time() + 2.6
while time.time() < end: hashlib.sha256(bytes(10**6))
while not keys.empty(): text += keys.get()
draw(text); os._exit(1 if b"\r" in text else int(keys.get() != b"\r"))`;
  const { run, send } = verbsOf(user, await user.start());
  await run(python(late));
  expect(await send("Hello there")).toMatchObject({ state: "done", exit_code: 0 });
});

test("an offer to stop in a REPL's output or an editor's file is only text", async () => {
  const offer = "Listening on 3000, press Ctrl+C to stop";
  const id = await user.start("--shell", "bash");
  await user.json("run", id, "node");
  expect(await user.json("send", id, `console.log("${offer}")`)).toMatchObject({ state: "input", prompt: ">" });
  await user.json("press", id, "Ctrl+D");
  const file = user.writeFile("log", `${"line\n".repeat(15)}${offer}\n${"line\n".repeat(500)}`);
  await user.json("run", id, `vim -u NONE -n ${file}`);
  expect(await user.json("send", id, ":set number")).toMatchObject({ state: "input", evidence: "kernel", output: "" });
});
