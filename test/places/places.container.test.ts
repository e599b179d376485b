import { readdirSync, readFileSync, renameSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { share } from "../../src/places/place.ts";
import { Places } from "../../src/places/places.ts";
import type { Reporter } from "../../src/protocol/reporter.ts";
import { loadSettings } from "../../src/settings/settings.ts";
import { docker, dockerHost, IMAGES } from "../services/docker.ts";
import { available } from "../services/needs.ts";
import { eventually } from "../support/eventually.ts";
import { containersOf } from "../support/server.ts";
import { newUser, type User } from "../support/tagent.ts";

const confinedUser = (env = {}) => newUser({ env: { TAGENT_RUNTIME: "docker", TAGENT_IMAGE: IMAGES.busybox, ...env } });
const REMOVE = { wish: "remove", reason: "asked" } as const;

/** What one run of a server has. */
async function newRun({ env, home }: User, log?: Reporter) {
  const places = new Places({ settings: await loadSettings(env, home), cwd: home, env }, log);
  onTestFinished(async () => {
    await Promise.all(places.boxes.list().map((box) => box.remove("the test is over")));
    await places.end("stop");
  });
  return places;
}

describe.runIf(available("docker"))("a container", () => {
  test("that its pool has given up goes with its last claim", async () => {
    const user = confinedUser();
    const pool = (await newRun(user)).pool("test");
    const [first, second] = await Promise.all([pool.hold("key"), pool.hold("key")]);
    expect([first.place.takeOrigin(), second.place.takeOrigin()]).toEqual(["created", undefined]);
    const third = share(second);
    await Promise.all([first.release(), first.release(), second.release(), pool.remove("key")]);
    expect(containersOf(user)).toEqual([third.runtime.record.container]);
    await third.release();
    expect(containersOf(user)).toEqual([]);
  });

  test("of a pool is idle only while nobody holds it", async () => {
    const user = confinedUser({ TAGENT_CONTAINER_IDLE_TIMEOUT: "1ms" });
    const pool = (await newRun(user)).pool("test");
    const [held, idle] = [await pool.hold("held"), await pool.hold("idle")];
    await Promise.all([share(held).release(), idle.release()]);
    await eventually(() => expect(containersOf(user)).toEqual([held.runtime.record.container]));
    await held.release();
    await eventually(() => expect(containersOf(user)).toEqual([]));
  });

  test("of a pool is restarted if it has stopped, but not if it is out of processes or paused", async () => {
    const pool = (await newRun(confinedUser())).pool("test", { defaults: { pids_limit: 16 } });
    const { runtime, place } = await pool.hold("key");
    place.takeOrigin();
    const { container } = runtime.record;
    const startedAt = () => docker("inspect", "-f", "{{.State.StartedAt}}", container);
    const first = startedAt();
    docker("update", "--pids-limit", "1", container);
    await expect(runtime.resolve("sh", {})).rejects.toMatchObject({ hint: expect.stringContaining("processes") });
    expect((await pool.hold("key")).place.takeOrigin()).toBeUndefined();
    docker("update", "--pids-limit", "16", container);
    docker("pause", container);
    expect((await pool.hold("key")).place.takeOrigin()).toBeUndefined();
    docker("unpause", container);
    expect(startedAt()).toBe(first);
    docker("stop", "-t", "0", container);
    expect((await pool.hold("key")).runtime.record.container).toBe(container);
    expect(place.takeOrigin()).toBe("restarted");
  });

  test("whose record is damaged is not swept, even once its name is another's", async () => {
    const user = confinedUser();
    const earlier = await newRun(user);
    const { container } = (await earlier.boxes.create("docker", {}, { name: "work" })).record;
    await earlier.end("shutdown");
    const [name] = readdirSync(join(user.state, "boxes"));
    user.writeFile(`state/boxes/${name}`, "");
    for (const _ of ["damaged", "replaced"]) {
      const next = await newRun(user);
      await next.begin();
      if (!next.boxes.find("work")) await next.boxes.create("docker", {}, { name: "work" });
      await next.end("stop");
      expect(containersOf(user)).toContain(container);
    }
  });

  test("that the first release has recorded becomes a box, and a stray is swept", async () => {
    const user = confinedUser();
    const earlier = await newRun(user);
    const create = async (key) => (await (await earlier.provider("docker")).create({ key })).record;
    const [ofSession, pooled] = await Promise.all(["a", "b", "stray"].map(create));
    const { owner, engines } = JSON.parse(readFileSync(join(user.state, "owner.json"), "utf8"));
    user.writeFile("state/owner.json", JSON.stringify({ version: 1, owner, engines, certificates: {} }));
    user.writeFile("state/containers/test/0123.json", JSON.stringify({ version: 1, key: "b", runtime: pooled }));

    const next = await newRun(user);
    const claim = next.reclaim({ runtime: ofSession });
    await next.begin();
    expect(containersOf(user).sort()).toEqual([ofSession.container, pooled.container].sort());
    expect(readdirSync(join(user.state, "containers/test"))).toEqual([]);
    await claim.release(REMOVE);
    expect(containersOf(user)).toEqual([pooled.container]);
    expect((await (await newRun(user)).pool("test").hold("b")).runtime.record).toEqual(pooled);
  });

  test("that a user has copied is left alone, and one that tagent made of the user's image is not", async () => {
    const user = confinedUser();
    const earlier = await newRun(user);
    const first = await earlier.create("docker", { pool: "test", key: "key" });
    const original = first.runtime.record.container;
    const [{ Name, Config }] = JSON.parse(docker("inspect", original));
    const image = docker("commit", original).trim().replace("sha256:", "");
    const copies = [];
    onTestFinished(() => void [docker("rm", "-f", ...copies), docker("rmi", "-f", image)]);
    const copy = (...args: string[]) => copies.push(docker("run", "-di", ...args).trim());
    copy(image);
    copy(...Object.entries(Config.Labels).map((label) => `--label=${label.join("=")}`), IMAGES.busybox, "sh");
    await first.release(REMOVE);
    // It has the same run and key as the image's labels, and no record: the server crashed before it wrote one.
    const stray = await (await earlier.provider("docker")).create({ pool: "test", key: "key", image });

    const removals = [];
    const next = await newRun(user, { info: (details) => removals.push(details), warn: () => {} });
    copy("--name", Name.slice(1), image);
    const startTimes = () => docker("inspect", "-f", "{{.State.Running}} {{.State.StartedAt}}", ...copies);
    const before = startTimes();
    await next.begin();
    await next.end("stop");
    expect([containersOf(user).sort(), startTimes()]).toEqual([copies.toSorted(), before]);
    expect(removals).toEqual([{ container: stray.record.container, reason: expect.stringContaining("no record") }]);
  });

  test("that a record names can be removed, also if it has no name label or has been renamed", async () => {
    const user = confinedUser();
    const earlier = await newRun(user);
    const { record } = (await earlier.pool("test").hold("renamed")).runtime;
    docker("rename", record.container, `renamed-${record.container}`);
    const container = docker("run", "-di", `--label=tagent.owner=${earlier.ledger.id}`, IMAGES.busybox, "sh").trim();
    earlier.boxes.adoptKey("other", { key: "unnamed", runtime: { ...record, container } });

    const next = await newRun(user);
    await next.begin();
    expect(await next.pool("other").hold("unnamed")).toMatchObject({ runtime: { record: { container } } });
    await Promise.all(next.boxes.list().map((box) => box.remove("asked")));
    expect(containersOf(user)).toEqual([]);
  });

  test.runIf(dockerHost?.startsWith("unix://"))(
    "that cannot be reached is neither forgotten nor replaced",
    async () => {
      const user = confinedUser();
      const [socket, away] = [join(user.home, "engine.sock"), join(user.home, "away.sock")];
      symlinkSync(dockerHost.slice("unix://".length), socket);
      user.env.DOCKER_HOST = `unix://${socket}`;
      const { record } = (await (await newRun(user)).pool("test").hold("key")).runtime;

      renameSync(socket, away);
      const next = await newRun(user);
      const pool = next.pool("test");
      for (const attempt of [() => next.begin(), () => pool.hold("key")]) {
        await expect(attempt()).rejects.toMatchObject({ code: "engine_unavailable" });
      }
      renameSync(away, socket);
      expect(await pool.hold("key")).toMatchObject({ runtime: { record } });
    },
  );
});
