import { randomBytes, randomUUID } from "node:crypto";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { describe, expect, onTestFinished, test } from "vitest";
import { LocalRuntime } from "../../../src/runtime/local/local-runtime.ts";
import type { Runtime } from "../../../src/runtime/runtime.ts";
import { SshHost } from "../../../src/runtime/ssh/host.ts";
import { available } from "../../services/needs.ts";
import { eventually } from "../../support/eventually.ts";
import { sharedSshd } from "./fixture.ts";

async function open(config: string) {
  const host = new LocalRuntime({ cwd: "/", env: { PATH: process.env.PATH }, scratch: "/nonexistent", probe: true });
  const target = { destination: "box", command: ["ssh", "-F", config], host };
  const runtime = await SshHost.open(target, new AbortController().signal);
  onTestFinished(() => runtime.destroy());
  return runtime;
}

/** Runs a script on a terminal. `ended` gives the exit code, or the reason for a loss. */
async function onTerminal(runtime: Runtime, script: string) {
  const { open } = await runtime.terminal({
    argv: ["/bin/sh", "-c", script],
    size: { rows: 24, cols: 80 },
    scratch: runtime.scratchDirectory(randomUUID()),
    announcement: ["<", ">"],
  });
  const chunks: Buffer[] = [];
  let end: (how: unknown) => void;
  const ended = new Promise((resolve) => (end = resolve));
  const channel = open({ data: (chunk) => chunks.push(Buffer.from(chunk)), reading() {}, exit: end, lost: end });
  const output = (): string =>
    Buffer.concat(chunks)
      .toString("latin1")
      .replace(/<\d+;\S+?>/, "");
  return { channel, ended, output };
}

describe.runIf(available("sshd"))("a channel through ssh", () => {
  const box = sharedSshd();

  test("takes input from its first moment, and adds nothing to the output", async () => {
    const { channel, ended, output } = await onTerminal(await open(box.config), 'read -r line; echo "[$line]"');
    channel.write(Buffer.from("~.\x16\x03\r"));
    expect([await ended, output()]).toEqual([0, "~.^\b^C\r\n[~.\x03]\r\n"]);
  });

  test("carries every byte both ways, up to the last", async () => {
    const content = randomBytes(3_000_000);
    const script = `stty raw -echo -iexten; printf ready; head -c ${content.length}`;
    const { channel, ended, output } = await onTerminal(await open(box.config), script);
    await eventually(() => expect(output()).toBe("ready"));
    channel.write(content);
    expect([await ended, output() === `ready${content.toString("latin1")}`]).toEqual([0, true]);
  });

  test("does not hold up the others while nobody reads it", async () => {
    const runtime = await open(box.config);
    const { channel } = await onTerminal(runtime, "head -c 1000000 /dev/zero; touch /tmp/written; cat");
    channel.pause();
    const { status } = await runtime.system.run("until rm /tmp/written; do sleep 0.02; done");
    expect(status).toBe(0);
    channel.kill("SIGKILL");
  });

  test("on pipes tells an exit with 255 from a dropped link, after which nothing logs in again", async () => {
    const link = await box.link();
    const runtime = await open(link.config);
    const failing = await runtime.spawn({ argv: ["/bin/sh", "-c", "exit 255"] });
    expect(await failing.exited).toBe(255);
    const child = await runtime.spawn({ argv: ["cat"] });
    await once(child.stdin.write("up") && child.stdout, "data");
    link.drop();
    expect([await text(child.stderr), await child.closed]).toEqual(["", null]);
    await expect(runtime.spawn({ argv: ["true"] })).rejects.toMatchObject({ code: "session_lost" });
  });
});
