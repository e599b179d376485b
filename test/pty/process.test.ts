import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { expect, test } from "vitest";
import type { SurvivingChannel } from "../../src/pty/channel.ts";
import { forked } from "../../src/pty/process.ts";
import { eventually } from "../support/eventually.ts";
import { newUser } from "../support/tagent.ts";

/** More than one read of a terminal returns, and little enough for the kernel to hold with nobody reading. */
const BYTES = 6000;
const PRINT = `printf %0${BYTES}d 0`;
const awaitFile = (name: string) => `until [ -e ${name} ]; do sleep 0.01; done`;

/** Runs a script on a terminal. `received` is the number of bytes that came before its exit. */
function start(script: string, cwd: string) {
  let child: SurvivingChannel;
  const received = new Promise((resolve) => {
    let bytes = 0;
    const launch = { argv: ["sh", "-c", script], env: { PATH: process.env.PATH }, cwd };
    const data = (chunk: Buffer) => {
      bytes += chunk.length;
    };
    child = forked(launch, { cols: 80, rows: 24 })({ data, reading() {}, exit: () => resolve(bytes) });
  });
  return { child, received };
}

test("no output is lost when a program exits while its terminal is paused", async () => {
  const user = newUser();
  const { child, received } = start(`${awaitFile("paused")}; ${PRINT}`, user.home);
  child.pause();
  user.writeFile("paused", "");
  expect(await received).toBe(BYTES);
});

test("a terminal that is frozen at once gives nothing until it thaws", async () => {
  const { home } = newUser();
  const chunks: Buffer[] = [];
  const launch = { argv: ["sh", "-c", "echo early; : >printed; read a"], env: {}, cwd: home };
  const child = forked(launch, { cols: 80, rows: 24 })({
    data: (chunk) => chunks.push(chunk),
    reading() {},
    exit() {},
  });
  child.freeze(true);
  await eventually(() => expect(existsSync(join(home, "printed"))).toBe(true));
  await nextTurn();
  expect(chunks).toEqual([]);
  child.freeze(false);
  await eventually(() => expect(String(Buffer.concat(chunks))).toBe("early\r\n"));
  child.kill("SIGKILL");
});

test("no output is lost when a program hangs up before the first read", async () => {
  const { home } = newUser();
  const { received } = start(`${PRINT}; exec <&- >&- 2>&-; : >closed; exec sleep 600`, home);
  // This holds the event loop. The program lives on until its terminal is closed, so its exit cannot come first.
  execFileSync("sh", ["-c", awaitFile("closed")], { cwd: home, timeout: 60_000 });
  expect(await received).toBe(BYTES);
});
