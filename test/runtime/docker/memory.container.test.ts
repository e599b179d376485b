import { describe, expect, test } from "vitest";
import { docker, IMAGES } from "../../services/docker.ts";
import { available } from "../../services/needs.ts";
import { containersOf, execute, newSession } from "../../support/server.ts";
import { newUser } from "../../support/tagent.ts";

const HOG = "tail /dev/zero";
const NOTICE = /ran out of memory.*--memory/;

describe.runIf(available("docker"))("running out of memory is reported", () => {
  test("for a command, for its child and for the shell, and a plain SIGKILL is not", async () => {
    const user = newUser();
    const id = await user.start("--image", IMAGES.base, "--memory", "32m", "--shell", "bash");
    const killed = { state: "done", exit_code: 137, output: "Killed\n", out_of_memory: true };
    expect(await user.json("run", id, HOG)).toMatchObject(killed);
    expect((await user.pty("run", id, "sh -c 'kill -9 $$'")).stderr).toBe("[done: exit code 137]\n");
    expect(await user.pty("run", id, `sh -c '${HOG} || exit 1'`)).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(NOTICE),
    });
    const grown = await user.json("run", id, "text=x; while :; do text=$text$text; done");
    expect(grown).toMatchObject({ state: "exited", exit_code: 137, out_of_memory: true });
  });

  test("for a job", async () => {
    const user = newUser({ env: { TAGENT_IMAGE: IMAGES.base } });
    await user.serve();
    const id = await newSession(user);
    await execute(user, id, "true");
    docker("update", "--memory=32m", "--memory-swap=32m", ...containersOf(user));
    expect(await execute(user, id, HOG)).toMatchObject({ exitCode: 137, stderr: expect.stringMatching(NOTICE) });
    expect(await execute(user, id, "false")).toMatchObject({ exitCode: 1, stderr: "" });
  });
});
