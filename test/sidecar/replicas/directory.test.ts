import { Redis } from "ioredis";
import { describe, expect, onTestFinished, test } from "vitest";
import { SessionKeys } from "../../../src/sidecar/redis/keys.ts";
import { Directory, wasTakenOver } from "../../../src/sidecar/replicas/directory.ts";
import { available } from "../../services/needs.ts";
import { startRedis } from "../../services/redis.ts";
import { eventually } from "../../support/eventually.ts";
import { lower } from "../../support/limits.ts";

/** Two replicas that are past their probation. `one` has a session. */
async function twoReplicas() {
  const server = await startRedis();
  const redis = new Redis(server.url);
  onTestFinished(() => {
    redis.disconnect();
    return server.kill();
  });
  const [one, other] = ["one", "other"].map((id) => new Directory(redis, "site", { id, url: id, token: "" }));
  const beat = (directory: Directory, replicaLeaseMs = 600_000) => {
    lower({ replicaLeaseMs });
    return directory.beat();
  };
  for (const directory of [one, other]) await beat(directory);
  await one.write([["terminal:a", "record"]]);
  const keys = (pattern: string) => redis.keys(`tagent:replicas:1:${pattern}`);
  for (const key of [...(await keys("*:probation:*")), ...(await keys("*:settling"))]) {
    await redis.multi().del(key).zrem("tagent:replicas:1:deadlines", key).exec();
  }
  /** Redis evicts all that its policy lets it, and stays full. */
  const fill = (policy: string) =>
    redis.config("SET", "maxmemory-policy", policy).then(() => redis.config("SET", "maxmemory", 1));
  return { redis, one, other, beat, keys, fill };
}

describe.runIf(available("redis-server"))("the replicas' directory", () => {
  test("outlasts a full Redis that evicts whatever expires, and still notices a replica's end", async () => {
    const { redis, one, other, beat, keys, fill } = await twoReplicas();
    const evicted = (pattern: string) => eventually(async () => expect(await keys(pattern)).toEqual([]));
    await fill("volatile-lru");
    await evicted("*:lease:*");
    await expect(redis.set("output", "")).rejects.toThrow("OOM");
    expect(await beat(other)).toMatchObject({ incoming: [] });
    expect(await other.find(["terminal:a"], false)).toMatchObject({ id: "one" });

    await beat(one, 1);
    await eventually(async () => expect((await beat(other)).incoming).toEqual([["terminal:a", "record"]]));
    await evicted("succeeded:*");
    expect([await beat(one), await wasTakenOver(redis, "one")]).toEqual([undefined, true]);
  });

  test("prefers a key that is held to one that was given up", async () => {
    const { one, other } = await twoReplicas();
    await one.write([
      ["name:work", "{}"],
      ["name:work", undefined],
    ]);
    expect([await other.find(["name:work", "box:work"], false), await other.holderOf("name:work")]).toMatchObject([
      { id: "one" },
      undefined,
    ]);
    await other.write([["box:work", "record"]]);
    expect([await one.find(["name:work", "box:work"], false), await one.holderOf("box:work")]).toMatchObject([
      { id: "other" },
      "other",
    ]);
  });

  test("outlasts the eviction of keys that do not expire", async () => {
    const { redis, one, other, beat, keys } = await twoReplicas();
    await redis.del(...(await keys("*:lease:one")), ...(await keys("deadlines")), ...(await keys("*:home:*")));
    expect(await beat(other)).toMatchObject({ incoming: [] });
    expect(await beat(one)).toMatchObject({ records: 1 });
    expect(await other.find(["terminal:a"], true)).toMatchObject({ id: "one" });
    await one.leave();
    expect(await beat(other)).toMatchObject({ incoming: [["terminal:a", "record"]] });
  });

  test("honours a lease that has no entry among the deadlines, until that lease is gone", async () => {
    const { redis, other, beat, keys } = await twoReplicas();
    const [lease] = await keys("*:lease:one");
    await redis.zrem("tagent:replicas:1:deadlines", lease);
    expect(await beat(other)).toMatchObject({ incoming: [] });
    await redis.del(lease);
    expect(await beat(other)).toMatchObject({ incoming: [["terminal:a", "record"]] });
  });
});

test.runIf(available("redis-server"))("a listener is told of output that Redis has evicted", async () => {
  const { redis } = await twoReplicas();
  const keys = new SessionKeys(redis, "a");
  const append = (seq: number) =>
    keys.append([{ type: "message", seq, channel: "stdout", data: "x" }], { after: seq - 1, last: seq, published: 0 });
  await keys.register({ kind: "terminal", started_at: 1, url: "", token: "" }, 0, false);
  await append(1);
  await redis.del("terminal:a:stream");
  expect((await keys.read(0)).items).toMatchObject([{ type: "gap", missed: 1 }]);
  await append(2);
  expect((await keys.read(0)).items).toMatchObject([{ type: "gap", missed: 1 }, { seq: 2 }]);
});
