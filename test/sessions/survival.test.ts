import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { LIMITS } from "../../src/protocol/limits.ts";
import { available } from "../services/needs.ts";
import { crash, processesOf } from "../support/crash.ts";
import { eventually } from "../support/eventually.ts";
import { install } from "../support/install.ts";
import { numbers } from "../support/server.ts";
import { verbsOf } from "../support/steps.ts";
import { ENTRIES, newUser, type User } from "../support/tagent.ts";
import { unluckyUser } from "../support/unlucky.ts";

const UNTIL_GO = "until [ -e go ]; do sleep 0.01; done";

async function session(user = newUser(), ...flags: string[]) {
  return { user, ...verbsOf(user, (await user.json("start", ...flags)).id) };
}

const appears = (user: User, file: string) => eventually(() => expect(existsSync(join(user.home, file))).toBe(true));
const standbyOf = (user: User) => JSON.parse(readFileSync(join(user.state, "standby.json"), "utf8")).pid;

describe("after kill -9 of the sidecar", () => {
  test("a command goes on with no call, and so do the shell, the address and the key", async () => {
    const { user, id, run, wait, history } = await session();
    const { url, key } = user.server;
    await run("cd /usr; kept=yes");
    expect(await run(`echo first; cd; ${UNTIL_GO}; seq 20000; touch over; (exit 3)`, "--until", "first")).toMatchObject(
      { output: "first\n" },
    );
    await crash(user);
    user.writeFile("go", "");
    await appears(user, "over");
    expect(user.server).toMatchObject({ url, key });
    expect(await wait("--max-bytes", "999999")).toMatchObject({
      exit_code: 3,
      output: numbers(1, 20_000),
      evidence: "mark",
    });
    expect(await run("echo $kept; cd -")).toMatchObject({ output: "yes\n/usr\n", command_id: 3 });
    expect((await history()).commands.map(({ exit_code }) => exit_code)).toEqual([0, 3, 0]);
    expect((await user.json("read", id)).output).toContain("first");
  });

  test.each(Object.entries(ENTRIES))("a caller that waits through the %s goes on waiting", async (_name, entry) => {
    const { user, id, run } = await session();
    const command = `echo once >>ran; echo before; ${UNTIL_GO}; echo after; (exit 4)`;
    const reply = user.tagent(["pty", "run", id, command], { entry });
    await eventually(async () => expect((await user.json("screen", id)).screen).toContain("\nbefore"));
    await crash(user);
    await crash(user);
    user.writeFile("go", "");
    expect(await reply).toMatchObject({ status: 4, stdout: "before\nafter\n" });
    expect((await run("cat ran")).output).toBe("once\n");
  });

  test("a call that was typing says so, and types no more", async () => {
    const { user, id, run, send, screen } = await session();
    await run("cat >typed");
    const reply = send("half", "--enter-delay", "1m");
    await eventually(async () => expect((await screen()).screen).toContain("half"));
    await crash(user);
    expect(await reply).toMatchObject({ code: "input_uncertain" });
    await user.pty("press", id, "Enter", "Ctrl+D");
    expect(readFileSync(join(user.home, "typed"), "utf8")).toBe("half\n");
  });

  test("an answer to a command that has ended meanwhile does not reach the shell", async () => {
    const { user, run, send, screen } = await session();
    await run(`echo asking; ${UNTIL_GO}`, "--until", "asking");
    await crash(user);
    user.writeFile("go", "");
    await eventually(async () => expect((await screen()).app_active).toBe(false));
    expect(await send("touch ran")).toMatchObject({ state: "done", unsent: 1 });
  });

  test.runIf(available("vim"))(
    "vim keeps its screen and its size, also after more output than is drawn again",
    async () => {
      const { user, id, run, send, screen } = await session();
      user.writeFile("poem", "roses are red\n");
      await user.pty("resize", id, "--rows", "10", "--cols", "50");
      await run("seq 100000");
      await run("vim -u NONE -N poem");
      await appears(user, `state/sessions/${id}/screen.json`);
      await send("oviolets", "--no-enter");
      const before = await screen();
      await crash(user);
      expect(await screen()).toEqual(before);
      await user.pty("press", id, "Escape");
      expect(await send(":wq")).toMatchObject({ state: "done", exit_code: 0 });
      expect(readFileSync(join(user.home, "poem"), "utf8")).toBe("roses are red\nviolets\n");
    },
  );

  test("an entered shell stays entered, and a secret stays secret and off the disk", async () => {
    const { user, id, run } = await session();
    await run("--enter", "bash");
    await run("read -rs word");
    await user.tagent(["pty", "send", id, "--secret", "-"], { stdin: "hunter2" });
    await crash(user);
    expect(await run("echo $word")).toMatchObject({ output: "[secret]\n", shell: { depth: 1 } });
    const nonce = (await run("echo $__tagent_nonce | rev")).output.trim().split("").reverse().join("");
    expect(nonce).toMatch(/^\w{40}$/);
    for (const file of readdirSync(user.state, { recursive: true, withFileTypes: true }).filter((each) =>
      each.isFile(),
    )) {
      expect(readFileSync(join(file.parentPath, file.name), "latin1"), file.name).not.toMatch(
        new RegExp(`hunter2|${nonce}`),
      );
    }
    expect(await run("exit 5")).toMatchObject({ exit_code: 5, shell_ended: true });
  });

  test("a program's end is noticed although a background job keeps its terminal, but its code is not known", async () => {
    const { user, id, run } = await session();
    await run(`(trap '' HUP; sleep 999 &); echo ready; ${UNTIL_GO}; kill -9 $$`, "--until", "ready");
    await crash(user);
    const reply = user.json("wait", id, "--exit");
    await user.pty("screen", id);
    user.writeFile("go", "");
    expect(await reply).toMatchObject({ state: "exited", exit_code: null });
    expect(await user.pty("wait", id)).toMatchObject({ status: 1, stderr: expect.stringContaining("not known") });
    expect((await user.pty("follow", id)).stderr).toContain("program has ended");
  });

  test("a session that had exited keeps its code and its screen, also without its log", async () => {
    const ended = await session(newUser(), "--", "sh", "-c", "echo bye; exit 6");
    await ended.wait("--exit");
    await crash(ended.user);
    expect(await ended.wait()).toMatchObject({ state: "exited", exit_code: 6 });
    rmSync(join(ended.user.state, "sessions"), { recursive: true });
    await appears(ended.user, `state/sessions/${ended.id}/screen.json`);
    await crash(ended.user);
    expect(await ended.wait()).toMatchObject({ state: "exited", exit_code: 6 });
    expect((await ended.screen()).screen).toBe("bye");
  });

  test("output that the dead sidecar was holding shows as a gap", async () => {
    const { user, id, run, wait } = await session();
    // Half a character is held until the rest comes.
    await run(String.raw`printf 'start\n\303'; ${UNTIL_GO}; echo end`, "--until", "start");
    await crash(user);
    user.writeFile("go", "");
    expect((await wait("--max-bytes=999")).output).toMatch(/output may have been lost here.*\nend\n$/);
    expect(await user.json("output", id)).toMatchObject({ dropped: true });
  });

  describe("when the marks of an end are lost", () => {
    async function unlucky(startup = "") {
      const user = await unluckyUser();
      user.writeFile(".bashrc", startup);
      return session(user, "--shell", "bash");
    }

    test("a shell whose first prompt they were still takes commands", async () => {
      const { run } = await unlucky("until [ -e state/standby.json ]; do sleep 0.01; done; echo LOSE");
      expect(await run("echo alive")).toMatchObject({ exit_code: 0, output: "alive\n" });
    });

    test("an entered shell is known to have ended", async () => {
      const { run } = await unlucky();
      await run("--enter", "sh");
      expect(await run("echo LO''SE; exit", "--max-bytes=999")).toMatchObject({
        state: "done",
        shell_ended: true,
        exit_code: null,
      });
    });
  });

  test("what is printed while there is no sidecar is drawn after what came before", async () => {
    const { user, run, wait, screen } = await session();
    await run(`echo before; ${UNTIL_GO}; echo after; touch printed; read a`, "--until", "before");
    process.kill(user.server.pid, "SIGSTOP");
    user.writeFile("go", "");
    await appears(user, "printed");
    await crash(user);
    expect(await wait()).toMatchObject({ state: "input", output: "after\n" });
    expect((await screen()).screen).toMatch(/\nbefore\nafter$/);
  });

  test("a standby that is killed is replaced", async () => {
    const { user, run } = await session();
    const standby = standbyOf(user);
    process.kill(standby, "SIGKILL");
    await eventually(() => expect(standbyOf(user)).not.toBe(standby));
    await crash(user);
    expect(await run("echo alive")).toMatchObject({ output: "alive\n" });
  });

  test("a deleted state directory costs no session", async () => {
    const { user, id, run } = await session();
    await run("kept=yes");
    rmSync(user.state, { recursive: true });
    await appears(user, "state/standby.json");
    await appears(user, `state/sessions/${id}/screen.json`);
    await crash(user);
    expect(await run("echo $kept")).toMatchObject({ output: "yes\n", command_id: 2 });
  });

  test.runIf(available("namespaces"))("a full disk costs no session, and a command can make room", async () => {
    const user = newUser();
    const script = `mkdir disk; mount -t tmpfs -o size=1m disk disk; export TAGENT_HOME=$PWD/disk/state
      id=$("$0" pty start); "$0" pty run "$id" kept=yes
      crash() { kill -9 "$(sed 's/.*"pid":\\([0-9]*\\).*/\\1/' disk/state/sidecar.json)"; }
      cat /dev/zero >disk/fill 2>/dev/null; crash
      "$0" pty send "$id" 'echo $kept; rm disk/fill' --max-bytes=999; crash
      "$0" pty run "$id" 'echo $kept' --max-bytes=999; "$0" pty server stop >/dev/null`;
    const entry = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, ...ENTRIES.launcher];
    expect(await user.tagent([], { entry })).toMatchObject({ stdout: "yes\nyes\n" });
  });

  test("a config file that has gone bad costs nothing", async () => {
    const { user, id } = await session();
    const config = user.writeFile(".config/tagent/config.toml", "nonsense");
    await crash(user);
    rmSync(config);
    expect(await user.json("run", id, "echo alive")).toMatchObject({ output: "alive\n" });
  });

  test("server stop still ends everything", async () => {
    const { user, run } = await session();
    await run("(setsid nohup sleep 999 &>/dev/null &); sleep 999", "--timeout", "1ms");
    await crash(user);
    await user.pty("server", "stop");
    await eventually(() => expect(processesOf(user)).toEqual([]));
  });

  test("a sidecar that keeps crashing gives up, and says why", async () => {
    const { user, id } = await session();
    for (let crashes = 1; crashes < LIMITS.crashesInARow; crashes++) await crash(user);
    process.kill(user.server.pid, "SIGKILL");
    await eventually(() => expect(processesOf(user)).toEqual([]));
    expect((await user.pty("run", id, "true")).stderr).toMatch(/session_lost.*crashed 8 times in a row/);
  });

  test("with survive off, sessions are lost", async () => {
    const { user, run } = await session(newUser({ env: { TAGENT_SURVIVE: "off" } }));
    process.kill(user.server.pid, "SIGKILL");
    expect(await run("true")).toMatchObject({ code: "session_lost" });
  });
});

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
    rmSync(what.includes("state") ? user.state : join(user.state, "sessions", id), { recursive: true });
    await appears(user, "state/sidecar.json");
    expect((await user.pty("server", "restart")).stdout).toContain("restarted");
    expect((await screen()).screen).toContain("\nshown\n");
    expect(await run("echo $kept")).toMatchObject({ output: "yes\n", command_id: 2 });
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

test("the sidecar is no descendant of its first caller", async () => {
  const user = newUser();
  const caller = user.spawn(["mcp"]);
  const call = { name: "terminal_start", arguments: {} };
  caller.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: call })}\n`);
  await once(caller.stdout, "data");
  const ancestors = [user.server.pid];
  while (ancestors[0] > 1) ancestors.unshift(Number(execFileSync("ps", ["-o", "ppid=", "-p", String(ancestors[0])])));
  expect(ancestors).not.toContain(caller.pid);
});

test("the standby is small, never wakes, and goes with the last session", async () => {
  const { user, id, run } = await session();
  const status = () => readFileSync(`/proc/${standbyOf(user)}/status`, "utf8");
  await eventually(() => expect(readFileSync(`/proc/${standbyOf(user)}/wchan`, "utf8")).toMatch(/unix|read/));
  const switches = /^voluntary_ctxt_switches:.*/m.exec(status())[0];
  await run("seq 1000");
  expect(status()).toContain(switches);
  expect(Number(/VmRSS:\s+(\d+)/.exec(status())[1])).toBeLessThan(5000);
  await user.pty("stop", id);
  await eventually(() => expect(processesOf(user)).toEqual([expect.stringContaining("sidecar.cjs")]));
});
