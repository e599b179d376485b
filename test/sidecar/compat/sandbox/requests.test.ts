import { once } from "node:events";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, it } from "vitest";
import { LIMITS } from "../../../../src/protocol/limits.ts";
import { newUser, sharedUser } from "../../../support/tagent.ts";
import { clientOf, configure } from "./fixture.ts";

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
