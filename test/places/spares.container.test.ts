import { randomUUID } from "node:crypto";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { docker, dockerHost, IMAGES } from "../services/docker.ts";
import { available } from "../services/needs.ts";
import { containersOf, end, execute, newSession, readySpare } from "../support/server.ts";
import { newUser, type User } from "../support/tagent.ts";

const warmUser = (env = {}) => newUser({ env: { TAGENT_IMAGE: IMAGES.busybox, TAGENT_WARM_POOL: "1", ...env } });

async function start(user: User, flags: string[] = [], env = {}) {
  const id = (await user.tagent(["pty", "start", "--docker", ...flags], { env })).stdout.trim();
  const { container } = (await user.json("list")).find((session) => session.id === id);
  return { id, container };
}

describe.runIf(available("docker"))("a spare container", () => {
  test("is used once, by a request with no settings of its own, and goes with the server", async () => {
    const user = warmUser();
    const server = await user.serve();
    const spare = await readySpare(user, 1);
    const socket = join(user.home, "engine.sock");
    symlinkSync(dockerHost.replace("unix://", ""), socket);
    const others = [{ flags: ["-e", "A=1"] }, { flags: ["--memory", "64m"] }, { flags: ["--image", IMAGES.base] }];
    if (dockerHost.startsWith("unix://")) others.push({ env: { DOCKER_HOST: `unix://${socket}` } });
    for (const { flags, env } of others) {
      const { id, container } = await start(user, flags, env);
      expect(container).not.toBe(spare);
      await user.pty("stop", id);
    }

    const { id, container } = await start(user, ["--rows", "30"]);
    expect(container).toBe(spare);
    expect((await user.json("run", id, "stty size")).output).toBe("30 120\n");
    expect((await user.json("run", id, "echo kept | tee /tmp/file")).output).toBe("kept\n");
    await readySpare(user, 2);
    await end(server, "SIGTERM");
    expect(containersOf(user)).toEqual([spare]);

    expect((await user.json("run", id, "cat /tmp/file")).output).toBe("kept\n");
    const next = await readySpare(user, 3);
    await user.pty("stop", id);
    expect(containersOf(user)).toEqual([next]);
    await user.pty("server", "stop");
    expect(containersOf(user)).toEqual([]);
  });

  test("is replaced if its image was rebuilt, or it has stopped", async () => {
    const image = `tagent-test-spare:${randomUUID()}`;
    docker("tag", IMAGES.busybox, image);
    onTestFinished(() => void docker("rmi", image));
    const user = warmUser({ TAGENT_IMAGE: image });
    // A sidecar that starts by itself does not take its caller's image as its default.
    await user.pty("list");
    await readySpare(user, 1);
    docker("tag", IMAGES.base, image);
    const first = await start(user);
    expect((await user.json("run", first.id, "test -e /etc/debian_version")).exit_code).toBe(0);

    const stopped = await readySpare(user, 2);
    docker("kill", stopped);
    const second = await start(user);
    const next = await readySpare(user, 3);
    expect(containersOf(user).sort()).toEqual([first.container, second.container, next].sort());
  });

  test("counts toward the limits, gives way to a request, and is swept after a crash", async () => {
    const user = warmUser({ TAGENT_WARM_POOL: "5", TAGENT_MAX_CONTAINERS: "1" });
    const crashed = await user.serve();
    await readySpare(user, 1);
    await end(crashed, "SIGKILL");
    await user.serve();
    expect([await readySpare(user, 2)]).toEqual(containersOf(user));

    const { id, container } = await start(user, ["-e", "A=1"]);
    expect(containersOf(user)).toEqual([container]);
    await user.pty("stop", id);
    const spare = await readySpare(user, 3);
    expect((await execute(user, await newSession(user), "hostname")).text).toBe(`${spare.slice(0, 12)}\n`);
  });
});
