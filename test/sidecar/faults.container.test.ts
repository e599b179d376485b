import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { removeContainer } from "../../src/runtime/docker/container.ts";
import { Engine } from "../../src/runtime/docker/engine.ts";
import { docker, dockerHost, IMAGES, startEngine } from "../services/docker.ts";
import { available } from "../services/needs.ts";
import { lower } from "../support/limits.ts";
import { containersOf, execute, expectAlive, listen, newSession } from "../support/server.ts";
import { newUser, ROOT, sharedUser } from "../support/tagent.ts";

describe.runIf(available("docker"))("in a container of its own, a sidecar", () => {
  /** Runs a script beside a small disk and few terminals, which are not this machine's. */
  const inBox = (script: string) =>
    docker(
      ...[
        "run",
        "--rm",
        "--init",
        "--network",
        "none",
        "--tmpfs",
        "/state:size=2m",
        "--env",
        "TAGENT_HOME=/state/home",
      ],
      ...["--cap-add", "SYS_ADMIN", "--security-opt", "apparmor=unconfined"],
      ...["--volume", `${process.execPath}:/usr/local/bin/node:ro`],
      ...["bin", "dist", "shell", "node_modules", "package.json"].flatMap((name) => [
        "--volume",
        `${ROOT}/${name}:/tagent/${name}:ro`,
      ]),
      ...[
        IMAGES.tools,
        "bash",
        "-c",
        `pty() { /tagent/bin/tagent pty "$@" 2>&1; }; pty start -s bash --name old >/dev/null\n${script}`,
      ],
    );

  test("goes on with a full disk, and says what it lost", () => {
    const printed = inBox(`
      pty run old 'seq 2000000' --timeout 0 | tail -n 2
      cat /dev/zero > /state/filler 2>/dev/null
      pty output old --tail 1
      pty run old 'echo still here'
      pty start -s bash
      pty stop old && rm -r /state/filler /state/home/sessions/* && pty run "$(pty start -s bash)" 'echo recovered'`);
    expect(printed).toMatch(
      /^2000000\n\[done.*\n2000000\n\[.*part of this output is gone.*\nstill here\nCannot write.*ENOSPC.*\n.*has room.*\nrecovered\n$/,
    );
  });

  test("says when no terminals are left", () => {
    const printed = inBox(`
      pty stop old; busybox mount -t devpts -o newinstance,max=2,ptmxmode=666 devpts /dev/pts 2>&1
      pty start -s bash --name old >/dev/null
      pty start -s cat --name last >/dev/null; pty start -s cat
      pty run old 'echo alive'; pty stop last; pty start -s cat | wc -c`);
    expect(printed).toMatch(/^Failed to spawn PTY.*\n.*out of terminals.*\nalive\n9\n$/);
  });
});

describe.runIf(available("docker"))("when a container", () => {
  const user = sharedUser();

  test("is killed, its step returns and other sessions go on", async () => {
    const [box, other] = [await user.start("--image", IMAGES.tools), await user.start()];
    await user.pty("run", box, "echo started; sleep 600", "--until", "started");
    const waiting = user.json("wait", box);
    docker("kill", (await user.json("list"))[0].container);
    expect(await waiting).toMatchObject({ state: "exited", exit_code: 137 });
    await expectAlive(user, other);
    expect((await user.pty("stop", box)).status).toBe(0);
  });

  test("is stopped, its files can still be copied and joined", async () => {
    const box = await user.start("--image", IMAGES.busybox);
    const { container } = (await user.json("list"))[0];
    await user.pty("run", box, "echo precious >/tmp/work");
    docker("stop", "-t", "0", container);
    await user.pty("wait", box, "--exit");
    expect((await user.json("run", box, "true")).hint).toContain(`start --join ${box}`);
    expect(await user.pty("cp", `${box}:/tmp/work`, ".")).toMatchObject({ status: 0 });
    expect(readFileSync(join(user.home, "work"), "utf8")).toBe("precious\n");
    docker("stop", "-t", "0", container);
    expect((await user.json("run", await user.start("--join", box), "cat /tmp/work")).output).toBe("precious\n");
  });

  test("is paused, a step and a job both keep their deadlines", async () => {
    const user = newUser({ env: { TAGENT_IMAGE: IMAGES.busybox } });
    await user.serve();
    const [box, session] = [await user.start("--docker"), await newSession(user)];
    await user.pty("run", box, "echo started; sleep 600", "--until", "started");
    const stdout = await listen(user, session, "stdout");
    await execute(user, session, "true");
    const running = execute(user, session, "echo started; sleep 600", { timeoutMs: 8000 });
    await stdout.until("started");
    docker("pause", ...containersOf(user));
    onTestFinished(() => void docker("unpause", ...containersOf(user)));
    const [step, job, next] = await Promise.all([
      user.json("wait", box, "--timeout", "100ms"),
      running,
      execute(user, session, "true"),
    ]);
    expect(step).toMatchObject({ state: "running", not_answering: true });
    expect([job.timedOut, next.message]).toEqual([true, expect.stringContaining("does not answer")]);
  });

  test("loses the shell through which tagent looks inside, another is started", async () => {
    const box = await user.start("--image", IMAGES.tools, "--shell", "bash");
    await user.pty("run", box, "pkill -9 -xf /bin/sh");
    expect(await user.json("run", box, "read a")).toMatchObject({ state: "input", evidence: "kernel" });
  });
});

test.runIf(available("docker", "dockerd"))("a stopped engine ends its own sessions only", async () => {
  const engine = await startEngine();
  onTestFinished(() => engine.stop());
  execFileSync("sh", [
    "-c",
    'docker -H "$1" save "$3" | docker -H "$2" load',
    "sh",
    String(dockerHost),
    engine.host,
    IMAGES.busybox,
  ]);
  const user = newUser({ env: { DOCKER_HOST: engine.host } });
  const [box, other] = [await user.start("--image", IMAGES.busybox), await user.start()];
  await engine.stop();
  expect(await user.json("wait", box, "--exit")).toMatchObject({ state: "exited" });
  expect((await user.pty("start", "--docker")).stderr).toContain("Cannot reach the Docker engine");
  expect((await user.pty("stop", box)).stderr).toContain("Cannot reach the Docker engine");
  expect(await user.json("list")).toHaveLength(1);
  // Otherwise the next server would bring it back.
  expect(readFileSync(join(user.state, "sessions", box, "session.json"), "utf8")).toContain("stopped_at");
  await expectAlive(user, other);
});

test.runIf(available("docker"))("a call to an engine that has fallen silent is given up", async () => {
  const socket = join(newUser().home, "engine.sock");
  const frozen = createServer((request, response) => request.url.includes("_ping") && response.end());
  await once(frozen.listen(socket), "listening");
  onTestFinished(() => void frozen.close());
  lower({ engineMs: 2000 });
  const engine = await Engine.connect({ PATH: process.env.PATH, DOCKER_HOST: `unix://${socket}` });
  await expect(removeContainer(engine, "any")).rejects.toMatchObject({ code: "engine_unavailable" });
});
