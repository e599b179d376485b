import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { IMAGES } from "../../services/docker.ts";
import { type Engine, runClient } from "../../services/engine.ts";
import { available } from "../../services/needs.ts";
import { startPodman } from "../../services/podman.ts";
import { eventually } from "../../support/eventually.ts";
import { lower } from "../../support/limits.ts";
import { newUser } from "../../support/tagent.ts";
import { checkpointsOf, configurationOf, imageOfLayers, inside, newProvider } from "./provider.ts";

describe.runIf(available("docker", "dockerd", "podman"))("on Podman", () => {
  let podman: Engine;
  beforeAll(async () => {
    podman = await startPodman(IMAGES.busybox);
  });
  afterAll(() => podman.stop());
  const containers = () => runClient(podman.host, ["ps", "--all", "--quiet", "--no-trunc"]);

  test("a session works, and its container is killed without a grace period", async () => {
    const user = newUser({ env: { DOCKER_HOST: podman.host } });
    const id = await user.start("--image", IMAGES.busybox, "--network", "none");
    expect(await user.json("run", id, "echo hello; read name")).toMatchObject({ state: "input", output: "hello\n" });
    const [{ container, image }] = await user.json("list");
    // Podman calls it localhost/…:latest, and the warm pool goes by this name.
    expect(image).toBe(IMAGES.busybox);
    expect(runClient(podman.host, ["inspect", "--format={{.Config.StopSignal}}", container])).toMatch(/^(9|SIGKILL)\n/);
    await user.pty("stop", id);
    await eventually(() => expect(containers()).toBe(""));
  });

  test("a checkpoint keeps the files, the settings and an image's volume, and leaves nothing", async () => {
    const client = (...args: string[]) => runClient(podman.host, args);
    const image = await imageOfLayers(1, podman.host);
    const { provider, create, home, owner } = await newProvider(podman.host);
    const images = client("images", "--all", "--quiet");
    const mounts = [{ source: home, target: "/home", read_only: true }];
    const first = await create({ image, mounts, env: { A: "b\n$c" }, user: "12:34", workDirectory: "/app", cpus: 0.5 });
    const configuration = configurationOf(first.record.container, podman.host);
    inside(first, "echo saved >file");
    expect(await provider.checkpoints.save(first.record, "one")).toMatchObject({ mounts: ["/data", "/home"] });
    inside(first, "rm file");
    const { runtime } = await provider.checkpoints.start(first.record, "one", { key: "test", isReplacement: true });
    const volumes = client("volume", "ls", "--quiet");
    await first.destroy();
    expect(configurationOf(runtime.record.container, podman.host)).toEqual(configuration);
    await provider.checkpoints.sweep(podman.host, () => false);
    expect(await provider.stop(runtime.record)).toMatchObject({ isUntouched: false });
    expect(inside(await provider.attach(runtime.record), "cat file")).toBe("saved\n");
    expect([client("volume", "ls", "--quiet"), checkpointsOf(owner.id, podman.host).length]).toEqual([volumes, 1]);
    await provider.sweep(podman.host, () => false);
    await provider.checkpoints.sweep(podman.host, () => false);
    expect([client("volume", "ls", "--quiet"), client("images", "--all", "--quiet")]).toEqual(["", images]);
    lower({ measureBoxMs: 60_000 });
    expect(await provider.stop((await create()).record)).toMatchObject({ isUntouched: true });
  });

  test("an OCI runtime that the engine would ignore is refused", async () => {
    const user = newUser({ env: { DOCKER_HOST: podman.host } });
    const refused = await user.pty("start", "--image", IMAGES.busybox, "--network", "none", "--oci-runtime", "runsc");
    expect([refused.status, refused.stderr, containers()]).toEqual([1, expect.stringMatching(/ignores .*runsc/), ""]);
  });
});
