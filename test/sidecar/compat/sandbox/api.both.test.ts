import { existsSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, it } from "vitest";
import { IMAGES } from "../../../services/docker.ts";
import { eventually } from "../../../support/eventually.ts";
import { byPlace } from "../../../support/places.ts";
import { sharedUser } from "../../../support/tagent.ts";
import { BLOCKED, clientOf, configure, INVALID_PATH, isAlive } from "./fixture.ts";

describe.each(byPlace({ host: ["local"], container: ["docker"], pod: ["kubernetes"] }))(
  "the sandbox API, runtime %s",
  (runtime) => {
    const user = sharedUser({ env: { TAGENT_API_KEY: "sandbox-key", SERVER_SECRET: "private" } });
    const { request, call, execute, stream, logged } = clientOf(user);
    const home = join(user.home, "work");

    beforeAll(async () => {
      configure(user, { DefaultWorkingDirectory: home, EnvironmentVariables: { GREETING: "héllo" } });
      await user.serve(["--runtime", runtime, "--image", IMAGES.base, "--config", "appsettings.json"]);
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
      expect(await execute("printenv TAGENT_API_KEY; touch made")).toMatchObject({
        isSuccess: true,
        combinedOutput: "",
      });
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
      // Without a reader, fetch cancels the stream as soon as its response has been collected.
      const body = (await request("/execute/stream", { command, timeout: 1 })).body.getReader();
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
  },
);
