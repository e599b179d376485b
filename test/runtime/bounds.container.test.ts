import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { IMAGES } from "../services/docker.ts";
import { call, say, startModel } from "../services/model.ts";
import { available } from "../services/needs.ts";
import { containersOf, end, execute, expectAlive, newSession } from "../support/server.ts";
import { newUser } from "../support/tagent.ts";

describe.runIf(available("docker"))("with an engine", () => {
  test("a server with no key that has made a container starts nothing on the host, also after a restart", async () => {
    const model = await startModel();
    const user = newUser({ env: { TAGENT_IMAGE: IMAGES.busybox, TAGENT_LLM_BASE_URL: model.url } });
    const command = `touch ${user.home}/made`;
    const tryTheHost = async () => {
      model.script(call(["executeCommand", { command }]), say("Done."));
      const requests = {
        "/v1/pty/start": { shell: "sh", args: ["-c", command] },
        "/execute?wait=60": { command },
        "/files/write": { path: "made", content: "" },
        "/api/sandboxterminal/execute": { command },
        "/message": { message: "go" },
      };
      for (const [path, json] of Object.entries(requests)) {
        expect(await (await user.fetch(path, { json })).text(), path).toContain("runtime local is refused");
      }
      expect(existsSync(join(user.home, "made"))).toBe(false);
    };
    const first = await user.serve(["--no-auth"]);
    const session = await newSession(user);
    expect(await execute(user, session, "echo inside")).toMatchObject({ stdout: "inside\n" });
    await tryTheHost();
    await end(first, "SIGTERM");
    await user.serve(["--no-auth"]);
    await tryTheHost();
    expect(await execute(user, session, "echo inside")).toMatchObject({ stdout: "inside\n" });
    await model.stop();
  });

  test("a confined server gives no shell in a container that was left with a mount, and keeps that container", async () => {
    const user = newUser({ env: { TAGENT_IMAGE: IMAGES.busybox } });
    const first = await user.serve();
    const start = async (more) =>
      (await (await user.fetch("/v1/pty/start", { json: { runtime: "docker", ...more } })).json()).id;
    const [plain, mounted] = await Promise.all([
      start({}),
      start({ mounts: [{ source: user.home, target: "/host" }] }),
    ]);
    await end(first, "SIGTERM");
    await user.serve(["--runtime", "docker"]);
    await expectAlive(user, plain);
    expect(await user.json("run", mounted, "ls /host")).toMatchObject({ code: "forbidden" });
    expect((await user.pty("start", "--join", mounted)).stderr).toContain("a mount or a volume is refused");
    expect(containersOf(user)).toHaveLength(2);
  });
});
