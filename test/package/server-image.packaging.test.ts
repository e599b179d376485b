import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { statSync } from "node:fs";
import { promisify } from "node:util";
import { beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { docker, dockerHost, IMAGES } from "../services/docker.ts";
import { buildFlags } from "../services/images.ts";
import { available } from "../services/needs.ts";
import { nodeImage } from "../services/node-image.ts";
import { newUser, ROOT } from "../support/tagent.ts";

const KEY = "image-test-key";
const COLD_BUILD_MS = 900_000;

const client = (...args) => promisify(execFile)("docker", ["--host", dockerHost, ...args], { maxBuffer: 1 << 26 });
/** The tags stay, so that later runs find their layers. */
const imageOf = (target) => `tagent-test-server:${target}`;

/** Starts a container with no network, and returns once its server listens. */
async function start(target, flags = [], command = []) {
  const name = `tagent-test-${randomUUID()}`;
  onTestFinished(async () => void (await client("rm", "--force", "--volumes", name)));
  await client("run", "--detach", "--name", name, "--network=none", ...flags, imageOf(target), ...command);
  await expect.poll(async () => (await client("logs", name)).stdout, { timeout: 60_000 }).toContain("Listening on");
  const exec = async (...argv) => (await client("exec", name, ...argv)).stdout;
  const post = async (port, path, body) => {
    const headers = ["--header", `Authorization: Bearer ${KEY}`, "--json", JSON.stringify(body)];
    return JSON.parse(await exec("curl", "--silent", ...headers, `http://127.0.0.1:${port}${path}`));
  };
  const run = async (port, command, session = {}) => {
    const started = await post(port, "/v1/pty/start", session);
    expect(started).toMatchObject({ ok: true });
    const { output } = await post(port, "/v1/pty/run", { id: started.id, command });
    await post(port, "/v1/pty/stop", { id: started.id });
    return output;
  };
  const { Config } = JSON.parse(docker("inspect", name))[0];
  return {
    name,
    run,
    exec,
    ports: Object.keys(Config.ExposedPorts),
    checkHealth: () => exec(...Config.Healthcheck.Test.slice(1)),
  };
}

describe.runIf(available("docker"))("Dockerfile", () => {
  beforeAll(async () => {
    const flags = buildFlags({ BASE_IMAGE: nodeImage() });
    await client("build", "--tag", imageOf("default"), ...flags, ROOT);
    for (const target of ["slim", "openshift", "full"]) {
      await client("build", "--tag", imageOf(target), "--target", target, ...flags, ROOT);
    }
  }, COLD_BUILD_MS);

  it("builds the server by default: on every address, not root, healthy, and ending cleanly", async () => {
    const server = await start("default", [`--env=TAGENT_API_KEY=${KEY}`]);
    expect(server.ports).toEqual(["3000/tcp"]);
    expect(await server.run(3000, "id -u; printenv TAGENT_API_KEY PORT")).toBe("1000\n");
    expect(await server.exec("cat", "/proc/net/tcp")).toContain(" 00000000:0BB8 ");
    expect(JSON.parse(await server.checkHealth())).toMatchObject({ ok: true });
    await client("stop", "--time=60", server.name);
    expect(docker("inspect", "--format={{.State.ExitCode}}", server.name)).toBe("0\n");
  });

  it.runIf(dockerHost?.startsWith("unix://"))("runs container sessions through a mounted socket", async () => {
    const socket = dockerHost.slice("unix://".length);
    const access = [`--volume=${socket}:/var/run/docker.sock`, `--group-add=${statSync(socket).gid}`];
    const server = await start("default", access, ["--api-key", KEY, "--runtime", "docker", "--image", IMAGES.busybox]);
    expect(await server.run(3000, "readlink /bin/sh")).toBe("busybox\n");
    // This sidecar is not root, and has no way to see that container's processes.
    const script = `tagent pty run "$(tagent pty start --name asks)" --json 'printf "Name: "; sleep 0.3; head -n 1'; true`;
    expect(JSON.parse(await server.exec("sh", "-c", script))).toMatchObject({ state: "input", evidence: "kernel" });
    await server.exec("tagent", "pty", "stop", "asks");
  });

  it("has the command, key, port and home of Open Terminal", async () => {
    const server = await start("slim", [`--env=OPEN_TERMINAL_API_KEY=${KEY}`]);
    expect(server.ports).toEqual(["8000/tcp"]);
    const tools = "git --version >/dev/null && jq -n 1";
    expect(await server.run(8000, `whoami; pwd; touch file && ${tools}`)).toBe("user\n/home/user\n1\n");
  });

  it("runs under any uid, and its health check follows the port", async () => {
    const flags = ["--user=123456:654321", "--cap-drop=ALL", "--env=OPEN_TERMINAL_PACKAGES=hello"];
    const server = await start("openshift", flags, ["run", "--port", "9000", "--api-key", KEY]);
    expect(await server.run(9000, "touch ~/file && id -u")).toBe("123456\n");
    expect(JSON.parse(await server.checkHealth())).toMatchObject({ url: "http://127.0.0.1:9000" });
    expect((await client("logs", server.name)).stderr).toContain("OPEN_TERMINAL_PACKAGES has no effect");
  });

  it("gives a user an account in the full image", async () => {
    const server = await start("full", ["--env=OPEN_TERMINAL_MULTI_USER=true"], ["run", "--api-key", KEY]);
    const headers = ["--header", `Authorization: Bearer ${KEY}`, "--header", "X-User-Id: alice"];
    const request = ["--json", '{"command": "echo $(whoami):$PWD"}', "http://127.0.0.1:8000/execute?wait=60"];
    expect(await server.exec("curl", "--silent", ...headers, ...request)).toContain("alice:/home/alice");
  });

  it("installs system, pip and npm packages at the start of the full image", async () => {
    const user = newUser();
    const files = {
      "npm/package.json": '{"name":"greet","version":"1.0.0","bin":"greet.js"}',
      "npm/greet.js": '#!/usr/bin/env node\nconsole.log("from npm")',
      "wheel/greet.py": 'print("from pip")',
      "wheel/greet-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: greet\nVersion: 1\n",
      "wheel/greet-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
      "wheel/greet-1.dist-info/RECORD": "",
    };
    for (const [name, content] of Object.entries(files)) user.writeFile(name, content);
    const run = (...args) => client("run", "--rm", "--network=host", `--volume=${user.home}:/packages`, ...args);
    await run(
      "--user=0",
      "--workdir=/packages/wheel",
      imageOf("full"),
      "zip",
      "-r",
      "../greet-1-py3-none-any.whl",
      ".",
    );
    const { stdout } = await run(
      "--env=OPEN_TERMINAL_PACKAGES= hello\r\n tree ",
      "--env=OPEN_TERMINAL_PIP_PACKAGES=/packages/greet-1-py3-none-any.whl",
      "--env=OPEN_TERMINAL_NPM_PACKAGES=--install-links /packages/npm",
      ...[imageOf("full"), "sh", "-c", "whoami; hello; command -v tree; python -m greet; greet"],
    );
    expect(stdout).toBe("user\nHello, world!\n/usr/bin/tree\nfrom pip\nfrom npm\n");
  });

  it.each([
    ["full", "OPEN_TERMINAL_PIP_PACKAGES=/missing.whl", "Could not install OPEN_TERMINAL_PIP_PACKAGES"],
    ["slim", "OPEN_TERMINAL_ALLOWED_DOMAINS=", "no egress filter"],
    ["openshift", "OPEN_TERMINAL_ALLOWED_DOMAINS=example.com", "no egress filter"],
  ])("does not start %s with %s", async (target, variable, message) => {
    const started = client("run", "--rm", "--network=none", "--env", variable, imageOf(target), "true");
    await expect(started).rejects.toMatchObject({ code: 1, stderr: expect.stringContaining(message) });
  });
});

it.each(["", "example.com"])("tagent serve does not start with OPEN_TERMINAL_ALLOWED_DOMAINS=%j", async (domains) => {
  const user = newUser({ env: { OPEN_TERMINAL_ALLOWED_DOMAINS: domains } });
  await expect(user.serve()).rejects.toThrow(/OPEN_TERMINAL_ALLOWED_DOMAINS is set, but tagent has no egress filter/);
});
