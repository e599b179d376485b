// Root sees more of a process than a user does, so nothing is measured as root.
import { spawnSync } from "node:child_process";
import { copyFileSync, existsSync, mkdtempSync, rmSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../bench/rig.js";
import { CACHE } from "./set-up.js";

/** Whether this is the account that `repeatAsGuest` makes, whose password the scripts know. */
export const isGuest = process.env.ACCURACY_GUEST === "1";

/** Runs this command again as `guest`, and returns its exit status. */
export function repeatAsGuest(record) {
  const scratch = mkdtempSync("/tmp/tagent-guest-");
  // The guest may not be able to write where the recording is wanted.
  const recorded = join(scratch, "home/recorded.jsonl");
  const args = [...process.argv.slice(2), ...(record ? ["--record", recorded] : [])];
  const script = join(import.meta.dirname, "as-guest.sh");
  const { status, error } = spawnSync(
    "unshare",
    ["--mount", "bash", script, scratch, ROOT, process.execPath, ...args],
    {
      stdio: "inherit",
      env: { ...process.env, ACCURACY_CACHE: CACHE, ACCURACY_GUEST: "1" },
    },
  );
  if (existsSync(recorded)) copyFileSync(recorded, record);
  rmSync(scratch, { recursive: true });
  if (error) throw error;
  return status ?? 1;
}
