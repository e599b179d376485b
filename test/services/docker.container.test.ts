import { existsSync } from "node:fs";
import { dirname } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { docker, IMAGES, startEngine } from "./docker.ts";
import { runClient } from "./engine.ts";
import { available } from "./needs.ts";

describe.runIf(available("docker"))("the test images", () => {
  const run = (image, script, ...flags) =>
    docker("run", "--rm", "--init", "--network=none", ...flags, image, "sh", "-ec", script);

  it("tools has its programs and a guest", () => {
    const script = "for name in vim fish dash busybox ps less whiptail; do command -v $name; done | wc -l; id -u";
    expect(run(IMAGES.tools, `${script}; tput -T tmux-256color colors`, "--user=guest")).toBe("7\n1000\n256\n");
  });

  it("busybox has one program under many names", () => {
    expect(run(IMAGES.busybox, "find /bin -type f; test ! -e /lib; touch /tmp/file; whoami")).toBe(
      "/bin/busybox\nroot\n",
    );
  });
});

describe.runIf(available("dockerd"))("startEngine", () => {
  it("gives an empty engine and leaves nothing behind", async () => {
    const engine = await startEngine();
    onTestFinished(engine.stop);
    expect(runClient(engine.host, ["images", "--quiet"])).toBe("");
    await engine.stop();
    expect(existsSync(dirname(new URL(engine.host).pathname))).toBe(false);
  });
});
