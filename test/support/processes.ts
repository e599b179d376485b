import { spawnSync } from "node:child_process";

/** Whether a process of this machine is there, and no zombie. */
export function isRunning(pid: number) {
  return /^\s*[^Z\s]/.test(spawnSync("ps", ["-p", String(pid), "-o", "state="], { encoding: "utf8" }).stdout);
}
