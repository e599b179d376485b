import { once } from "node:events";
import { connect, createServer } from "node:net";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { findExecutable } from "../../../src/runtime/local/local-runtime.ts";
import { docker, dockerHost, IMAGES } from "../../services/docker.ts";
import { available } from "../../services/needs.ts";
import { type Sshd, startSshd } from "../../services/sshd.ts";
import { processesOf } from "../../support/crash.ts";
import { eventually } from "../../support/eventually.ts";
import { sharedUser } from "../../support/tagent.ts";

describe.runIf(available("docker", "sshd"))("an engine at ssh://", () => {
  const user = sharedUser();
  let box: Sshd;
  /** The tests' engine, as if it were the box's own. */
  const socket = createServer({ allowHalfOpen: true }, (near) => {
    const far = connect({ path: dockerHost.replace("unix://", ""), allowHalfOpen: true });
    near.on("error", () => far.destroy()).pipe(far);
    far.on("error", () => near.destroy()).pipe(near);
  });
  beforeAll(async () => {
    box = await startSshd();
    await once(socket.listen(`${box.root}/run/docker.sock`), "listening");
  });
  afterAll(async () => {
    socket.close();
    await box.stop();
  });

  /** ssh finds its configuration through the account's home, not through $HOME. */
  const configure = (...lines: string[]) => {
    const ssh = `#!/bin/sh\nexec ${findExecutable("ssh", process.env.PATH)} -F ${box.configWith(...lines)} "$@"\n`;
    user.writeFile("bin/ssh", ssh, 0o755);
    user.env.PATH = `${user.home}/bin:${process.env.PATH}`;
  };
  const start = (host: string) =>
    user.tagent(["pty", "start", "--image", IMAGES.busybox], { env: { DOCKER_HOST: host } });

  test.each([
    ["an unknown host key", "ssh://root@box", ["UserKnownHostsFile /dev/null"], /host key of .*box.* is not known/],
    ["a refused login", "ssh://guest@box", [], /wants a password/],
    ["a socket that is not there", "ssh://root@box/run/other.sock", [], /other\.sock.*Docker must run there/s],
  ])("says what to do about %s", async (_, host, lines, message) => {
    configure(...lines);
    expect(await start(host)).toMatchObject({ status: 1, stderr: expect.stringMatching(message) });
  });

  test("is reached with the alias, user, port and key of ssh's configuration, and no ssh stays behind", async () => {
    configure("User root");
    const started = await start("ssh://box");
    expect(started.status, started.stderr).toBe(0);
    const id = started.stdout.trim();
    const [{ container }] = await user.json("list");
    user.writeFile("sent", "x".repeat(2_000_000));
    await user.pty("cp", "sent", `${id}:/tmp`);
    expect(await user.json("run", id, "wc -c </tmp/sent; read a")).toMatchObject({
      state: "input",
      output: "2000000\n",
    });
    await user.pty("server", "stop");
    expect(docker("inspect", "-f", "{{.State.Status}}", container)).toBe("exited\n");
    await eventually(() => expect(processesOf(user)).toEqual([]));
  });
});
