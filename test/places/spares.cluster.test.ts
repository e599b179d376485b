import { expect, test } from "vitest";
import { IMAGES } from "../services/docker.ts";
import { kubectl } from "../services/kubernetes.ts";
import { end, ownerOf, readySpare } from "../support/server.ts";
import { newUser } from "../support/tagent.ts";

test("a spare pod is used once and only as it is, is replaced when it is outdated or gone, and goes with the server", async () => {
  const user = newUser({ env: { TAGENT_RUNTIME: "kubernetes", TAGENT_IMAGE: IMAGES.busybox, TAGENT_WARM_POOL: "1" } });
  const template = (colour) => JSON.stringify({ spec: { containers: [{ env: [{ name: "COLOUR", value: colour }] }] } });
  user.env.TAGENT_KUBERNETES_POD_TEMPLATE = user.writeFile("pod.json", template("red"));
  const server = await user.serve();
  const start = async () => (await user.json("run", (await user.json("start")).id, "echo $HOSTNAME $COLOUR")).output;

  const first = await readySpare(user, 1);
  const { id } = await user.json("start", "-e", "A=1");
  expect((await user.json("run", id, "echo $HOSTNAME")).output).not.toContain(first);
  await user.pty("stop", id);
  expect(await start()).toBe(`${first} red\n`);

  await readySpare(user, 2);
  user.writeFile("pod.json", template("blue"));
  expect(await start()).toMatch(/ blue\n$/);

  const deleted = await readySpare(user, 3);
  await kubectl("delete", "pod", deleted, "--wait=false");
  expect(await start()).not.toContain(deleted);

  await readySpare(user, 4);
  const used = (await user.json("list")).map(({ container }) => `pod/${container}`);
  await end(server, "SIGTERM");
  const left = await kubectl("get", "pods", "--output=name", `--selector=tagent.owner=${ownerOf(user)}`);
  expect(left.split("\n").sort()).toEqual(used.sort());
});
