import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { connect } from "../../src/index.ts";
import { LIMITS } from "../../src/protocol/limits.ts";
import { connect as connectMcp, TRANSPORTS } from "../sidecar/mcp/fixture.ts";
import { eventually } from "../support/eventually.ts";
import { serveInProcess } from "../support/in-process.ts";
import { lower } from "../support/limits.ts";
import { ENTRIES, newUser, sharedUser } from "../support/tagent.ts";

const TEXT = Array.from({ length: 40_000 }, (_, at) => `\\ ${at.toString(36)} is a wörd\n`).join("");
const isReaderSized = (text: string) => Math.abs(Buffer.byteLength(text) - LIMITS.readerBytes) < 500;

// The first caller's budget is that caller's alone.
const user = sharedUser();
const start = async () => {
  user.writeFile("text", TEXT);
  await user.tagent(["pty", "list"], { env: { TAGENT_MAX_BYTES: "100" } });
  return user.start();
};

describe.each(Object.entries(ENTRIES))("through the %s entry", (_name, entry) => {
  const inShell = (script: string, env = {}) => user.tagent([script, ...entry], { entry: ["bash", "-c"], env });
  const tagent = '"$0" "$@" pty';

  test("a program gets all of the output, and a reader gets a budget", async () => {
    const id = await start();
    expect(await inShell(`${tagent} run ${id} 'cat text' >saved`)).toEqual({ status: 0, stdout: "", stderr: "" });
    expect(readFileSync(join(user.home, "saved"), "utf8") === TEXT).toBe(true);
    expect(JSON.parse((await inShell(`${tagent} run ${id} 'cat text' --json`)).stdout).output === TEXT).toBe(true);
    const { stdout } = await inShell(`${tagent} run ${id} 'cat text' 2>&1`);
    expect([isReaderSized(stdout), stdout.includes("lines omitted")]).toEqual([true, true]);
    expect((await inShell(`${tagent} run ${id} 'cat text' >/dev/null`)).stderr).toContain("lines omitted");
  });

  test("the setting applies to both, and the flag goes before it", async () => {
    const id = await start();
    const sizeWith = async (rest: string) =>
      Math.round(
        (await inShell(`${tagent} run ${id} 'cat text' ${rest}`, { TAGENT_MAX_BYTES: "5k" })).stdout.length / 1000,
      );
    expect([await sizeWith(""), await sizeWith("2>&1"), await sizeWith("--max-bytes 2000")]).toEqual([5, 5, 2]);
  });
});

test("the HTTP API and the typed client get all, and MCP gets a reader's budget", async () => {
  const id = await start();
  const overHttp = await (await user.fetch("/v1/pty/run", { json: { id, command: "cat text" } })).json();
  const outputWith = async (env) =>
    (await (await connect({ env: { ...user.env, ...env } })).terminal(id).run("cat text")).output;
  expect([overHttp.output === TEXT, (await outputWith({})) === TEXT]).toEqual([true, true]);
  expect((await outputWith({ TAGENT_MAX_BYTES: "900" })).length).toBeLessThanOrEqual(900);
  const { call, close } = await connectMcp(TRANSPORTS.stdio(user));
  onTestFinished(close);
  expect(isReaderSized((await call("terminal_run", { id, command: "cat text" })).output)).toBe(true);
});

test("output that no reply can hold is an error that gives the exit code, and stays in the log", async () => {
  lower({ stepOutputBytes: 1000 });
  const { call } = (await serveInProcess()).services;
  const { id } = await call("pty/start", {});
  const print = (length) => call("pty/run", { id, command: `printf %${length}s | tr ' ' x; (exit 3)` });
  expect((await print(1000)).output).toHaveLength(1000);
  await expect(print(1001)).rejects.toMatchObject({ code: "too_large", hint: expect.stringContaining("exit code 3") });
  expect((await call("pty/output", { id })).output).toHaveLength(1001);
  expect(await call("pty/wait", { id })).toMatchObject({ state: "done", exit_code: 3 });
});

test("such an error does not count as telling that an entered shell has ended", async () => {
  lower({ stepOutputBytes: 1000 });
  const { call } = (await serveInProcess()).services;
  const { id } = await call("pty/start", {});
  await call("pty/run", { id, command: "sh", enter: true });
  await expect(call("pty/run", { id, command: "seq 1000; exit" })).rejects.toMatchObject({
    code: "too_large",
    step: { state: "done", exit_code: 0 },
  });
  await expect(call("pty/run", { id, command: "true" })).rejects.toMatchObject({ code: "shell_ended" });
});

test("output that a full log has dropped is an error too", async () => {
  const user = newUser({ env: { TAGENT_LOG_SIZE: "64k" } });
  const id = await user.start();
  await user.pty("exec", id, "seq 100000");
  await eventually(async () => expect((await user.json("list"))[0].last_exit_code).toBe(0));
  expect(await user.pty("wait", id)).toMatchObject({ status: 125, stderr: expect.stringContaining("output_lost") });
  expect((await user.pty("output", id)).status).toBe(1);
  expect(await user.pty("output", id, "--tail", "1")).toMatchObject({ status: 0, stdout: "100000\n" });
});
