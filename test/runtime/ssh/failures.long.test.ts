import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { available } from "../../services/needs.ts";
import { connect, TRANSPORTS } from "../../sidecar/mcp/fixture.ts";
import { crash, processesOf } from "../../support/crash.ts";
import { eventually } from "../../support/eventually.ts";
import { end } from "../../support/server.ts";
import { newUser, sharedUser, type User } from "../../support/tagent.ts";
import { leftovers, login, sharedSshd, through } from "./fixture.ts";

const DAEMON = "(setsid nohup sleep 600 >/dev/null 2>&1 &)";

async function startOverHttp(user: User, request: object) {
  return (await user.fetch("/v1/pty/start", { json: request })).json();
}

describe.runIf(available("sshd"))("ssh", () => {
  const box = sharedSshd("Match User dash\nForceCommand echo only backups here", "Match User zsh\nPermitTTY no");
  const user = sharedUser();
  const isClean = () => eventually(async () => expect(await leftovers(box)).toBe(""));

  test("does not use the ssh command of the caller who started the sidecar", async () => {
    const user = newUser();
    user.writeFile(".config/tagent/config.toml", `ssh_command = ["ssh", "-F", "${box.config}"]`);
    await user.tagent(["pty", "server", "start"], { env: { TAGENT_SSH_COMMAND: "false" } });
    expect(await user.json("run", await user.start("--ssh", "box"), "echo there")).toMatchObject({ output: "there\n" });
  });

  describe("does not log in", () => {
    const attempt = async (config: string, ssh = "box") => {
      await user.pty("server", "start");
      return startOverHttp(user, { ssh, caller_env: { PATH: process.env.PATH, ...through(config) } });
    };

    test("to a host whose key is unknown or has changed, and records no key", async () => {
      const other = `box ${readFileSync(box.knownHosts.replace("known_hosts", "key.pub"), "utf8")}`;
      for (const [known, error] of [
        ["", "not known"],
        [other, "has changed"],
      ]) {
        const file = user.writeFile("known_hosts", known);
        const reply = await attempt(box.configWith(`UserKnownHostsFile ${file}`));
        expect(reply).toMatchObject({ code: "host_key_refused", error: expect.stringContaining(error) });
        expect(readFileSync(file, "utf8")).toBe(known);
      }
    });

    test.each([
      ["with a password", "guest@box", [], "login_refused", "ssh-copy-id"],
      ["with no key that fits", "nobody-here@box", [], "login_refused", "user's name"],
      ["through a proxy that fails", "box", ["ProxyCommand false"], "host_unreachable", "ssh box"],
      ["for a forced command", "dash@box", [], "spawn_failed", "only backups here"],
      ["without a terminal", "zsh@box", [], "spawn_failed", "PermitTTY"],
      ["to an option", "-V", [], "invalid_argument", "no dash"],
    ])("%s", async (_case, destination, lines, code, words) => {
      const reply = await attempt(box.configWith(...lines), destination);
      expect([reply.code, `${reply.error} ${reply.hint}`]).toEqual([code, expect.stringContaining(words)]);
      expect(await user.json("list")).toEqual([]);
    });

    test("through a jump host whose key is unknown, or that wants a password, and tries none", async () => {
      const file = user.writeFile("known_hosts", "");
      expect(await attempt(box.jumpConfig(`UserKnownHostsFile ${file}`))).toMatchObject({ code: "host_key_refused" });
      expect(readFileSync(file, "utf8")).toBe("");
      const error = `A jump host to box took no key, and asks "guest@box's password:"`;
      expect(await attempt(box.jumpConfig("User guest"))).toMatchObject({ code: "login_refused", error });
    });

    test("to a server that never greets", async () => {
      const link = await box.link();
      link.freeze();
      const reply = await attempt(box.configWith(`Port ${link.port}`, "ConnectTimeout 1"));
      expect(reply).toMatchObject({ code: "host_unreachable", error: expect.stringContaining("timed out") });
      link.thaw();
    });

    test("with no client, or with a container's flags", async () => {
      const env = { TAGENT_SSH_COMMAND: "no-such-ssh" };
      expect((await user.tagent(["pty", "start", "--ssh", "box"], { env })).stderr).toContain("ssh_command");
      await expect(login(user, box.config, "--docker")).rejects.toThrow("do not go together");
      await expect(login(user, box.config, "--memory", "1g")).rejects.toThrow("do not go together");
    });
  });

  test("reports a dropped link as that, and `stop` tidies up through a new one", async () => {
    const link = await box.link();
    const { id, run, wait, history } = await login(user, link.config);
    await run(`${DAEMON}; echo begun; sleep 600`, "--until", "begun");
    const waiting = wait();
    link.drop();
    const lost = { code: "session_lost", error: "The connection to box was lost" };
    expect([await waiting, await run("true")]).toMatchObject([lost, lost]);
    expect(await user.json("list")).toMatchObject([{ recovery: "lost", lost_reason: lost.error, exit_code: null }]);
    expect((await history()).commands).toMatchObject([{ exit_code: null }]);
    expect((await user.json("output", id)).output).toContain("begun");
    expect(await user.pty("follow", id)).toMatchObject({ status: 1, stderr: `[${lost.error}]\n` });
    expect(await leftovers(box)).toContain("sleep 600");
    expect(await user.json("stop", id)).toEqual({ ok: true, killed: expect.any(Array) });
    await isClean();
  });

  test("hangs up on a shell whose link has dropped, so that the rest of its command does not run", async () => {
    const link = await box.link();
    const { id, run } = await login(user, link.config);
    await run("echo begun; while :; do sleep 600; done", "--until", "begun");
    link.drop();
    await isClean();
    await user.pty("stop", id);
  });

  test("stops a text of many lines at the timeout, although the program goes on reading", async () => {
    const { id, run, send } = await login(user, box.config);
    await run("cat >/dev/null");
    expect((await send("line\n".repeat(20_000), "--timeout", "200ms")).unsent).toBeGreaterThan(10_000);
    await user.pty("stop", id);
  });

  test("honours the timeout and `stop` on a link that hangs, and types nothing late", async () => {
    const link = await box.link();
    const { id, run, send, wait } = await login(user, link.config);
    link.freeze();
    const untyped = { code: "not_answering", hint: expect.stringContaining("Nothing was typed") };
    expect(await run("late=yes", "--timeout", "100ms")).toMatchObject(untyped);
    expect((await user.pty("server", "restart")).stderr).toMatch(/does not answer.*not restarted/s);
    link.thaw();
    expect(await run('read -r word; echo "[$late$word]"')).toMatchObject({ state: "input", command_id: 1 });

    link.freeze();
    expect(await wait("--timeout", "100ms")).toMatchObject({ state: "running", not_answering: true });
    expect(await send("late", "--timeout", "100ms")).toMatchObject(untyped);
    link.thaw();
    expect(await send("in time")).toMatchObject({ state: "done", output: "[in time]\n" });

    link.freeze();
    expect((await user.json("stop", id)).warning).toContain("does not answer");
    link.thaw();
    await isClean();
  });

  test.each(["SIGTERM", "SIGKILL"] as const)("ends with a server that gets %s, and is then lost", async (signal) => {
    const owner = newUser({ env: through(box.config) });
    const server = await owner.serve();
    const { id, run } = await login(owner, box.config);
    await run(DAEMON);
    await end(server, signal);
    await eventually(async () => expect(await leftovers(box)).not.toMatch(/sshd|tagent/));
    expect(await owner.json("list")).toMatchObject([{ id, ssh: "box", recovery: "lost" }]);
    expect(await owner.json("stop", id)).toEqual({ ok: true });
    await isClean();
  });

  test("goes on with its processes through crashes and a restart, and still leaves nothing", async () => {
    const owner = newUser({ env: through(box.config) });
    const { id, run, send, wait } = await login(owner, box.config);
    const joined = (await owner.json("start", "--join", id)).id;
    await run(`kept=yes; ${DAEMON}`);
    // The server refuses this forward's trial connection, which must not harm the master later.
    await owner.json("forward", id, "9");
    await run("until [ -e /tmp/go ]; do seq 20000; done; rm /tmp/go; head -n 1; (exit 3)", "--until", "20000");
    await crash(owner);
    await owner.pty("run", joined, "true");
    await crash(owner);
    expect(await owner.pty("server", "restart")).toMatchObject({ status: 0 });
    await owner.pty("run", joined, "touch /tmp/go");
    expect(await wait("--timeout=0", "--max-bytes=999")).toMatchObject({ state: "input", evidence: "kernel" });
    expect(await send("fig")).toMatchObject({ exit_code: 3, output: "fig\n" });
    expect(await run("echo $kept")).toMatchObject({ output: "yes\n" });
    expect(await run("exit 7")).toMatchObject({ state: "exited", exit_code: 7 });
    await owner.pty("server", "stop");
    await isClean();
    await eventually(() => expect(processesOf(owner)).toEqual([]));
  });

  describe("is refused", () => {
    const refusal = expect.stringContaining("ssh is refused");

    test.each([{ TAGENT_RUNTIME: "docker" }, { OPEN_TERMINAL_MULTI_USER: "true" }])(
      "by a server with %o",
      async (env) => {
        const owner = newUser({ env: through(box.config) });
        await owner.serve([], { env });
        expect(await startOverHttp(owner, { ssh: "box" })).toMatchObject({ code: "forbidden", error: refusal });
      },
    );

    test("for a caller or a model that is confined to containers, which sees no such session either", async () => {
      const owner = newUser({ env: through(box.config) });
      const [free, confined] = await Promise.all(
        [[], ["--docker"]].map((flags) => connect(TRANSPORTS.stdio(owner, { flags }))),
      );
      const { id } = await free.call("terminal_start", { ssh: "box" });
      expect((await free.call("terminal_run", { id, command: "hostname" })).output).toBe("box\n");
      expect((await confined.call("terminal_start", { ssh: "box" })).text).toEqual(refusal);
      expect((await confined.call("terminal_run", { id, command: "true" })).text).toContain("session_not_found");
      const env = { TAGENT_RUNTIME: "docker" };
      expect((await owner.tagent(["pty", "start", "--ssh", "box"], { env })).stderr).toEqual(refusal);
      await Promise.all([free.close(), confined.close()]);
    });

    test("by a policy that blocks ssh", async () => {
      const owner = newUser({ env: { TAGENT_POLICY_BLOCK: "ssh" } });
      await expect(login(owner, box.config)).rejects.toThrow(/policy/);
    });
  });
});
