import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Redis } from "ioredis";
import { expect, onTestFinished, test } from "vitest";
import { boxesOf, claimsOf, IN_PODS, ON_VOLUMES, podsOf } from "../../runtime/kubernetes/fixture.ts";
import { cluster, kubectl } from "../../services/kubernetes.ts";
import { startRedis } from "../../services/redis.ts";
import { eventually } from "../../support/eventually.ts";
import { end, execute, listen, newSession, ownerOf, processesLike } from "../../support/server.ts";
import { newUser, type User } from "../../support/tagent.ts";
import { Client } from "../compat/open-terminal/client.ts";
import { connect, TRANSPORTS } from "../mcp/fixture.ts";

async function twoReplicas(firstEnv = {}) {
  const redis = await startRedis();
  onTestFinished(() => redis.kill());
  const env = { ...IN_PODS, TAGENT_REDIS_URL: redis.url, TAGENT_API_KEY: "shared" };
  const [one, other] = [newUser({ env: { ...env, ...firstEnv } }), newUser({ env })];
  const [server] = await Promise.all([one.serve(), other.serve()]);
  await eventually(async () =>
    expect(await Promise.all([one, other].map((user) => user.json("list")))).toEqual([[], []]),
  );
  return { redis, one, other, server };
}

const HERS = expect.stringMatching(/its files are kept.*\nhers$/);
const adaAt = (user: User) => new Client(user.server, { "x-user-id": "ada" });
const sandbox = async (user: User, command: string) =>
  (await (await user.fetch("/api/sandboxterminal/execute", { json: { command } })).json()).standardOutput;
const box = (user: User, ...args: string[]) => user.tagent(["box", ...args]);
/** Makes a named box of a copy, changes its note, and stops the box. */
async function stoppedBox(user: User, name: string) {
  user.writeFile("project/note", "first\n");
  await box(user, "create", name, "--env=COLOUR=blue", "--copy=project");
  await user.pty("cp", user.writeFile("note", "boxed\n"), `${name}:note`);
  await box(user, "stop", name);
}
async function expectNoteIn(user: User, name: string) {
  const { id } = await user.json("start", "--box", name);
  expect(await user.json("run", id, "cat note; echo $COLOUR")).toMatchObject({ output: "boxed\nblue\n" });
  expect((await box(user, "diff", name)).stdout).toContain("-first\n+boxed\n");
}
const namesOf = async (user: User) => (await podsOf(user)).map(({ metadata }) => metadata.name).sort();

test("either replica answers for whatever the other has", async () => {
  const { one, other } = await twoReplicas();
  const { id } = await one.json("start", "--name=work", "--shell=bash");
  expect(await other.json("run", "work", "read -p 'Sure? ' word; echo $word")).toMatchObject({ evidence: "kernel" });
  expect(await other.json("send", id, "yes")).toMatchObject({ state: "done", output: "yes\n" });
  expect((await other.pty("start", "--name=work")).stderr).toContain("The name work is in use");
  const joined = await other.json("start", "--join", id);
  expect((await other.json("list")).map((session) => session.id)).toEqual([id, joined.id]);
  expect(await other.json("run", "unknown", "true")).toMatchObject({ code: "session_not_found" });

  const bytes = randomBytes(1_000_000);
  await other.pty("cp", other.writeFile("sent", bytes), `${id}:/tmp/file`);
  await other.pty("cp", `${joined.id}:/tmp/file`, "back");
  expect(readFileSync(join(other.home, "back")).equals(bytes)).toBe(true);

  // Each request of this client goes to the other replica than the last.
  let turn = 0;
  const transport = TRANSPORTS.http(one);
  const inTurn = (_url, init) => fetch(`${[other, one][turn++ % 2].server.url}/mcp`, init);
  const mcp = await connect(Object.assign(transport, { _fetch: inTurn }));
  for (const word of ["first", "second"]) {
    expect(await mcp.call("terminal_run", { command: `echo ${word} | tee note` })).toMatchObject({
      output: `${word}\n`,
    });
  }
  await mcp.close();

  await adaAt(one).run("echo hers > /tmp/note");
  expect((await adaAt(other).upload("/tmp", "upload", "sent"))[0]).toBe(200);
  const terminal = await adaAt(other).ok("POST /api/terminals");
  const socket = await adaAt(other).connect(`/api/terminals/${terminal.id}`);
  socket.type("cat /tmp/note /tmp/upload\r");
  await socket.shows("hers\r\nsent");
  for (const replica of [one, other]) {
    const typed = await adaAt(replica).ok("POST /api/terminals/user/input", { input: "\x15cat /tmp/note\n" });
    expect(typed).toMatchObject({ state: "done", output: "hers\n" });
    const commands = await adaAt(replica).join("/execute");
    await eventually(() => expect(commands.messages()).toMatchObject([[{ command: "echo hers > /tmp/note" }]]));
    commands.socket.close();
  }
  socket.socket.close();

  await other.pty("stop", id);
  expect((await other.pty("output", id)).stdout).toContain("yes\n");
  // The pods of the joined session, of the MCP client and of Open Terminal's user.
  expect((await podsOf(one)).length + (await podsOf(other)).length).toBe(3);
  expect((await other.fetch("/v1/pty/run", { json: { id }, headers: { authorization: "" } })).status).toBe(401);
  expect((await one.fetch("/v1/pty/list", { json: {}, headers: { "tagent-replica": "guess" } })).status).toBe(503);
});

test("when one is killed, the other takes over every kind of pod, and removes the spare", async () => {
  const { redis, one, other, server } = await twoReplicas({ TAGENT_WARM_POOL: "1" });
  const { id } = await one.json("start", "--name=work", "--shell=bash", "--env=COLOUR=red");
  const joined = await one.json("start", "--join", id);
  await one.json("run", joined.id, "--enter", "bash --norc");
  await one.json("run", id, "echo kept > note; sleep 600 & read -p 'Sure? '");
  const session = await newSession(one);
  const heard = await listen(other, session, "stdout");
  await execute(one, session, "echo before | tee /tmp/note");
  await adaAt(one).run("echo hers > /tmp/note");
  await sandbox(one, "echo shared > /tmp/note");
  await heard.until("before");
  // A Redis that comes back empty must learn it all again.
  await redis.restart();
  const client = new Redis(redis.url);
  onTestFinished(() => client.disconnect());
  await eventually(async () => {
    expect(await other.json("list")).toHaveLength(2);
    expect(await client.get(`terminal:${session}:stdout`)).toContain("before");
    expect(await podsOf(one)).toHaveLength(5);
  });

  await end(server, "SIGKILL");
  expect(await other.json("send", "work", "echo typed")).toMatchObject({ code: "session_lost" });
  const reply = await other.json("run", id, `cat note; echo $COLOUR; ${processesLike("sleep 600")}`);
  expect(reply).toMatchObject({ fresh_shell: true, output: "kept\nred\n" });
  expect(await other.json("run", joined.id, "echo inner")).toMatchObject({ code: "shell_ended" });
  expect(await other.json("run", joined.id, "cat note")).toMatchObject({ fresh_shell: true, output: "kept\n" });
  expect(await execute(other, session, "cat /tmp/note")).toMatchObject({
    stdout: "before\n",
    notice: expect.stringContaining("files are kept"),
  });
  expect((await execute(other, session, "true", { user: { id: "bob", email: "" } })).status).toBe(403);
  await heard.until("before\nbefore");
  expect([await adaAt(other).run("cat /tmp/note"), await sandbox(other, "cat /tmp/note")]).toEqual([HERS, "shared"]);
  await eventually(async () => expect([(await podsOf(one)).length, (await podsOf(other)).length]).toEqual([0, 4]));

  await one.serve();
  expect(await one.json("run", id, "cat note")).toMatchObject({ output: "kept\n" });
  await other.pty("server", "stop");
  await eventually(async () => expect([(await boxesOf(one)).length, (await podsOf(other)).length]).toEqual([4, 0]));
  expect(await adaAt(one).run("cat /tmp/note")).toEqual(HERS);
}, 180_000);

test("a box has one home and one name among replicas, and a stopped one is taken over with its claim", async () => {
  const { one, other, server } = await twoReplicas(ON_VOLUMES);
  await Promise.all([stoppedBox(one, "work"), box(other, "create", "second")]);
  expect((await box(other, "create", "work")).stderr).toContain("There is already a box named work");
  await one.pty("cp", one.writeFile("sent", ""), "second:sent");
  const { id } = await one.json("start", "--box=second", "--name=shell");
  expect((await other.pty("start", "--box=work", "--name=shell")).stderr).toContain("The name shell is in use");
  const listed = (await boxesOf(one)).map(({ name, sessions }) => [name, sessions]).sort();
  expect(listed).toEqual([
    ["second", [id]],
    ["work", []],
  ]);

  const claims = await claimsOf(one);
  await end(server, "SIGTERM");
  await eventually(async () => expect([await claimsOf(one), await claimsOf(other)]).toEqual([[], claims]));
  await expectNoteIn(other, "work");
  await box(other, "remove", "--all");
  expect([await claimsOf(other), await podsOf(other)]).toEqual([[], []]);
}, 180_000);

test("one that ends in good order hands over, and one that was only frozen leaves the pods alone", async () => {
  const { one, other, server } = await twoReplicas();
  const { id } = await one.json("start", "--shell=bash");
  await one.json("run", id, "echo kept > note");
  const pods = await namesOf(one);

  server.child.kill("SIGSTOP");
  onTestFinished(() => void server.child.kill("SIGCONT"));
  expect(await other.json("run", id, "true")).toMatchObject({ error: expect.stringContaining("Lost the server") });
  expect(await other.json("run", id, "cat note; mine=1")).toMatchObject({ fresh_shell: true, output: "kept\n" });
  server.child.kill("SIGCONT");
  expect((await once(server.child, "exit"))[0]).toBe(1);
  expect(await other.json("run", id, "echo $mine")).toMatchObject({ output: "1\n" });

  await one.serve();
  process.kill(other.server.pid, "SIGTERM");
  await eventually(async () => expect(await namesOf(one)).toEqual(pods));
  expect(await one.json("run", id, "cat note")).toMatchObject({ fresh_shell: true, output: "kept\n" });
});

test("the next server of an installation takes over every kind of pod, with no Redis and no state directory", async () => {
  const env = { ...IN_PODS, TAGENT_KUBERNETES_INSTALLATION: `test-${randomBytes(4).toString("hex")}` };
  const [one, next] = [newUser({ env: { ...env, TAGENT_WARM_POOL: "1" } }), newUser({ env })];
  const server = await one.serve();
  const { id } = await one.json("start", "--name=work", "--shell=bash", "--env=COLOUR=red");
  const stopped = await one.json("start", "--join", id);
  await one.pty("stop", stopped.id);
  await one.json("run", id, "echo kept > note");
  const session = await newSession(one);
  await execute(one, session, "echo before > /tmp/note");
  await adaAt(one).run("echo hers > /tmp/note");
  await sandbox(one, "echo shared > /tmp/note");
  const pods = await eventually(async () => {
    const found = await podsOf(one);
    expect(found.map(({ metadata }) => "tagent.records" in metadata.annotations).sort()).toEqual([
      false,
      ...Array(4).fill(true),
    ]);
    return found;
  });
  await end(server, "SIGKILL");
  const { metadata, spec } = pods[0];
  const copy = {
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name: `${metadata.name}-copy`, labels: metadata.labels },
    spec,
  };
  await kubectl("create", "--filename", one.writeFile("copy.json", JSON.stringify(copy)));

  await next.serve();
  expect([await adaAt(next).run("cat /tmp/note"), await sandbox(next, "cat /tmp/note")]).toEqual([HERS, "shared"]);
  expect(await next.json("list")).toContainEqual(expect.objectContaining({ id, name: "work" }));
  expect(await next.json("run", "work", "cat note; echo $COLOUR")).toMatchObject({
    fresh_shell: true,
    output: "kept\nred\n",
  });
  expect(await next.json("run", stopped.id, "true")).toMatchObject({ code: "session_not_found" });
  expect((await execute(next, session, "true", { user: { id: "bob", email: "" } })).status).toBe(403);
  expect(await execute(next, session, "cat /tmp/note")).toMatchObject({ stdout: "before\n" });
  await eventually(async () => {
    expect([await namesOf(one), (await podsOf(next)).length]).toEqual([[copy.metadata.name], 4]);
    expect(readFileSync(join(next.state, "logs.jsonl"), "utf8")).toMatch(/no record names it.*container removed/);
  });
  await one.pty("server", "stop");
  expect([await namesOf(one), (await podsOf(next)).length]).toEqual([[copy.metadata.name], 4]);
}, 180_000);

test.runIf(cluster.storageClass)(
  "the next server of an installation finds a stopped box by its claim",
  async () => {
    const env = { ...ON_VOLUMES, TAGENT_KUBERNETES_INSTALLATION: `test-${randomBytes(4).toString("hex")}` };
    const [one, next] = [newUser({ env }), newUser({ env })];
    const server = await one.serve();
    await stoppedBox(one, "work");
    await end(server, "SIGTERM");
    await next.serve();
    expect(await boxesOf(next)).toMatchObject([{ name: "work", state: "stopped" }]);
    await expectNoteIn(next, "work");
    expect([await claimsOf(one), (await claimsOf(next)).length]).toEqual([[], 1]);
  },
  180_000,
);

test("a replica sends its records again when Redis has evicted them", async () => {
  const { redis, one, other, server } = await twoReplicas();
  const { id } = await one.json("start");
  const client = new Redis(redis.url);
  onTestFinished(() => client.disconnect());
  const [inventory] = await client.keys(`*:estate:${ownerOf(one)}`);
  await client.del(inventory);
  await eventually(async () => expect(await client.hkeys(inventory)).toContain(`terminal:${id}`));
  await end(server, "SIGTERM");
  expect(await other.json("run", id, "echo here")).toMatchObject({ fresh_shell: true, output: "here\n" });
});
