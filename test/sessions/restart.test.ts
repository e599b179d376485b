import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { end } from "../support/server.ts";
import { newUser } from "../support/tagent.ts";

const SIGNALS = ["SIGTERM", "SIGKILL"] as const;

function isRunning(pid: number) {
  try {
    return !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

test.each(SIGNALS)("after %s a host session is lost, and its output is still there", async (signal) => {
  const user = newUser();
  const server = await user.serve();
  const { id } = await user.json("start", "--name", "work");
  const { output } = await user.json(
    "run",
    id,
    "nohup sleep 600 &>/dev/null & echo pid=$!; sleep 600",
    "--until",
    "pid=\\d+\\s",
  );
  await end(server, signal);
  expect(await user.json("list")).toMatchObject([{ id, recovery: "lost", exited: true }]);
  expect((await user.pty("list")).stdout).toContain("lost");
  expect((await user.json("output", "work")).output).toContain(output);
  expect((await user.json("history", id)).commands).toMatchObject([
    { exit_code: null, duration_ms: expect.any(Number) },
  ]);
  expect((await user.json("run", id, "true")).code).toBe("session_lost");
  expect(await user.pty("follow", id)).toMatchObject({ status: 1, stdout: expect.stringContaining("pid=") });
  await user.pty("stop", "work");
  expect(await user.json("list")).toEqual([]);
  expect(isRunning(Number(/pid=(\d+)/.exec(output)[1]))).toBe(false);
});
