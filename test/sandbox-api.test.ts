import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, it } from "vitest";
import { StateDirectory } from "../src/client/state.ts";
import { LIMITS } from "../src/protocol/limits.ts";
import { IMAGES } from "./services/docker.ts";
import { available } from "./services/needs.ts";
import { eventually } from "./support/eventually.ts";
import { newUser, sharedUser } from "./support/tagent.ts";

const BASE = "/api/sandboxterminal";
const BLOCKED = "Command blocked for security reasons";
const INVALID_PATH = "The specified path is invalid or inaccessible";

function clientOf(user) {
  const request = (path, json?, init = {}) => user.fetch(BASE + path, { json, ...init });
  const call = async (path, json?) => {
    const response = await request(path, json);
    return { status: response.status, body: await response.json() };
  };
  const execute = async (command, rest = {}) => (await call("/execute", { command, ...rest })).body;
  const stream = async (command, rest = {}) => (await request("/execute/stream", { command, ...rest })).text();
  const isSafe = async (command) => (await call("/check-command", { command })).body.isSafe;
  const logged = () =>
    readFileSync(new StateDirectory(user.state).logPath, "utf8")
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
  return { request, call, execute, stream, isSafe, logged };
}

const configure = (user, settings) => user.writeFile("appsettings.json", JSON.stringify({ SandboxTerminal: settings }));
const isAlive = (pid) => `grep -qs '^State:.[RSD]' /proc/${pid}/status && echo alive || echo gone`;

describe.each(["local", ...(available("docker") ? ["docker"] : [])])("the sandbox API, runtime %s", (runtime) => {
  const user = sharedUser({ env: { TAGENT_API_KEY: "sandbox-key", SERVER_SECRET: "private" } });
  const { request, call, execute, stream, logged } = clientOf(user);
  const home = join(user.home, "work");

  beforeAll(async () => {
    configure(user, { DefaultWorkingDirectory: home, EnvironmentVariables: { GREETING: "héllo" } });
    await user.serve(["--runtime", runtime, "--image", IMAGES.base]);
  });

  it("runs bash on pipes, and tidies both outputs", async () => {
    expect(
      await execute(String.raw`[[ -t 1 ]] || printf ' %s\r\nb\n\n' $GREETING | cat; cat; pwd >&2; exit 3`),
    ).toEqual({
      exitCode: 3,
      standardOutput: "héllo\nb",
      standardError: home,
      combinedOutput: `héllo\nb\n${home}`,
      isSuccess: false,
      executionTimeMs: expect.any(Number),
    });
    expect(await execute("printenv TAGENT_API_KEY; touch made")).toMatchObject({ isSuccess: true, combinedOutput: "" });
    expect(existsSync(join(home, "made"))).toBe(runtime === "local");
  });

  it("takes a long command, and paths and keys in any case", async () => {
    const json = { COMMAND: `echo ${"x".repeat(200_000)} | wc -c`, TimeOut: "60", workingDirectory: null, other: 1 };
    const response = await user.fetch("/API/SandboxTerminal/Execute/", { json });
    expect(await response.json()).toMatchObject({ standardOutput: "200001" });
  });

  it("refuses an unsafe command, and logs its rule", async () => {
    const command = "touch unsafe; while true; do exec true; done";
    const refusal = { exitCode: -1, standardOutput: "", standardError: BLOCKED, rule: "endless-loop" };
    expect(await execute(command)).toMatchObject({ ...refusal, combinedOutput: BLOCKED, isSuccess: false });
    expect(await stream(command)).toBe(`Error: ${BLOCKED}\n`);
    expect((await execute("test -e unsafe")).exitCode).toBe(1);
    expect(logged()).toContainEqual(expect.objectContaining({ source: "sandbox", rule: "endless-loop" }));
  });

  it("kills the whole tree at the timeout", async () => {
    const command = "setsid sleep 600 & echo $! >>pids; printf partial; sleep 600";
    const [result, text] = await Promise.all([execute(command, { timeout: 3 }), stream(command, { timeout: 3 })]);
    expect(result).toMatchObject({
      exitCode: -1,
      standardOutput: "",
      standardError: "Command timed out after 3 seconds",
    });
    expect(text).toBe("[STDOUT] partial\nError: Command timed out\n");
    expect((await execute(`for pid in $(cat pids); do ${isAlive("$pid")}; done`)).standardOutput).toBe("gone\ngone");
  });

  it("streams a line at once, and ends the command when its reader leaves", async () => {
    const response = await request("/execute/stream", { command: "echo $$; sleep 600", timeout: 300 });
    expect(response.headers.get("content-type")).toBe("text/plain; charset=utf-8");
    expect(response.headers.get("cache-control")).toBe("no-cache");
    const reader = response.body.getReader();
    const [, pid] = /^\[STDOUT\] (\d+)\n$/.exec(Buffer.from((await reader.read()).value).toString());
    const state = async () => (await execute(isAlive(pid))).standardOutput;
    expect(await state()).toBe("alive");
    await reader.cancel();
    await expect.poll(state, { timeout: 30_000 }).toBe("gone");
  });

  it("ends a command at its timeout although its reader has stalled", async () => {
    const command = "base64 /dev/zero";
    const { body } = await request("/execute/stream", { command, timeout: 1 });
    await eventually(() => expect(logged()).toContainEqual(expect.objectContaining({ command, outcome: "timeout" })));
    await body.cancel();
  });

  it("streams every line, and nothing for a silent command", async () => {
    const lines = Array.from({ length: 100_000 }, (_, index) => `[STDOUT] ${index + 1}\n`);
    expect(await stream("seq 100000")).toBe(lines.join(""));
    const text = await stream(String.raw`{ printf 'a\r'; sleep 0.1; printf '\n\né'; } >&2`);
    expect(text).toBe("[STDERR] a\n[STDERR] \n[STDERR] é\n");
    const silent = await request("/execute/stream", { command: "false" });
    expect([silent.status, await silent.text()]).toEqual([200, ""]);
  });

  it("makes a request's directory, for that request only", async () => {
    expect((await execute("pwd", { workingDirectory: "a b/$c" })).standardOutput).toBe(`${home}/a b/$c`);
    expect((await call("/workdir")).body).toEqual({ workingDirectory: home });
    const impossible = { workingDirectory: "/proc/none" };
    expect(await execute("pwd", impossible)).toMatchObject({
      exitCode: -1,
      standardError: expect.stringMatching(/^Execution failed: ./),
    });
    expect(await stream("pwd", impossible)).toMatch(/^Error: .+\n$/);
  });

  it("keeps a new working directory", async () => {
    const path = `${home}/etc/next`;
    expect(await call("/workdir", { Path: `${path}/` })).toEqual({
      status: 200,
      body: { success: true, workingDirectory: path },
    });
    expect((await call("/workdir")).body).toEqual({ workingDirectory: path });
    expect((await execute("pwd")).standardOutput).toBe(path);
    await call("/workdir", { path: home });
  });

  it("applies the path rules to every route", async () => {
    await execute("ln -s /etc link; touch file");
    const body = {
      title: "Failed to Set Working Directory",
      status: 400,
      detail: INVALID_PATH,
      success: false,
      message: INVALID_PATH,
    };
    for (const path of ["/etc", "//usr/./bin/", "/root", "/tmp/../tmp", "~", "link", "file", "/proc/none"]) {
      expect(await call("/workdir", { path }), path).toMatchObject({ status: 400, body });
    }
    for (const route of ["/execute", "/execute/stream"]) {
      const reply = await call(route, { command: "pwd", workingDirectory: "/etc" });
      expect(reply).toMatchObject({ status: 400, body: { detail: INVALID_PATH } });
    }
    expect((await call("/workdir")).body).toEqual({ workingDirectory: home });
  });

  if (runtime === "docker")
    it("compares paths by segment, and describes the container", async () => {
      expect((await execute("pwd", { workingDirectory: "/binary" })).standardOutput).toBe("/binary");
      expect((await call("/system-info")).body).toMatchObject({ currentUser: "root", homeDirectory: "/root" });
    });

  it("describes the system, with only the configured variables", async () => {
    const { body } = await call("/system-info");
    expect(body).toEqual({
      operatingSystem: expect.stringMatching(/^(Linux|Darwin) \d/),
      architecture: { x64: "X64", arm64: "Arm64" }[process.arch],
      availableMemoryMB: expect.toSatisfy((size) => Number.isInteger(size) && size > 100),
      cpuCoreCount: expect.toSatisfy((count) => count >= 1),
      currentUser: (await execute("id -un")).standardOutput,
      homeDirectory: (await execute("echo $HOME")).standardOutput,
      environmentVariables: { GREETING: "héllo" },
    });
  });

  it("is healthy", async () => {
    expect((await call("/health")).body).toEqual({
      isHealthy: true,
      status: "Healthy",
      lastChecked: expect.stringMatching(/^\d{4}-.*Z$/),
      details: "Terminal service is responding normally",
    });
  });
});

describe("the sandbox API's requests", () => {
  const user = sharedUser();
  const { request, call, execute, isSafe } = clientOf(user);
  beforeAll(() => user.serve(["--cwd", user.home]).then(() => {}));

  it.each([
    ["/execute", {}, { Command: ["The Command field is required."] }],
    ["/execute", null, { Command: ["The Command field is required."] }],
    ["/execute", { command: 1 }, { Command: ["The Command field must be a string."] }],
    ["/execute", { command: "a\0" }, { Command: ["The Command field cannot hold a NUL character."] }],
    ["/execute", { command: "ls", timeout: 301 }, { Timeout: ["Timeout must be between 1 and 300 seconds"] }],
    ["/execute/stream", { command: "ls", timeout: 0 }, { Timeout: ["Timeout must be between 1 and 300 seconds"] }],
    [
      "/execute",
      { command: "ls", workingDirectory: "x".repeat(501) },
      { WorkingDirectory: ["Working directory path cannot exceed 500 characters"] },
    ],
    ["/check-command", { command: " \n" }, { Command: ["The Command field is required."] }],
    ["/workdir", { path: "" }, { Path: ["The Path field is required."] }],
    ["/workdir", { path: "x".repeat(501) }, { Path: ["Path cannot exceed 500 characters"] }],
  ])("validates %s (%#)", async (path, json, errors) => {
    expect(await call(path, json)).toMatchObject({
      status: 400,
      body: {
        title: "One or more validation errors occurred.",
        status: 400,
        errors,
        detail: Object.values(errors)[0][0],
      },
    });
  });

  it("answers broken JSON, another content type and a wrong key with a problem", async () => {
    const post = async (headers) =>
      (await request("/execute", undefined, { method: "POST", body: "{", headers })).json();
    expect(await post({ "content-type": "application/json" })).toMatchObject({
      status: 400,
      errors: { $: [expect.any(String)] },
    });
    expect(await post({ "content-type": "text/plain" })).toMatchObject({ status: 415 });
    expect(await post({ authorization: "Bearer wrong" })).toMatchObject({ status: 401, title: "Unauthorized" });
  });

  it("judges parsed commands, and runs none", async () => {
    for (const command of ["rm -rf /tmp/x", "ls 2>/dev/null", "echo reboot", "git log --format=%h"]) {
      expect(await isSafe(command), command).toBe(true);
    }
    for (const command of ["rm -fr /", "ls; reboot", "sudo reboot", "bash -c 'mkfs.ext4 x'"]) {
      expect(await isSafe(command), command).toBe(false);
    }
    const command = `touch ${user.home}/checked`;
    expect((await call("/check-command", { command })).body).toEqual({
      isSafe: true,
      command,
      message: "Command is safe to execute",
    });
    expect(existsSync(join(user.home, "checked"))).toBe(false);
  });

  it("starts in --cwd, and says when output is cut", async () => {
    const result = await execute(`pwd >&2; head -c ${LIMITS.sandboxOutputBytes + 1} /dev/zero | tr '\\0' x`);
    expect(result.standardOutput.length).toBe(LIMITS.sandboxOutputBytes);
    expect(result.standardError).toMatch(`${user.home}\n[Output was cut at 16 MiB.`);
  });
});

describe("the sandbox API's settings", () => {
  it("honours the lists, the timeouts, sanitising and the log switch", async () => {
    const user = newUser({ env: { SandboxTerminal__MaxTimeout: "2", TMPDIR: "/var/tmp" } });
    const { call, execute, stream, isSafe, logged } = clientOf(user);
    configure(user, {
      ...{ DefaultWorkingDirectory: "/proc/none", DefaultTimeout: 1, EnableSanitization: true, EnableLogging: false },
      ...{ AllowedCommands: ["echo", "wc", "sleep"], BlockedCommands: ["wc -l"], Typo: 1 },
    });
    await user.serve();
    expect((await call("/workdir")).body).toEqual({ workingDirectory: "/var/tmp" });
    expect((await execute("echo a | wc -c")).standardOutput).toBe("a | wc -c");
    for (const command of ["ls", "echo; ls", "wc -l", "echo >/dev/sda", String.raw`echo \|ls`]) {
      expect(await isSafe(command), command).toBe(false);
    }
    const slow = [execute("sleep 20"), execute("sleep 20", { timeout: 60 }), stream("sleep 20", { timeout: 60 })];
    expect(await Promise.all(slow)).toMatchObject([
      { standardError: "Command timed out after 1 seconds" },
      { standardError: "Command timed out after 2 seconds" },
      "Error: Command timed out\n",
    ]);
    const messages = logged().map(({ message }) => message);
    expect(messages).toEqual(expect.arrayContaining(["unknown sandbox setting", "command refused"]));
    expect(messages).not.toContain("command started");
  });

  it("never falls back to the host when there is no engine", async () => {
    const user = newUser();
    const { call, execute } = clientOf(user);
    await user.serve(["--runtime", "docker"], { env: { DOCKER_HOST: `unix://${user.home}/none.sock` } });
    expect(await execute("echo host")).toMatchObject({
      exitCode: -1,
      standardError: expect.stringMatching(/^Execution failed: .*docker/i),
    });
    expect(await call("/health")).toMatchObject({
      status: 200,
      body: { isHealthy: false, status: "Unhealthy", details: expect.stringMatching(/^Health check failed: /) },
    });
    for (const [path, json, title] of [
      ["/workdir", undefined, "Failed to Get Working Directory"],
      ["/workdir", { path: "/tmp" }, "Failed to Set Working Directory"],
      ["/system-info", undefined, "Failed to Get System Information"],
    ]) {
      expect(await call(path, json)).toMatchObject({ status: 500, body: { title, status: 500 } });
    }
  });

  it("cancels running commands when the server ends", async () => {
    const user = newUser();
    const { child } = await user.serve(["--cwd", user.home]);
    const response = await clientOf(user).request("/execute/stream", { command: "sleep 600" });
    child.kill("SIGTERM");
    const [text] = await Promise.all([response.text(), once(child, "exit")]);
    expect(text).toBe("Command execution was cancelled\n");
  });
});
