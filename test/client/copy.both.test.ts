// `cp` through the command line. test/files/copy.test.ts has the kinds of files.
import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { createServer } from "node:net";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { login, sharedSshd } from "../runtime/ssh/fixture.ts";
import { hasEngine, IMAGES } from "../services/docker.ts";
import { available } from "../services/needs.ts";
import { crash } from "../support/crash.ts";
import { eventually } from "../support/eventually.ts";
import { install } from "../support/install.ts";
import { byPlace } from "../support/places.ts";
import { sharedUser } from "../support/tagent.ts";

const CONTENT = randomBytes(20e6);
const TAR = execFileSync("sh", ["-c", "command -v tar"], { encoding: "utf8" }).trim();
/** Stands in for the caller's tar. Its first copy stops in the middle, until something is written to `gate`. */
const HOLDING_TAR = `#!/bin/sh
[ "$1" != --version ] && mkdir ~/held 2>/dev/null || exec ${TAR} "$@"
case $1 in
-x*) cat ~/gate >/dev/null; exec ${TAR} "$@" ;;
*) ${TAR} "$@" | { dd bs=512 count=2000 2>/dev/null; cat ~/gate >/dev/null; cat; } ;;
esac`;

const places = byPlace({
  host: [{ place: "the host", flags: [] }, ...(!hasEngine && available("sshd") ? [{ place: "ssh", flags: [] }] : [])],
  container: [
    { place: "a container, as a user", flags: ["--image", IMAGES.tools, "--user", "guest"] },
    { place: "BusyBox", flags: ["--image", IMAGES.busybox] },
  ],
});

describe.each(places)("cp with $place", ({ place, flags }) => {
  const user = sharedUser();
  const box = place === "ssh" ? sharedSshd() : undefined;
  const here = (name: string) => join(user.home, name);
  user.writeFile("tree/large", CONTENT);
  user.writeFile("bin/tar", HOLDING_TAR, 0o755);

  /** A session in an empty directory. */
  async function start() {
    const id = box ? (await login(user, box.config)).id : await user.start(...flags);
    const run = async (command: string) => (await user.json("run", id, command)).output;
    await run('cd "$(mktemp -d ~/there.XXXXXX)"');
    return { id, run };
  }

  function holding() {
    for (const name of ["held", "gate"]) rmSync(here(name), { recursive: true, force: true });
    execFileSync("mkfifo", [here("gate")]);
    return { env: { PATH: `${here("bin")}:${process.env.PATH}` } };
  }
  const release = () => writeFile(here("gate"), "");

  test("makes parents, knows ~, and says what it left out", async () => {
    const { id, run } = await start();
    const server = createServer().listen(here("tree/socket"));
    onTestFinished(() => void server.close());
    await once(server, "listening");
    const stderr = "Left out tree/socket: it is a socket\n";
    expect(await user.pty("cp", "tree", `${id}:~/a/b/`)).toEqual({ status: 0, stdout: "", stderr });
    expect(await run("ls ~/a/b/tree")).toMatch(/^large\n$/);
    expect(await user.json("cp", `${id}:~/a/b/tree/large`, "c/d/e")).toEqual({ ok: true, left_out: [] });
    expect(readFileSync(here("c/d/e")).equals(CONTENT)).toBe(true);
    if (place !== "the host") return;
    const leftOut = [{ path: "tree/socket", reason: "socket" }];
    expect(await user.json("cp", `${id}:~/tree`, "f")).toEqual({ ok: true, left_out: leftOut });
  });

  test.each([
    ["a restart", async () => expect((await user.pty("server", "restart")).status).toBe(0)],
    ["a crash", () => crash(user)],
  ])("goes on after %s, in both directions", async (_name, replaceSidecar) => {
    const { id, run } = await start();
    const inward = user.tagent(["pty", "cp", "tree", `${id}:`], holding());
    await eventually(async () => expect(await run("ls -A")).toContain(".tagent-"));
    await replaceSidecar();
    expect(await inward).toMatchObject({ status: 0, stderr: "" });
    await eventually(async () => expect(await run("ls -A | cat")).toBe("tree\n"));

    rmSync(here("back"), { recursive: true, force: true });
    const outward = user.tagent(["pty", "cp", `${id}:tree`, "back"], holding());
    await eventually(() => expect(existsSync(here("held"))).toBe(true));
    await replaceSidecar();
    await release();
    expect(await outward).toMatchObject({ status: 0, stderr: "" });
    expect(readFileSync(here("back/large")).equals(CONTENT)).toBe(true);
    expect(readdirSync(user.home).join()).not.toContain(".tagent-");
  });

  test.runIf(place === "the host")("makes an upgrade wait", async () => {
    const { id, run } = await start();
    const { root, entry } = install(user);
    await writeFile(join(root, "dist/build-id"), "newer\n");
    const { pid } = user.server;
    const inward = user.tagent(["pty", "cp", "tree", `${id}:`], holding());
    await eventually(async () => expect(await run("ls -A")).toContain(".tagent-"));
    await user.tagent(["pty", "list"], { entry });
    expect(user.server.pid).toBe(pid);
    await release();
    expect((await inward).status).toBe(0);
    await user.tagent(["pty", "list"], { entry });
    expect(user.server.pid).not.toBe(pid);
  });

  test("leaves nothing behind after Ctrl+C", async () => {
    const { id, run } = await start();
    const inward = user.spawn(["pty", "cp", "tree", `${id}:`], holding());
    await eventually(async () => expect(await run("ls -A")).toContain(".tagent-"));
    inward.kill("SIGINT");
    await eventually(async () => expect(await run("ls -A")).toBe(""));
    await release();

    await user.pty("cp", "tree", `${id}:`);
    const outward = user.spawn(["pty", "cp", `${id}:tree`, "cancelled"], holding());
    await eventually(() => expect(existsSync(here("held"))).toBe(true));
    outward.kill("SIGINT");
    await once(outward, "exit");
    await release();
    await eventually(() => expect(readdirSync(user.home).join()).not.toMatch(/\.tagent-|cancelled/));
  });
});
