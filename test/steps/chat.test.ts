import { join } from "node:path";
import { expect, test } from "vitest";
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

test("an answer too long for any screen says that its start may be missing", async () => {
  const { output } = await (await chat("full")).send("Write 2100 lines");
  expect(output).toMatch(/^\[… the message is not on the screen.*\nLine \d+ of.*Line 2100 of/s);
});

test("an offer to stop in a REPL's output or an editor's file is only text", async () => {
  const offer = "Listening on 3000, press Ctrl+C to stop";
  const id = await user.start("--shell", "bash");
  await user.json("run", id, "node");
  expect(await user.json("send", id, `console.log("${offer}")`)).toMatchObject({ state: "input", evidence: "kernel" });
  await user.json("press", id, "Ctrl+D");
  const file = user.writeFile("log", `${"line\n".repeat(15)}${offer}\n${"line\n".repeat(500)}`);
  await user.json("run", id, `vim -u NONE -n ${file}`);
  expect(await user.json("send", id, ":set number")).toMatchObject({ state: "input", evidence: "kernel", output: "" });
});
