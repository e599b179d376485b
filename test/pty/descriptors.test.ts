import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { constants, readFileSync } from "node:fs";
import { createServer } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { StateDirectory } from "../../src/client/state.ts";
import { descriptorOf, keepNonBlocking } from "../../src/pty/descriptors.ts";
import { forked } from "../../src/pty/process.ts";
import { Standby } from "../../src/sidecar/failover/standby.ts";
import { newUser } from "../support/tagent.ts";

function isBlocking(fd: number) {
  const flags = /flags:\s*(\d+)/.exec(readFileSync(`/proc/self/fdinfo/${fd}`, "utf8"))[1];
  return (Number.parseInt(flags, 8) & constants.O_NONBLOCK) === 0;
}

test("no terminal or port is left blocking by a standby's start", async () => {
  const state = new StateDirectory(newUser().state);
  state.prepare();
  const terminal = forked(
    { argv: ["/bin/cat"], env: {}, cwd: "/" },
    { cols: 80, rows: 24 },
  )({ data() {}, reading() {}, exit() {} });
  const server = createServer().listen(0, "127.0.0.1");
  const standby = new Standby(state, Buffer.alloc(32), undefined, () => {});
  onTestFinished(() => {
    standby.dismiss();
    terminal.kill("SIGKILL");
    server.close();
  });
  await once(server, "listening");
  keepNonBlocking(server);
  const [listener, master] = [descriptorOf(server), terminal.handover.descriptors[0]];

  // libuv does to a child's first three descriptors on Linux what it does to all of them on macOS.
  spawnSync("true", { stdio: [master, listener, "ignore"] });
  expect([master, listener].map(isBlocking)).toEqual([true, true]);
  standby.replace({ node: "true", main: "", env: {} }, { listener, sessions: new Map() }, 0);
  expect([master, listener].map(isBlocking)).toEqual([false, false]);
});
