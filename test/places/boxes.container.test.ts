import { once } from "node:events";
import { readdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { connect } from "../../src/client/client.ts";
import { docker, dockerHost, IMAGES } from "../services/docker.ts";
import { available } from "../services/needs.ts";
import { eventually } from "../support/eventually.ts";
import { containersOf, processesLike } from "../support/server.ts";
import { newUser, type User } from "../support/tagent.ts";

const boxUser = (env = {}) => newUser({ env: { TAGENT_IMAGE: IMAGES.busybox, ...env } });
const isRunning = (container) => docker("inspect", "-f", "{{.State.Running}}", container).trim() === "true";
const GONE = "its files are kept, and its processes are gone";
const WORK = "echo kept >/file; (setsid sleep 600 &)";
const REPORT = `cat /file; ${processesLike("sleep 600")}`;

/** Starts a session, and returns the reply. */
async function working(user: User, ...flags: string[]) {
  const reply = await user.json("start", ...flags);
  expect(await user.json("run", reply.id, WORK)).toMatchObject({ exit_code: 0 });
  return reply;
}

/** A box has come to rest once its record says so. */
function untilStopped(user: User, ...names: string[]) {
  const stopped = names.map((name) => ({ name, state: "stopped", sessions: [], stopped_at: expect.any(Number) }));
  return eventually(async () => expect(await user.boxes()).toMatchObject(stopped));
}

async function expectOnlyFiles(user: User, box: string) {
  const { stdout, stderr } = await user.pty("start", "--box", box);
  expect(stderr).toContain(GONE);
  expect((await user.json("run", stdout.trim(), REPORT)).output).toBe("kept\n");
  return stdout.trim();
}

describe.runIf(available("docker"))("a box", () => {
  test("outlives its terminals, a stop and the server, until it is removed", async () => {
    const user = boxUser();
    expect(await user.box("create", "work", "-e", "COLOUR=red")).toMatchObject({ status: 0, stdout: "work\n" });
    const first = await user.json("start", "--box", "work");
    expect(first).not.toHaveProperty("notice");
    await user.pty("stop", first.id);
    const { id } = await working(user, "--box", "work", "-e", "TOKEN=private");
    expect(await user.boxes()).toMatchObject([
      { name: "work", state: "running", image: IMAGES.busybox, sessions: [id], checkpoints: [] },
    ]);

    expect((await user.box("stop", "work")).status).toBe(0);
    expect(isRunning(containersOf(user)[0])).toBe(false);
    expect((await user.json("run", id, "true")).hint).toContain("start --box work");
    await user.pty("cp", "work:/file", "copy");
    expect(readFileSync(join(user.home, "copy"), "utf8")).toBe("kept\n");
    const again = await expectOnlyFiles(user, "work");
    expect((await user.json("run", again, 'echo "$COLOUR $TOKEN"; grep -r private /tmp')).output).toBe("red \n");

    expect((await user.pty("server", "stop")).stdout).toContain("Kept the files of these boxes: work\n");
    await expectOnlyFiles(user, "work");
    expect((await user.box("remove", "work")).status).toBe(0);
    expect([await user.boxes(), containersOf(user), await user.json("list")]).toEqual([[], [], []]);
  });

  test("keeps its processes through a restart of the sidecar, also with no session", async () => {
    const user = boxUser();
    await user.box("create", "work");
    docker("exec", containersOf(user)[0], "sh", "-c", WORK);
    await user.pty("server", "restart");
    const { id, notice } = await user.json("start", "--box", "work");
    expect([notice, (await user.json("run", id, REPORT)).output]).toEqual([undefined, "kept\nsleep 600 \n"]);
  });

  test("of a session goes when that is stopped, unless it was opened by its name", async () => {
    const user = boxUser();
    const [plain, opened] = [await working(user, "--docker"), await working(user, "--docker")];
    await user.pty("stop", (await user.json("start", "--box", opened.box)).id, opened.id, plain.id);
    expect(await user.boxes()).toMatchObject([{ name: opened.box, state: "running" }]);
  });

  test("of a session is kept by `server stop` if anything was written in it", async () => {
    const user = boxUser();
    const { box } = await working(user, "--docker");
    await user.json("start", "--docker");
    const { stdout } = await user.pty("server", "stop", "--json");
    expect([JSON.parse(stdout).kept, containersOf(user).map(isRunning)]).toEqual([[box], [false]]);
    await user.pty("stop", await expectOnlyFiles(user, box));
    expect(await user.boxes()).toHaveLength(1);
  });

  test("is stopped by idle_timeout, also with a daemon in it", async () => {
    const user = boxUser({ TAGENT_IDLE_TIMEOUT: "1s" });
    const { box } = await user.json("start", "--docker", "--", "sh", "-c", `${WORK}; exec sh`);
    await untilStopped(user, box);
    await user.tagent(["pty", "server", "restart"], { env: { TAGENT_IDLE_TIMEOUT: "0" } });
    await expectOnlyFiles(user, box);
  });

  test("that has a name is stopped when idle though it is empty, and removed only by box_expiry", async () => {
    const user = boxUser({ TAGENT_CONTAINER_IDLE_TIMEOUT: "1ms" });
    await user.box("create", "work");
    await untilStopped(user, "work");
    await user.tagent(["pty", "server", "restart"], { env: { TAGENT_BOX_EXPIRY: "1ms" } });
    await eventually(() => expect(containersOf(user)).toEqual([]));
  });

  test("counts toward max_containers only while it runs, and toward max_stopped_boxes otherwise", async () => {
    const user = boxUser({ TAGENT_MAX_CONTAINERS: "1", TAGENT_MAX_STOPPED_BOXES: "2" });
    await user.box("create", "one");
    expect((await user.box("create", "two")).stderr).toContain("max_containers");
    await user.box("stop", "one");
    expect((await user.box("create", "two")).status).toBe(0);
    expect((await user.pty("start", "--box", "one")).stderr).toContain("max_containers");
    await user.box("stop", "two");
    expect((await user.pty("start", "--docker")).stderr).toMatch(/2 stopped boxes\n.*box remove.*max_stopped_boxes/);
    expect((await user.pty("start", "--box", "one")).status).toBe(0);
  });

  test("is refused while stopped ones take more than max_box_disk", async () => {
    const user = boxUser({ TAGENT_MAX_BOX_DISK: "1m" });
    await user.box("create", "big");
    await user.pty("run", await user.start("--box", "big"), "head -c 3000000 /dev/zero >/file");
    await user.box("stop", "big");
    expect((await user.box("create", "next")).stderr).toMatch(/take 3 MiB of disk. The largest is big\n.*max_box_disk/);
    await user.box("remove", "big");
    expect((await user.box("create", "next")).status).toBe(0);
  });

  test("says what was done to it from outside, and is never replaced by an empty one", async () => {
    const user = boxUser();
    await user.box("create", "work");
    const [container] = containersOf(user);
    docker("exec", container, "sh", "-c", WORK);
    docker("kill", container);
    await untilStopped(user, "work");
    await user.pty("stop", await expectOnlyFiles(user, "work"));
    docker("rm", "-f", container);
    expect((await user.pty("start", "--box", "work")).stderr).toContain("removed from outside");
    expect(await user.boxes()).toMatchObject([{ name: "work", state: "lost" }]);
    expect((await user.box("remove", "--all")).status).toBe(0);
  });

  test("that was made for a session is kept if its stop fails", async () => {
    const user = boxUser();
    const socket = join(user.home, "engine.sock");
    const plugIn = () => symlinkSync(dockerHost.slice("unix://".length), socket);
    user.env.DOCKER_HOST = `unix://${socket}`;
    plugIn();
    const { box } = await working(user, "--docker");
    rmSync(socket);
    expect((await user.box("stop", box)).stderr).toContain("Cannot reach the Docker engine");
    plugIn();
    await user.pty("server", "stop");
    await expectOnlyFiles(user, box);
  });

  test("is kept while another engine answers at its address", async () => {
    const user = boxUser();
    const [socket, stranger] = [join(user.home, "engine.sock"), join(user.home, "stranger.sock")];
    const empty = createServer(({ url }, response) =>
      response.writeHead(/_ping|(containers|images)\/json/.test(url) ? 200 : 404, { connection: "close" }).end("[]"),
    );
    await once(empty.listen(stranger), "listening");
    onTestFinished(() => void empty.close());
    const pointAt = (path) => void [rmSync(socket, { force: true }), symlinkSync(path, socket)];
    user.env.DOCKER_HOST = `unix://${socket}`;
    pointAt(dockerHost.slice("unix://".length));
    const { box, id } = await working(user, "--docker");
    await user.pty("cp", `${box}:/file`, "copy");
    await user.pty("stop", id);
    pointAt(stranger);
    await user.pty("server", "restart");
    expect(await user.boxes()).toMatchObject([{ state: "lost" }]);
    pointAt(dockerHost.slice("unix://".length));
    await user.pty("server", "restart");
    await expectOnlyFiles(user, box);
  });

  test("whose record is damaged does not go with its session", async () => {
    const user = boxUser();
    await user.box("create", "work");
    const { id } = await working(user, "--box", "work");
    user.writeFile(`state/boxes/${readdirSync(join(user.state, "boxes"))[0]}`, "");
    await user.pty("server", "restart");
    await user.pty("stop", id);
    expect(await user.boxes()).toMatchObject([{ name: "work", state: "running" }]);
  });

  test("is recorded again if the state directory is deleted", async () => {
    const user = boxUser();
    await user.box("create", "work");
    rmSync(join(user.state, "boxes"), { recursive: true });
    await user.pty("server", "restart");
    expect(await user.boxes()).toMatchObject([{ name: "work", state: "running" }]);
  });

  test("refuses what is wrong or ambiguous, and makes nothing", async () => {
    const user = boxUser();
    const results = await Promise.all([user.box("create", "work"), user.box("create", "work")]);
    expect(results.map(({ stderr }) => stderr).join("")).toMatch(/^There is already a box named work\n.*\n$/);
    await user.start("--name", "work");
    for (const [args, complaint] of [
      ["box create a/b", "must be letters"],
      ["box create other --user nobody-at-all", "Cannot start a container"],
      ["box remove", "Name the boxes"],
      ["box remove work --all", "Name the boxes"],
      ["box stop wrok", "Box not found: wrok"],
      ["box restore work none", "has no checkpoint named none"],
      ["pty start --box work --memory 1g", "box and memory do not go together"],
      ["pty cp work:/etc/passwd .", "names both a box and a session"],
    ]) {
      expect(await user.tagent(args.split(" ")), args).toMatchObject({
        status: 1,
        stderr: expect.stringContaining(complaint),
      });
    }
    expect([(await user.boxes()).map(({ name }) => name), containersOf(user).length]).toEqual([["work"], 1]);
  });

  test("with a mount is closed to the callers of a server that confines them", async () => {
    const user = boxUser();
    await user.box("create", "open", "--mount", `${user.home}:/host`);
    await user.pty("server", "stop");
    await user.serve(["--runtime", "docker"]);
    for (const args of ["pty start --box open", "pty cp open:/host/.zshrc copy", "box fork open other"])
      expect((await user.tagent(args.split(" "))).stderr, args).toContain("A container with a mount");
    expect(containersOf(user).map(isRunning)).toEqual([false]);
  });

  test("is the typed client's too, and a restore keeps a session's own variables", async () => {
    const user = boxUser();
    const client = await connect({ env: user.env, cwd: user.home });
    const box = await client.createBox({ network: "none" });
    const { name: checkpoint } = await box.checkpoint();
    const terminal = await box.start({ env: { COLOUR: "blue" } });
    await terminal.run("touch /later");
    const waiting = terminal.run("echo begun; sleep 600", { until: "begun" }).then(() => box.restore(checkpoint));
    expect(await waiting).toMatchObject({ sessions: [terminal.id] });
    expect(await terminal.run("echo $COLOUR /late*")).toMatchObject({ output: "blue /late*\n", fresh_shell: true });
    for (const mistake of [() => box.remove(checkpoint), () => box.removeCheckpoint(undefined)])
      await expect(mistake()).rejects.toMatchObject({ code: "invalid_argument" });
    await box.removeCheckpoint(checkpoint);
    const fork = await box.fork("other");
    await box.remove();
    await fork.stop();
    expect(await client.boxes()).toMatchObject([{ name: "other", state: "stopped" }]);
  });
});
