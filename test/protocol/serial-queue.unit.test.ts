import { expect, test } from "vitest";
import { SerialQueue } from "../../src/protocol/serial-queue.ts";

test("a signal takes waiting work off the queue, but work that has begun keeps its place", async () => {
  const queue = new SerialQueue();
  const stop = new AbortController();
  const begun: string[] = [];
  let finish = (_value: string) => {};
  const work = () =>
    new Promise((resolve) => {
      finish = resolve;
    });
  const running = queue.run(work, stop.signal);
  const dropped = queue.run(async () => begun.push("dropped"), stop.signal);
  const last = queue.run(async () => begun.push("last"));
  stop.abort(new Error("stopped"));
  await expect(dropped).rejects.toThrow("stopped");
  expect([begun, queue.length]).toEqual([[], 2]);
  finish("tidied up");
  expect(await running).toBe("tidied up");
  await last;
  expect([begun, queue.length]).toEqual([["last"], 0]);
});
