import { existsSync, mkdirSync, readFileSync, readlinkSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { docker, dockerHost, IMAGES } from "../../services/docker.ts";
import { available } from "../../services/needs.ts";
import { newUser, sharedUser } from "../../support/tagent.ts";

describe.runIf(available("docker"))("a session's container", () => {
  const user = sharedUser({ env: { CALLER_ONLY: "leak" } });
  const start = (...flags: string[]) => user.start("--image", IMAGES.tools, ...flags);
  const output = async (id: string, command: string) => (await user.json("run", id, command)).output;
  const containerOf = async (id: string) => (await user.json("list")).find((session) => session.id === id).container;
  const exists = (container: string) => docker("ps", "-aq", "--no-trunc").includes(container);

  test("is labelled and confined, and has none of the caller's environment", async () => {
    const id = await start(
      "-e",
      "GIVEN=it's $HOME\nhere",
      "--memory",
      "256m",
      "--cpus",
      "0.5",
      "--pids-limit",
      "99",
      "--network",
      "none",
    );
    const [{ HostConfig, Config }] = JSON.parse(docker("inspect", await containerOf(id)));
    expect(Config.Labels).toMatchObject({ "tagent.session": id, "tagent.owner": expect.any(String) });
    expect(HostConfig).toMatchObject({
      Init: true,
      Memory: 2 ** 28,
      NanoCpus: 5e8,
      PidsLimit: 99,
      NetworkMode: "none",
    });
    expect(await output(id, "grep -E 'CapEff|NoNewPrivs' /proc/self/status")).toBe(
      "CapEff:\t00000000000000fb\nNoNewPrivs:\t1\n",
    );
    expect(await output(id, 'echo "$PWD ${ZSH_VERSION:+zsh} [$CALLER_ONLY] $GIVEN"')).toBe(
      "/app zsh [] it's $HOME\nhere\n",
    );
  });

  test("runs under the OCI runtime that is named, and under no other", async () => {
    const id = await start("--oci-runtime", "io.containerd.runc.v2");
    expect(docker("inspect", "--format={{.HostConfig.Runtime}}", await containerOf(id))).toBe(
      "io.containerd.runc.v2\n",
    );
    const env = { TAGENT_OCI_RUNTIME: "none" };
    const refused = await user.tagent(["pty", "start", "--image", IMAGES.tools], { env });
    expect(refused).toMatchObject({ status: 1, stderr: expect.stringMatching(/none.*docker info/s) });
  });

  test("has a git identity of its own", async () => {
    const [named, plain] = await Promise.all([
      start("--git-name", "Zoë $(id) O'Neil", "--git-email", "z@example.com"),
      start(),
    ]);
    expect(await output(named, "git init -q; git commit -q --allow-empty -m x; git log --format='%an <%ae>'")).toMatch(
      /Zoë \$\(id\) O'Neil <z@example.com>\n$/,
    );
    expect(await output(plain, "git config user.name")).toBe("");
  });

  test("is shared by --join, and removed with its last session", async () => {
    const first = await start();
    const container = await containerOf(first);
    const second = await user.start("--join", first, "--cwd", "/tmp");
    await user.pty("run", first, "echo shared > /tmp/file");
    await user.pty("stop", first);
    expect(await output(second, "cat file")).toBe("shared\n");
    await user.pty("stop", second);
    expect(exists(container)).toBe(false);
    expect((await user.pty("start", "--join", await user.start())).stderr).toContain("has no container to join");
  });

  test("mounts the caller's directories, as the user that it is given", async () => {
    user.writeFile("shared/file", "from the host\n");
    const id = await start("--mount", "./shared:/data:ro", "--user", "guest", "--cwd", "/data", "--shell", "bash");
    expect(await output(id, "cat file; whoami; touch new")).toMatch(/^from the host\nguest\n.*Read-only/);
    expect(await user.json("run", id, "read a")).toMatchObject({ state: "input", evidence: "kernel" });
  });

  test("takes and gives files and directories with cp", async () => {
    const id = await start("--user", "guest", "--shell", "bash");
    const binary = Buffer.from(Array.from({ length: 300_000 }, (_, index) => (index * 7) % 256));
    user.writeFile("tree/-odd name/é.bin", binary, 0o755);
    symlinkSync("/etc/hostname", join(user.home, "tree/link"));
    mkdirSync(join(user.home, "back"));
    for (const paths of [
      ["tree", `${id}:`],
      ["tree", `${id}:/app`],
      ["tree/-odd name/é.bin", `${id}:renamed`],
      [`${id}:/app/tree`, "back"],
      [`${id}:/app/tree`, "back"],
      [`${id}:renamed`, "single"],
      ["tree/.", `${id}:tree`],
      [`${id}:tree/.`, "back/tree"],
    ]) {
      expect(await user.pty("cp", ...paths), paths.join(" ")).toEqual({ status: 0, stdout: "", stderr: "" });
    }
    expect(await output(id, "stat -c %U renamed; ls -A | cat")).toBe("guest\nrenamed\ntree\n");
    for (const path of ["back/tree/-odd name/é.bin", "single"])
      expect(readFileSync(join(user.home, path)).equals(binary)).toBe(true);
    expect(existsSync(join(user.home, "back/tree/tree"))).toBe(false);
    expect(statSync(join(user.home, "single")).mode & 0o100).toBe(0o100);
    expect(readlinkSync(join(user.home, "back/tree/link"))).toBe("/etc/hostname");
    for (const paths of [
      [`${id}:missing`, "none"],
      ["missing", `${id}:`],
    ]) {
      expect(await user.pty("cp", ...paths)).toMatchObject({
        status: 1,
        stderr: expect.stringMatching(/^Cannot copy.*no such/),
      });
    }
    expect(existsSync(join(user.home, "none"))).toBe(false);
  });

  test.each([
    [["--shell", "tcsh"], /tcsh was not found .* in the container/],
    [["--cwd", "/nowhere"], /\/nowhere is not a directory/],
    [["--mount", "/no/such/source:/data"], /\/no\/such\/source/],
    [["--user", "nobody-here"], /nobody-here/],
  ])("%j is a clear error that leaves no container", async (flags, message) => {
    const owner = JSON.parse(docker("inspect", await containerOf(await start())))[0].Config.Labels["tagent.owner"];
    expect(await user.pty("start", "--image", IMAGES.tools, ...flags)).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(message),
    });
    expect(docker("ps", "-aq", "--filter", `label=tagent.owner=${owner}`).trim().split("\n")).toHaveLength(1);
  });

  test("is the default with TAGENT_RUNTIME=docker, for that caller only", async () => {
    const own = newUser();
    const env = { TAGENT_RUNTIME: "docker", TAGENT_IMAGE: IMAGES.busybox };
    await own.tagent(["pty", "start"], { env });
    await own.pty("start");
    const sessions = await own.json("list");
    expect(sessions.map(({ image }) => image)).toEqual([IMAGES.busybox, undefined]);
    await own.pty("server", "stop");
    expect(exists(sessions[0].container)).toBe(false);
  });

  test("is found through a Docker context", async () => {
    const own = newUser({ env: { DOCKER_HOST: undefined } });
    docker("--config", join(own.home, ".docker"), "context", "create", "tests", "--docker", `host=${dockerHost}`);
    own.writeFile(".docker/config.json", '{"currentContext":"tests"}');
    expect((await own.pty("run", await own.start("--image", IMAGES.busybox), "echo inside")).stdout).toBe("inside\n");
  });

  test("image build shows its progress, and its failure", async () => {
    const tag = `tagent-test-built-${process.pid}`;
    const build = (...args: string[]) =>
      user.tagent([
        "image",
        "build",
        "--tag",
        tag,
        "--network",
        "host",
        "--build-arg",
        `BASE_IMAGE=${IMAGES.base}`,
        ...args,
      ]);
    expect(await build("--build-arg", "OH_MY_ZSH=maybe")).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(/must be true or false.*Cannot build/s),
    });
    expect(await build("--build-arg", "OH_MY_ZSH=false")).toMatchObject({
      status: 0,
      stdout: `${tag}\n`,
      stderr: expect.stringContaining("Step 2/"),
    });
    onTestFinished(() => void docker("rmi", "--no-prune", tag));
    expect(await output(await user.start("--image", tag), "git --version")).toMatch(/^git version/);
  });

  test("the first start builds the default image", async ({ skip }) => {
    skip(
      docker("images", "-q", "automated-terminal") !== "",
      "this engine has the image already, and it is not ours to remove",
    );
    const own = newUser({
      env: { TAGENT_BASE_IMAGE: IMAGES.base, TAGENT_OH_MY_ZSH: "off", TAGENT_BUILD_NETWORK: "host" },
    });
    const { stdout, stderr } = await own.pty("start", "--docker");
    onTestFinished(() => void docker("rmi", "--force", "--no-prune", "automated-terminal"));
    expect(stderr).toContain("Building the image automated-terminal");
    expect((await own.pty("run", stdout.trim(), "git --version")).stdout).toMatch(/^git version/);
  });

  test("an image that cannot be had is an error", async () => {
    expect((await user.pty("start", "--image", "No Such Image")).stderr).toContain("is no image name");
    const { status, stderr } = await user.pty("start", "--image", "127.0.0.1:1/missing");
    expect([status, stderr]).toEqual([1, expect.stringMatching(/^Pulling .*\nCannot pull the image/)]);
  });
});

test("with no engine there is an error, and never a host shell", async () => {
  const user = newUser({ env: { DOCKER_HOST: "unix:///no/such/docker.sock", TAGENT_RUNTIME: "docker" } });
  expect(await user.pty("start")).toMatchObject({
    status: 1,
    stdout: "",
    stderr: expect.stringMatching(/Docker engine at unix:\/\/\/no\/such|docker client/),
  });
  expect(await user.json("list")).toEqual([]);
});
