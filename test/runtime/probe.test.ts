import { describe, expect, onTestFinished, test } from "vitest";
import { forked } from "../../src/pty/process.ts";
import { LocalSystem } from "../../src/runtime/local/local-system.ts";
import { Probe } from "../../src/runtime/processes/probe.ts";
import { readSystemCall } from "../../src/runtime/processes/syscalls.ts";
import { available } from "../services/needs.ts";
import { eventually } from "../support/eventually.ts";

/** This machine, less the files of `/proc` that some kernels keep from the probe. */
class Restricted extends LocalSystem {
  readonly #closed: RegExp;

  constructor(closed: RegExp) {
    super({ probe: true });
    this.#closed = closed;
  }

  override async readText(path: string) {
    return this.#closed.test(path) ? undefined : super.readText(path);
  }
}

/** Runs Python code on a terminal, and resolves with its probe once the code has got to its last line. */
async function probeOf(code: string, closed: RegExp) {
  const argv = ["python3", "-c", `import os, select, socket, time\nprint("up", flush=True)\n${code}`];
  let printed = false;
  const launch = { argv, cwd: "/", env: { PATH: process.env.PATH } };
  const child = forked(launch, { rows: 24, cols: 80 })({ data: () => (printed = true), reading() {}, exit() {} });
  onTestFinished(() => child.kill("SIGKILL"));
  await eventually(() => expect(printed).toBe(true));
  return new Probe(new Restricted(closed), child.pid, child.device);
}

describe.runIf(available("python3"))("where the system call is hidden", () => {
  const yama = /\/syscall$/;
  const anotherUser = /\/(syscall|wchan)$/;
  const gVisor = /\/(syscall|wchan|schedstat)$/;

  test.each([
    ["Yama", "input()", yama, { wait: "read" }],
    ["Yama", "pair = socket.socketpair(); input()", yama, { wait: "read" }],
    ["Yama", "pair = socket.socketpair(); pair[0].recv(1)", yama, { wait: "none" }],
    [
      "Yama",
      "s = socket.create_server(('127.0.0.1', 0)); socket.create_connection(s.getsockname()).recv(1)",
      yama,
      { wait: "delegated" },
    ],
    ["Yama", "time.sleep(600)", yama, { wait: "none" }],
    ["Yama", "os.read(os.pipe()[0], 1)", yama, { wait: "none" }],
    ["Yama", "select.select([0], [], [])", yama, { wait: "poll" }],
    ["Yama", "select.select([os.pipe()[0]], [], [])", yama, { wait: "poll" }],
    ["Yama", "e = select.epoll(); e.register(0, select.EPOLLIN); e.poll()", yama, { wait: "poll" }],
    ["Yama", "e = select.epoll(); e.register(os.pipe()[0]); e.poll()", yama, { wait: "none" }],
    ["another user", "input()", anotherUser, { wait: "read" }],
    ["another user", "time.sleep(600)", anotherUser, { wait: "unknown" }],
    ["gVisor", "input()", gVisor, { wait: "unknown" }],
  ])("as under %s, %s", async (_, code, closed, job) => {
    const probe = await probeOf(code, closed);
    await eventually(async () =>
      expect((await probe.look()).job).toMatchObject({ ...job, ...(job.wait === "none" && { isComputing: false }) }),
    );
  });
});

test.each([
  ["63 0x3 0x0 0x1", { kind: "read", fds: [3] }],
  ["72 0x4 0x1000 0x0 0x0 0x0 0x0", { kind: "poll", fds: [3], timed: false }],
  ["73 0x2000 0x1 0x5000 0x0", { kind: "poll", fds: [7], timed: true, timeoutMs: 2500 }],
  ["22 0x9 0x0 0x400 0xffffffff", { kind: "poll", fds: [17], timed: false }],
  ["0 0x0 0x0 0x0", { kind: "elsewhere" }],
])("on arm64, the system call %s is read as %j", async (line, wait) => {
  const memory = {
    4096: [0b1000],
    8192: [7, 0, 0, 0, 1, 0, 0, 0],
    20480: new BigInt64Array([2n, 500_000_000n]).buffer,
  };
  const system = {
    machine: "aarch64",
    readText: async (path) => (path.endsWith("syscall") ? line : "tfd:       17 events:       19 data: 11\n"),
    readMemory: async (_pid, address) => Buffer.from(memory[address]),
  };
  expect(await readSystemCall(system, 1, 1)).toMatchObject(wait);
});

test.each([
  ["0 0xb 0x0 0x1", "read"],
  ["running", "none"],
])("a read of the terminal that is %j at a second look counts as %s", async (second, wait) => {
  const calls = ["0 0xb 0x0 0x1", second];
  const files = { stat: `9 (zsh) S 1 9 9 34816 9 ${"0 ".repeat(44)}`, schedstat: "5 5 5" };
  const system = {
    machine: "x86_64",
    listNumbers: async () => [9],
    readText: async (path) => (path.endsWith("syscall") ? calls.shift() : files[path.split("/").at(-1)]),
    descriptors: async () => ["/dev/pts/0"],
  };
  expect(await new Probe(system, 9, "/dev/pts/0").look()).toMatchObject({ job: { wait } });
});
