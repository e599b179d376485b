import { beforeAll, describe, expect, test } from "vitest";
import { LIMITS } from "../../../../src/protocol/limits.ts";
import { IMAGES } from "../../../services/docker.ts";
import { byPlace } from "../../../support/places.ts";
import { execute, listen, newSession, processesLike } from "../../../support/server.ts";
import { sharedUser } from "../../../support/tagent.ts";

const runtimes = byPlace({ host: ["local"], container: ["docker"], pod: ["kubernetes"] }, ["git"]);

describe.each(runtimes)("jobs in the %s runtime", (runtime) => {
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
