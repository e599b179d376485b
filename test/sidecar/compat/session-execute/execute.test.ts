import { execFileSync } from "node:child_process";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { HtmlConverter } from "../../../../src/sessions/output/html.ts";
import { execute, listen, newSession } from "../../../support/server.ts";
import { newUser } from "../../../support/tagent.ts";

test("bad requests get a message, and a missing engine is never made up for by the host", async () => {
  const user = newUser();
  await user.serve([], { env: { DOCKER_HOST: `unix://${user.home}/no-engine.sock` } });
  const id = await newSession(user);
  expect(id).toMatch(/^[0-9a-f]{32}$/);
  expect(await execute(user, "unknown", "true")).toEqual({ status: 400, message: "Invalid sessionId" });
  expect(await (await user.fetch("/api/terminal/stdout/unknown")).json()).toEqual({ message: "Invalid sessionId" });
  for (const path of [`stdin/${id}`, `stdout/${id}?after=x`])
    expect((await user.fetch(`/terminal/listen/${path}`)).status).toBe(400);
  for (const bad of [{ command: 1 }, { command: "a\0" }, { user: undefined }, { timeoutMs: -1 }])
    expect(await execute(user, id, "true", bad)).toEqual({ status: 400, message: expect.any(String) });
  const stderr = await listen(user, id, "stderr");
  expect(await execute(user, id, "true")).toEqual({ status: 400, message: expect.stringMatching(/docker/i) });
  await stderr.until("ocker");
});

describe("HTML", () => {
  test("sequences other than styles are dropped, and a malformed one swallows nothing", () => {
    expect(new HtmlConverter().push("\x1b]0;title\x07a\x1b[2Kb\x1b=c\x1b[é<d>")).toBe("abcé&lt;d&gt;");
  });

  test("the text is the same wherever the stream is cut", () => {
    const pieces = fc.array(fc.constantFrom("<b>", "é", "\n", "\x1b[1;32m", "\x1b[0m", "\x1b]0;t\x1b\\", "\x1b(B"));
    const property = fc.property(pieces, fc.nat(60), (parts, cut) => {
      const [text, converter] = [parts.join(""), new HtmlConverter()];
      const html = converter.push(text.slice(0, cut)) + converter.push(text.slice(cut));
      const expected = parts.filter((part) => !part.startsWith("\x1b")).join("");
      expect(html.replace(/<\/?span[^>]*>/g, "")).toBe(expected.replaceAll("<b>", "&lt;b&gt;"));
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
  });
});

test("a session between commands holds no descriptor, and its log goes on", async () => {
  const user = newUser();
  const { pid } = await user.serve(["--runtime", "local"]);
  const id = await newSession(user);
  for (const word of ["one", "two"]) await execute(user, id, `echo ${word}`);
  expect(execFileSync("ls", ["-l", `/proc/${pid}/fd`], { encoding: "utf8" })).not.toContain(".events");
  const replay = await listen(user, id, "stdout", "&after=0");
  await replay.until("one\ntwo\n");
});
