import { Readable } from "node:stream";
import { expect, test } from "vitest";
import { followEvents } from "../../../src/runtime/docker/progress.ts";

async function follow(...events: object[]) {
  const bytes = Buffer.from(events.map((event) => `${JSON.stringify(event)}\r\n`).join(""));
  let told = "";
  await followEvents(Readable.from([...bytes].map((byte) => Buffer.of(byte))), (text) => (told += text));
  return told;
}

test("a pull shows each layer's progress in a few lines, however often the engine reports", async () => {
  const ticks = Array.from({ length: 100 }, (_, tick) => [
    { id: "aa", status: "Downloading", progressDetail: { current: tick * 1e5, total: 1e7 } },
    { id: "bb", status: "Extracting", progressDetail: { current: tick, units: "s" } },
  ]);
  const told = await follow(
    ...ticks.flat(),
    { id: "aa", status: "Pull complete", progressDetail: {} },
    { stream: "é\n" },
  );
  expect(told.split("\n")).toEqual([
    "aa: Downloading 0% of 10.0 MB",
    "bb: Extracting",
    "aa: Downloading 25% of 10.0 MB",
    "aa: Downloading 50% of 10.0 MB",
    "aa: Downloading 75% of 10.0 MB",
    "aa: Pull complete",
    "é",
    "",
  ]);
});

test.each([
  [{ errorDetail: { message: "no space left" } }, "no space left"],
  [{ error: "no space left" }, "no space left"],
  [{ errorDetail: { code: 1 } }, "gave no reason"],
])("%j is a failure", async (event, reason) => {
  await expect(follow({ status: "Pulling" }, event)).rejects.toThrow(reason);
});

test("a stream that breaks off is a failure", async () => {
  const events = new Readable({ read: () => events.destroy(new Error("aborted")) });
  await expect(followEvents(events, () => {})).rejects.toThrow("aborted");
});
