import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { LIMITS } from "../../../src/protocol/limits.ts";
import { PEER_HEADER } from "../../../src/sidecar/peers/relay.ts";
import { available } from "../../services/needs.ts";
import { eventually } from "../../support/eventually.ts";
import { execute, listen, newSession, numbers } from "../../support/server.ts";
import { newUser, ROOT } from "../../support/tagent.ts";
import { cacheHealth, documents, twoServers } from "./fixture.ts";

describe.runIf(available("redis-server"))("on the host", () => {
  test("Redis freezes and dies under output: nothing waits for it, is lost or is doubled", async () => {
    const { redis, client, subscribe, one, other } = await twoServers("--runtime", "local");
    const id = await newSession(one);
    const [near, far] = [await listen(one, id, "stdout"), await listen(other, id, "stdout")];
    const plain = await subscribe(`terminal:${id}:stdout`);
    const running = execute(one, id, "seq 1 1000; until [ -e go ]; do sleep 0.02; done; seq 1001 50000");
    await far.until("\n1000\n");

    redis.freeze();
    one.writeFile("go", "");
    expect((await running).stdout).toBe(numbers(1, 50_000));
    await near.until("\n50000\n");
    expect(await cacheHealth(one)).toBe("unhealthy");
    await eventually(async () => expect((await execute(one, "unknown", "true")).status).toBe(503));
    redis.thaw();
    await plain.until("\n50000\n");
    expect(plain.text).toBe(numbers(1, 50_000));

    await redis.kill();
    await execute(one, id, "seq 50001 60000");
    expect(await cacheHealth(one)).toBe("unhealthy");
    await redis.restart();
    await far.until("\n60000\n");
    expect([near.text, far.text]).toEqual([numbers(1, 60_000), numbers(1, 60_000)]);
    expect(documents(await client.get(`terminal:${id}:stdout`))).toEqual(near.messages);
    expect(await cacheHealth(one)).toBe("healthy");
  });

  test("purge deletes a terminal's output from Redis, or says that it cannot", async () => {
    const { redis, client, one } = await twoServers("--runtime", "local");
    const [id, later] = [await one.start(), await one.start()];
    await one.pty("run", id, "echo plum-tree");
    await eventually(async () => expect(await client.get(`terminal:${id}:stdout`)).toContain("plum-tree"));
    expect((await one.pty("purge", id)).status).toBe(0);
    expect(await client.keys(`terminal:${id}:*`)).toEqual([`terminal:${id}:state`]);

    await redis.kill();
    expect(await one.pty("purge", later)).toMatchObject({ status: 1, stderr: expect.stringContaining("Redis") });
    await redis.restart();
    await eventually(async () => expect((await one.pty("purge", later)).status).toBe(0));
  });

  test("a call that is passed on gets 503 while its owner is frozen", async () => {
    const { one, other, server } = await twoServers("--runtime", "local");
    const id = await newSession(one);
    server.child.kill("SIGSTOP");
    const reply = await execute(other, id, "true").finally(() => server.child.kill("SIGCONT"));
    expect(reply.status).toBe(503);
    expect(JSON.stringify(reply)).toContain("frozen");
    expect(await execute(other, id, "echo back")).toMatchObject({ text: "back\n" });
  });

  test("a server's token opens only the routes that calls are passed on to, and only at that server", async () => {
    const { client, one, other } = await twoServers("--runtime", "local");
    const sessionId = await newSession(one);
    const listing = JSON.parse(await client.hget(`terminal:${sessionId}:state`, "listing"));
    const headers = { authorization: "", [PEER_HEADER]: listing.token };
    const json = { sessionId, userId: "ada", command: "true" };
    expect((await one.fetch("/api/execute", { json, headers })).status).toBe(200);
    expect((await one.fetch("/v1/pty/list", { json: {}, headers })).status).toBe(401);
    expect((await other.fetch("/api/execute", { json, headers })).status).toBe(503);

    const withoutRedis = newUser();
    await withoutRedis.serve(["--runtime", "local"]);
    for (const [url, reason] of [
      [other.server.url, "another server has"],
      [withoutRedis.server.url, "another server has"],
      ["", "no HTTP address"],
    ]) {
      await client.hset("terminal:moved:state", { version: 1, listing: JSON.stringify({ ...listing, url }) });
      const reply = await other.fetch("/api/execute", { json: { ...json, sessionId: "moved" } });
      expect([reply.status, await reply.text()]).toEqual([503, expect.stringContaining(reason)]);
    }
  });

  test("a server's policy also holds for the commands that it passes on", async () => {
    const { one, serve } = await twoServers("--runtime", "local");
    const strict = newUser({ env: { TAGENT_POLICY_BLOCK: "uname" } });
    await serve(strict);
    const id = await newSession(one);
    expect(await execute(strict, id, "echo passed")).toMatchObject({ text: "passed\n" });
    expect(await execute(strict, id, "uname")).toMatchObject({ status: 403 });
  });

  test("keys are capped, a late reader is told, and a full Redis is caught up with", async () => {
    const { client, one, other } = await twoServers("--runtime", "local");
    const id = await newSession(one);
    await client.config("SET", "maxmemory", "1");
    await execute(one, id, "head -c 7000000 /dev/zero | tr '\\0' x; echo end");
    await eventually(async () => expect(await cacheHealth(one)).toBe("unhealthy"));
    await client.config("SET", "maxmemory", "0");
    await eventually(async () => expect(await client.getrange(`terminal:${id}:stdout`, -50, -1)).toContain("end"));
    const stored = await client.get(`terminal:${id}:stdout`);
    expect(stored.length).toBeLessThanOrEqual(LIMITS.redisKeyBytes);
    expect(documents(stored).at(-1).output.text).toMatch(/end\n$/);
    const late = await listen(other, id, "stdout", "&after=0");
    await late.until("end");
    expect(late.gaps).toEqual([{ type: "gap", seq: late.messages[0].seq - 1, missed: late.messages[0].seq - 1 }]);
  });

  test("the library publishes too, and its program ends whether or not Redis is there", async () => {
    const { redis, subscribe, one } = await twoServers();
    const plain = await subscribe("terminal:mine:stdout");
    const program = `import { execute } from "${join(ROOT, "dist/services.js")}";
      await execute({ sessionId: "mine", command: "echo hi" });`;
    const run = () =>
      one.tagent([], {
        entry: [process.execPath, "--input-type=module", "--eval", program],
        env: { REDIS_URL: redis.url, TAGENT_RUNTIME: "local" },
      });
    expect(await run()).toMatchObject({ status: 0, stderr: "" });
    await plain.until("hi");
    await run();
    await plain.until("hi\nhi");
    await redis.kill();
    expect(await run()).toMatchObject({ status: 0, stderr: "" });
  });

  test("a terminal's streams are served by the other server", async () => {
    const { client, one, other } = await twoServers("--runtime", "local");
    const { id } = await one.json("start", "--", "sh", "-c", "read x; echo got $x");
    await eventually(async () => expect(await client.exists(`terminal:${id}:state`)).toBe(1));
    const stdout = await listen(other, id, "stdout");
    const follower = other.pty("follow", id);
    await one.pty("send", id, "it");
    await stdout.until("got it");
    expect((await follower).stdout).toBe("it\r\ngot it\r\n");
  });
});
