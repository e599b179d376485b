import { describe, expect, onTestFinished, test } from "vitest";
import { docker, IMAGES } from "../services/docker.ts";
import { available } from "../services/needs.ts";
import { eventually } from "../support/eventually.ts";
import { shellWith, verbsOf } from "../support/steps.ts";
import { newUser } from "../support/tagent.ts";

describe.runIf(available("docker"))("entering a shell", () => {
  test("through docker exec, in an image with nothing but BusyBox", async () => {
    const container = docker(
      "run",
      "--detach",
      "--network=none",
      "--hostname=tiny",
      IMAGES.busybox,
      "sleep",
      "999",
    ).trim();
    onTestFinished(() => void docker("rm", "--force", container));
    const { run, send } = await shellWith("bash", "");
    expect(await run("--enter", `docker exec -it ${container} sh`)).toMatchObject({ shell: { host: "tiny" } });
    expect(await run("read a; echo got $a; false")).toMatchObject({ state: "input", evidence: "quiet" });
    expect(await send("fig")).toMatchObject({ exit_code: 1, output: "got fig\n" });
    expect(await run("exit 4")).toMatchObject({ exit_code: 4, shell_ended: true });
    expect(docker("diff", container)).toBe("");
  });

  test("inside the session's container, where the kernel can be asked; a restart ends it", async () => {
    const user = newUser({ env: { TAGENT_SURVIVE: "off" } });
    const { run, send } = verbsOf(user, await user.start("--image", IMAGES.tools));
    expect(await run("--enter", "fish")).toMatchObject({ shell: { depth: 1, via: "fish" } });
    expect(await run("head -n 1")).toMatchObject({ state: "input", evidence: "kernel" });
    await send("fig");

    const { pid } = user.server;
    process.kill(pid, "SIGKILL");
    await eventually(() => expect(() => process.kill(pid, 0)).toThrow());
    await eventually(async () => expect(await user.json("list")).toMatchObject([{ recovery: "fresh_shell" }]));
    expect(await run("true")).toMatchObject({ code: "shell_ended" });
    expect(await run("true")).toMatchObject({ exit_code: 0, fresh_shell: true });
  });
});
