import type { ContainerSettings } from "../protocol/operations.ts";
import type { Environment } from "./runtime.ts";

/** The user's name and email as git's own variables. Those need neither git nor a writable home in the container. */
export function gitIdentity({ git_name, git_email }: Pick<ContainerSettings, "git_name" | "git_email">): Environment {
  const entries = Object.entries({ "user.name": git_name, "user.email": git_email }).filter(([, value]) => value);
  const variables = entries.flatMap(([key, value], index) => [
    [`GIT_CONFIG_KEY_${index}`, key],
    [`GIT_CONFIG_VALUE_${index}`, value],
  ]);
  return entries.length > 0 ? { GIT_CONFIG_COUNT: String(entries.length), ...Object.fromEntries(variables) } : {};
}
