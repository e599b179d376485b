import { expect, test } from "vitest";
import { IMAGES } from "../services/docker.ts";
import { available } from "../services/needs.ts";
import { sharedUser } from "../support/tagent.ts";

const user = sharedUser();

test.runIf(available("docker"))("input is not reported while earlier output is still on its way", async () => {
  const id = await user.start("--image", IMAGES.tools, "--shell", "bash");
  await user.pty(
    "run",
    id,
    `sh -c 'echo started; trap "echo late; exec cat" USR1; while :; do sleep 0.05; done'`,
    "--until",
    "started",
  );
  const { pid: relay } = (await user.json("list")).find((session) => session.id === id);
  process.kill(relay, "SIGSTOP");
  await user.pty("signal", id, "USR1");
  const early = await user.json("wait", id, "--timeout", "2s");
  process.kill(relay, "SIGCONT");
  expect(early).toMatchObject({ state: "running" });
  expect(await user.json("wait", id)).toMatchObject({ state: "input", output: expect.stringContaining("late\n") });
});
