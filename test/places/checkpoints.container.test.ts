import { describe, expect, test } from "vitest";
import { checkpointsOf } from "../runtime/docker/provider.ts";
import { relayFor } from "../runtime/docker/relay.ts";
import { docker, dockerHost, IMAGES } from "../services/docker.ts";
import { available } from "../services/needs.ts";
import { crash } from "../support/crash.ts";
import { eventually } from "../support/eventually.ts";
import { containersOf, ownerOf } from "../support/server.ts";
import { newUser, type User } from "../support/tagent.ts";

const env = { TAGENT_IMAGE: IMAGES.busybox };
const SILENT_SUCCESS = { status: 0, stdout: "", stderr: "" };

async function read(user: User, box: string, path: string) {
  const { container } = (await user.boxes()).find(({ name }) => name === box);
  return docker("exec", container, "cat", path);
}

async function expectNothingLeft(user: User) {
  expect(await user.box("remove", "--all")).toEqual(SILENT_SUCCESS);
  expect([containersOf(user), checkpointsOf(ownerOf(user))]).toEqual([[], []]);
}

describe.runIf(available("docker"))("a box", () => {
  test("is saved while its programs go on, and a restore gives its terminals fresh shells", async () => {
    const user = newUser({ env });
    await user.box("create", "work", "--env", "OF_BOX=yes", "--user", "1000");
    const [id, busy] = [await user.start("--box", "work"), await user.start("--box", "work")];
    await user.pty("run", id, "cd /tmp; echo one >kept; echo one >deleted; OF_SHELL=yes");
    await user.pty("run", busy, "sh -c 'read line; echo got $line; read line'");
    expect(await user.box("checkpoint", "work", "clean")).toEqual({ ...SILENT_SUCCESS, stdout: "clean\n" });
    expect(await user.json("send", busy, "this")).toMatchObject({ state: "input", output: "got this\n" });
    await user.pty("run", id, "echo two >kept; rm deleted; echo two >added");
    expect((await user.box("checkpoint", "work")).stdout).toBe("1\n");

    expect(await user.box("restore", "work", "clean")).toEqual(SILENT_SUCCESS);
    const look = 'grep . /tmp/*; echo "$(id -u) $OF_BOX $OF_SHELL."';
    expect(await user.pty("run", id, look)).toMatchObject({
      stdout: "/tmp/deleted:one\n/tmp/kept:one\n1000 yes .\n",
      stderr: expect.stringMatching(/fresh shell.*restored/),
    });
    expect(await user.json("run", busy, "pwd")).toMatchObject({ state: "done", fresh_shell: true });
    await user.box("restore", "work", "1");
    expect((await user.json("run", id, look)).output).toBe("/tmp/added:two\n/tmp/kept:two\n1000 yes .\n");
    const listed = { name: "work", image: IMAGES.busybox, checkpoints: ["clean", "1"], sessions: [id, busy] };
    expect(await user.boxes()).toMatchObject([listed]);
    await expectNothingLeft(user);
  });

  test("is forked, saved and restored while it is stopped, says what is a mount, and its forks outlive it", async () => {
    const user = newUser({ env });
    const shared = user.writeFile("shared", "before\n");
    await user.box("create", "work", "--mount", `${shared}:/shared:ro`);
    const id = await user.start("--box", "work");
    const warned = { status: 0, stderr: expect.stringContaining("/shared is a mount") };
    await user.pty("run", id, "echo old >/file");
    expect(await user.box("checkpoint", "work", "old")).toMatchObject(warned);
    await user.pty("run", id, "echo new >/file");
    await user.box("stop", "work");
    user.writeFile("shared", "after\n");
    expect(await user.box("fork", "work", "now")).toMatchObject({ ...warned, stdout: "now\n" });
    await user.box("fork", "work", "then", "--checkpoint", "old");
    expect((await user.boxes()).map(({ state }) => state)).toEqual(["stopped", "running", "running"]);
    expect(await user.box("restore", "work", "old")).toMatchObject(warned);
    expect([await read(user, "work", "/file"), await read(user, "work", "/shared")]).toEqual(["old\n", "after\n"]);

    await user.box("remove", "work");
    await user.pty("server", "stop");
    const [now, then] = [await user.start("--box", "now"), await user.start("--box", "then")];
    expect((await user.pty("run", now, "cat /file /shared")).stdout).toBe("new\nafter\n");
    expect((await user.pty("run", then, "cat /file")).stdout).toBe("old\n");
    await expectNothingLeft(user);
  });
});

describe.runIf(available("docker") && dockerHost.startsWith("unix://"))(
  "a sidecar that is killed in the middle",
  () => {
    const [COMMIT, START] = [/^POST \S*\/commit/, /^POST \S*\/containers\/\w+\/start/];

    /** A box whose /file says "now", and said "saved" at its checkpoint `saved`. */
    async function setUp() {
      const user = newUser({ env });
      const relay = await relayFor(user);
      await user.box("create", "work");
      const id = await user.start("--box", "work");
      await user.pty("run", id, "echo saved >/file");
      await user.box("checkpoint", "work", "saved");
      await user.pty("run", id, "echo now >/file");
      /** Kills the sidecar when the engine has carried out `request` for `call`, and the sidecar does not know it yet. */
      async function killedAt<Result>(request: RegExp, call: () => Promise<Result>): Promise<Result> {
        Object.assign(relay, { swallows: request, swallowed: 0 });
        const result = call();
        await eventually(() => expect(relay.swallowed).toBe(1));
        relay.swallows = undefined;
        await crash(user);
        return result;
      }
      /** Unlike the command line, a bare request is not sent again to the next sidecar. */
      const once = (verb: string, json: object) => () => user.fetch(`/v1/box/${verb}`, { json }).catch(() => {});
      const expectOnEngine = (containers: number, checkpoints: number) =>
        eventually(() =>
          expect([containersOf(user).length, checkpointsOf(ownerOf(user)).length]).toEqual([containers, checkpoints]),
        );
      return { user, relay, id, killedAt, once, expectOnEngine };
    }

    test("of a checkpoint or a fork leaves none, or just one if the caller asks again", async () => {
      const { user, id, killedAt, once, expectOnEngine } = await setUp();
      await killedAt(COMMIT, once("checkpoint", { box: "work", name: "lost" }));
      await expectOnEngine(1, 1);
      await killedAt(START, once("fork", { box: "work", name: "lost" }));
      await expectOnEngine(1, 1);
      expect(await killedAt(COMMIT, () => user.box("checkpoint", "work", "next"))).toMatchObject({ status: 0 });
      expect(await killedAt(START, () => user.box("fork", "work", "other"))).toMatchObject({ status: 0 });
      await expectOnEngine(2, 3);
      expect(await user.boxes()).toMatchObject([{ name: "work", checkpoints: ["saved", "next"] }, { name: "other" }]);
      expect([(await user.json("run", id, "cat /file")).output, await read(user, "other", "/file")]).toEqual([
        expect.stringMatching(/now\n$/),
        "now\n",
      ]);
      await expectNothingLeft(user);
    });

    test("of a restore leaves the box and its terminal as they were before, or after", async () => {
      const { user, relay, id, killedAt, once, expectOnEngine } = await setUp();
      const restore = once("restore", { box: "work", checkpoint: "saved" });
      await killedAt(START, restore);
      await expectOnEngine(1, 1);
      const before = await user.json("run", id, "cat /file");
      expect([before.output, before.fresh_shell]).toEqual([expect.stringMatching(/now\n$/), undefined]);

      relay.holds = /^DELETE \S*\/containers/;
      void restore();
      await eventually(() => expect(relay.held).toHaveLength(1));
      relay.holds = undefined;
      await crash(user);
      await expectOnEngine(1, 1);
      const after = { output: expect.stringMatching(/saved\n$/), fresh_shell: true };
      expect(await user.json("run", id, "cat /file")).toMatchObject(after);
      await expectNothingLeft(user);
    });
  },
);
