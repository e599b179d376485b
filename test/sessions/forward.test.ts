import { once } from "node:events";
import { hostname } from "node:os";
import { describe, expect, onTestFinished, test } from "vitest";
import { login, sharedSshd, through } from "../runtime/ssh/fixture.ts";
import { available } from "../services/needs.ts";
import { freePort } from "../services/programs.ts";
import { connect, TRANSPORTS } from "../sidecar/mcp/fixture.ts";
import { eventually } from "../support/eventually.ts";
import { serveInProcess } from "../support/in-process.ts";
import { lower } from "../support/limits.ts";
import { holdAt } from "../support/pause.ts";
import { dial, failure, greeting, PORT_SERVER, servePort } from "../support/port-server.ts";
import { verbsOf } from "../support/steps.ts";
import { sharedUser } from "../support/tagent.ts";

describe.runIf(available("python3"))("a forward on this host", () => {
  const user = sharedUser();

  test("is the port itself, unless another is asked for", async () => {
    const { id, run } = verbsOf(user, await user.start());
    const port = await servePort(run);
    expect(await user.pty("forward", id, port)).toEqual({
      status: 0,
      stdout: `127.0.0.1:${port}\n`,
      stderr: expect.stringContaining("needs no forward"),
    });
    const local = await freePort();
    const reply = await user.json("forward", id, port, "--local", String(local));
    const address = `127.0.0.1:${local}`;
    expect(reply).toEqual({ ok: true, address, port: Number(port), local, listening: true, hostname: hostname() });
    expect(await greeting(dial(address))).toBe("hello 1.");
  });

  test("says that it does not follow an entered shell", async () => {
    const { id, run } = verbsOf(user, await user.start());
    await run("--enter", "bash");
    expect((await user.pty("forward", id, "1")).stderr).toContain("not into the entered shell's");
  });

  test("refuses what is no port, and a session that is over", async () => {
    const { id, run } = verbsOf(user, await user.start());
    for (const args of [["0"], ["65536"], ["8080:80"], ["80", "--local", "x"]])
      expect((await user.pty("forward", id, ...args)).stderr).toContain("from 1 to 65535");
    await run("exit");
    await expect(user.json("forward", id, "80")).rejects.toThrow("has exited");
  });

  async function sessionInProcess() {
    const { call } = (await serveInProcess()).services;
    const { id } = await call("pty/start", {});
    const port = Number(await servePort((command, _flag, until) => call("pty/run", { id, command, until })));
    return { call, id, port, forward: async () => call("pty/forward", { id, port, local: await freePort() }) };
  }

  test("has a limit, and two calls at once for one address count once", async () => {
    lower({ forwards: 1 });
    const { call, id, port, forward } = await sessionInProcess();
    const request = { id, port, local: await freePort() };
    const [one, other] = await Promise.all([call("pty/forward", request), call("pty/forward", request)]);
    expect(other).toEqual(one);
    await expect(forward()).rejects.toMatchObject({ code: "limit_reached" });
    await call("pty/unforward", { id, port });
    expect(await greeting(dial((await forward()).address))).toBe("hello 1.");
  });

  test.each(["forwardedConnections", "allForwardedConnections"])("resets a connection past %s", async (limit) => {
    lower({ [limit]: 1 });
    const { forward } = await sessionInProcess();
    const [one, other] = [await forward(), await forward()];
    const first = dial(one.address);
    await greeting(first);
    expect(await failure(dial(other.address))).toBe("ECONNRESET");
    await once(first.end().resume(), "close");
    await eventually(async () => expect(await greeting(dial(other.address))).toBe("hello 2."));
  });

  test("is not left open by a session that stops meanwhile", async () => {
    const { call, id, port } = await sessionInProcess();
    const local = await freePort();
    const { reached, release } = holdAt("before opening a forward");
    const opening = call("pty/forward", { id, port, local });
    await reached;
    await call("pty/stop", { id });
    release();
    await expect(opening).rejects.toMatchObject({ code: "session_not_found" });
    expect(await failure(dial(`127.0.0.1:${local}`))).toBe("ECONNREFUSED");
  });
});

describe.runIf(available("sshd", "python3"))("a forward through ssh", () => {
  const box = sharedSshd("Match User dash\nAllowTcpForwarding no", "Match User root\nPermitOpen 127.0.0.1:1");
  const user = sharedUser();

  test("keeps to what the server permits", async () => {
    const [none, some] = await Promise.all(
      ["dash", "root"].map((name) => login(user, box.config, "--ssh", `${name}@box`)),
    );
    await expect(user.json("forward", none.id, "1")).rejects.toThrow(/forbids forwarding.*AllowTcpForwarding/s);
    await expect(user.json("forward", some.id, "2")).rejects.toThrow("127.0.0.1 port 2");
    expect(await user.json("forward", some.id, "1")).toMatchObject({ ok: true, listening: false });
  });

  test("does not take the port that its own server needs", async () => {
    const { id } = await login(user, box.config);
    const port = String(await freePort());
    await expect(user.json("forward", id, port, "--local", port)).rejects.toThrow("lead to itself");
    expect(await failure(dial(`127.0.0.1:${port}`))).toBe("ECONNREFUSED");
  });

  test("gives up on a link that hangs, and resets its callers when that drops", async () => {
    const link = await box.link();
    const { id, run } = await login(user, link.config);
    const port = await servePort(run);
    const { address } = await user.json("forward", id, port);
    const open = dial(address);
    await greeting(open);
    link.freeze();
    await expect(user.json("forward", id, port)).rejects.toThrow("does not answer");
    link.thaw();
    link.drop();
    expect([await failure(open), await failure(dial(address))]).toEqual(["ECONNRESET", "ECONNRESET"]);
  });

  test("is offered to a model, unless that is confined to containers", async () => {
    Object.assign(user.env, through(box.config));
    const [free, confined] = await Promise.all(
      [[], ["--docker"]].map((flags) => connect(TRANSPORTS.stdio(user, { flags }))),
    );
    onTestFinished(async () => void (await Promise.all([free.close(), confined.close()])));
    const { id } = await free.call("terminal_start", { ssh: "box" });
    const command = `python3 -c '${PORT_SERVER}' 127.0.0.1`;
    const started = await free.call("terminal_run", { id, command, until: "port \\d+\\.", forward: 1 });
    expect(started).toMatchObject({ state: "running", forward: { port: 1, listening: false } });
    const request = { id, command: "", forward: Number(/port (\d+)/.exec(started.output)[1]) };
    const { address, text } = await free.call("terminal_run", request);
    expect([text, await greeting(dial(address))]).toEqual([expect.stringContaining(` is at ${address} `), "hello 1."]);
    expect(await confined.call("terminal_run", request)).toMatchObject({ code: "session_not_found" });

    const other = await free.call("terminal_start", { ssh: "dash@box" });
    const refused = await free.call("terminal_run", { id: other.id, command: "echo ran", forward: 1 });
    expect(refused).toMatchObject({ output: "ran\n", forward: { code: "forbidden" } });
  });
});
