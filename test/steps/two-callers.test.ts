import { expect, test } from "vitest";
import { serveInProcess } from "../support/in-process.ts";
import { lower } from "../support/limits.ts";

const slowly = (word: string) => `__import__("time").sleep(0.1); print("${word}")`;

async function python(from: "start" | "a shell") {
  const { call } = (await serveInProcess()).services;
  const { id } = await call("pty/start", from === "start" ? { shell: "python3", args: ["-q"] } : {});
  if (from === "a shell") await call("pty/run", { id, command: "python3 -q" });
  return { id, call };
}

test.each(["start", "a shell"] as const)("callers of a REPL from %s each get their own output", async (from) => {
  const { id, call } = await python(from);
  lower({ sendTurnMs: 60_000 });
  const ask = (text) => (from === "start" ? call("pty/run", { id, command: text }) : call("pty/send", { id, text }));
  const replies = await Promise.all(["a", "b", "c"].map((word) => ask(slowly(word))));
  expect(replies.map(({ output }) => output)).toEqual(["a\n", "b\n", "c\n"]);
});

test("behind a caller who keeps waiting, a run is busy, and a send can still answer", async () => {
  const { id, call } = await python("start");
  const waiting = call("pty/run", { id, command: "print(input() * 2)", expect: "abab", timeout_ms: 0 });
  await expect(call("pty/run", { id, command: "1", timeout_ms: 100 })).rejects.toMatchObject({ code: "busy" });
  await call("pty/wait", { id });
  lower({ sendTurnMs: 1 });
  await call("pty/send", { id, text: "ab" });
  expect(await waiting).toMatchObject({ matched: "abab" });
});
