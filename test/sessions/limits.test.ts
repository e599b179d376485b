import { once } from "node:events";
import { request } from "node:http";
import { json } from "node:stream/consumers";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { WebSocket } from "ws";
import { LIMITS } from "../../src/protocol/limits.ts";
import { PAGE_ROUTES } from "../../src/protocol/page.ts";
import { replyOf } from "../support/limits.ts";
import { sharedUser } from "../support/tagent.ts";

// These limits are met at their real values, in a real server.
const user = sharedUser({ env: { TAGENT_MAX_SESSIONS: "2" } });
const call = (name, input) => replyOf(user.fetch(`/v1/pty/${name}`, { json: input }));
const x = (length) => "x".repeat(length);

beforeAll(async () => void (await user.serve(["--runtime", "local"])));

test.each([
  ["start", "rows", LIMITS.rows],
  ["start", "cols", LIMITS.cols],
  ["start", "name", LIMITS.nameLength, x],
  ["resize", "rows", LIMITS.rows],
  ["resize", "cols", LIMITS.cols],
  ["press", "keys", LIMITS.keys, (length) => Array(length).fill("a")],
  ["send", "enter_delay_ms", LIMITS.enterDelayMs, Number, { text: "" }],
  ["read", "wait_ms", LIMITS.readWaitMs],
  ["wait", "max_bytes", LIMITS.stepOutputBytes],
  ["output", "max_bytes", LIMITS.outputPageBytes],
  ["screenshot", "scale", LIMITS.screenshotScale],
])("%s takes %s up to %d", async (name, field, limit, make = Number, rest = {}) => {
  const ask = (amount) => call(name, { ...(name !== "start" && { id: "absent" }), ...rest, [field]: make(amount) });
  const error = expect.stringMatching(`${field}: .*${limit}`);
  expect(await ask(limit + 1)).toMatchObject({ status: 400, code: "invalid_argument", error });
  const { status, id } = await ask(limit);
  if (id) await call("stop", { id });
  // Only input that is valid gets as far as looking for its session.
  expect(status).toBe(name === "start" ? 200 : 404);
});

test("a session past max_sessions is refused, until one is stopped", async () => {
  const [first] = [await user.start(), await user.start()];
  const refusal = { status: 1, stderr: expect.stringMatching(/already 2 sessions.*max_sessions/s) };
  expect(await user.pty("start")).toMatchObject(refusal);
  await user.pty("stop", first);
  await user.start();
});

test("text is limited for one call, and for a program that reads none of it", async () => {
  const id = await user.start();
  await call("run", { id, command: "stty raw -echo; echo deaf$?; sleep 600", until: "deaf0" });
  const write = (length) => call("write", { id, input: x(length) });
  expect(await write(LIMITS.textBytes + 1)).toMatchObject({ status: 400, error: expect.stringContaining("16 MiB") });
  const piped = await user.tagent(["pty", "run", id, "-"], { stdin: x(LIMITS.textBytes + 3) });
  expect(piped.stderr).toContain("at most 16 MiB");

  for (let sent = 0; sent < LIMITS.pendingInputBytes; sent += LIMITS.textBytes) {
    expect(await write(LIMITS.textBytes)).toMatchObject({ ok: true });
  }
  // The kernel has taken a little, which makes room for as much.
  const refusal = { code: "limit_reached", error: expect.stringContaining("has not read") };
  expect(await write(256 * 1024)).toMatchObject(refusal);
});

test.each([
  ["/v1/pty/list", LIMITS.requestBytes, "48 MiB", 200],
  [PAGE_ROUTES.signIn, LIMITS.signInBytes, "64 KiB", 400],
])("a body for %s may have %d bytes", async (path, limit, words, statusAtEdge) => {
  const { url, key } = user.server;
  const headers = { authorization: `Bearer ${key}`, "content-type": "application/json" };
  expect((await user.fetch(path, { method: "POST", headers, body: "{}".padEnd(limit) })).status).toBe(statusAtEdge);

  // The refusal comes before the body, so sending one would race with the closing connection.
  const over = request(url + path, { method: "POST", headers: { ...headers, "content-length": limit + 1 } });
  onTestFinished(() => void over.destroy());
  over.on("error", () => {}).flushHeaders();
  const [response] = await once(over, "response");
  expect(await json(response)).toMatchObject({ code: "too_large", error: `A request may have at most ${words}` });
});

test("a WebSocket closes on a message that is too large", async () => {
  const { id } = await replyOf(user.fetch("/api/terminals", { json: {} }));
  onTestFinished(async () => void (await user.fetch(`/api/terminals/${id}`, { method: "DELETE" })));
  const socket = new WebSocket(`${user.server.url.replace("http", "ws")}/api/terminals/${id}`);
  const [{ socket: connection }] = await once(socket, "upgrade");
  // Only a frame's header, since unread bytes would reset the connection and could take the close code with them.
  const header = Buffer.concat([Buffer.from([0x82, 0xff]), Buffer.alloc(12)]);
  header.writeBigUInt64BE(BigInt(LIMITS.requestBytes + 1), 2);
  connection.write(header);
  expect((await once(socket, "close"))[0]).toBe(1009);
});

test("tagent mcp ends on a message that is too large, and says why", async () => {
  const { status, stderr } = await user.tagent(["mcp"], { stdin: x(LIMITS.requestBytes + 1) });
  expect([status, stderr]).toEqual([1, "An MCP message may have at most 48 MiB\nPass long text in a file.\n"]);
});

test("a very long line of output is whole, but counts as several", async () => {
  const id = await user.start();
  const line = (length) => `head -c ${length} /dev/zero | tr '\\0' x; echo`;
  const command = `${line(LIMITS.lineLength)}; ${line(LIMITS.lineLength + 1)}`;
  const lengthsIn = ({ output }) =>
    output
      .split("\n")
      .map(({ length }) => length - LIMITS.lineLength)
      .slice(0, -1);
  expect(lengthsIn(await call("run", { id, command, timeout_ms: 0 }))).toEqual([0, 1]);
  expect(lengthsIn(await call("output", { id }))).toEqual([0, 1]);
  expect(lengthsIn(await call("output", { id, line_numbers: true }))).toEqual([2, 2, 3 - LIMITS.lineLength]);
});

test("the scrollback keeps the latest rows", async () => {
  const id = await user.start();
  await call("run", { id, command: `seq ${2 * LIMITS.scrollbackLines}` });
  const top = async (scrollback) => Number.parseInt((await call("screen", { id, scrollback })).screen, 10);
  expect((await top(0)) - (await top(LIMITS.scrollbackLines + 1))).toBe(LIMITS.scrollbackLines);
});

test("history cuts a long command, which still runs whole", async () => {
  const id = await user.start();
  const fits = "echo".padEnd(LIMITS.recordedCommandLength - 1).concat("a");
  await call("run", { id, command: fits });
  expect(await call("run", { id, command: `${fits}b` })).toMatchObject({ output: "ab\n" });
  expect((await call("history", { id })).commands.map(({ command }) => command)).toEqual([fits, `${fits}…`]);
});

test("a regex that is too long is refused", async () => {
  const id = await user.start();
  expect(await call("output", { id, grep: x(LIMITS.patternLength) })).toMatchObject({ ok: true });
  const { stderr } = await user.pty("output", id, "--grep", x(LIMITS.patternLength + 1));
  expect(stderr).toMatch(/longer than 4096 characters.*shorter/s);
});

test("exec waits for a day at most", async () => {
  const { stderr } = await user.pty("exec", "none", "true", "--wait", "86400001");
  expect(stderr).toContain("86400000");
});
