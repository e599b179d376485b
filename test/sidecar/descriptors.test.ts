import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { request } from "node:http";
import { connect, type Socket } from "node:net";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { attempt } from "../../src/protocol/attempt.ts";
import { crash } from "../support/crash.ts";
import { eventually } from "../support/eventually.ts";
import { install } from "../support/install.ts";
import { expectAlive } from "../support/server.ts";
import { newUser, type User } from "../support/tagent.ts";

/** To kill a child that never started signals an arbitrary pid. This makes it the worst one, every time. */
const UNLUCKY_KILL = `{
  const { prototype } = require("node:child_process").ChildProcess, { kill } = prototype;
  prototype.kill = function (signal) { return this.pid ? kill.call(this, signal) : process.kill(process.pid, signal); };
}`;

const descriptorsOf = (pid: number) => readdirSync(`/proc/${pid}/fd`).map(Number);
const setLimit = (pid: number, limit: number) => execFileSync("prlimit", ["--pid", String(pid), `--nofile=${limit}:`]);

/** Takes all of the sidecar's descriptors with idle connections, for as long as `work` lasts. It gets one of them. */
async function whileExhausted<Result>(user: User, work: (socket: Socket) => Promise<Result>) {
  const { pid, url } = user.server;
  const limit = Math.max(...descriptorsOf(pid)) + 5;
  setLimit(pid, limit);
  const sockets = [];
  await eventually(async () => {
    for (let free = limit - descriptorsOf(pid).length; free > 0; free--) {
      sockets.push(connect(Number(new URL(url).port), "127.0.0.1").on("error", () => {}));
      await once(sockets.at(-1), "connect");
    }
    expect(descriptorsOf(pid)).toHaveLength(limit);
  });
  const result = await work(sockets[0]);
  for (const socket of sockets) socket.destroy();
  setLimit(pid, limit + 100);
  return result;
}

function callWhileExhausted(user: User, verb: string, body: object) {
  const { url, key } = user.server;
  const headers = { authorization: `Bearer ${key}`, "content-type": "application/json" };
  return whileExhausted(user, async (socket) => {
    const sent = request(`${url}/v1/pty/${verb}`, { method: "POST", headers, createConnection: () => socket });
    return json((await once(sent.end(JSON.stringify(body)), "response"))[0]);
  });
}

test("a sidecar keeps descriptors for its callers, and each of them gets an answer when even those run out", async () => {
  const user = newUser();
  const ids = [await user.start(), await user.start(), await user.start(), await user.start()];
  const { pid } = user.server;
  const limit = (more: number) => setLimit(pid, descriptorsOf(pid).length + more);
  limit(16);
  expect((await user.pty("start")).stderr).toMatch(/running out of file descriptors.*ulimit/s);
  await expectAlive(user, ids[0]);
  limit(2);
  const replies = await Promise.all(ids.map((id) => user.pty("run", id, "sleep 600", "--timeout", "1s")));
  limit(100);
  for (const { stderr } of replies) expect(stderr).toMatch(/^\[(running|error)/);
});

test("without descriptors, a sidecar that cannot write its record keeps its sessions, and writes it later", async () => {
  const user = newUser();
  const { printed } = await user.serve();
  const id = await user.start();
  const { pid } = user.server;
  setLimit(pid, 3);
  const record = join(user.state, "sidecar.json");
  rmSync(record);
  await eventually(() => expect(printed.stderr).toContain("cannot be written"));
  setLimit(pid, 1000);
  await eventually(() => expect(existsSync(record)).toBe(true));
  await expectAlive(user, id);
  expect(user.server.pid).toBe(pid);
});

test("without descriptors, stop still finds a session's daemon", async () => {
  const user = newUser();
  const id = await user.start();
  await user.pty("run", id, "(setsid sh -c 'echo $$ >pid; exec sleep 600' &) >/dev/null 2>&1");
  const daemon = await eventually(() => {
    const pid = Number(readFileSync(join(user.home, "pid"), "utf8"));
    expect(readFileSync(`/proc/${pid}/comm`, "utf8")).toBe("sleep\n");
    return pid;
  });
  onTestFinished(() => void attempt(() => process.kill(daemon)));
  expect(await callWhileExhausted(user, "stop", { id })).toEqual({
    ok: true,
    killed: [{ pid: daemon, name: "sleep" }],
  });
});

test("without descriptors, the next sidecar does not take a live shell for ended", async () => {
  const user = newUser();
  const id = await user.start();
  await user.pty("server", "restart");
  await expectAlive(user, id);
  const reply = await callWhileExhausted(user, "wait", { id, exit: true, timeout_ms: 1000 });
  expect(reply.state).toBe("running");
  await expectAlive(user, id);
});

test("a sidecar that has no descriptors to start a standby with goes on, and starts one later", async () => {
  const user = newUser();
  const { root, entry } = install(user);
  appendFileSync(join(root, "bin/load-bundle.cjs"), UNLUCKY_KILL);
  await user.tagent(["pty", "server", "start"], { entry });
  const id = await user.start();
  const { pid } = user.server;
  const read = (name: string) => readFileSync(join(user.state, name), "utf8");
  const standby = () => JSON.parse(read("standby.json")).pid;
  const killed = standby();
  await whileExhausted(user, async () => {
    process.kill(killed, "SIGKILL");
    await eventually(() => expect(read("logs.jsonl")).toContain("there is no new standby"));
  });
  await eventually(() => expect(standby()).not.toBe(killed));
  expect(user.server.pid).toBe(pid);
  await crash(user);
  await expectAlive(user, id);
});
