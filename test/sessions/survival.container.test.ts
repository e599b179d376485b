import { describe, expect, test } from "vitest";
import { IMAGES } from "../services/docker.ts";
import { available } from "../services/needs.ts";
import { crash, processesOf } from "../support/crash.ts";
import { deleteInUse } from "../support/delete-in-use.ts";
import { eventually } from "../support/eventually.ts";
import { containersOf } from "../support/server.ts";
import { verbsOf } from "../support/steps.ts";
import { newUser } from "../support/tagent.ts";

describe.runIf(available("docker"))("container sessions", () => {
  test("keep their processes and forwards through a crash and a restart, and go with stop", async () => {
    const user = newUser();
    const one = verbsOf(user, (await user.json("start", "--image", IMAGES.tools, "--shell", "bash")).id);
    const other = verbsOf(user, (await user.json("start", "--join", one.id)).id);
    await one.run("mkdir /tmp/www; echo hello >/tmp/www/index.html; busybox httpd -p 8000 -h /tmp/www; kept=yes");
    const { address } = await user.json("forward", one.id, "8000");
    expect(await other.run("head -n 1")).toMatchObject({ state: "input" });

    await crash(user);
    await user.pty("server", "restart");
    expect(await other.wait()).toMatchObject({ state: "input", evidence: "kernel" });
    expect(await other.send("fig")).toMatchObject({ exit_code: 0, output: "fig\n" });
    expect(await one.run("echo $kept")).toMatchObject({ output: "yes\n" });
    expect(await (await fetch(`http://${address}/`)).text()).toBe("hello\n");

    await user.pty("stop", one.id);
    expect(containersOf(user)).toHaveLength(1);
    await user.pty("stop", other.id);
    expect(containersOf(user)).toEqual([]);
    await user.pty("server", "stop");
    await eventually(() => expect(processesOf(user)).toEqual([]));
  });

  test("keep their processes through a restart after the state directory was deleted", async () => {
    const user = newUser();
    const box = verbsOf(user, (await user.json("start", "--image", IMAGES.tools, "--shell", "bash")).id);
    await box.run("kept=yes");
    await deleteInUse(user.state);
    await eventually(() => user.server);
    await user.pty("server", "restart");
    expect(await box.run("echo $kept")).toMatchObject({ output: "yes\n" });
    await user.pty("stop", box.id);
    expect(containersOf(user)).toEqual([]);
  });
});
