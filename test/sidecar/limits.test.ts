import { once } from "node:events";
import { readFileSync } from "node:fs";
import { Redis } from "ioredis";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { WebSocket } from "ws";
import { Connection } from "../../src/client/connection.ts";
import { followEvents } from "../../src/client/events.ts";
import { Sidecar } from "../../src/client/sidecar.ts";
import { LIMITS, MIB } from "../../src/protocol/limits.ts";
import { LINK_FRAGMENT, PAGE_ROUTES, PROOF_HEADER } from "../../src/protocol/page.ts";
import { call as callTools, say, startModel } from "../services/model.ts";
import { available } from "../services/needs.ts";
import { startRedis } from "../services/redis.ts";
import { eventually } from "../support/eventually.ts";
import { serveInProcess } from "../support/in-process.ts";
import { fake, lower, replyOf } from "../support/limits.ts";
import { execute, listen, newSession } from "../support/server.ts";
import { newUser } from "../support/tagent.ts";
import { Client, printed, refused } from "./compat/open-terminal/client.ts";

const HOUR = 3_600_000;

async function serve(env = {}) {
  const { user, services } = await serveInProcess(env);
  return { user, services, api: new Client(user.server) };
}

describe("sessions", () => {
  test("history lists the latest commands, and output finds the others", async () => {
    lower({ listedCommands: 2 });
    const { call } = (await serve()).services;
    const { id } = await call("pty/start", {});
    for (const word of ["a", "b", "c"]) await call("pty/run", { id, command: `echo ${word}` });
    expect((await call("pty/history", { id })).commands).toMatchObject([{ command: "echo b" }, { command: "echo c" }]);
    expect(await call("pty/output", { id, command: 1 })).toMatchObject({ output: "a\n" });
  });

  test("no secret is forgotten, and one past the limit is not typed", async () => {
    lower({ secrets: 40 });
    const { call } = (await serve()).services;
    const { id } = await call("pty/start", {});
    await call("pty/run", { id, command: "stty -echo; cat" });
    for (let number = 1; number <= 40; number++) await call("pty/send", { id, text: `word-${number}!` });
    for (const typing of [
      () => call("pty/send", { id, text: "one more" }),
      () => call("pty/exec", { id, command: "one more" }),
    ])
      await expect(typing()).rejects.toMatchObject({ code: "limit_reached" });
    expect((await call("pty/send", { id, text: "word-1!" })).output).toBe("[secret]\n");
  });

  test("a step that names no timeout gets the default", async () => {
    const { call } = (await serve()).services;
    const { id } = await call("pty/start", {});
    lower({ defaultStepMs: 100 });
    expect(await call("pty/run", { id, command: "sleep 600" })).toMatchObject({
      state: "running",
      evidence: "timeout",
    });
  });

  test("a stream past the limit is refused, until one closes", async () => {
    lower({ streams: 1 });
    const { user } = await serve();
    const id = await newSession(user);
    const { source } = await listen(user, id, "stdout");
    const another = () => user.fetch(`/terminal/listen/stdout/${id}`);
    const refusal = await another();
    expect([refusal.status, await refusal.text()]).toEqual([429, expect.stringContaining("already 1 streams")]);
    source.close();
    await eventually(async () => expect((await another()).status).toBe(200));
  });

  test("a follower gives up on a server that does not come back", async () => {
    lower({ resumeMs: 500 });
    const user = newUser();
    const { child } = await user.serve();
    const { id } = await user.json("start");
    const follow = async () => {
      for await (const _event of followEvents(new Sidecar({ home: user.state }, {}), id)) child.kill("SIGKILL");
    };
    const message = expect.stringContaining("did not come back within 0.5 s");
    await expect(follow()).rejects.toMatchObject({ code: "server_unavailable", message });
  });
});

describe("the session API", () => {
  test("a new session displaces an unused one, but none that is at work", async () => {
    lower({ executeSessions: 1 });
    const { user } = await serve();
    const [first, second] = [await newSession(user), await newSession(user)];
    expect(await execute(user, first, "true")).toMatchObject({ status: 400 });
    const heard = await listen(user, second, "stdout");
    execute(user, second, "echo busy; sleep 600").catch(() => {});
    await heard.until("busy");
    const refusal = await user.fetch("/terminal/session");
    expect([refusal.status, await refusal.text()]).toEqual([429, expect.stringContaining("1 sessions are in use")]);
  });

  test("an unused session is forgotten after the retention", async () => {
    fake("Date");
    const { user, services } = await serve({ TAGENT_RETENTION: "2h" });
    const id = await newSession(user);
    const isKnownAfter = async (hours) => {
      vi.advanceTimersByTime(hours * HOUR);
      await services.registry.store.sweep(() => false);
      return services.executeSessions.find(id) !== undefined;
    };
    expect([await isKnownAfter(2), await isKnownAfter(1)]).toEqual([true, false]);
  });

  test("a command past the limit is refused", async () => {
    lower({ executeJobs: 1 });
    const { user } = await serve();
    const id = await newSession(user);
    const heard = await listen(user, id, "stdout");
    execute(user, id, "echo busy; sleep 600").catch(() => {});
    await heard.until("busy");
    const message = expect.stringContaining("1 commands are running");
    expect(await execute(user, id, "true")).toMatchObject({ status: 429, message });
  });

  test("a command without a deadline of its own gets execute_timeout", async () => {
    const { user } = await serve({ TAGENT_EXECUTE_TIMEOUT: "100ms" });
    expect(await execute(user, await newSession(user), "sleep 600")).toMatchObject({ timedOut: true });
  });

  test("a command and a user's id may be only so long, and a message repeats the command's start", async () => {
    const { user } = await serve();
    const id = await newSession(user);
    const tooLong = await execute(user, id, "x".repeat(LIMITS.textBytes + 1));
    expect(tooLong).toMatchObject({ status: 413, message: expect.stringContaining("16 MiB") });
    const as = (length) => ({ user: { id: "u".repeat(length), email: "" } });
    expect(await execute(user, id, "true", as(1025))).toMatchObject({ status: 400 });

    const heard = await listen(user, id, "stdout");
    const start = "echo".padEnd(LIMITS.streamedCommandLength);
    await execute(user, id, `${start}x`, as(1024));
    await heard.until("x");
    expect(heard.messages[0].command).toBe(start);
  });

  test("a full log loses its start, and a late reader is told", async () => {
    lower({ executeLogBytes: MIB });
    const { user } = await serve();
    const id = await newSession(user);
    await execute(user, id, `head -c ${2 * MIB} /dev/zero | tr '\\0' x; echo end`);
    const late = await listen(user, id, "stdout", "&after=0");
    await late.until("end");
    expect(late.gaps).toHaveLength(1);
    // A log is trimmed between segments, so the one that is being written comes on top.
    expect(late.text.length).toBeLessThan(1.25 * MIB);
  });
});

test("a call of the sandbox API past the limit is refused", async () => {
  lower({ sandboxCalls: 1 });
  const { user } = await serve({ SandboxTerminal__DefaultWorkingDirectory: "/tmp" });
  const stream = await user.fetch("/api/sandboxterminal/execute/stream", { json: { command: "echo a; sleep 600" } });
  const reader = stream.body.getReader();
  await reader.read();
  const refusal = await user.fetch("/api/sandboxterminal/execute", { json: { command: "true" } });
  expect([refusal.status, await refusal.text()]).toEqual([429, expect.stringContaining("1 commands are running")]);
  await reader.cancel();
});

test("the sandbox API limits a command, and cuts a streamed line that is too long", async () => {
  lower({ textBytes: 100, lineLength: 4 });
  const { user } = await serve({ SandboxTerminal__DefaultWorkingDirectory: "/tmp" });
  const post = (path, command) => user.fetch(`/api/sandboxterminal/${path}`, { json: { command } });
  expect((await post("execute", "true".padEnd(100))).status).toBe(200);
  const refusal = await post("execute", "true".padEnd(101));
  expect([refusal.status, await refusal.text()]).toEqual([400, expect.stringContaining("length cannot exceed")]);

  const reader = (await post("execute/stream", "printf abcde; sleep 600")).body.getReader();
  expect(Buffer.from((await reader.read()).value).toString()).toBe("[STDOUT] abcde\n");
  await reader.cancel();
});

test.runIf(available("redis-server"))("a session's keys in Redis are renewed, but only until it stops", async () => {
  const { url, stop } = await startRedis();
  const redis = new Redis(url);
  onTestFinished(() => redis.quit().then(stop));
  fake("setInterval");
  const { call } = (await serve({ TAGENT_REDIS_URL: url })).services;
  const [stopped, live] = [await call("pty/start", { shell: "cat" }), await call("pty/start", { shell: "cat" })];
  const keys = [stopped, live].map(({ id }) => `terminal:${id}:state`);
  const hoursLeft = (key) => redis.pttl(key).then((ms) => Math.round(ms / HOUR));
  await call("pty/stop", { id: stopped.id });
  await eventually(async () => expect(await redis.hget(keys[0], "ended")).toBe("1"));
  await eventually(async () => expect(await Promise.all(keys.map(hoursLeft))).toEqual([24, 24]));

  for (const key of keys) await redis.pexpire(key, HOUR);
  vi.advanceTimersByTime(LIMITS.redisKeyMs / 2);
  await eventually(async () => expect(await hoursLeft(keys[1])).toBe(24));
  expect(await hoursLeft(keys[0])).toBe(1);
});

test.runIf(available("redis-server"))("only the last sessions to end wait for Redis to come back", async () => {
  lower({ redisEndedSessions: 2 });
  const server = await startRedis();
  await server.kill();
  const { call } = (await serve({ TAGENT_REDIS_URL: server.url })).services;
  const ids = [];
  while (ids.length < 3) {
    ids.push((await call("pty/start", { shell: "cat" })).id);
    await call("pty/stop", { id: ids.at(-1) });
  }
  await server.restart();
  const redis = new Redis(server.url);
  onTestFinished(() => redis.quit().then(server.stop));
  const ended = () => Promise.all(ids.map((id) => redis.hget(`terminal:${id}:state`, "ended")));
  await eventually(async () => expect(await ended()).toEqual([null, "1", "1"]));
});

test("a client gives up on a server that does not reply, and on one that does not accept", async () => {
  lower({ connectMs: 500, replyMs: 100 });
  // It hangs, so the kernel accepts two connections on its behalf and ignores the rest.
  const hang = `const server = net.createServer().listen({ host: "127.0.0.1", port: 0, backlog: 1 }, () => {
    fs.writeSync(1, String(server.address().port)); process.kill(process.pid, "SIGSTOP") })`;
  const { stdout } = newUser().spawn(["-e", hang], { entry: [process.execPath] });
  const connection = new Connection(`http://127.0.0.1:${await once(stdout, "data")}`, "key");
  for (const message of [/^Lost the server.*in time/, /^Cannot reach.*in time/])
    await eventually(() => expect(connection.call("pty/list", {})).rejects.toThrow(message));
});

test("a chat stream with no room for a backlog has results, but no live output", async () => {
  lower({ chatBacklogBytes: 0 });
  const model = await startModel(callTools(["executeCommand", { command: "echo a" }]), say("Done."));
  onTestFinished(model.stop);
  const { user } = await serve({ TAGENT_LLM_BASE_URL: model.url });
  const text = await (await user.fetch("/message", { json: { message: "go", stream: true } })).text();
  const events = text
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(events).toMatchObject([
    { type: "call" },
    { type: "result", output: "a\n" },
    { type: "text" },
    { type: "reply" },
  ]);
});

describe("Open Terminal", () => {
  const directoryOf = async (chat) => (await chat.ok("GET /files/cwd")).cwd;

  test("a user's id may be only so long", async () => {
    const { api } = await serve({ TAGENT_RUNTIME: "docker" });
    const list = (length) => api.with({ "x-user-id": "u".repeat(length) }).call("GET /execute");
    expect(await list(LIMITS.userIdLength)).toEqual([200, []]);
    expect(await list(LIMITS.userIdLength + 1)).toEqual(refused(400, "X-User-Id may have at most 1024 characters"));
  });

  test("a long text that is nearly a number does not hold the server up", async () => {
    const { api } = await serve();
    const replacements = [{ target: "a", replacement: "b", start_line: `${"1".repeat(MIB)}x` }];
    const [status, { detail }] = await api.call("POST /files/replace", { path: "none", replacements });
    expect([status, detail[0].loc.at(-1)]).toEqual([422, "start_line"]);
  });

  test("a chat's directory is forgotten when there are too many, or it is too old", async () => {
    lower({ sessionDirectories: 2 });
    const { api, user } = await serve({ OPEN_TERMINAL_SESSION_CWD_TTL: "60" });
    const chats = ["a", "b", "c"].map((id) => api.with({ "x-session-id": id }));
    fake("Date");
    for (const chat of chats) await chat.ok("POST /files/cwd", { path: "/" });
    vi.advanceTimersByTime(60_000);
    expect(await Promise.all(chats.map(directoryOf))).toEqual([user.home, "/", "/"]);
    vi.advanceTimersByTime(60_001);
    expect(await directoryOf(chats[2])).toBe(user.home);
  });

  test("a reply holds the newest output of a command", async () => {
    lower({ outputPageBytes: 100_000 });
    const { api } = await serve();
    const process = await api.ok("POST /execute?wait=60", { command: "seq 30000" });
    expect(process.truncated).toBe(true);
    expect(printed(process).length).toBeLessThanOrEqual(LIMITS.outputPageBytes);
    expect(printed(process).slice(-7)).toBe("30000\r\n");
  });

  test("a reply holds only so many entries", async () => {
    const { api } = await serve();
    const id = await api.start("stty -echo; echo first; read -r _; echo second", "first");
    await api.ok(`POST /execute/${id}/input`, { input: "\n" });
    const whole = await api.ok(`GET /execute/${id}/status?wait=60`);
    lower({ commandEntries: whole.output.length - 1 });
    const cut = await api.ok(`GET /execute/${id}/status`);
    expect([whole.truncated, cut.truncated, cut.output]).toEqual([false, true, whole.output.slice(1)]);
  });

  test("an ended command is forgotten, and its log stays", async () => {
    lower({ endedCommandMs: 1 });
    const { api } = await serve();
    const { id, log_path } = await api.ok("POST /execute?wait=60", { command: "echo kept" });
    await eventually(async () =>
      expect(await api.call(`GET /execute/${id}/status`)).toEqual(refused(404, "Process not found")),
    );
    expect(readFileSync(log_path, "utf8")).toContain("kept");
  });

  test("only the last commands to end are known, beside those that run", async () => {
    lower({ endedCommands: 1 });
    const { api } = await serve();
    await api.start("echo up; sleep 600", "up");
    for (const command of ["echo a", "echo b"]) await api.run(command);
    expect(await api.ok("GET /execute")).toMatchObject([{ status: "running" }, { command: "echo b" }]);
  });

  test("a proxied port that stays silent is given up", async () => {
    lower({ proxySilenceMs: 100 });
    const { api } = await serve();
    await api.start(`node -e 'net.createServer().listen(0, "127.0.0.1", () => console.log("up"))'`, "up");
    const [{ port }] = (await api.ok("GET /ports")).ports;
    expect(await api.call(`GET /proxy/${port}/`)).toEqual(refused(504, `Timeout connecting to localhost:${port}`));
  });

  test("a terminal waits only so long for a client that can resume", async () => {
    const { api } = await serve();
    const path = `/api/terminals/${(await api.ok("POST /api/terminals")).id}`;
    const connect = async () => {
      const pane = await api.join(path, { flow_control: true });
      await eventually(() => expect(pane.messages()).not.toEqual([]));
      return pane;
    };
    const [one, other] = [await connect(), await connect()];
    lower({ detachedPaneMs: 1 });
    one.socket.close();
    await one.closed;
    other.type("echo $((6*7))\r");
    await other.shows("42");
    other.socket.close();
    await eventually(async () => expect((await api.call(`GET ${path}`))[0]).toBe(404));
  });

  test.each([
    ["is too far behind", { paneLagBytes: 2 * MIB }, {}],
    ["is behind the log", {}, { TAGENT_LOG_SIZE: "1M" }],
  ])("a terminal's client that %s is told what it missed", async (_name, limits, env) => {
    lower(limits);
    const { api } = await serve(env);
    const pane = await api.join(`/api/terminals/${(await api.ok("POST /api/terminals")).id}`, { flow_control: true });
    await api.ok("POST /api/terminals/user/input", { input: "seq 600000; echo END$?\n" });
    const acknowledge = () => pane.send({ type: "ack", cursor: pane.messages("output").at(-1).end });
    pane.socket.on("message", acknowledge);
    acknowledge();
    await pane.shows("599999\r\n600000\r\nEND0");
    const pieces = pane.messages("output");
    const hasJumped = pieces.map(({ start }, index) => start > (pieces[index - 1]?.end ?? 0));
    expect([pieces.map(({ truncated }) => truncated), hasJumped.includes(true)]).toEqual([hasJumped, true]);
  });

  test("a search, a comparison and the list of skills each stop at their limit", async () => {
    lower({ rankedEntries: 1, comparisonMs: 1, skills: 1 });
    const { api, user } = await serve();
    const [original, revised] = ["a", "b"].map((name) =>
      user.writeFile(`.agents/skills/${name}/SKILL.md`, "---\ndescription: d\n---"),
    );
    for (const route of ["search", "matches"]) {
      const reply = await api.ok(`GET /files/${route}?path=.agents&query=skill`);
      expect(reply).toMatchObject({ results: [{ name: "skills" }], truncated: true });
    }
    expect((await api.call("POST /files/compare", { original, revised }))[0]).toBe(408);
    expect(await api.call("GET /skills")).toEqual(refused(413, expect.stringContaining("number of skills")));
  });

  test("a terminal ends when its socket stops answering", async () => {
    const { api } = await serve();
    const { id } = await api.ok("POST /api/terminals", {});
    fake("setInterval");
    const { socket, type, shows } = await api.connect(`/api/terminals/${id}`);
    type("echo $((6 * 7))\r");
    await shows("42");
    socket.pause();
    onTestFinished(() => socket.terminate());
    vi.advanceTimersByTime(2 * LIMITS.heartbeatMs);
    await eventually(async () => expect(await api.ok("GET /api/terminals")).toEqual([]));
  });

  test("a terminal's socket that sends no key is closed", async () => {
    const { api } = await serve();
    const { id } = await api.ok("POST /api/terminals", {});
    fake("setTimeout", "clearTimeout");
    const socket = new WebSocket(`${api.server.url.replace("http", "ws")}/api/terminals/${id}`);
    await once(socket, "open");
    vi.advanceTimersByTime(10_000);
    vi.useRealTimers();
    expect((await once(socket, "close"))[0]).toBe(4001);
  });
});

describe("the web page", () => {
  const newCode = async (user) =>
    (await replyOf(user.fetch(PAGE_ROUTES.link, { json: {} }))).path.split(LINK_FRAGMENT)[1];
  const signIn = (user, code) => user.fetch(PAGE_ROUTES.signIn, { json: { code }, headers: { authorization: "" } });
  const SPENT = { status: 401, error: expect.stringContaining("has expired") };

  test("a link ends when there are too many, or it is too old", async () => {
    lower({ signInLinks: 2 });
    const { user } = await serve();
    fake("Date");
    const [first, second, third] = [await newCode(user), await newCode(user), await newCode(user)];
    expect(await replyOf(signIn(user, first))).toMatchObject(SPENT);
    vi.advanceTimersByTime(LIMITS.signInLinkMs - 1);
    expect(await replyOf(signIn(user, second))).toMatchObject({ ok: true });
    vi.advanceTimersByTime(1);
    expect(await replyOf(signIn(user, third))).toMatchObject(SPENT);
  });

  test("a sign-in ends, even if the browser keeps its cookie", async () => {
    const { user } = await serve();
    fake("Date");
    const response = await signIn(user, await newCode(user));
    const [cookie] = response.headers.get("set-cookie").split(";");
    const headers = { authorization: "", cookie, [PROOF_HEADER]: (await response.json()).proof };
    const statusAfter = async (ms) => {
      vi.advanceTimersByTime(ms);
      return (await user.fetch(PAGE_ROUTES.sessions, { json: {}, headers })).status;
    };
    expect([await statusAfter(LIMITS.signInMs - 1), await statusAfter(1)]).toEqual([200, 401]);
  });
});

describe("the clients of /mcp", () => {
  const accept = "application/json, text/event-stream";
  const params = { protocolVersion: "2025-03-26", capabilities: {}, clientInfo: { name: "test", version: "1" } };

  async function post(user, message, headers = {}) {
    const json = { jsonrpc: "2.0", id: 1, ...message };
    const response = await user.fetch("/mcp", { json, headers: { accept, ...headers } });
    return { status: response.status, id: response.headers.get("mcp-session-id"), text: await response.text() };
  }
  const connect = (user) => post(user, { method: "initialize", params });
  const ping = async (user, { id }) => (await post(user, { method: "ping" }, { "mcp-session-id": id })).status;

  test("a new one displaces an idle one, but none that listens", async () => {
    lower({ mcpClients: 1 });
    const { user } = await serve();
    const [first, second] = [await connect(user), await connect(user)];
    expect([await ping(user, first), await ping(user, second)]).toEqual([404, 200]);
    const stream = await user.fetch("/mcp", { headers: { accept, "mcp-session-id": second.id } });
    expect(await connect(user)).toMatchObject({ status: 429, text: expect.stringContaining("1 MCP clients") });
    await stream.body.cancel();
  });

  test("an idle one is forgotten", async () => {
    lower({ mcpClientIdleMs: 1 });
    const { user } = await serve();
    const client = await connect(user);
    await eventually(async () => expect(await ping(user, client)).toBe(404));
  });
});
