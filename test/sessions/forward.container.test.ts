import { buffer } from "node:stream/consumers";
import { describe, expect, test } from "vitest";
import { IMAGES } from "../services/docker.ts";
import { available } from "../services/needs.ts";
import { crash } from "../support/crash.ts";
import { eventually } from "../support/eventually.ts";
import { dial, failure, greeting, servePort } from "../support/port-server.ts";
import { verbsOf } from "../support/steps.ts";
import { sharedUser } from "../support/tagent.ts";

describe.runIf(available("docker"))("a forward to a container", () => {
  const user = sharedUser();
  const start = async (...flags: string[]) => verbsOf(user, await user.start(...flags, "--network", "none"));

  const HIDE = "mv /bin/bash /bin/busybox /root";

  test.each([
    ["BusyBox alone", IMAGES.busybox, ":"],
    ["some nc", IMAGES.tools, `${HIDE}; ln -s /root/busybox /bin/nc`],
  ])("works with %s, and lets go of a caller that has gone", async (_tools, image, prepare) => {
    const { id, run } = await start("--image", image, "--shell", "sh");
    await run(`cd /tmp; head -c 3000000 /dev/zero >page; busybox httpd -p 127.0.0.1:80; ${prepare}`);
    const { address } = await user.json("forward", id, "80");
    const [whole, idle] = [dial(address), dial(address)];
    whole.write("GET /page HTTP/1.0\r\n\r\n");
    expect(String(await buffer(whole)).split("\r\n\r\n")[1].length).toBe(3_000_000);
    await new Promise((resolve) => idle.on("error", resolve).on("close", resolve).end().resume());
    await eventually(async () => expect((await run("ps -A -o comm | grep -E 'tee|sleep|cat|nc'")).output).toBe(""));
  });

  test.each(["--close", "a crash"])(
    "resets the server when %s cuts an upload, and leaves no process",
    async (cause) => {
      const { id, run, wait } = await start("--image", IMAGES.tools);
      const port = await servePort(run);
      const upload = dial((await user.json("forward", id, port)).address);
      upload.write("quit");
      expect(await failure(upload)).toBe("a clean end");
      await (cause === "a crash" ? crash(user) : user.json("forward", id, port, "--close"));
      expect((await wait("--until", "got .*\\n")).output).toContain("got 0. reset.");
      const other = verbsOf(user, await user.start("--join", id));
      await eventually(async () =>
        expect((await other.run("ps -eo comm= | grep -xE 'perl|tee|wc|sleep'")).output).toBe(""),
      );
    },
  );

  test("names what the image lacks", async () => {
    const { id, run } = await start("--image", IMAGES.tools, "--shell", "sh");
    await run(HIDE);
    await expect(user.json("forward", id, "80")).rejects.toThrow("Add bash or BusyBox");
  });

  test("works as any user, and resets a connection that is cut inside", async () => {
    const { id, run } = await start("--image", IMAGES.tools, "--user", "guest");
    const open = dial((await user.json("forward", id, await servePort(run))).address);
    expect(await greeting(open)).toBe("hello 1.");
    const cut = failure(open);
    await user.json("run", await user.start("--join", id), "kill -- -$(ps -o pgid= -C tee | tr -d ' ')");
    expect(await cut).toBe("ECONNRESET");
  });
});
