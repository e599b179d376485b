import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { createServer as createTlsServer } from "node:tls";
import { describe, expect, onTestFinished, test } from "vitest";
import { docker, dockerHost, IMAGES } from "../services/docker.ts";
import { available } from "../services/needs.ts";
import { eventually } from "../support/eventually.ts";
import { containersOf, end, execute, listen, newSession, ownerOf, processesLike } from "../support/server.ts";
import { newUser } from "../support/tagent.ts";

const SIGNALS = ["SIGTERM", "SIGKILL"] as const;

describe.runIf(available("docker"))("containers", () => {
  test.each(SIGNALS)("after %s they go on with their files and a fresh shell", async (signal) => {
    const user = newUser({ env: { TAGENT_IMAGE: IMAGES.busybox, TAGENT_API_KEY: "key" } });
    const server = await user.serve();
    const { id } = await user.json("start", "--docker", "-e", "COLOUR=red", "-e", "PAGER=more");
    const { id: joined } = await user.json(
      "start",
      "--join",
      id,
      "-e",
      "COLOUR=blue",
      "--",
      "sh",
      "-c",
      "echo once >>/tmp/runs; cat",
    );
    const session = await newSession(user);
    const stdout = await listen(user, session, "stdout");
    const follower = user.pty("follow", id, "--json");
    await user.pty("run", id, "echo kept >/tmp/file; OLD=1; (setsid sleep 600 &)");
    const interrupted = execute(user, session, "echo kept >/tmp/file; echo started; sleep 600").catch(() => {});
    await stdout.until("started");
    const before = containersOf(user);
    await end(server, signal);
    await interrupted;
    await user.serve(["--port", new URL(server.url).port]);

    const report = `cat /tmp/file /tmp/runs; echo "$COLOUR $PAGER $OLD"; ${processesLike("sleep")}`;
    expect(await user.json("run", joined, report)).toMatchObject({
      output: "kept\nonce\nblue cat \n",
      fresh_shell: true,
    });
    expect((await user.json("list")).map(({ recovery }) => recovery)).toEqual(["fresh_shell", undefined]);
    expect((await user.pty("screen", id)).stdout).toContain("fresh shell");
    expect((await user.json("run", id, report)).output).toBe("kept\nonce\nred more \n");
    expect(await execute(user, session, `cat /tmp/file; ${processesLike("sleep")}`)).toMatchObject({
      text: "kept\n",
      notice: expect.stringContaining("the shell is fresh"),
    });
    await stdout.until("kept");
    expect(stdout.text).toBe("started\nkept\n");

    await user.pty("stop", id);
    expect(containersOf(user)).toEqual(before);
    const events = (await follower).stdout
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    expect(events.map(({ seq }) => seq)).toEqual(events.map((_, index) => index + 1));
    expect(events.map(({ type }) => type).filter((type) => /restored|exit/.test(type))).toEqual(["restored", "exit"]);
    await user.pty("server", "stop");
    expect(containersOf(user)).toEqual(before);
    expect((await user.boxes()).map(({ state }) => state)).toEqual(["stopped", "stopped"]);
  });

  test("a command that a crash cut off is no success, and a wait for it returns at once", async () => {
    const user = newUser();
    const server = await user.serve();
    const { id } = await user.json("start", "--image", IMAGES.busybox);
    await user.pty("run", id, "echo begun; sleep 600", "--until", "begun");
    await end(server, "SIGKILL");
    expect(await user.pty("wait", id, "--timeout", "0")).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(/cut off.*restarted/),
    });
    expect(await user.json("run", id, "true")).toMatchObject({ exit_code: 0, command_id: 2 });
  });

  test("a damaged record of a session costs no files", async () => {
    const user = newUser();
    const server = await user.serve();
    const { id, box } = await user.json("start", "--image", IMAGES.busybox);
    await user.pty("run", id, "echo printed | tee /file");
    await end(server, "SIGKILL");
    user.writeFile(`state/sessions/${id}/session.json`, "");
    await user.serve();
    await eventually(async () => expect(await user.boxes()).toMatchObject([{ name: box, state: "stopped" }]));
    expect((await user.pty("list")).stdout).toMatch(/lost \(Its record is damaged/);
    expect((await user.json("output", id)).output).toBe("printed\n");
    await user.pty("stop", id);
    expect((await user.json("run", await user.start("--box", box), "cat /file")).output).toBe("printed\n");
  });

  test("strays are swept and strangers are not, wherever the state directory has moved", async () => {
    const user = newUser({ env: { TAGENT_IMAGE: IMAGES.busybox } });
    const moved = newUser();
    const server = await user.serve();
    const { id } = await user.json("start", "--docker");
    const own = containersOf(user);
    await end(server, "SIGKILL");
    const create = (owner) => docker("create", "--label", `tagent.owner=${owner}`, IMAGES.busybox).trim();
    const stranger = create("someone-else");
    onTestFinished(() => void docker("rm", "-f", stranger));
    create(ownerOf(user));
    renameSync(user.state, moved.state);
    const next = await moved.serve();
    await eventually(() => expect(containersOf(moved)).toEqual(own));
    expect((await moved.json("run", id, "echo here")).output).toBe("here\n");

    await end(next, "SIGKILL");
    expect((await moved.pty("server", "stop")).stdout).toBe("PTY server is not running\n");
    expect(containersOf(moved)).toEqual([]);
    expect(await moved.json("list")).toEqual([]);
    expect(docker("inspect", "-f", "{{.State.Status}}", stranger).trim()).toBe("created");
  });

  test.runIf(dockerHost?.startsWith("unix://"))("a session waits for an engine that is gone", async () => {
    const user = newUser({ env: { TAGENT_IMAGE: IMAGES.busybox } });
    const socket = join(user.home, "engine.sock");
    const plugIn = () => symlinkSync(dockerHost.slice("unix://".length), socket);
    user.env.DOCKER_HOST = `unix://${socket}`;
    plugIn();
    const server = await user.serve();
    const { id } = await user.json("start", "--docker");
    await user.pty("run", id, "echo kept | tee /tmp/file");
    await end(server, "SIGTERM");
    rmSync(socket);
    expect(await user.json("list")).toMatchObject([{ id, recovery: "pending" }]);
    expect((await user.json("run", id, "true")).code).toBe("engine_unavailable");
    expect((await user.json("output", id)).output).toBe("kept\n");
    await user.serve();
    plugIn();
    expect((await user.json("run", id, "cat /tmp/file")).output).toBe("kept\n");
  });

  /** Makes `server` a way to the engine, and returns its address. */
  async function relayToEngine(server, event) {
    server.on(event, (client) => {
      const engine = connect({ path: dockerHost.slice("unix://".length), allowHalfOpen: true });
      client.on("error", () => engine.destroy()).pipe(engine);
      engine.on("error", () => client.destroy()).pipe(client);
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void server.close());
    return `tcp://127.0.0.1:${server.address().port}`;
  }

  test.runIf(dockerHost?.startsWith("unix://") && available("openssl"))(
    "a context with TLS is found again by the next server",
    async () => {
      const [user, cert, key] = [newUser({ env: { DOCKER_HOST: undefined } }), "cert.pem", "key.pem"];
      const run = (file, args) => execFileSync(file, args.split(" "), { cwd: user.home, env: user.env, stdio: "pipe" });
      const subject = "-subj /CN=test -addext subjectAltName=IP:127.0.0.1";
      run(
        "openssl",
        `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes ${subject} -keyout ${key} -out ${cert}`,
      );
      const [pem, secret] = [cert, key].map((name) => readFileSync(join(user.home, name)));
      const tls = createTlsServer({ ca: pem, cert: pem, key: secret, requestCert: true, allowHalfOpen: true });
      const host = await relayToEngine(tls, "secureConnection");
      run("docker", `context create far --docker host=${host},ca=${cert},cert=${cert},key=${key}`);
      const server = await user.serve();
      const start = ["pty", "start", "--name", "box", "--image", IMAGES.busybox];
      expect(await user.tagent(start, { env: { DOCKER_CONTEXT: "far" } })).toMatchObject({ status: 0 });
      await user.pty("run", "box", "echo kept >/tmp/file");
      await end(server, "SIGTERM");
      expect(await user.json("run", "box", "cat /tmp/file")).toMatchObject({ output: "kept\n", fresh_shell: true });
      await user.pty("stop", "box");
      expect(containersOf(user)).toEqual([]);
    },
  );

  test.runIf(dockerHost?.startsWith("unix://"))("an engine behind a TCP address works", async () => {
    const DOCKER_HOST = await relayToEngine(createServer({ allowHalfOpen: true }), "connection");
    const user = newUser({ env: { DOCKER_HOST } });
    await user.serve(["--image", IMAGES.busybox]);
    const id = await newSession(user);
    expect(await execute(user, id, "cat; echo a; echo b >&2")).toMatchObject({ stdout: "a\n", stderr: "b\n" });
    expect((await execute(user, id, "echo c", { tty: true })).text).toBe("c\r\n");
  });
});
