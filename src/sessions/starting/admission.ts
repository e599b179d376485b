import { closeSync, openSync } from "node:fs";
import { TagentError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { outOfDescriptors } from "../../settings/open-file.ts";
import type { Settings } from "../../settings/settings.ts";

/** Throws if there is no room for another session. `users` has an entry for each one that is not over. */
export function requireRoom(
  settings: Settings,
  users: readonly (string | undefined)[],
  user: string | undefined,
): void {
  const { maxSessions, maxSessionsPerUser } = settings;
  if (users.length >= maxSessions) {
    const hint = "Stop some, or raise the setting max_sessions.";
    throw new TagentError("limit_reached", `There are already ${maxSessions} sessions`, hint);
  }
  if (user !== undefined && users.filter((other) => other === user).length >= maxSessionsPerUser) {
    const hint = "End some, or raise the setting max_sessions_per_user.";
    throw new TagentError("limit_reached", `You already have ${maxSessionsPerUser} terminals and commands`, hint);
  }
  requireSpareDescriptors();
}

/** Throws unless some descriptors are free. A server that has none left cannot take a call, not even a `stop`. */
function requireSpareDescriptors(): void {
  const taken: number[] = [];
  try {
    while (taken.length < LIMITS.spareDescriptors) taken.push(openSync("/dev/null", "r"));
  } catch {
    throw outOfDescriptors();
  } finally {
    for (const fd of taken) closeSync(fd);
  }
}
