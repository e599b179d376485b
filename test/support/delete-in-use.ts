import { rmSync } from "node:fs";
import { eventually } from "./eventually.ts";

/**
 * Deletes a directory that a running process may write to. A file that appears meanwhile makes the deletion fail, so all of
 * it is repeated. Node's own `maxRetries` repeats only the last `rmdir`, which fails again.
 */
export function deleteInUse(path: string) {
  return eventually(() => rmSync(path, { recursive: true, force: true }));
}
