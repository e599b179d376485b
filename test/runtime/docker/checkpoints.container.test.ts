import { randomUUID } from "node:crypto";
import { describe, expect, onTestFinished, test } from "vitest";
import { MIB } from "../../../src/protocol/limits.ts";
import type { Runtime } from "../../../src/runtime/runtime.ts";
import { docker, dockerHost, IMAGES } from "../../services/docker.ts";
import { available } from "../../services/needs.ts";
import { eventually } from "../../support/eventually.ts";
import { newUser } from "../../support/tagent.ts";
import { checkpointsOf, configurationOf, imageOfLayers, imageWith, inside, newProvider } from "./provider.ts";
import { relayFor } from "./relay.ts";

const [RESTORE, FORK] = [true, false].map((isReplacement) => ({ key: "test", isReplacement }));
const ENV = { ODD: `two\nlines, "quotes", $HOME, \\ and é`, EMPTY: "", LONG: "x".repeat(100_000) };

const volumeOf = ({ record }: Runtime) =>
  docker("inspect", "--format={{range .Mounts}}{{.Name}}{{end}}", record.container).trim();
const hashOf = (image: string) => docker("inspect", "--format={{.Id}}", image).trim();
const allImages = () => docker("images", "--all", "--quiet", "--no-trunc").split("\n");

describe.runIf(available("docker"))("a checkpoint", () => {
  test("has all the settings of its container, which may be gone", async () => {
    const { provider, create, home } = await newProvider();
    const mounts = [{ source: home, target: "/my home's", read_only: true }];
    const limits = { memory: 99 * MIB, cpus: 0.57, pids_limit: 77, oci_runtime: "io.containerd.runc.v2" };
    const first = await create({ ...limits, mounts, env: ENV, user: "12:34", workDirectory: "/app", git_name: "Ada" });
    const configuration = configurationOf(first.record.container);
    inside(first, "head -c 5000 /dev/zero >file");
    await provider.stop(first.record);
    expect(await provider.checkpoints.save(first.record, "one")).toEqual({ bytes: 5000, mounts: ["/my home's"] });
    await first.destroy();
    await expect(provider.checkpoints.save(first.record, "two")).rejects.toThrow("container has been removed");
    await expect(provider.checkpoints.start(first.record, "two", FORK)).rejects.toThrow(/image .* has been removed/);

    const { runtime } = await provider.checkpoints.start(first.record, "one", RESTORE);
    expect(configurationOf(runtime.record.container)).toEqual(configuration);
    expect([runtime.record.image, runtime.sharing]).toEqual([IMAGES.busybox, first.sharing]);
    expect(inside(runtime, "stat -c '%u %s' file")).toBe("12 5000\n");
    expect(await provider.stop(runtime.record)).toMatchObject({ isUntouched: false });
  });

  test("goes when nothing needs it, and takes no image of a user's with it", async () => {
    const mine = `tagent-test-${randomUUID()}`;
    const [{ provider, create, owner }, other] = [await newProvider(), await newProvider()];
    const { checkpoints } = provider;
    const origin = await create();
    // The user's images: one with no name below the checkpoints, one with no name above, and a name on a checkpoint.
    const below = docker("commit", "--change", `LABEL test=${mine}`, origin.record.container).trim();
    const first = await create({ image: below });
    inside(first, "echo kept >/file");
    await checkpoints.save(first.record, "one");
    await checkpoints.save(first.record, "tagged");
    await checkpoints.save(first.record, "unnamed");
    const { runtime: fork } = await checkpoints.start(first.record, "one", FORK);
    await checkpoints.save(fork.record, "two");
    const [one, tagged, two, unnamed] = checkpointsOf(owner.id);
    const [above, ofTwo, ofUnnamed] = [docker("commit", fork.record.container).trim(), hashOf(two), hashOf(unnamed)];
    docker("tag", tagged, mine);
    // Moving the name away leaves the image as a full disk may leave it.
    docker("tag", IMAGES.busybox, unnamed);
    docker("rmi", unnamed);
    onTestFinished(() => void docker("rmi", "--force", above, mine, below));

    await other.provider.checkpoints.sweep(dockerHost, () => false);
    expect([checkpointsOf(owner.id), allImages()]).toEqual([[one, tagged, two], expect.arrayContaining([ofUnnamed])]);
    await first.destroy();
    await checkpoints.sweep(dockerHost, () => false);
    expect(checkpointsOf(owner.id)).toEqual([one]);
    expect(inside(await provider.attach(fork.record), "cat /file")).toBe("kept\n");
    await provider.sweep(dockerHost, () => false);
    await checkpoints.sweep(dockerHost, () => false);
    expect(checkpointsOf(owner.id)).toEqual([]);
    const left = allImages();
    expect([below, above, hashOf(mine), ofTwo, ofUnnamed].filter((hash) => !left.includes(hash))).toEqual([
      ofTwo,
      ofUnnamed,
    ]);
  });

  test("hands an image's volume on to a restore, not to a fork, and leaves none behind", async () => {
    const image = imageWith("VOLUME /data");
    const { provider, create, home } = await newProvider();
    const first = await create({ image, mounts: [{ source: home, target: "/home", read_only: true }] });
    expect(await provider.checkpoints.save(first.record, "one")).toMatchObject({ mounts: ["/data", "/home"] });
    inside(first, "touch /data/later");
    // As after a crash before the box's record was written.
    await (await provider.checkpoints.start(first.record, "one", RESTORE)).runtime.destroy();
    const { runtime: second } = await provider.checkpoints.start(first.record, "one", RESTORE);
    await first.destroy();
    const { runtime: fork } = await provider.checkpoints.start(second.record, "one", FORK);
    expect([inside(await provider.attach(second.record), "ls /data"), inside(fork, "ls /data")]).toEqual([
      "later\n",
      "",
    ]);
    const volumes = [volumeOf(second), volumeOf(fork)];
    await provider.sweep(dockerHost, () => false);
    expect(volumes.filter((name) => docker("volume", "ls", "--quiet").includes(name))).toEqual([]);
  });

  test.runIf(dockerHost?.startsWith("unix://"))("is never made while a program is being started", async () => {
    const user = newUser();
    const relay = await relayFor(user);
    const { provider, create } = await newProvider(user.env.DOCKER_HOST);
    const runtime = await create();
    /** Gives a request that is not held back the time to arrive. */
    const expectHeld = async (count: number) => {
      await eventually(() => expect(relay.held).toHaveLength(count));
      for (let call = 0; call < 5; call++) await provider.survey(runtime.record.engine);
      expect(relay.held).toHaveLength(count);
    };
    relay.holds = /^POST \S*\/(commit|containers\/\w+\/exec)/;
    const first = runtime.spawn({ argv: ["true"] });
    await expectHeld(1);
    const saved = provider.checkpoints.save(runtime.record, "one");
    await expectHeld(1);
    relay.held[0]();
    await expectHeld(2);
    const second = runtime.spawn({ argv: ["true"] });
    await expectHeld(2);
    relay.holds = undefined;
    relay.held[1]();
    await saved;
    expect([await (await first).exited, await (await second).exited]).toEqual([0, 0]);
  });

  // A busy engine may take a minute to load so many layers.
  test("is flattened before the limit on layers, and the older ones still start", { timeout: 300_000 }, async () => {
    const image = await imageOfLayers(123);
    const { provider, create, owner } = await newProvider();
    let runtime = await create({ image, env: ENV, user: "0:5" });
    const configuration = configurationOf(runtime.record.container);
    inside(
      runtime,
      "echo a >a; ln a hard; ln -s a soft; mkfifo pipe; chown 7:8 a; chmod 4751 a; rm /layer; touch /data/v 0",
    );
    const look = "stat -c '%n %u:%g %a %h %F %Y' a hard soft pipe; stat -c %a / /tmp; ls /data; [ ! -e /layer ]";
    const files = inside(runtime, look);
    for (let round = 1; round <= 4; round++) {
      inside(runtime, `mv ${round - 1} ${round}`);
      await provider.checkpoints.save(runtime.record, `r${round}`);
      const old = runtime;
      ({ runtime } = await provider.checkpoints.start(old.record, `r${round}`, RESTORE));
      await old.destroy();
    }
    expect([inside(runtime, look), inside(runtime, "ls [0-9]")]).toEqual([files, "4\n"]);
    expect(configurationOf(runtime.record.container)).toEqual(configuration);
    await provider.checkpoints.sweep(dockerHost, (id) => id === "r1");
    expect(inside((await provider.checkpoints.start(runtime.record, "r1", FORK)).runtime, "ls [0-9]")).toBe("1\n");
    const hashes = checkpointsOf(owner.id).map(hashOf);
    expect(hashes).toHaveLength(5);
    await provider.sweep(dockerHost, () => false);
    await provider.checkpoints.sweep(dockerHost, () => false);
    expect(allImages().filter((hash) => hashes.includes(hash))).toEqual([]);
  });
});
