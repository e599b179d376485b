import type { PlaceRequest } from "./provider.ts";
import type { Environment } from "./runtime.ts";

type GitSettings = Pick<PlaceRequest, "git_name" | "git_email" | "workDirectory">;

/**
 * The user's name and email as git's own variables. Those need neither git nor a writable home in the container.
 * git is also told to trust the work directory, which on a pod's volume belongs to another user.
 */
export function gitIdentity({ git_name, git_email, workDirectory }: GitSettings): Environment {
  const settings = { "user.name": git_name, "user.email": git_email, "safe.directory": workDirectory };
  const entries = Object.entries(settings).filter(([, value]) => value);
  const variables = entries.flatMap(([key, value], index) => [
    [`GIT_CONFIG_KEY_${index}`, key],
    [`GIT_CONFIG_VALUE_${index}`, value],
  ]);
  return entries.length > 0 ? { GIT_CONFIG_COUNT: String(entries.length), ...Object.fromEntries(variables) } : {};
}
