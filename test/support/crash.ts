import { readdirSync, readFileSync } from "node:fs";
import { expect } from "vitest";
import { attempt } from "../../src/protocol/attempt.ts";
import { eventually } from "./eventually.ts";
import type { User } from "./tagent.ts";

/** Kills the sidecar, and waits for the next one without making any call. */
export async function crash(user: User) {
  // Any crash may cost output. With a budget, later steps say so in their output and do not fail.
  user.env.TAGENT_MAX_BYTES ??= "64m";
  const { pid } = user.server;
  process.kill(pid, "SIGKILL");
  await eventually(() => expect(user.server.pid).not.toBe(pid));
}

/** The command lines of all processes that have the user's home, as the sidecar and everything that it starts do. */
export function processesOf(user: User) {
  return readdirSync("/proc").flatMap((pid) => {
    const environment = attempt(() => readFileSync(`/proc/${pid}/environ`, "latin1").split("\0"));
    if (!environment?.includes(`HOME=${user.home}`)) return [];
    return attempt(() => readFileSync(`/proc/${pid}/cmdline`, "utf8").replaceAll("\0", " ")) || [];
  });
}
