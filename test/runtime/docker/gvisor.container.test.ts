import { execFileSync, spawnSync } from "node:child_process";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { dockerHost, IMAGES } from "../../services/docker.ts";
import { type Engine, startEngine } from "../../services/engine.ts";
import { available } from "../../services/needs.ts";
import { processesLike } from "../../support/server.ts";
import { newUser } from "../../support/tagent.ts";

/** gVisor needs ptrace and namespaces, which not every machine grants. */
const works = () => spawnSync("runsc", ["--network=none", "--ignore-cgroups", "do", "true"]).status === 0;
const runsc = (...flags: string[]) => ({
  path: "runsc",
  runtimeArgs: ["--network=none", "--ignore-cgroups", ...flags],
});

describe.runIf(available("docker", "dockerd", "runsc") && works())("a box under gVisor", () => {
  let engine: Engine;
  beforeAll(async () => {
    engine = await startEngine({ runtimes: { plain: runsc(), overlaid: runsc("--overlay") } });
    execFileSync("sh", [
      "-c",
      'docker -H "$0" save "$2" | docker -H "$1" load',
      dockerHost,
      engine.host,
      IMAGES.busybox,
    ]);
  });
  afterAll(() => engine?.stop());

  test.each([
    { runtime: "plain", state: "stopped", checkpoint: 0 },
    { runtime: "overlaid", state: "running", checkpoint: 1 },
  ])("that is $runtime keeps its files through a stop", async ({ runtime, state, checkpoint }) => {
    const user = newUser({ env: { DOCKER_HOST: engine.host } });
    await user.box("create", "work", "--image", IMAGES.busybox, "--oci-runtime", runtime, "--network", "none");
    const { id } = await user.json("start", "--box", "work");
    await user.pty("run", id, "echo kept >/file; (env -i setsid sleep 600 &)");
    expect((await user.box("checkpoint", "work")).status).toBe(checkpoint);
    await user.pty("server", "stop");
    expect(await user.boxes()).toMatchObject([{ state }]);
    const again = await user.start("--box", "work");
    expect((await user.json("run", again, `cat /file; ${processesLike("sleep 600")}`)).output).toBe("kept\n");
  });
});
