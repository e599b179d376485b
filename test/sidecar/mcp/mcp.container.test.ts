import { describe, expect, it, onTestFinished } from "vitest";
import { docker, IMAGES } from "../../services/docker.ts";
import { available } from "../../services/needs.ts";
import { eventually } from "../../support/eventually.ts";
import { end } from "../../support/server.ts";
import { newUser } from "../../support/tagent.ts";
import { confinedClient, connect, TRANSPORTS } from "./fixture.ts";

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
    const mounts = [{ source: user.home, target: "/h" }];
    for (const args of [
      { runtime: "local" },
      { mounts },
      { network: "host" },
      { box: "other" },
      { container: "other" },
    ]) {
      expect((await call("terminal_start", args)).code).toBe("invalid_argument");
    }

    expect(client.getInstructions()).toContain("box_edit_file");
    expect((await call("box_read_file", { path: `${user.home}/.zshrc` })).code).toBe("not_found");
    await call("box_write_file", { path: "/work", content: "kept" });
    await close();
    await eventually(async () => expect(await user.boxes()).toMatchObject([{ state: "stopped", sessions: [] }]));
  });

  it("a client has one box for all its terminals, whichever of them ends", async () => {
    const { user, call, run } = await confinedClient();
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
    expect(await user.boxes()).toHaveLength(1);

    // Another image is another box, which outlasts its terminals too.
    const other = { name: "other", image: IMAGES.base };
    expect((await call("terminal_start", other)).text).toContain("This is another box");
    expect((await run("echo there >/there; test -e /work", "other")).exit_code).toBe(1);
    await call("terminal_stop", { id: "other" });
    await call("terminal_start", other);
    expect((await run("cat /there", "other")).output).toBe("there\n");
  });

  it("a client sees no other client's sessions, live or stopped", async () => {
    const [mine, user] = await confinedClient().then((client) => [client, client.user]);
    const theirs = await confinedClient(user);
    const handles = ["live", "stopped"];
    for (const name of [...handles]) handles.push((await theirs.call("terminal_start", { name })).id);
    await theirs.call("terminal_stop", { id: "stopped" });
    const { id: own } = await mine.run("true");

    expect((await mine.call("terminal_list", { all: true })).sessions.map(({ id }) => id)).toEqual([own]);
    for (const id of handles) {
      for (const tool of ["terminal_output", "terminal_screen", "terminal_stop"])
        expect((await mine.call(tool, { id })).code).toBe("session_not_found");
      expect((await mine.run("true", id)).code).toBe("session_not_found");
      expect((await mine.call("terminal_wait", { ids: [own, id] })).code).toBe("session_not_found");
    }
    for (const { inputSchema } of (await mine.client.listTools()).tools)
      expect(Object.keys(inputSchema.properties).join()).not.toMatch(/\b(box|container|join)\b/);
  });

  it("a client that leaves stops its box unless someone is in it, and the next one finds the files", async () => {
    const first = await confinedClient();
    const { user } = first;
    const { text } = await first.run("echo kept >/work");
    const [{ name }] = await user.boxes();
    expect([text, first.printed.stderr]).toEqual([expect.stringContaining(name), expect.stringContaining(name)]);
    await first.call("terminal_start");
    const person = await user.json("start", "--box", name);
    await first.close();
    await eventually(async () =>
      expect(await user.boxes()).toMatchObject([{ state: "running", sessions: [person.id] }]),
    );
    await user.box("stop", name);

    const second = await confinedClient(user, ["--box", name]);
    expect((await second.run("cat /work")).text).toMatch(/^\[.*processes are gone\]\nkept\n/);
    expect((await second.call("terminal_start", { image: IMAGES.base })).code).toBe("forbidden");
    process.kill(second.pid, "SIGTERM");
    await eventually(async () => expect(await user.boxes()).toMatchObject([{ name, state: "stopped", sessions: [] }]));
  });

  it("a client does not take another box of the same name for its own", async () => {
    const user = newUser();
    const makeAnew = async () => {
      await user.box("remove", "--all");
      await user.box("create", "work", "--image", IMAGES.busybox);
    };
    await makeAnew();
    await user.pty("start", "--box", "work");
    await makeAnew();
    const { call } = await confinedClient(user, ["--box", "work"]);
    expect((await call("terminal_list", { all: true })).sessions).toEqual([]);
    await makeAnew();
    expect((await call("box_write_file", { path: "/a", content: "" })).code).toBe("box_not_found");
  });

  it("a client is told once that its box was stopped, whichever tool it calls", async () => {
    const { user, run, call } = await confinedClient();
    await run("echo kept >/work; cd /tmp");
    const [{ name }] = await user.boxes();
    const told = expect.stringContaining("its processes are gone");
    await user.pty("server", "stop");
    expect(await run("rm work")).toMatchObject({ code: "shell_ended", text: told });
    expect((await run("cat /work")).text).toMatch(/^kept\n/);
    await user.box("stop", name);
    expect(await call("box_read_file", { path: "/none" })).toMatchObject({ code: "not_found", text: told });
    expect((await run("cat /work")).text).toMatch(/^kept\n/);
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

  it.each(["box remove", "docker rm"])("a client is told that its files are gone after a %s", async (way) => {
    const { user, run } = await confinedClient();
    await run("echo kept >/work");
    const [{ name, container }] = await user.boxes();
    if (way === "box remove") await user.box("remove", name);
    else {
      docker("rm", "--force", container);
      await eventually(async () => expect((await user.json("list"))[0]?.state).not.toBe("idle"));
      expect((await run("true")).code).toBe("shell_ended");
    }
    const told = expect.stringContaining("its files and its processes are gone");
    expect(await run("true")).toMatchObject({ code: "box_not_found", text: told });
    expect(await run("test -e /work")).toMatchObject({ exit_code: 1, text: expect.stringContaining("new box") });
  });
});
