import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { createServer, get } from "node:http";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { install } from "../support/install.ts";
import { newUser, ROOT, type User } from "../support/tagent.ts";

const logOf = (user: User) =>
  readFileSync(join(user.state, "logs.jsonl"), "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));

/** True already while the process is exiting and its port is still open. */
const isGone = (pid: number) => !existsSync(`/proc/${pid}/exe`) && !existsSync(`/proc/${pid}/task/${pid}/cwd`);

describe("starting", () => {
  test("a killed sidecar and damaged state files heal", async () => {
    const user = newUser();
    await user.pty("list");
    const { pid } = user.server;
    process.kill(pid, "SIGKILL");
    await expect.poll(() => isGone(pid), { timeout: 30_000 }).toBe(true);
    expect(await user.pty("list")).toMatchObject({ status: 0, stderr: "" });
    expect(user.server.pid).not.toBe(pid);
    await user.pty("server", "stop");
    user.writeFile("state/sidecar.json", "{");
    user.writeFile("state/start.lock", "");
    expect((await user.pty("list")).status).toBe(0);
  });

  test("whoever has a dead sidecar's pid and port gets neither the key nor a signal", async () => {
    const user = newUser();
    let connections = 0;
    const squatter = createServer().on("connection", () => connections++);
    await once(squatter.listen(0, "127.0.0.1"), "listening");
    const stranger = spawn("sleep", ["600"]);
    onTestFinished(() => {
      squatter.close();
      stranger.kill();
    });
    const url = `http://127.0.0.1:${(squatter.address() as { port: number }).port}`;
    const build = readFileSync(join(ROOT, "dist/build-id"), "utf8").trim();
    user.writeFile(
      "state/sidecar.json",
      `${JSON.stringify({ version: 1, pid: stranger.pid, started: "1", url, build })}\n`,
    );
    user.writeFile("state/token", "old-key\n");
    expect((await user.pty("list")).status).toBe(0);
    expect([connections, stranger.signalCode]).toEqual([0, null]);
  });

  test("a binding that will not load is explained, with the command and the log", async () => {
    const user = newUser();
    const { root, entry } = install(user, ["@homebridge"]);
    const { status, stderr } = await user.tagent(["pty", "start"], { entry });
    expect(status).toBe(1);
    expect(stderr).toMatch(/^Failed to start PTY server/);
    for (const part of [
      `${process.execPath} ${root}/bin/sidecar.cjs`,
      join(user.state, "logs.jsonl"),
      `${process.platform}-${process.arch}`,
      `ABI ${process.versions.modules}`,
      "npm rebuild",
    ]) {
      expect(stderr).toContain(part);
    }
    expect(await user.tagent(["doctor"], { entry })).toMatchObject({
      status: 1,
      stdout: expect.stringMatching(/FAIL {2}PTY.*\n.*npm rebuild/),
    });
  });

  test("without the optional packages, only screenshots and pods fail, and doctor names the packages", async () => {
    const user = newUser({ env: { DOCKER_HOST: "unix:///no/such/docker.sock" } });
    const optional = Object.keys(JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8")).optionalDependencies);
    const { entry } = install(
      user,
      optional.map((name) => name.split("/")[0]),
    );
    const tagent = (...args: string[]) => user.tagent(args, { entry });
    const id = (await tagent("pty", "start", "--shell", "bash")).stdout.trim();
    expect(await tagent("pty", "run", id, "echo $((6 * 7))")).toMatchObject({ status: 0, stdout: "42\n" });
    const refusal = await tagent("pty", "screenshot", id, "--output", "a.png");
    expect(refusal).toMatchObject({ status: 1, stderr: expect.stringContaining("--include=optional") });
    const doctor = await tagent("doctor");
    expect(doctor).toMatchObject({
      status: 0,
      stdout: expect.stringMatching(/warn {2}Pictures.*\n.*--include=optional/),
    });
    const refusals = refusal.stderr + (await tagent("pty", "start", "--kubernetes")).stderr;
    for (const name of optional) for (const text of [refusals, doctor.stdout]) expect(text).toContain(name);
  });

  test("an older build replaces an idle sidecar, but never one with sessions", async () => {
    const user = newUser();
    const { root, entry } = install(user);
    writeFileSync(join(root, "dist/build-id"), "older\n");
    utimesSync(join(root, "dist/build-id"), 0, 0);
    const { id } = await user.json("start");
    const { pid } = user.server;
    expect((await user.tagent(["pty", "run", id, "echo alive"], { entry })).stdout).toBe("alive\n");
    expect(user.server.pid).toBe(pid);
    await user.pty("stop", id);
    await user.tagent(["pty", "list"], { entry });
    expect(user.server).toMatchObject({ build: "older" });
  });

  test("a project's PORT, .env and NODE_OPTIONS do not steer the sidecar", async () => {
    const user = newUser({ env: { PORT: "1", REDIS_URL: "nonsense" } });
    user.writeFile(".env", "TAGENT_RUNTIME=docker\n");
    const hook = user.writeFile("hook.cjs", 'if (/sidecar/.test(process.argv[1])) throw new Error("steered")');
    const { stdout } = await user.tagent(["pty", "start"], { env: { NODE_OPTIONS: `--require ${hook}` } });
    expect((await user.pty("run", stdout.trim(), "echo $PORT")).stdout).toBe("1\n");
  });

  test("a call that loses a sidecar with no standby says so, and is not carried out again", async () => {
    const user = newUser({ env: { TAGENT_SURVIVE: "off" } });
    const { id } = await user.json("start");
    const lost = await user.json("run", id, `echo once >> count; kill -9 ${user.server.pid}`);
    expect(lost).toMatchObject({
      ok: false,
      code: "server_unavailable",
      hint: expect.stringContaining("may have been carried out"),
    });
    expect(readFileSync(join(user.home, "count"), "utf8")).toBe("once\n");
  });
});

test("only the owner's key gets in, and no web page does", async () => {
  const user = newUser();
  await user.pty("list");
  const { url, key } = user.server;
  expect([user.state, join(user.state, "token")].map((path) => statSync(path).mode & 0o777)).toEqual([0o700, 0o600]);
  const status = async (headers: Record<string, string>) =>
    (await user.fetch("/v1/pty/list", { json: {}, headers })).status;
  expect(await status({})).toBe(200);
  expect(await status({ authorization: `Bearer ${key}x` })).toBe(401);
  expect(await status({ origin: "http://localhost:1" })).toBe(403);
  const [rebound] = await once(
    get(`${url}/v1/pty/archive`, { headers: { host: "example.com", authorization: `Bearer ${key}` } }),
    "response",
  );
  expect(rebound.resume().statusCode).toBe(403);
  const invalid = await user.fetch("/v1/pty/start", { json: { rows: "tall", colour: 1 } });
  expect(await invalid.json()).toMatchObject({
    code: "invalid_argument",
    error: expect.stringMatching(/rows.*colour/),
  });
  expect(readFileSync(join(user.state, "logs.jsonl"), "utf8")).not.toContain(key);

  const remote = newUser({ env: { TAGENT_URL: url, TAGENT_API_KEY: key } });
  expect((await remote.pty("run", (await remote.json("start")).id, "echo far")).stdout).toBe("far\n");
  expect(existsSync(remote.state)).toBe(false);
});

test("a job's bash reads no startup file, whether or not a terminal is open", async () => {
  const user = newUser({ env: { TAGENT_RUNTIME: "local" } });
  user.writeFile(".bashrc", "echo from bashrc");
  await user.pty("server", "start");
  const { sessionId } = await (await user.fetch("/terminal/session")).json();
  const json = {
    sessionId,
    user: { id: "ada", email: "ada@example.com" },
    command: "ls -l /proc/$$/fd | grep -c ptmx",
  };
  const execute = async () => (await (await user.fetch("/execute", { json })).json()).stdout;
  expect(await execute()).toBe("0\n");
  await user.start("--shell", "cat");
  expect(await execute()).toBe("0\n");
});

test("the log rotates", async () => {
  const user = newUser();
  user.writeFile("state/logs.jsonl", "x".repeat(5 * 2 ** 20));
  await user.pty("list");
  expect(statSync(join(user.state, "logs.jsonl.1")).size).toBe(5 * 2 ** 20);
  expect(logOf(user)[0]).toMatchObject({
    ts: expect.stringMatching(/^\d{4}-.*Z$/),
    level: "info",
    message: "server started",
  });
});

describe("settings", () => {
  const CONFIG = ".config/tagent/config.toml";

  test.each([
    ["UTF-8", (text: string) => Buffer.from(text)],
    ["UTF-8 with a BOM and CRLF", (text: string) => Buffer.from(`\ufeff${text.replaceAll("\n", "\r\n")}`)],
    ["UTF-16", (text: string) => Buffer.from(`\ufeff${text}`, "utf16le")],
  ])("come from the environment, then from a file in %s", async (_name, save) => {
    const user = newUser({ env: { TAGENT_HOME: undefined } });
    user.writeFile(CONFIG, save('# état\nhome = "~/été"'));
    const log = async (env = {}) =>
      JSON.parse((await user.tagent(["pty", "server", "status", "--json"], { env })).stdout).log;
    expect(await log()).toBe(join(user.home, "été/logs.jsonl"));
    expect(await log({ TAGENT_HOME: "elsewhere" })).toBe(join(user.home, "elsewhere/logs.jsonl"));
  });

  test.each([
    ['image = "a"\nruntime = docker', /config.toml, line 2/],
    ['runtime = "podman"', /runtime in .*config.toml must be one of local, docker/],
    ['runtme = "docker"', /no setting "runtme"/],
    ["idle_timeout = 30", /idle_timeout.*such as 500ms/],
  ])("%j is refused, also while the sidecar is up", async (text, message) => {
    const user = newUser();
    await user.pty("list");
    user.writeFile(CONFIG, text);
    expect(await user.pty("list")).toMatchObject({ status: 1, stderr: expect.stringMatching(message) });
    user.writeFile(CONFIG, "");
  });

  test("idle sessions are reaped if asked, and old logs leave", async () => {
    const user = newUser({ env: { TAGENT_IDLE_TIMEOUT: "500ms", TAGENT_RETENTION: "1ms" } });
    await user.json("start");
    await expect.poll(() => readdirSync(join(user.state, "sessions")), { timeout: 30_000 }).toEqual([]);
    expect(await user.json("list")).toEqual([]);
  });

  test("a caller who chose containers gets no page that would use the host", async () => {
    const user = newUser();
    const ui = () => user.tagent(["ui", "--no-open"], { env: { TAGENT_RUNTIME: "docker" } });
    await user.pty("list");
    expect(await ui()).toMatchObject({ status: 1, stderr: expect.stringContaining("on this host") });
    await user.pty("server", "stop");
    expect(await ui()).toMatchObject({ status: 0, stdout: expect.stringMatching(/^http:/) });
  });

  test("doctor says how to mend what is missing", async () => {
    const user = newUser({ env: { DOCKER_HOST: "unix:///no/such/docker.sock" } });
    const optional = await user.tagent(["doctor"]);
    expect(optional).toMatchObject({
      status: 0,
      stdout: expect.stringMatching(/ok {4}Node.*ok {4}PTY.*ok {4}Shells.*warn {2}Docker.*warn {2}Image.*ok {4}Redis/s),
    });
    expect((await user.tagent(["doctor"], { env: { TAGENT_RUNTIME: "docker" } })).status).toBe(1);
  });
});

test("an internal error is logged once, by whichever way its call came", async () => {
  const user = newUser();
  const id = await user.start();
  mkdirSync(join(user.state, "sessions", id, "commands.jsonl"));
  const failures = () => logOf(user).filter(({ message }) => message === "request failed");
  expect(await user.pty("history", id)).toMatchObject({ status: 1 });
  expect(failures()).toMatchObject([{ operation: "pty/history", err: { code: "EISDIR" } }]);
  expect((await user.fetch("/v1/pty/history", { json: { id } })).status).toBe(500);
  expect(failures()).toHaveLength(2);
});

test("a sidecar is busy while it builds an image", async () => {
  const user = newUser();
  const socket = join(user.home, "silent-engine");
  const engine = createServer().listen(socket);
  onTestFinished(() => void engine.close());
  const stopIfIdle = async () => (await user.fetch("/v1/server/stop", { json: { if_idle: true } })).json();
  const build = user.tagent(["image", "build"], { env: { DOCKER_HOST: `unix://${socket}` } });
  await once(engine, "request");
  expect(await stopIfIdle()).toMatchObject({ stopped: false });
  engine.closeAllConnections();
  expect(await build).toMatchObject({ status: 1 });
  expect(await stopIfIdle()).toMatchObject({ stopped: true });
});

test("a mistaken field is answered with the right names", async () => {
  const user = newUser();
  await user.pty("server", "start");
  const { error } = await (await user.fetch("/v1/pty/signal", { json: { name: "INT" } })).json();
  expect(error).toBe('Invalid id: it is required; request: there is no field "name" (it takes: id, signal)');
});
