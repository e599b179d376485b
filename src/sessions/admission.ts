import { closeSync, openSync } from "node:fs";
import { TagentError } from "../protocol/errors.ts";
import { LIMITS } from "../protocol/limits.ts";

/** A server that gives its last descriptors to sessions can no longer take a call, not even the one to stop some. */
export function requireSpareDescriptors(): void {
  const taken: number[] = [];
  try {
    while (taken.length < LIMITS.spareDescriptors) taken.push(openSync("/dev/null", "r"));
  } catch {
    const hint = "Stop some sessions, or start the server with a higher `ulimit -n`.";
    throw new TagentError("limit_reached", "The server is running out of file descriptors", hint);
  } finally {
    for (const fd of taken) closeSync(fd);
  }
}
