import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { LIMITS } from "../../src/protocol/limits.ts";
import { available } from "../services/needs.ts";
import { crash, processesOf } from "../support/crash.ts";
import { eventually } from "../support/eventually.ts";
import { numbers } from "../support/server.ts";
import { ENTRIES, newUser } from "../support/tagent.ts";
import { unluckyUser } from "../support/unlucky.ts";

import { appears, loseState, session, standbyOf, UNTIL_GO } from "./fixture.ts";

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
    await loseState(ended.user, ended.id, "sessions");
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

  test("a question that has been answered does not match --if-prompt", async () => {
    const { user, run, press } = await session();
    await run("read -sn1 -p 'Keep a backup? '; read -sn1 -p 'Delete everything? '");
    await press("n");
    await crash(user);
    expect(await press("y", "--if-prompt", "backup")).toMatchObject({ code: "unexpected_prompt" });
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
