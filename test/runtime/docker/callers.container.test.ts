import { execFileSync } from "node:child_process";
import { readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { dockerHost, IMAGES } from "../../services/docker.ts";
import { available } from "../../services/needs.ts";
import { readySpare } from "../../support/server.ts";
import { newUser, type User } from "../../support/tagent.ts";

/** Another address of the tests' engine, which stands in for another engine. */
function engineNamed(user: User, name: string) {
  symlinkSync(dockerHost.slice("unix://".length), join(user.home, name));
  return `unix://${join(user.home, name)}`;
}

/** The engine and the container of a session that a caller with these variables starts. */
async function start(user: User, env = {}) {
  const { stdout, stderr } = await user.tagent(["pty", "start", "--docker"], { env });
  expect(stderr).toBe("");
  return JSON.parse(readFileSync(join(user.state, "sessions", stdout.trim(), "session.json"), "utf8")).runtime;
}

describe.runIf(available("docker") && dockerHost.startsWith("unix://"))("the engine of a container", () => {
  test("is the caller's own, whatever the caller who started the sidecar had", async () => {
    const user = newUser({ env: { TAGENT_IMAGE: IMAGES.busybox, DOCKER_HOST: undefined } });
    const engine = engineNamed(user, "mine.sock");
    const env = { ...user.env, DOCKER_CONFIG: "config" };
    const docker = (...args: string[]) => execFileSync("docker", args, { cwd: user.home, env, stdio: "pipe" });
    docker("context", "create", "mine", `--docker=host=${engine}`);
    docker("context", "use", "mine");

    const first = { DOCKER_HOST: "tcp://127.0.0.1:1", DOCKER_TLS_VERIFY: "1", DOCKER_CERT_PATH: "no-certificates" };
    expect(await user.tagent(["pty", "start"], { env: first })).toMatchObject({ status: 0 });
    expect(await start(user, { DOCKER_CONFIG: "config" })).toMatchObject({ engine });
  });

  test("is reached as the caller would, so a spare that was made otherwise is not handed out", async () => {
    const user = newUser({ env: { TAGENT_IMAGE: IMAGES.busybox, TAGENT_WARM_POOL: "1" } });
    await user.start();
    const spare = await readySpare(user, 1);
    for (const env of [{ DOCKER_HOST: engineNamed(user, "other.sock") }, { DOCKER_CONFIG: "other" }]) {
      expect((await start(user, env)).container).not.toBe(spare);
    }
    expect((await start(user)).container).toBe(spare);
  });

  test("is the operator's on a server that an operator started, unless the caller names another", async () => {
    const user = newUser({ env: { TAGENT_IMAGE: IMAGES.busybox } });
    await user.serve();
    const other = engineNamed(user, "other.sock");
    expect(await start(user, { DOCKER_HOST: undefined })).toMatchObject({ engine: dockerHost });
    expect(await start(user, { DOCKER_HOST: other })).toMatchObject({ engine: other });
  });
});
