import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Sidecar } from "../../src/client/sidecar.ts";
import { StateDirectory } from "../../src/client/state.ts";
import { atPoint, holdAt } from "../support/pause.ts";
import { newUser, ROOT } from "../support/tagent.ts";

const STALE_LOCK = '{"version":1,"pid":4194000,"started":"1"}';

test("callers that come while a sidecar is being started use that one, even past a stale lock", async () => {
  const user = newUser();
  user.writeFile("state/start.lock", STALE_LOCK);
  const start = () => new Sidecar({ home: user.state }, user.env).start();
  const point = holdAt("before booting a sidecar");
  const first = start();
  await point.reached;
  const second = start();
  const third = user.pty("start", "--shell", "cat");
  point.release();
  expect([(await first).started, (await second).started]).toEqual([true, false]);
  expect(await third).toMatchObject({ status: 0, stderr: "" });
  expect(await user.json("list")).toHaveLength(1);
  expect(readFileSync(new StateDirectory(user.state).logPath, "utf8").match(/server started/g)).toHaveLength(1);
});

test("a slow caller that found the lock stale leaves alone the one that a quick caller has made since", () => {
  const user = newUser();
  const lock = user.writeFile("state/start.lock", STALE_LOCK);
  const quickCaller = `import { StateDirectory } from ${JSON.stringify(join(ROOT, "dist/client/state.js"))};
    console.log(new StateDirectory(process.argv[1]).tryLock() && process.pid);`;
  let holder: number | undefined;
  atPoint("after finding a stale file", () => {
    holder = Number(execFileSync(process.execPath, ["--input-type=module", "-e", quickCaller, user.state]));
  });
  expect(new StateDirectory(user.state).tryLock()).toBe(false);
  expect(JSON.parse(readFileSync(lock, "utf8")).pid).toBe(holder);
});
