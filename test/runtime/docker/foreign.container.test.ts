import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect as dial } from "node:net";
import { basename, join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { docker, IMAGES } from "../../services/docker.ts";
import { available } from "../../services/needs.ts";
import { connect, TRANSPORTS } from "../../sidecar/mcp/fixture.ts";
import { crash } from "../../support/crash.ts";
import { eventually } from "../../support/eventually.ts";
import { containersOf, end } from "../../support/server.ts";
import { verbsOf } from "../../support/steps.ts";
import { newUser, ROOT, sharedUser, type User } from "../../support/tagent.ts";

/** Someone else's container. Its main program reaps no orphans. */
function service(image = IMAGES.busybox, flags: string[] = [], program = ["sleep", "99999"]) {
  const name = `service-${randomUUID()}`;
  const id = docker("run", "-d", "--network=none", `--name=${name}`, ...flags, image, ...program).trim();
  onTestFinished(() => void docker("rm", "-f", name));
  const sh = (script: string) => docker("exec", "--user=0", name, "sh", "-c", script).trim();
  const processes = (states: RegExp) =>
    sh(
      'for p in /proc/[0-9]*; do [ $p = /proc/$$ ] || { read -r _ name state _ <$p/stat && echo "$state $name"; }; done; :',
    )
      .split("\n")
      .flatMap((line) => (states.test(line) ? line.slice(3, -1) : []))
      .sort();
  const files = () => sh("for f in /dev/shm/.tagent* /tmp/.tagent* /dev/.tagent*; do [ -e $f ] && echo $f; done; :");
  const state = () => docker("inspect", "-f", "{{.State.Status}} {{.State.StartedAt}}", name).trim();
  const first = state();
  return {
    ...{ name, id, sh, state, files },
    live: () => processes(/^[^Z]/),
    zombies: () => processes(/^Z/),
    expectUntouched: (live = ["sleep"]) => expect([state(), processes(/^[^Z]/), files()]).toEqual([first, live, ""]),
  };
}

const open = async (user: User, ...flags: string[]) => verbsOf(user, (await user.json("start", ...flags)).id);
const refusal = async (user: User, ...flags: string[]) => (await user.pty("start", ...flags)).stderr;
const post = async (user: User, name: string, json: object) => (await user.fetch(`/v1/${name}`, { json })).json();

/** Opens a forwarded connection to a server in the session, and leaves it open. */
async function holdConnection(user: User, id: string) {
  await user.json("run", id, "busybox nc -ll -p 7000 -e cat &");
  const { local } = await eventually(async () => {
    const reply = await user.json("forward", id, "7000");
    expect(reply.listening).toBe(true);
    return reply;
  });
  const socket = dial(local, "127.0.0.1").on("error", () => {});
  onTestFinished(() => void socket.destroy());
  socket.write("ping");
  expect(String(await once(socket, "data"))).toBe("ping");
}

describe.runIf(available("docker"))("a container that is someone else's", () => {
  const user = sharedUser({ env: { TAGENT_MAX_CONTAINERS: "1" } });

  test("takes a user, a directory, a shell, variables, joins, copies and forwards, and is left as it was", async () => {
    const web = service(IMAGES.tools);
    const flags = ["--user", "guest", "--cwd", "~", "--shell", "bash", "-e", "FRUIT=fig"];
    const one = await open(user, "--container", web.name, ...flags);
    const other = await open(user, "--join", one.id, "-e", "FRUIT=plum");
    expect(await one.run("echo $(whoami) $PWD $FRUIT ${BASH+bash}")).toMatchObject({
      output: "guest /home/guest fig bash\n",
    });
    expect(await other.run("echo $(whoami) $FRUIT")).toMatchObject({ output: "guest plum\n" });
    expect(await one.run("head -n 1")).toMatchObject({ state: "input", evidence: "kernel" });
    await one.send("yes");
    await user.pty("cp", user.writeFile("note", "hello"), `${one.id}:`);
    expect(web.sh("stat -c %U /home/guest/note")).toBe("guest");
    await user.pty("cp", `${one.id}:note`, "back");
    expect(readFileSync(join(user.home, "back"), "utf8")).toBe("hello");
    await holdConnection(user, other.id);

    const listed = (await user.json("list")).find(({ id }) => id === one.id);
    expect([listed.foreign_container, listed.container]).toEqual([web.name, undefined]);
    expect((await user.pty("list")).stdout).toContain(`container=${web.name}`);
    await one.run("setsid nohup tail -f /dev/null >/dev/null 2>&1 &");
    expect(await user.json("stop", one.id)).toMatchObject({ killed: [{ name: "tail" }] });
    expect(await other.run("echo on")).toMatchObject({ output: "on\n" });
    await user.pty("stop", other.id);
    web.expectUntouched();
  });

  test.each([
    ["a read-only root and a user who is not root", ["--read-only", "--user=1234"]],
    ["no /dev/shm", ["--ipc=none", "--user=1234"]],
    ["a read-only root and no /dev/shm", ["--read-only", "--ipc=none"]],
  ])("works with BusyBox, %s, and leaves no zombies", async (_, flags) => {
    const web = service(IMAGES.busybox, flags, ["httpd", "-f", "-p", "8000", "-h", "/etc"]);
    const shell = await open(user, "--container", web.id.slice(0, 12));
    expect(await shell.run("head -n 1")).toMatchObject({ state: "input" });
    expect(await shell.send("fig")).toMatchObject({ exit_code: 0, output: "fig\n" });
    const { address } = await user.json("forward", shell.id, "8000");
    expect(await (await fetch(`http://${address}/passwd`)).text()).toContain("root");
    await user.pty("stop", shell.id);
    await eventually(() => web.expectUntouched(["httpd"]));
    expect(web.zombies()).toEqual([]);
  });

  test("that cannot be used is refused with the cause", async () => {
    const web = service(IMAGES.busybox, ["--read-only", "--ipc=none"]);
    const start = (...flags: string[]) => refusal(user, "--container", web.name, ...flags);
    expect(await refusal(user, "--container", "no-such")).toContain("There is no container no-such");
    expect(await refusal(user, "--container", web.id.slice(0, 3))).toContain("There is no container");
    for (const name of ["", "a\nb", "../images/json"])
      expect(await refusal(user, "--container", name)).toContain("the name or id of one container");
    const rivals = ["--docker", "--image=any", "--memory=1g", "--mount=.:/app", "--network=none"];
    for (const flag of [...rivals, "--join=any", "--box=any"])
      expect(await start(flag), flag).toMatch(/go together|not found/);
    expect(await start("--user", "nobody-here")).toContain("unable to find user nobody-here");
    expect(await start("--user", "1234")).toContain("No directory can be made");
    expect(await start("--cwd", "/missing")).toContain("/missing is not a directory");
    docker("pause", web.name);
    expect(await start()).toContain(`docker unpause ${web.name}`);
    docker("unpause", web.name);
    web.expectUntouched();

    const bare = service();
    bare.sh("rm /bin/sh");
    expect(await refusal(user, "--container", bare.name)).toContain("has no /bin/sh");
  });

  test("is none of tagent's own, and does not count as one", async () => {
    const foreign = await open(user, "--container", service().name);
    const own = await open(user, "--image", IMAGES.busybox);
    expect(await refusal(user, "--container", containersOf(user)[0])).toContain("--box");
    expect(JSON.parse((await user.tagent(["box", "list", "--json"])).stdout).boxes).toMatchObject([
      { sessions: [own.id] },
    ]);
    const second = await open(user, "--container", service().name);
    for (const { id } of [foreign, own, second]) await user.pty("stop", id);
  });

  test("is not started again once its owner has stopped it, and its successor is not entered", async () => {
    const web = service();
    const shell = await open(user, "--container", web.name);
    docker("kill", web.name);
    expect(await shell.wait("--exit")).toMatchObject({ state: "exited" });
    const reach = async () => [
      await refusal(user, "--join", shell.id),
      (await user.pty("cp", `${shell.id}:/etc/passwd`, ".")).stderr,
    ];
    for (const said of [...(await reach()), await refusal(user, "--container", web.name)])
      expect(said).toContain("is not running");
    expect(web.state()).toMatch(/^exited/);

    docker("rm", web.name);
    docker("run", "-d", "--network=none", `--name=${web.name}`, IMAGES.busybox, "sleep", "99999");
    for (const said of await reach()) expect(said).toContain("has been removed");
    expect(await user.json("stop", shell.id)).toEqual({ ok: true });
    expect(web.live()).toEqual(["sleep"]);
  });

  test("keeps a process that has the session's pid after a restart, and loses the session's files", async () => {
    const web = service(IMAGES.busybox, ["--ipc=none"]);
    const shell = await open(user, "--container", web.name);
    const pid = Number((await shell.run("echo $$")).output);
    docker("restart", "-t", "0", web.name);
    expect(await shell.wait("--exit")).toMatchObject({ state: "exited" });
    // A daemon whose first process had that pid, and has ended.
    web.sh(
      `while :; do setsid sh -c '[ $$ = ${pid} ] && { tail -f /dev/null >/dev/null 2>&1 & }' & wait $!; [ $! -lt ${pid} ] || break; done`,
    );
    await eventually(() => expect(web.live()).toEqual(["sleep", "tail"]));
    expect(await refusal(user, "--join", shell.id)).toContain("has been restarted");
    expect(web.files()).not.toBe("");
    await user.pty("stop", shell.id);
    expect([web.live(), web.files()]).toEqual([["sleep", "tail"], ""]);
  });

  test("keeps its session through a crash and a restart of the server, and outlives `server stop`", async () => {
    const [web, owner] = [service(), newUser()];
    const shell = await open(owner, "--container", web.name, "--user", "1234");
    await shell.run("kept=yes");
    await holdConnection(owner, shell.id);
    await crash(owner);
    await owner.pty("server", "restart");
    expect(await shell.run("echo $kept")).toMatchObject({ output: "yes\n" });
    expect(await (await open(owner, "--join", shell.id)).run("id -u")).toMatchObject({ output: "1234\n" });
    await owner.pty("server", "stop");
    await eventually(() => web.expectUntouched());
  });

  test("loses only the session's shell in a crash with no handover, and the rest at `stop`", async () => {
    const [web, owner] = [service(), newUser({ env: { TAGENT_SURVIVE: "false" } })];
    const shell = await open(owner, "--container", web.name);
    await shell.run("setsid tail -f /dev/null >/dev/null 2>&1 & head -n 1");
    process.kill(owner.server.pid, "SIGKILL");
    await eventually(async () => expect(await owner.json("list")).toMatchObject([{ recovery: "lost" }]));
    await eventually(() => expect(web.live()).toEqual(["sleep", "tail"]));
    await owner.pty("stop", shell.id);
    await eventually(() => web.expectUntouched());
  });

  test("outlives an idle timeout", async () => {
    const [web, owner] = [service(), newUser({ env: { TAGENT_IDLE_TIMEOUT: "1s" } })];
    await open(owner, "--container", web.name);
    await eventually(async () => expect(await owner.json("list")).toEqual([]));
    await eventually(() => web.expectUntouched());
  });

  test("is refused to a confined caller, who does not see its sessions either", async () => {
    const web = service();
    const { id } = await open(user, "--container", web.name);
    const confined = await connect(TRANSPORTS.stdio(user, { flags: ["--docker"] }));
    expect((await confined.call("terminal_list", {})).text).not.toContain(id);
    expect((await confined.call("terminal_run", { id, command: "true" })).text).toContain("session_not_found");
    await confined.close();
    const start = ["pty", "start", "--container", web.name];
    expect((await user.tagent(start, { env: { TAGENT_RUNTIME: "docker" } })).stderr).toContain(
      "--container is refused",
    );
    await user.pty("stop", id);

    const operator = newUser({ env: { TAGENT_POLICY_BLOCK: "docker" } });
    expect((await operator.tagent(start)).stderr).toContain("policy");
  });

  test("is refused on a server that has no key or confines its callers, with an earlier server's sessions", async () => {
    const [web, owner] = [service(), newUser()];
    let server = await owner.serve();
    const { id } = await open(owner, "--container", web.name);
    for (const flags of [["--no-auth"], ["--runtime", "docker"]]) {
      await end(server, "SIGTERM");
      server = await owner.serve(flags);
      expect(await post(owner, "pty/start", { container: web.name })).toMatchObject({ code: "forbidden" });
      expect(await post(owner, "pty/start", { join: id })).toMatchObject({ code: "session_lost" });
      expect(await post(owner, "pty/output", { id })).toMatchObject({ code: "forbidden" });
      expect(await post(owner, "pty/list", { all: true })).toMatchObject({ sessions: [] });
    }
    await post(owner, "pty/stop", { id });
    web.expectUntouched();
  });

  test("is reached by the recipes for a compose service and a dev container", async () => {
    const page = readFileSync(join(ROOT, "docs/recipes.md"), "utf8");
    const [compose, dev] = [...page.matchAll(/```sh\n([^`]*--container [^`]*)```/g)].map((block) => block[1]);
    const env = { PATH: `${join(ROOT, "bin")}:${process.env.PATH}` };
    const follow = (recipe: string) => user.tagent([recipe], { entry: ["bash", "-ec"], env });
    const workspace = `/workspaces/${basename(user.home)}`;
    const web = service(IMAGES.busybox, ["--hostname=shop", `--label=devcontainer.local_folder=${user.home}`]);
    web.sh(`echo vscode:x:1000:1000::/:/bin/sh >>/etc/passwd; mkdir -p ${workspace}/.devcontainer`);
    expect(await follow(compose.replace("shop-web-1", web.name))).toMatchObject({
      status: 0,
      stdout: expect.stringMatching(/\nshop\n.*127\.0\.0\.1:\d+/s),
    });
    expect(await follow(dev)).toMatchObject({ status: 0, stdout: expect.stringMatching(/vscode\n.*\.devcontainer/) });
    web.expectUntouched();
  });
});
