import { loadSettings, type Settings } from "../settings/settings.ts";
import type { PlaceRequest, ProviderContext } from "./provider.ts";
import type { Environment } from "./runtime.ts";

/** The settings that say where a place is, or how to log in there. */
const PLACE_SETTING = /^TAGENT_(KUBERNETES_\w+|SSH_COMMAND)$/;

export type Caller = Pick<PlaceRequest, "callerEnv" | "callerCwd">;

/** The environment and the directory from which a place is reached. */
export interface Origin {
  env: Environment;
  cwd: string;
}

/**
 * A sidecar uses only its caller's environment and directory, so that nothing of whoever started the sidecar counts. A
 * server uses its own.
 */
export function originOf({ followsCallers, env, cwd }: ProviderContext, { callerEnv, callerCwd }: Caller): Origin {
  return followsCallers && callerEnv ? { env: callerEnv, cwd: callerCwd ?? cwd } : { env, cwd };
}

/**
 * The settings with which a place is reached from `origin`. They are loaded again only if the origin's variables differ
 * from the server's in a `PLACE_SETTING`.
 */
export async function settingsAt(context: ProviderContext, { env, cwd }: Origin): Promise<Settings> {
  const names = Object.keys({ ...context.env, ...env }).filter((name) => PLACE_SETTING.test(name));
  return names.every((name) => env[name] === context.env[name]) ? context.settings : loadSettings(env, cwd);
}
