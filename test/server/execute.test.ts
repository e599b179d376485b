import { execFileSync } from "node:child_process";
import fc from "fast-check";
import { beforeAll, describe, expect, test } from "vitest";
import { LIMITS } from "../../src/protocol/limits.ts";
import { HtmlConverter } from "../../src/sessions/html.ts";
import { docker, IMAGES } from "../services/docker.ts";
import { available } from "../services/needs.ts";
import { eventually } from "../support/eventually.ts";
import { newUser, sharedUser } from "../support/tagent.ts";
import { containersOf, execute, listen, newSession, processesLike } from "./fixture.ts";

const hasDocker = available("docker");

describe.each(hasDocker ? ["local", "docker"] : ["local"])("jobs in the %s runtime", (runtime) => {
  const user = sharedUser();
  let id: string;
  beforeAll(async () => {
    await user.serve(["--runtime", runtime, "--image", IMAGES.terminal]);
    id = await newSession(user);
  });

  test("the outputs stay apart, on the streams and in the reply", async () => {
    const [stdout, stderr] = [await listen(user, id, "stdout"), await listen(user, id, "stderr")];
    const command = String.raw`printf '\033[31m<é>\033[0m'; echo oops >&2; exit 3`;
    const html = '<span style="color:rgb(187,0,0)">&lt;é&gt;</span>';
    const text = "\x1b[31m<é>\x1b[0m";
    const reply = await execute(user, id, command);
    expect(reply).toMatchObject({ status: 200, stdout: text, stderr: "oops\n", exitCode: 3 });
    expect(reply.html.replace("oops\n", "")).toBe(html);
    await Promise.all([stdout.until("é"), stderr.until("oops")]);
    expect(stdout.messages).toEqual([{ command, output: { text, html }, html, seq: expect.any(Number) }]);
    expect(stderr.messages).toMatchObject([{ command, error: "oops\n" }]);
  });

  test.each([false, true])("the deadline kills the whole tree (tty: %s)", async (tty) => {
    const sleep = `sleep 9${process.pid}`;
    const command = `trap '' TERM HUP; (setsid ${sleep} &); nohup ${sleep} >/dev/null & ${sleep}`;
    expect(await execute(user, id, command, { timeoutMs: 700, tty })).toMatchObject({ exitCode: null, timedOut: true });
    expect((await execute(user, id, processesLike(sleep))).stdout).toBe("");
  });

  test("the reply is bounded, and the command still runs to its end", async () => {
    const reply = await execute(user, id, `yes | head -c ${LIMITS.executeOutputBytes + 1000}; echo end >&2`);
    expect([reply.stdout.length, reply.text.length]).toEqual([LIMITS.executeOutputBytes, LIMITS.executeOutputBytes]);
    expect([reply.truncated, reply.stderr, reply.exitCode]).toEqual([true, "end\n", 0]);
  });

  test.each([false, true])("a very long command runs (tty: %s)", async (tty) => {
    const reply = await execute(user, id, `word='${"é".repeat(200_000)}'; printf %s "$word" | wc -c; echo $#`, { tty });
    expect(reply.stdout.split(/\s+/)).toEqual(["400000", "0", ""]);
  });

  test("a background child does not hold the reply back, and lives on", async () => {
    const { stdout, exitCode } = await execute(user, id, "sleep 600 & echo $!");
    expect([exitCode, (await execute(user, id, `kill ${stdout}`)).exitCode]).toEqual([0, 0]);
  });

  test("input is closed, and tty gives a terminal", async () => {
    expect((await execute(user, id, "cat; test -t 1")).exitCode).toBe(1);
    const reply = await execute(user, id, "cat; read a; test -t 0 && test -t 1 && echo a >&2; exit 4", { tty: true });
    expect(reply).toMatchObject({ text: "a\r\n", stderr: "", exitCode: 4 });
  });

  test("git knows the user, and no other user gets in", async () => {
    expect((await execute(user, id, "git config user.name; git config user.email")).text).toBe(
      "ada\nada@example.com\n",
    );
    expect((await execute(user, id, "true", { user: undefined, userId: "ada" })).status).toBe(200);
    expect((await execute(user, id, "true", { user: undefined, userId: "bob" })).status).toBe(403);
    expect((await user.fetch(`/terminal/session/${id}?userId=bob`, { method: "DELETE" })).status).toBe(403);
  });
});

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

describe.runIf(hasDocker)("containers", () => {
  test("a session's is made once, is limited, comes back if stopped, and goes with the session", async () => {
    const user = newUser({ env: { TAGENT_MAX_CONTAINERS: "1" } });
    await user.serve(["--image", IMAGES.busybox]);
    const [first, second] = [await newSession(user), await newSession(user)];
    await Promise.all([1, 2, 3, 4, 5].map((number) => execute(user, first, `touch /tmp/${number}`)));
    expect(containersOf(user)).toHaveLength(1);
    expect((await execute(user, second, "true")).status).toBe(429);
    docker("kill", ...containersOf(user));
    expect(await execute(user, first, "echo /tmp/*")).toMatchObject({
      text: "/tmp/1 /tmp/2 /tmp/3 /tmp/4 /tmp/5\n",
      notice: expect.stringContaining("files are kept"),
    });
    expect((await user.fetch(`/terminal/session/${first}`, { method: "DELETE" })).status).toBe(200);
    expect(containersOf(user)).toEqual([]);
    expect((await execute(user, first, "true")).message).toBe("Invalid sessionId");
    expect(await execute(user, second, "ls /tmp")).toMatchObject({ text: "", exitCode: 0 });
  });

  test("an idle one expires, a busy one does not, and the next reply says so", async () => {
    const user = newUser({ env: { TAGENT_CONTAINER_IDLE_TIMEOUT: "200ms" } });
    await user.serve(["--image", IMAGES.busybox]);
    const id = await newSession(user);
    const [, slow] = await Promise.all([execute(user, id, "true"), execute(user, id, "sleep 0.6; echo done")]);
    expect(slow.text).toBe("done\n");
    await eventually(() => expect(containersOf(user)).toEqual([]));
    expect((await execute(user, id, "true")).notice).toContain("without the earlier files");
  });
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
