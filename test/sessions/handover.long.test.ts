import { appendFileSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { deleteInUse } from "../support/delete-in-use.ts";
import { eventually } from "../support/eventually.ts";
import { install } from "../support/install.ts";
import { numbers } from "../support/server.ts";
import { newUser } from "../support/tagent.ts";

import { appears, session, UNTIL_GO } from "./fixture.ts";

describe("server restart", () => {
  test.each(["on", "off"])(
    "loses no byte of a flood, and takes the caller's settings, with survive %s",
    async (survive) => {
      const { user, id, run, screen } = await session(newUser({ env: { TAGENT_SURVIVE: survive } }));
      const { pid, url, key } = user.server;
      const reply = run("n=0; until [ -e go ]; do seq -f 'é%.0f' $((n + 1)) $((n += 500)); done", "--timeout", "0");
      await eventually(async () => expect((await screen()).screen).toContain("é1"));
      for (const _ of [1, 2]) {
        const { stdout } = await user.tagent(["pty", "server", "restart", "--json"], {
          env: { TAGENT_MAX_SESSIONS: "1" },
        });
        expect(JSON.parse(stdout)).toMatchObject({ restarted: true, url });
      }
      user.writeFile("go", "");
      expect(await reply).toMatchObject({ state: "done", exit_code: 0 });
      const last = Number((await run("echo $n")).output);
      const { stdout, stderr } = await user.pty("output", id, "--command", "1");
      expect([stdout === numbers(1, last).replace(/^\d/gm, "é$&"), stderr]).toEqual([true, ""]);
      expect([user.server.key, user.server.pid === pid]).toEqual([key, false]);
      expect((await user.pty("start")).stderr).toContain("already 1 sessions");
    },
  );

  test("a newer build replaces a sidecar that has sessions, and an older one does not", async () => {
    const { user, id, run } = await session();
    const { root, entry } = install(user);
    writeFileSync(join(root, "dist/build-id"), "newer\n");
    await run("kept=yes");
    expect((await user.tagent(["pty", "run", id, "echo $kept"], { entry })).stdout).toBe("yes\n");
    const { pid } = user.server;
    expect(await run("echo $kept")).toMatchObject({ output: "yes\n" });
    expect(user.server).toMatchObject({ build: "newer", pid });
  });

  test("input that a program has not read yet still arrives", async () => {
    const { user, id, run, wait } = await session();
    await run(`stty raw -echo; echo ready; ${UNTIL_GO}; head -c 100000 | wc -c`, "--until", "ready");
    await user.pty("write", id, "x".repeat(100_000));
    await user.pty("server", "restart");
    user.writeFile("go", "");
    expect(await wait()).toMatchObject({ state: "done", output: "100000\n" });
  });

  test.each(["the state directory", "a session's folder"])("keeps the sessions after %s was deleted", async (what) => {
    const { user, id, run, screen } = await session();
    await run("kept=yes; echo shown");
    await deleteInUse(what.includes("state") ? user.state : join(user.state, "sessions", id));
    await appears(user, "state/sidecar.json");
    expect((await user.pty("server", "restart")).stdout).toContain("restarted");
    expect((await screen()).screen).toContain("\nshown\n");
    expect(await run("echo $kept")).toMatchObject({ output: "yes\n", command_id: 2 });
  });

  test("says so if the sidecar crashes instead", async () => {
    const { user, run } = await session();
    const { root, entry } = install(user);
    appendFileSync(join(root, "bin/sidecar.cjs"), `process.kill(${user.server.pid}, "SIGKILL");`);
    const { status, stderr } = await user.tagent(["pty", "server", "restart"], { entry });
    expect([status, stderr]).toEqual([1, expect.stringContaining("crashed before it could restart")]);
    expect(await run("echo alive")).toMatchObject({ output: "alive\n" });
  });

  test("is refused if a session's state cannot be saved", async () => {
    const { user, id, run } = await session();
    const { pid } = user.server;
    const path = join(user.state, "sessions", id, "state");
    rmSync(path);
    mkdirSync(path);
    expect(await user.pty("server", "restart")).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(/Cannot write/),
    });
    expect(await run("echo alive")).toMatchObject({ output: "alive\n" });
    expect(user.server.pid).toBe(pid);
  });

  describe("across versions of the handover", () => {
    /** Makes an installation a later build, whose handover is of another version. */
    function upgrade(root: string) {
      writeFileSync(join(root, "dist/build-id"), "newer\n");
      const bundles = join(root, "dist/bundles");
      for (const name of readdirSync(bundles).filter((each) => each.endsWith(".cjs"))) {
        const code = readFileSync(join(bundles, name), "utf8");
        writeFileSync(join(bundles, name), code.replace(/\bHANDOVER_VERSION=\s*\d+/, "HANDOVER_VERSION=200"));
      }
    }

    test("the old sidecar goes on with its sessions, and is replaced when they have been stopped", async () => {
      const { user, id } = await session();
      const { pid } = user.server;
      const { root, entry } = install(user);
      upgrade(root);
      const newer = (...args: string[]) => user.tagent(["pty", ...args], { entry });
      expect((await newer("run", id, "echo alive")).stdout).toBe("alive\n");
      expect(await newer("server", "restart")).toMatchObject({ status: 1, stderr: expect.stringContaining("goes on") });
      expect(user.server.pid).toBe(pid);
      await newer("stop", id);
      await newer("start");
      expect(user.server.build).toBe("newer");
    });

    test("a program that was running during the upgrade cannot hand the sessions to the new files", async () => {
      const { user, run } = await session();
      const { root } = install(user);
      upgrade(root);
      user.writeFile("state/restart.proof", "mine");
      const json = { proof: "mine", node: process.execPath, main: join(root, "bin/sidecar.cjs") };
      expect((await (await user.fetch("/v1/server/restart", { json })).json()).error).toContain("another version");
      expect(await run("echo alive")).toMatchObject({ output: "alive\n" });
    });
  });

  test("a newer build that cannot start gets no session", async () => {
    const { user, id } = await session();
    const { pid } = user.server;
    const { root, entry } = install(user, ["@homebridge"]);
    writeFileSync(join(root, "dist/build-id"), "newer\n");
    expect((await user.tagent(["pty", "run", id, "echo alive"], { entry })).stdout).toBe("alive\n");
    expect((await user.tagent(["pty", "server", "restart"], { entry })).stderr).toMatch(/old one goes on.*PTY binding/);
    expect(user.server.pid).toBe(pid);
  });

  test("it starts a sidecar if there is none, and the key alone cannot ask for it", async () => {
    const user = newUser();
    expect((await user.pty("server", "restart")).stdout).toMatch(/^PTY server started/);
    const json = { proof: "", node: "/bin/false", main: "x" };
    expect((await user.fetch("/v1/server/restart", { json })).status).toBe(403);
  });

  test("it leaves tagent serve to its operator", async () => {
    const user = newUser();
    const { pid } = await user.serve();
    expect(await user.pty("server", "restart")).toMatchObject({
      status: 1,
      stderr: expect.stringContaining("tagent serve"),
    });
    expect(user.server.pid).toBe(pid);
  });
});
