import { existsSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { Bounds } from "../../src/runtime/bounds.ts";
import type { ForeignRecord } from "../../src/runtime/kinds.ts";
import type { Settings } from "../../src/settings/settings.ts";
import { end, execute, newSession } from "../support/server.ts";
import { newUser, sharedUser, type User } from "../support/tagent.ts";

const post = async (user: User, name: string, json: object) => (await user.fetch(`/v1/${name}`, { json })).json();

// These users have no engine, so a request that is within bounds ends in `engine_unavailable`.
describe("a server whose runtime is docker", () => {
  const user = sharedUser();
  let left: string;
  beforeAll(async () => {
    const earlier = await user.serve();
    left = (await user.json("start")).id;
    await user.json("run", left, "echo private");
    await end(earlier, "SIGTERM");
    await user.serve([], { env: { TAGENT_RUNTIME: "docker", TAGENT_OCI_RUNTIME: "runsc" } });
  });

  test.each([
    ["pty/start", { runtime: "local" }],
    ["pty/start", { runtime: "kubernetes" }],
    ["pty/start", { ssh: "box.invalid" }],
    ["pty/start", { mounts: [{ source: user.home, target: "/host", read_only: true }] }],
    ["pty/start", { mounts: [{ source: "volume", target: "/data" }] }],
    ["pty/start", { network: "host" }],
    ["pty/start", { network: "container:other" }],
    ["pty/start", { network: "compose_default" }],
    ["pty/start", { oci_runtime: "runc" }],
    ["pty/start", { caller_env: { DOCKER_HOST: `unix://${user.home}/other.sock` } }],
    ["pty/start", { caller_env: { DOCKER_CONTEXT: "other" } }],
    ["image/build", { network: "host" }],
    ["image/build", { tag: "terminal_agent" }],
    ["image/build", { args: { BASE_IMAGE: "other" } }],
    ["image/build", { caller_env: { DOCKER_HOST: `unix://${user.home}/other.sock` } }],
  ])("refuses %s %j", async (name, request) => {
    expect(await post(user, name, request)).toMatchObject({ code: "forbidden" });
  });

  test("takes what stays inside, and never runs the caller's docker client", async () => {
    user.writeFile("bin/docker", `#!/bin/sh\n: >${user.home}/ran\n`, 0o755);
    const caller_env = { PATH: join(user.home, "bin"), DOCKER_HOST: user.env.DOCKER_HOST };
    const inside = { network: "none", oci_runtime: "runsc", memory: 64 << 20, image: "any", caller_env };
    expect(await post(user, "pty/start", inside)).toMatchObject({ code: "engine_unavailable" });
    expect(await post(user, "image/build", { caller_env })).toMatchObject({ code: "engine_unavailable" });
    expect(existsSync(join(user.home, "ran"))).toBe(false);
  });

  test("holds for the command line too", async () => {
    const { status, stderr } = await user.tagent(["pty", "start"], { env: { TAGENT_RUNTIME: "local" } });
    expect([status, stderr]).toEqual([1, expect.stringContaining("runtime local is refused")]);
  });

  test("keeps an earlier server's session on the host from being read or joined", async () => {
    for (const path of [`/v1/pty/events?id=${left}`, `/v1/pty/record?id=${left}`, `/terminal/stdout/${left}`]) {
      expect((await user.fetch(path)).status, path).toBe(403);
    }
    expect(await post(user, "pty/output", { id: left })).toMatchObject({ code: "forbidden" });
    expect(await post(user, "pty/start", { join: left })).toMatchObject({ code: "session_lost" });
    expect(await post(user, "pty/stop", { id: left })).toMatchObject({ ok: true });
  });
});

test("a sidecar's runtime is only a default", async () => {
  const user = newUser({ env: { TAGENT_RUNTIME: "docker" } });
  await user.pty("list");
  await user.pty("start");
  expect(await post(user, "pty/start", { runtime: "local" })).toMatchObject({ ok: true });
});

test("with no key, a container that could not be had decides nothing, and a terminal on the host does", async () => {
  const user = newUser();
  await user.serve(["--no-auth"]);
  const session = await newSession(user);
  expect(await execute(user, session, "true")).toMatchObject({ status: 400 });
  expect(await post(user, "pty/start", {})).toMatchObject({ ok: true });
  expect(await execute(user, session, "true")).toMatchObject({ status: 403 });
  expect(await post(user, "image/build", {})).toMatchObject({ code: "forbidden" });
});

test("a server that gives each user an account neither enters someone else's container nor shows its sessions", async () => {
  const bounds = new Bounds({ settings: {} as Settings, env: {}, hasKey: true, hasAccounts: true });
  await expect(bounds.admit("foreign", { container: "web" }, async () => {})).rejects.toThrow("--container is refused");
  expect(() => bounds.requireReadable({ kind: "foreign", foreign: {} as ForeignRecord })).toThrow("is refused");
});
