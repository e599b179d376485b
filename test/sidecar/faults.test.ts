import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { serveInProcess } from "../support/in-process.ts";
import { fake } from "../support/limits.ts";
import { expectAlive } from "../support/server.ts";
import { ENTRIES, newUser } from "../support/tagent.ts";

test("sessions outlive a deleted state directory, and an empty sidecar goes with it", async () => {
  const user = newUser();
  const id = await user.start();
  const { pid } = user.server;
  rmSync(user.state, { recursive: true });
  await expect.poll(() => existsSync(join(user.state, "sidecar.json")), { timeout: 30_000 }).toBe(true);
  await expectAlive(user, id);
  expect([(await user.json("output", id)).output, user.server.pid]).toEqual(["alive\n", pid]);
  await user.pty("stop", id);
  rmSync(user.state, { recursive: true });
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
  const entries = () => readdirSync(join(user.home, "to"));
  await expect.poll(entries, { timeout: 30_000 }).toHaveLength(2);
  upload.destroy();
  await expect.poll(entries, { timeout: 30_000 }).toEqual(["tree"]);
  expect(readFileSync(join(user.home, "to/tree/first"), "utf8")).toBe("old");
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

test("idle_timeout spares a session on which a caller waits", async () => {
  const { services } = await serveInProcess({ TAGENT_IDLE_TIMEOUT: "1h" });
  const { registry, call } = services;
  fake("setTimeout", "clearTimeout", "performance");
  const start = () => registry.start({ shell: "cat" }, { awaitReady: false });
  const [awaited, forgotten] = [await start(), await start()];
  const waiting = call("pty/wait", { id: awaited.id, exit: true, timeout_ms: 0 });
  await vi.advanceTimersByTimeAsync(3 * 3_600_000);
  expect([awaited, forgotten].map(({ id }) => registry.find(id) !== undefined)).toEqual([true, false]);
  awaited.write("\x04");
  expect(await waiting).toMatchObject({ state: "exited", exit_code: 0 });
  await vi.advanceTimersByTimeAsync(2 * 3_600_000);
  expect(registry.find(awaited.id)).toBeUndefined();
  vi.useRealTimers();
});
