import { describe, expect, it, onTestFinished } from "vitest";
import { docker, IMAGES } from "../../services/docker.ts";
import { available } from "../../services/needs.ts";
import { eventually } from "../../support/eventually.ts";
import { end } from "../../support/server.ts";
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
    // A server that was given containers has no session on the host to hide.
    expect(host.ok).toBe(serverFlags.length === 0);
    const { client, call, close } = await connect(TRANSPORTS[kind](user, { flags }));
    onTestFinished(close);

    const own = await call("terminal_run", { command: `test -e ${user.home}` });
    expect(own.exit_code).toBe(1);
    expect((await call("terminal_list")).sessions.map(({ id }) => id)).toEqual([own.id]);
    const others = { command: "true", text: "true", keys: ["Enter"] };
    for (const { name, inputSchema } of (await client.listTools()).tools) {
      if (!inputSchema.properties?.id) continue;
      const args = Object.fromEntries((inputSchema.required ?? []).map((field) => [field, others[field]]));
      for (const id of [host.id ?? "host", "host"])
        expect((await call(name, { ...args, id })).code).toBe("session_not_found");
    }
    expect((await call("terminal_wait", { ids: [own.id, "host"] })).code).toBe("session_not_found");
    for (const args of [{ runtime: "local" }, { mounts: [{ source: user.home, target: "/h" }] }, { network: "host" }]) {
      expect((await call("terminal_start", args)).code).toBe("invalid_argument");
    }
  });

  async function confinedClient(user = newUser()) {
    const mcp = await connect(TRANSPORTS.stdio(user, { flags: ["--image", IMAGES.busybox, "--network", "none"] }));
    onTestFinished(mcp.close);
    const run = (command: string, id?: string) => mcp.call("terminal_run", { command, id });
    return { user, run, ...mcp };
  }

  it("a client has one container for all its terminals, whichever of them ends", async () => {
    const { call, run } = await confinedClient();
    const starts = [
      { name: "a", env: { ONLY: "a" } },
      { name: "b", image: IMAGES.busybox },
    ];
    await Promise.all([run("echo kept >/work"), ...starts.map((args) => call("terminal_start", args))]);
    await call("terminal_start", { name: "c" });
    const look = async (id?: string) => (await run("echo $(cat /work) $ONLY", id)).output;
    expect([await look("a"), await look("b"), await look("c")]).toEqual(["kept a\n", "kept\n", "kept\n"]);
    for (const id of ["a", "b", "c"]) await call("terminal_stop", { id });
    await run("exit");
    expect(await look()).toBe("kept\n");
    await call("terminal_stop");
    expect(await look()).toBe("kept\n");
    expect((await call("terminal_list")).sessions).toHaveLength(1);
  });

  it("a daemon keeps the container after its client has left", async () => {
    const { user, run, close } = await confinedClient();
    const { id } = await run("(trap '' HUP; sleep 600 &)");
    await close();
    await eventually(async () => expect(await user.json("list")).toMatchObject([{ id, state: "exited" }]));
    expect(await user.json("stop", id)).toMatchObject({ killed: [{ name: "sleep" }] });
  });

  it("a command is refused once after the server's restart has replaced the shell", async () => {
    const user = newUser();
    const server = await user.serve();
    const { run } = await confinedClient(user);
    await run("echo kept >/work; cd /tmp");
    await end(server, "SIGTERM");
    expect((await run("rm work")).code).toBe("shell_ended");
    expect((await run("cat /work")).output).toBe("kept\n");
  });

  it.each(["stop", "docker rm"])("a client is told that its files are gone after a %s from outside", async (way) => {
    const { user, run } = await confinedClient();
    const { id } = await run("echo kept >/work");
    if (way === "stop") await user.pty("stop", id);
    else docker("rm", "--force", (await user.json("list"))[0].container);
    await eventually(async () => expect((await user.json("list"))[0]?.state).not.toBe("idle"));
    expect((await run("true")).code).toBe("shell_ended");
    expect((await run("true")).text).toContain("its files and its processes are gone");
    expect((await run("test -e /work")).exit_code).toBe(1);
  });
});
