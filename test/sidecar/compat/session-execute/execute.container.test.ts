import { describe, expect, test } from "vitest";
import { docker, IMAGES } from "../../../services/docker.ts";
import { available } from "../../../services/needs.ts";
import { eventually } from "../../../support/eventually.ts";
import { containersOf, execute, newSession } from "../../../support/server.ts";
import { newUser } from "../../../support/tagent.ts";

describe.runIf(available("docker"))("containers", () => {
  test("a session's is made once, is limited, comes back if stopped, and goes with the session", async () => {
    const user = newUser({ env: { TAGENT_MAX_CONTAINERS: "1" } });
    await user.serve(["--image", IMAGES.busybox]);
    const [first, second] = [await newSession(user), await newSession(user)];
    await Promise.all([1, 2, 3, 4, 5].map((number) => execute(user, first, `touch /tmp/${number}`)));
    expect(containersOf(user)).toHaveLength(1);
    expect((await execute(user, second, "true")).status).toBe(429);
    docker("kill", ...containersOf(user));
    expect(await execute(user, first, "echo /tmp/*")).toMatchObject({
      text: "/tmp/1 /tmp/2 /tmp/3 /tmp/4 /tmp/5\n",
      notice: expect.stringContaining("files are kept"),
    });
    expect((await user.fetch(`/terminal/session/${first}`, { method: "DELETE" })).status).toBe(200);
    expect(containersOf(user)).toEqual([]);
    expect((await execute(user, first, "true")).message).toBe("Invalid sessionId");
    expect(await execute(user, second, "ls /tmp")).toMatchObject({ text: "", exitCode: 0 });
  });

  test("an idle one stops and makes room, a busy one does not, and the next reply says so", async () => {
    const user = newUser({ env: { TAGENT_CONTAINER_IDLE_TIMEOUT: "200ms", TAGENT_MAX_CONTAINERS: "1" } });
    await user.serve(["--image", IMAGES.busybox]);
    const [id, other] = [await newSession(user), await newSession(user)];
    const [, slow] = await Promise.all([
      execute(user, id, "true"),
      execute(user, id, "sleep 0.6; echo done | tee /file"),
    ]);
    expect(slow.text).toBe("done\n");
    const stopped = [{ state: "stopped", used_by: `execute:${id}`, stopped_at: expect.any(Number) }];
    await eventually(async () => expect(await user.boxes()).toMatchObject(stopped));
    expect((await execute(user, other, "true")).exitCode).toBe(0);
    // Nothing was written in the other one.
    await eventually(async () => expect(await user.boxes()).toMatchObject(stopped));
    await user.pty("server", "stop");
    await user.serve(["--image", IMAGES.busybox]);
    expect(await execute(user, id, "cat /file")).toMatchObject({
      text: "done\n",
      notice: expect.stringContaining("its files are kept, its processes are gone"),
    });
  });
});
