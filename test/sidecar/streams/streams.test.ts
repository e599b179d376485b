import { once } from "node:events";
import { get } from "node:http";
import { text } from "node:stream/consumers";
import { beforeAll, expect, test } from "vitest";
import { eventually } from "../../support/eventually.ts";
import { execute, listen, newSession, numbers } from "../../support/server.ts";
import { sharedUser } from "../../support/tagent.ts";

const user = sharedUser({ env: { TAGENT_LOG_SIZE: "2MiB" } });
beforeAll(() => user.serve(["--runtime", "local"]).then(() => {}));

function open(path: string, headers = {}) {
  const { url, key } = user.server;
  const request = get(url + path, { headers: { authorization: `Bearer ${key}`, ...headers } });
  return once(request, "response").then(([response]) => response);
}

function dataOf(stream: string) {
  return [...stream.matchAll(/^data: (.*)\n\n/gm)].map(([, data]) => JSON.parse(data));
}

test("a reader that reconnects in mid-stream gets each line once", async () => {
  const id = await newSession(user);
  const reply = execute(user, id, "for n in $(seq 0 19); do seq ${n}001 $((n + 1))000; sleep 0.01; done");
  const messages = [];
  while (!messages.at(-1)?.output.text.endsWith("\n20000\n")) {
    let received = "";
    for await (const chunk of await open(`/terminal/stdout/${id}`, { "last-event-id": messages.at(-1)?.seq ?? 0 })) {
      received += chunk;
      if (dataOf(received).length > 0) break;
    }
    messages.push(dataOf(received)[0]);
  }
  expect(messages.length).toBeGreaterThan(1);
  expect(messages.map(({ output }) => output.text).join("")).toBe(numbers(1, 20_000));
  await reply;
});

test("a new listener hears only what comes next, and is let go when the session ends", async () => {
  const id = await newSession(user);
  await execute(user, id, "echo before");
  const stdout = await listen(user, id, "stdout");
  await execute(user, id, "echo after");
  await user.fetch(`/terminal/session/${id}`, { method: "DELETE" });
  await eventually(() => expect(stdout.source.readyState).toBe(stdout.source.CLOSED));
  expect(stdout.text).toBe("after\n");
});

test("a stalled reader slows nothing, and is told of its gap", async () => {
  const id = await newSession(user);
  const stalled = await open(`/terminal/listen/stdout/${id}`);
  expect((await execute(user, id, "head -c 30000000 /dev/zero | tr '\\0' x; echo end")).exitCode).toBe(0);
  let received = "";
  for await (const chunk of stalled) {
    received += chunk;
    if (/"seq":\d+\}\n\n$/.test(chunk) && received.slice(-200).includes("end\\n")) break;
  }
  expect(received).toMatch(/^event: gap\nid: \d+\ndata: \{"type":"gap"/m);
  const events = dataOf(received);
  expect(events.reduce((count, { missed = 1 }) => count + missed, 0)).toBe(events.at(-1).seq);
});

test("a terminal's output is on stdout, with its command", async () => {
  const id = await user.start();
  const stdout = await listen(user, id, "stdout");
  await user.pty("run", id, "echo $((6 * 7))");
  await stdout.until("42");
  expect(stdout.messages.find(({ html }) => html.includes("42")).command).toBe("echo $((6 * 7))");
});

test("follow prints a session's output until it ends, and resumes after an event", async () => {
  const { id } = await user.json("start", "--name", "followed", "--", "sh", "-c", "echo one; read x; echo two; exit 5");
  const follower = user.pty("follow", "followed");
  await user.pty("send", id, "go");
  expect(await follower).toEqual({ status: 0, stdout: "one\r\ngo\r\ntwo\r\n", stderr: "" });
  await user.pty("stop", id);
  const events = dataOf(await text(await open(`/v1/pty/events?id=${id}`)));
  expect(events.map(({ seq }) => seq)).toEqual(events.map((_, index) => index + 1));
  expect(events.at(-1)).toMatchObject({ type: "exit", exit_code: 5 });
  const { stdout } = await user.pty("follow", id, "--json", "--after", "3");
  expect(stdout).toBe(
    events
      .slice(3)
      .map((event) => `${JSON.stringify(event)}\n`)
      .join(""),
  );
  expect((await user.fetch(`/v1/pty/events?id=${id}&after=${events.length}`)).status).toBe(204);
  expect(await user.pty("follow", "nobody")).toMatchObject({ status: 1, stderr: "Session not found: nobody\n" });
});
