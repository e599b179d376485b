import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { Sweeper } from "../../src/sessions/retention.ts";
import { eventually } from "../support/eventually.ts";
import { serveInProcess } from "../support/in-process.ts";
import { fake, lower } from "../support/limits.ts";
import { end, execute, listen, newSession } from "../support/server.ts";
import { newUser } from "../support/tagent.ts";

const filesIn = (directory: string) =>
  readdirSync(directory, { recursive: true })
    .map((name) => join(directory, String(name)))
    .filter((path) => statSync(path).isFile());
const bytesIn = (directory: string) => filesIn(directory).reduce((sum, path) => sum + statSync(path).size, 0);

test("a sweep is not put off by later requests, and none is lost while one runs", async () => {
  fake("setTimeout", "clearTimeout", "performance");
  let sweeps = 0;
  const sweeper: Sweeper = new Sweeper(async () => {
    if (++sweeps === 3) sweeper.request();
  });
  for (let count = 0; count < 12; count++) {
    sweeper.request();
    await vi.advanceTimersByTimeAsync(250);
  }
  expect(sweeps).toBe(3);
  await vi.advanceTimersByTimeAsync(60_000);
  expect(sweeps).toBe(4);
});

test("sessions whose program has ended leave room for others, and only so many are kept", async () => {
  const { registry, call } = (await serveInProcess({ TAGENT_MAX_SESSIONS: "3" })).services;
  lower({ endedSessions: 2 });
  const ids = [];
  for (let count = 0; count < 5; count++) {
    const { id } = await call("pty/start", { shell: "true" });
    await call("pty/wait", { id, exit: true });
    ids.push(id);
  }
  expect(registry.list().map(({ id }) => id)).toEqual(ids.slice(2));
});

test("log_size bounds the history too, which keeps the latest commands", async () => {
  const { user, services } = await serveInProcess({ TAGENT_LOG_SIZE: "1m" });
  const { id } = await services.call("pty/start", {});
  for (let count = 1; count <= 30; count++) {
    await services.call("pty/run", { id, command: `echo ${count} #${"x".repeat(60_000)}` });
  }
  const history = filesIn(join(user.state, "sessions")).filter((path) => path.endsWith(".jsonl"));
  expect(history.reduce((sum, path) => sum + statSync(path).size, 0)).toBeLessThan(700_000);
  const { commands } = await services.call("pty/history", { id });
  expect(commands.slice(-3).map((command) => command.id)).toEqual([28, 29, 30]);
  expect(await services.call("pty/output", { id, command: 28 })).toMatchObject({ output: "28\n" });
  await expect(services.call("pty/output", { id, command: 1 })).rejects.toMatchObject({ code: "not_found" });
});

test("retention takes the logs of /execute: by size the session goes on, and by age it goes too", async () => {
  const user = newUser({ env: { TAGENT_RETENTION_SIZE: "100k", TAGENT_RUNTIME: "local" } });
  const logs = join(user.state, "execute");
  let server = await user.serve();
  const id = await newSession(user);
  await execute(user, id, "seq 100000");
  await eventually(() => expect(bytesIn(logs)).toBeLessThan(1000));
  await end(server, "SIGTERM");
  server = await user.serve();
  const stdout = await listen(user, id, "stdout", "&after=0");
  await execute(user, id, "echo later");
  await stdout.until("later");
  expect(stdout.gaps).toMatchObject([{ seq: stdout.messages[0].seq - 1 }]);

  await end(server, "SIGTERM");
  user.env.TAGENT_RETENTION = "1ms";
  await user.serve();
  await eventually(() => expect(readdirSync(logs)).toEqual([]));
});
