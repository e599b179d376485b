import { describe, expect, test } from "vitest";
import { IMAGES } from "../services/docker.ts";
import { available } from "../services/needs.ts";
import { replyOf } from "../support/limits.ts";
import { containersOf, end } from "../support/server.ts";
import { newUser } from "../support/tagent.ts";

describe.runIf(available("docker"))("on a server with containers", () => {
  test("sessions keep to max_containers, also when they start at once or are restored", async () => {
    const user = newUser({ env: { TAGENT_MAX_CONTAINERS: "1", TAGENT_IMAGE: IMAGES.busybox } });
    const server = await user.serve();
    const start = (json = {}) => replyOf(user.fetch("/v1/pty/start", { json: { runtime: "docker", ...json } }));
    const replies = await Promise.all([start(), start()]);
    expect(replies.map(({ status }) => status).sort()).toEqual([200, 429]);
    const { id } = replies.find(({ ok }) => ok);
    await end(server, "SIGTERM");
    await user.serve();
    expect(await start()).toMatchObject({ code: "limit_reached", hint: expect.stringContaining("max_containers") });
    await user.pty("stop", await user.start("--join", id));
    await user.pty("stop", id);
    expect(await start()).toMatchObject({ ok: true });
    expect(containersOf(user)).toHaveLength(1);
  });

  test("a user's terminals and commands count together, and leave room for other users", async () => {
    const user = newUser({ env: { TAGENT_MAX_SESSIONS_PER_USER: "2" } });
    await user.serve(["--runtime", "docker", "--image", IMAGES.busybox]);
    const post = (name, path, json = {}) => user.fetch(path, { json, headers: { "x-user-id": name } });
    const sleep = (name) => post(name, "/execute", { command: "sleep 600" });
    const { id } = await (await post("ann", "/api/terminals")).json();
    expect((await sleep("ann")).status).toBe(200);
    for (const refused of [await sleep("ann"), await post("ann", "/api/terminals")]) {
      expect([refused.status, await refused.text()]).toEqual([
        429,
        expect.stringContaining("2 terminals and commands"),
      ]);
    }
    expect((await sleep("bob")).status).toBe(200);
    await user.fetch(`/api/terminals/${id}`, { method: "DELETE", headers: { "x-user-id": "ann" } });
    expect((await sleep("ann")).status).toBe(200);
  });
});
