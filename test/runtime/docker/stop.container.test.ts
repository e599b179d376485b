import { existsSync, statSync, writeFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { docker, dockerHost } from "../../services/docker.ts";
import { available } from "../../services/needs.ts";
import { lower } from "../../support/limits.ts";
import { newUser } from "../../support/tagent.ts";
import { imageWith, inside, newProvider } from "./provider.ts";
import { relayFor } from "./relay.ts";

describe.runIf(available("docker"))("a container that is stopped", () => {
  test("keeps its files, also if it was paused, and only its owner can stop it", async () => {
    lower({ measureBoxMs: 60_000 });
    const [{ provider, create }, other] = [await newProvider(), await newProvider()];
    const runtime = await create();
    const { record } = runtime;
    inside(runtime, "head -c 3000000 /dev/zero >/big");
    await runtime.disconnect();
    docker("pause", record.container);
    expect(await other.provider.stop(record)).toBeUndefined();
    expect([...(await provider.survey(dockerHost))]).toEqual([[record.container, "running"]]);
    const stopped = { isRunning: false, isUntouched: false, bytes: 3_000_000 };
    expect([await provider.stop(record), await provider.stop(record)]).toEqual([stopped, stopped]);
    expect([...(await provider.survey(dockerHost))]).toEqual([[record.container, "stopped"]]);
    const again = await provider.attach(record);
    expect(inside(again, "wc -c </big")).toBe("3000000\n");
    await again.destroy();
    expect([await provider.stop(record), (await provider.survey(dockerHost)).size]).toEqual([undefined, 0]);
  });

  test("is untouched only if nothing was written outside its mounts, and it has no volume of its own", async () => {
    const image = imageWith("VOLUME /data");
    const { provider, create, home } = await newProvider();
    const mounts = [{ source: home, target: "/mnt/deep/home/", read_only: false }];
    const [plain, withVolume] = await Promise.all([create({ mounts, workDirectory: "/a/b" }), create({ image })]);
    inside(plain, "touch /mnt/deep/home/file /tmp/gone /.ash_history; rm /tmp/gone");
    inside(withVolume, "touch /data/file");
    lower({ measureBoxMs: 60_000 });
    expect(await provider.stop(plain.record)).toMatchObject({ isUntouched: true });
    expect(await provider.stop(withVolume.record)).toMatchObject({ isUntouched: false });
    inside(await provider.attach(plain.record), "mkdir /tmp/empty");
    expect(await provider.stop(plain.record)).toMatchObject({ isUntouched: false });
  });

  test.runIf(dockerHost?.startsWith("unix://"))("counts as written to if the engine is slow to tell", async () => {
    const user = newUser();
    const relay = await relayFor(user);
    const { provider, create } = await newProvider(user.env.DOCKER_HOST);
    const { record } = await create();
    relay.holds = /^GET \S*\/changes/;
    lower({ measureBoxMs: 200 });
    expect(await provider.stop(record)).toMatchObject({ isRunning: false, isUntouched: false });
  });
});

test.runIf(available("docker"))("a work directory belongs to the container's user, unless it is mounted", async () => {
  const image = imageWith("RUN mkdir -p /app/old && touch /app/old/file && chmod 555 /app", "USER 1234:99");
  const { create, home } = await newProvider();
  const before = statSync(home).uid;
  writeFileSync(`${home}/precious`, "");
  const [ofImage, ofFlag] = await Promise.all([
    create({ image, workDirectory: "/app" }),
    create({ user: "4321", workDirectory: "/new dir's/app" }),
    create({ user: "4321", workDirectory: "/app", mounts: [{ source: home, target: "/app", read_only: false }] }),
    create({ user: "4321", workDirectory: "/app", mounts: [{ source: home, target: "/app/below", read_only: false }] }),
  ]);
  const look = "touch file; pwd; stat -c %u:%g .";
  expect([inside(ofImage, look), inside(ofFlag, look)]).toEqual(["/app\n1234:99\n", "/new dir's/app\n4321:0\n"]);
  expect([inside(ofImage, "ls"), existsSync(`${home}/precious`)]).toEqual(["file\n", true]);
  expect([ofImage.cwd, statSync(home).uid]).toEqual(["/app", before]);
});
