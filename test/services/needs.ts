import { spawnSync } from "node:child_process";
import { expect, inject } from "vitest";
import { hasEngine } from "./docker.ts";
import { whyNoPrivateEngine } from "./engine.ts";
import { canRun } from "./programs.ts";
import { whyNoSshd } from "./sshd.ts";

/**
 * Whether tests that need all of these can run: `describe.runIf(available("docker", "vim"))`.
 *
 * "docker" is the engine with the test images, "dockerd" the means to `startEngine()`, "sshd" the means to
 * `startSshd()`, "namespaces" the right to `unshare`, and any other name a program on PATH. What is missing is announced.
 * With CI=true it throws instead, so that CI never passes by skipping.
 */
export function available(...needs: string[]): boolean {
  if (needs.includes("docker") && !hasEngine) {
    // The container project runs this file too, and these tests with it.
    if (expect.getState().testPath?.endsWith(".both.test.ts")) return false;
    throw new Error("This project has no Docker engine. Move the test to a file named *.container.test.ts.");
  }
  const reasons = needs.flatMap((need) => whyMissing(need) ?? []);
  if (reasons.length === 0) return true;
  const message = `tests that need ${needs.join(", ")}: ${reasons.join("; ")}`;
  if (process.env.CI === "true") throw new Error(`With CI=true, nothing is skipped. Cannot run ${message}`);
  // Not through `console`, which some reporters hide unless a test fails.
  process.stderr.write(`\nSKIPPING ${message}\n`);
  return false;
}

function whyMissing(need: string): string | undefined {
  if (need === "docker") return inject("docker")?.whyMissing;
  if (need === "dockerd") return whyNoPrivateEngine();
  if (need === "sshd") return whyNoSshd();
  if (need === "namespaces") {
    const { status } = spawnSync("unshare", ["--map-root-user", "--net", "--pid", "--fork", "--mount-proc", "true"]);
    return status === 0 ? undefined : "unshare cannot make namespaces here";
  }
  return canRun(need) ? undefined : `${need} is not on PATH, or does not run`;
}
