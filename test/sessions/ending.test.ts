import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { attempt } from "../../src/protocol/attempt.ts";
import { eventually } from "../support/eventually.ts";
import { isRunning } from "../support/processes.ts";
import { end } from "../support/server.ts";
import { newUser, sharedUser, type User } from "../support/tagent.ts";

const user = sharedUser();

/** A session with one ordinary background job and one that ignores a hang-up. */
async function withDaemon(owner: User) {
  const startup = owner.writeFile(".bashrc", "sleep 601 & job=$!; (trap '' HUP; sleep 600 & echo $job $! >~/pids)");
  const { id } = await owner.json("start");
  rmSync(startup);
  const [job, daemon] = readFileSync(join(owner.home, "pids"), "utf8").split(" ").map(Number);
  onTestFinished(() => void attempt(() => process.kill(daemon)));
  return { id, job, daemon };
}

test("stop takes several sessions, names what it kills, and goes on past one that is missing", async () => {
  const [{ id, job, daemon }, quiet] = [await withDaemon(user), await user.start()];
  const { status, stderr } = await user.pty("stop", "missing", id, quiet);
  expect([status, stderr]).toEqual([
    1,
    expect.stringMatching(`^\\[${id}: killed .*\\]\\nSession not found: missing\\n$`),
  ]);
  for (const pid of [job, daemon]) expect(stderr).toContain(`"sleep" (pid ${pid})`);
  expect([await user.json("list"), isRunning(daemon)]).toEqual([[], false]);
});

test("an idle timeout closes the terminal, and leaves a daemon to stop", async () => {
  const idle = newUser({ env: { TAGENT_IDLE_TIMEOUT: "3s" } });
  const { id, job, daemon } = await withDaemon(idle);
  await eventually(() => expect(isRunning(job)).toBe(false));
  expect(isRunning(daemon)).toBe(true);
  expect(await idle.json("stop", id)).toEqual({ ok: true, killed: [{ pid: daemon, name: "sleep" }] });
});

test("a server that shuts down leaves a daemon running", async () => {
  const operator = newUser();
  const server = await operator.serve();
  const { job, daemon } = await withDaemon(operator);
  await end(server, "SIGTERM");
  await eventually(() => expect(isRunning(job)).toBe(false));
  expect(isRunning(daemon)).toBe(true);
});

test("the name of a session that has exited goes to a new one, and the old one stays readable by its id", async () => {
  const old = await user.start("--name", "work");
  expect((await user.pty("start", "--name", "work")).stderr).toContain("in use");
  await user.pty("run", "work", "echo old; exit");
  expect((await user.pty("start", "--name", "work", "--cwd", "/no/such")).status).toBe(1);
  expect((await user.json("output", "work")).output).toContain("old");
  const fresh = await user.start("--name", "work");
  expect(await user.json("run", "work", "true")).toMatchObject({ id: fresh, exit_code: 0 });
  expect((await user.json("output", old)).output).toContain("old");
});

test("purge leaves nothing of live and stopped sessions", async () => {
  const [live, stopped] = [await user.start(), await user.start("--name", "gone")];
  for (const id of [live, stopped]) await user.pty("run", id, "echo plum-tree");
  await user.pty("stop", stopped);
  expect(await user.pty("purge", live, "gone")).toEqual({ status: 0, stdout: "", stderr: "" });
  for (const id of [live, stopped]) {
    expect((await user.pty("history", id)).stderr).toContain("Session not found");
    expect(existsSync(join(user.state, "sessions", id))).toBe(false);
  }
  expect((await user.tagent(["-rl", "plum-tree", user.state], { entry: ["grep"] })).stdout).toBe("");
});
