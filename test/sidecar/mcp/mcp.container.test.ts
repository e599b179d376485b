import { describe, expect, it, onTestFinished } from "vitest";
import { IMAGES } from "../../services/docker.ts";
import { available } from "../../services/needs.ts";
import { newUser } from "../../support/tagent.ts";
import { connect, TRANSPORTS } from "./fixture.ts";

describe.runIf(available("docker"))("when the operator chose containers", () => {
  it.each([
    ["the server's flags", "http", ["--runtime", "docker", "--image", IMAGES.busybox], []],
    ["the server's flags", "stdio", ["--runtime", "docker", "--image", IMAGES.busybox], []],
    ["its own flags", "stdio", [], ["--image", IMAGES.busybox]],
  ])("by %s, no tool reaches the host over %s", async (_by, kind, serverFlags, flags) => {
    const user = newUser();
    await user.serve(serverFlags);
    const host = await (await user.fetch("/v1/pty/start", { json: { runtime: "local", name: "host" } })).json();
    const { client, call, close } = await connect(TRANSPORTS[kind](user, { flags }));
    onTestFinished(close);

    const own = await call("terminal_run", { command: `test -e ${user.home}` });
    expect(own.exit_code).toBe(1);
    expect((await call("terminal_list")).sessions.map(({ id }) => id)).toEqual([own.id]);
    const others = { command: "true", text: "true", keys: ["Enter"] };
    for (const { name, inputSchema } of (await client.listTools()).tools) {
      if (!inputSchema.properties?.id) continue;
      const args = Object.fromEntries((inputSchema.required ?? []).map((field) => [field, others[field]]));
      for (const id of [host.id, "host"]) expect((await call(name, { ...args, id })).code).toBe("session_not_found");
    }
    expect((await call("terminal_wait", { ids: [own.id, "host"] })).code).toBe("session_not_found");
    for (const args of [{ runtime: "local" }, { mounts: [{ source: user.home, target: "/h" }] }, { network: "host" }]) {
      expect((await call("terminal_start", args)).code).toBe("invalid_argument");
    }
  });
});
