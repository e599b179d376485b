import { describe, expect, test } from "vitest";
import { available } from "../services/needs.ts";
import { crash } from "../support/crash.ts";
import { numbers } from "../support/server.ts";
import { ENTRIES, newUser } from "../support/tagent.ts";

import { loseState, session, UNTIL_GO } from "./fixture.ts";

test.each([".", "sessions/ID"])("deleting %s of the state directory, even twice, costs no session", async (path) => {
  const { user, id, run, send, screen } = await session();
  await run("for n in 1 2 3; do echo $n; sleep 0.02; done; read -p 'First? '; read -p 'Second? '; exit 3");
  for (const _ of [1, 2]) await loseState(user, id, path.replace("ID", id));
  await crash(user);
  await send("no");
  await crash(user);
  expect((await screen()).screen).toMatch(/First\? no\nSecond\? ?$/);
});

describe.runIf(available("namespaces"))("on a full disk", () => {
  /** Runs a script whose session `$id` has its state on a small disk. The command `fill` fills that. */
  async function onSmallDisk(steps: string) {
    const script = `mkdir disk; mount -t tmpfs -o size=1m disk disk; export TAGENT_HOME=$PWD/disk/state TAGENT_MAX_BYTES=1m
        id=$("$0" pty start)
        fill() { cat /dev/zero >disk/fill 2>/dev/null; }
        crash() { kill -9 "$(sed 's/.*"pid":\\([0-9]*\\).*/\\1/' disk/state/sidecar.json)"; }
        ${steps}; "$0" pty server stop >/dev/null`;
    const entry = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, ...ENTRIES.launcher];
    return (await newUser().tagent([], { entry })).stdout;
  }
  const PRINT_UNSEEN = `"$0" pty run $id "echo begun; ${UNTIL_GO}; seq 3000; read" --until 'begun\\n' >/dev/null
      fill; touch go; until "$0" pty screen $id | grep -qx 3000; do :; done`;

  test("a session goes on, and a command can make room", async () => {
    const steps = `"$0" pty run $id kept=yes; fill; crash; "$0" pty send $id 'echo $kept; rm disk/fill'
        crash; "$0" pty run $id 'echo $kept'`;
    expect(await onSmallDisk(steps)).toBe("yes\nyes\n");
  });

  test("output that never reached the log is said to be lost", async () => {
    const output = await onSmallDisk(`${PRINT_UNSEEN}; crash; rm disk/fill; "$0" pty send $id ''`);
    expect(output).toContain("output may have been lost here");
  });

  test("a restart, once there is room, loses none of it", async () => {
    const steps = `${PRINT_UNSEEN}; rm disk/fill; "$0" pty server restart >/dev/null; "$0" pty send $id ''`;
    expect((await onSmallDisk(steps)).trimEnd()).toBe(numbers(1, 3000).trimEnd());
  });
});
