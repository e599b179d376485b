import { execFileSync } from "node:child_process";
import { cpSync, existsSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { Connection } from "../../src/client/connection.ts";
import { deleteInUse } from "../support/delete-in-use.ts";
import { eventually } from "../support/eventually.ts";
import { serveInProcess } from "../support/in-process.ts";
import { fake, lower } from "../support/limits.ts";
import { end, expectAlive } from "../support/server.ts";
import { ENTRIES, newUser, ROOT } from "../support/tagent.ts";

test("sessions outlive a deleted state directory, and an empty sidecar goes with it", async () => {
  const user = newUser();
  const id = await user.start();
  const { pid } = user.server;
  await deleteInUse(user.state);
  await expect.poll(() => existsSync(join(user.state, "sidecar.json")), { timeout: 30_000 }).toBe(true);
  await expectAlive(user, id);
  expect([(await user.json("output", id)).output, user.server.pid]).toEqual(["alive\n", pid]);
  await user.pty("stop", id);
  await deleteInUse(user.state);
  await expect.poll(() => existsSync(`/proc/${pid}/exe`), { timeout: 30_000 }).toBe(false);
  expect(existsSync(user.state)).toBe(false);
});

test("an upload that breaks off between two files changes nothing", async () => {
  const user = newUser();
  const id = await user.start();
  user.writeFile("from/tree/first", "new");
  user.writeFile("to/tree/first", "old");
  const archive = execFileSync("tar", ["-cf", "-", "-C", join(user.home, "from"), "tree"]);
  const { url, key } = user.server;
  const headers = { authorization: `Bearer ${key}`, "content-type": "application/x-tar" };
  const upload = request(`${url}/v1/pty/archive?id=${id}&path=to&name=tree`, { method: "PUT", headers });
  // The directory's header, and the file's header and content.
  upload.on("error", () => {}).write(archive.subarray(0, 3 * 512));
  const entries = () => readdirSync(join(user.home, "to/tree"));
  await expect.poll(entries, { timeout: 30_000 }).toHaveLength(2);
  upload.destroy();
  await expect.poll(entries, { timeout: 30_000 }).toEqual(["first"]);
  expect(readFileSync(join(user.home, "to/tree/first"), "utf8")).toBe("old");
});

test("a large upload that is refused at its start still gets its reply", async () => {
  const user = newUser();
  const id = await user.start();
  const large = user.writeFile("large", Buffer.alloc(20e6));
  expect((await user.pty("cp", large, `${id}:large/place`)).stderr).toMatch(/^Cannot copy to .*Not a directory/);
  expect((await user.pty("cp", large, "nobody:")).stderr).toBe("Session not found: nobody\n");
});

test("output that cannot be written is an error, and a closed stderr stops no server", async () => {
  const user = newUser();
  const { child } = await user.serve();
  child.stderr.destroy();
  const id = await user.start();
  for (const entry of Object.values(ENTRIES)) {
    const toFullDisk = ["sh", "-c", '"$@" > /dev/full', "sh", ...entry];
    expect(await user.tagent(["pty", "screen", id], { entry: toFullDisk })).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(/no space left on device/i),
    });
  }
  expect(readFileSync(join(user.state, "logs.jsonl"), "utf8")).not.toContain("EPIPE");
});

test("a server that is shutting down does not say that the sessions which it leaves are gone", async () => {
  const { registry, call } = (await serveInProcess()).services;
  const { id } = await registry.start({ shell: "cat" }, { awaitReady: false });
  await registry.end("shutdown");
  const stopping = { code: "server_unavailable", message: expect.stringContaining("The server is stopping") };
  await expect(call("pty/list", {})).rejects.toMatchObject(stopping);
  await expect(call("pty/run", { id, command: "true" })).rejects.toMatchObject(stopping);
  await expect(call("pty/wait-many", { ids: [id] })).rejects.toMatchObject(stopping);
  await expect(call("pty/stop", { id })).rejects.toMatchObject(stopping);
});

test("idle_timeout spares a session on which a caller waits", async () => {
  const { services } = await serveInProcess({ TAGENT_IDLE_TIMEOUT: "1h" });
  const { registry, call } = services;
  fake("setTimeout", "clearTimeout", "performance");
  const start = () => registry.start({ shell: "cat" }, { awaitReady: false });
  const [awaited, forgotten] = [await start(), await start()];
  const waiting = call("pty/wait", { id: awaited.id, exit: true, timeout_ms: 0 });
  await vi.advanceTimersByTimeAsync(3 * 3_600_000);
  await eventually(() => expect(registry.find(forgotten.id)).toBeUndefined());
  expect(awaited.terminal.exitCode).toBeUndefined();
  await awaited.keyboard.typeRaw("\x04");
  expect(await waiting).toMatchObject({ state: "exited", exit_code: 0 });
  await vi.advanceTimersByTimeAsync(2 * 3_600_000);
  await eventually(() => expect(registry.find(awaited.id)).toBeUndefined());
  vi.useRealTimers();
});

test("a client gives up on a frozen server some time after its step's timeout", async () => {
  const user = newUser();
  const id = await user.start();
  const { url, key, pid } = user.server;
  lower({ stepGraceMs: 1 });
  process.kill(pid, "SIGSTOP");
  const waiting = new Connection(url, key).call("pty/wait", { id, timeout_ms: 1 });
  await expect(waiting.finally(() => process.kill(pid, "SIGCONT"))).rejects.toThrow("did not answer in time");
});

test.each([
  ["zeroed", (bytes: Buffer) => bytes.fill(0)],
  ["zeroed at its end", (bytes: Buffer) => bytes.fill(0, bytes.lastIndexOf("printed") - 13)],
  ["emptied", () => ""],
])("a log that a power cut has %s is a gap in a lost session", async (_, damage) => {
  const user = newUser();
  const server = await user.serve();
  const { id } = await user.json("start");
  await user.pty("run", id, "echo print''ed");
  await end(server, "SIGKILL");
  const path = join(user.state, "sessions", id, "000000000001.events");
  writeFileSync(path, damage(readFileSync(path)));
  expect(await user.json("list")).toMatchObject([{ id, recovery: "lost" }]);
  expect((await user.json("history", id)).commands).toMatchObject([{ exit_code: 0 }]);
  expect(await user.json("output", id)).toMatchObject({ output: "", dropped: true });
});

test("a sidecar whose copy of tagent is removed goes on, says what it cannot do, and can be stopped", async () => {
  const user = newUser();
  const old = join(user.home, "old");
  for (const name of ["bin", "dist", "shell", "package.json"])
    cpSync(join(ROOT, name), join(old, name), { recursive: true });
  symlinkSync(join(ROOT, "node_modules"), join(old, "node_modules"));
  writeFileSync(join(old, "dist/build-id"), "older\n");
  await user.tagent(["pty", "start", "--name", "work"], { entry: [join(old, "bin/tagent")] });
  const { pid } = user.server;
  rmSync(old, { recursive: true });
  await expectAlive(user, "work");
  await expectAlive(user, (await user.json("start")).id);
  expect(user.server.pid).toBe(pid);
  expect((await user.pty("output", "work", "--grep", "a+l")).stderr).toContain("has been removed");
  expect((await user.pty("server", "stop")).stdout).toBe("PTY server stopped\n");
});

test.each(["no_such_key = 1", "max_sessions = 'many'", "= not toml", "# caf\xe9"])(
  "a config.toml with %j does not keep its sidecar from being stopped",
  async (line) => {
    const user = newUser({ env: { TAGENT_HOME: undefined } });
    const configure = (text: string) => user.writeFile(".config/tagent/config.toml", Buffer.from(text, "latin1"));
    configure(`home = "${user.state}"`);
    await user.pty("server", "start");
    configure(`home = ${user.state}`);
    expect(await user.pty("server", "stop")).toMatchObject({ status: 1, stdout: "" });
    configure(`${line}\nhome = "${user.state}"`);
    const stopped = {
      status: 0,
      stdout: "PTY server stopped\n",
      stderr: expect.stringMatching(/^Warning.*config.toml/),
    };
    expect(await user.pty("server", "stop")).toEqual(stopped);
  },
);
