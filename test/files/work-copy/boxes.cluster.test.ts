import { expect, test } from "vitest";
import { IMAGES } from "../../services/docker.ts";
import { newUser } from "../../support/tagent.ts";
import { box, roundTrip } from "./through-the-cli.ts";

test("a pod takes a copy and gives its changes back, also once it has been stopped", async () => {
  const user = newUser();
  const patch = await roundTrip(user, "pod", ["--kubernetes", "--image", IMAGES.busybox]);
  await box(user, "stop", "pod");
  expect(await box(user, "diff", "pod")).toBe(patch.toString());
});
