import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { IMAGES } from "../../services/docker.ts";
import { type Engine, runClient } from "../../services/engine.ts";
import { available } from "../../services/needs.ts";
import { startPodman } from "../../services/podman.ts";
import { eventually } from "../../support/eventually.ts";
import { newUser } from "../../support/tagent.ts";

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

  test("an OCI runtime that the engine would ignore is refused", async () => {
    const user = newUser({ env: { DOCKER_HOST: podman.host } });
    const refused = await user.pty("start", "--image", IMAGES.busybox, "--network", "none", "--oci-runtime", "runsc");
    expect([refused.status, refused.stderr, containers()]).toEqual([1, expect.stringMatching(/ignores .*runsc/), ""]);
  });
});
