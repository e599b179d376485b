import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { PtyProcess } from "../../src/pty/process.ts";

/** More than one read of a terminal returns, and little enough for the kernel to hold with nobody reading. */
const BYTES = 6000;

/** Starts a program that prints and exits at once. `received` is the number of bytes that came before its exit. */
function printAndExit() {
  let child: PtyProcess;
  const received = new Promise((resolve) => {
    let bytes = 0;
    const launch = { argv: ["printf", `%0${BYTES}d`, "0"], env: { PATH: process.env.PATH }, cwd: "/" };
    const data = (chunk: Buffer) => {
      bytes += chunk.length;
    };
    child = new PtyProcess(launch, { cols: 80, rows: 24 }, { data, exit: () => resolve(bytes) });
  });
  return { child, received };
}

test("no output is lost when a program exits while its terminal is paused", async () => {
  const { child, received } = printAndExit();
  child.pause();
  expect(await received).toBe(BYTES);
});

test("no output is lost when a program has hung up before the first read", async () => {
  const { child, received } = printAndExit();
  // This holds the event loop until the program is gone.
  execFileSync("sh", ["-c", `while kill -0 ${child.pid} 2>/dev/null; do sleep 0.01; done`], { timeout: 60_000 });
  expect(await received).toBe(BYTES);
});
