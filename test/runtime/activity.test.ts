import { expect, onTestFinished, test } from "vitest";
import { forked } from "../../src/pty/process.ts";
import { LocalSystem } from "../../src/runtime/local/local-system.ts";
import { Probe } from "../../src/runtime/processes/probe.ts";
import { available } from "../services/needs.ts";
import { eventually } from "../support/eventually.ts";

const POLL = "select.select([0, os.pipe()[0]], [], [])";

test.runIf(available("python3")).each([
  ["while True: pass", { activity: "computing" }],
  ["time.sleep(600)", { activity: "sleeping" }],
  ["socket.create_server(('127.0.0.1', 0)).accept()", { activity: "accepting" }],
  ["pair = socket.socketpair(); pair[0].recv(1)", { activity: "socket" }],
  ["os.system('sleep 600 | cat')", { activity: "sleeping" }],
  ["subprocess.run(['sleep', '600'], capture_output=True, start_new_session=True)", { activity: "sleeping" }],
  [`child = subprocess.Popen(['sleep', '600'], start_new_session=True); ${POLL}`, { childActivity: "sleeping" }],
  [`child = subprocess.Popen('cat', stdin=subprocess.PIPE); ${POLL}`, { hasChild: true, childActivity: undefined }],
])("the probe tells what a job is doing: %s", async (code, job) => {
  const argv = ["python3", "-c", `import os, select, socket, subprocess, time\n${code}`];
  const launch = { argv, cwd: "/", env: { PATH: process.env.PATH } };
  const child = forked(launch, { rows: 24, cols: 80 })({ data() {}, reading() {}, exit() {} });
  const system = new LocalSystem({ probe: true });
  const probe = new Probe(system, child.pid, child.device);
  onTestFinished(async () => {
    await system.kill((await probe.look())?.children?.all ?? [], "SIGKILL");
    child.kill("SIGKILL");
  });
  await eventually(async () => expect((await probe.look()).job).toMatchObject(job));
});
