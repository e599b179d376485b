import { existsSync } from "node:fs";
import { homedir, userInfo } from "node:os";
import { dirname, join } from "node:path";
import { attempt } from "../protocol/attempt.ts";

const SYSTEM_PATH = [
  "/opt/homebrew/bin",
  "/run/current-system/sw/bin",
  "/usr/local/sbin",
  "/usr/local/bin",
  "/usr/sbin",
  "/usr/bin",
  "/sbin",
  "/bin",
];

/**
 * Roughly the environment that a login would give this account. The sidecar's own environment is that of whoever
 * started it, with that project's keys and PATH, so only HOME and LANG are taken from there.
 */
export function accountEnvironment({ HOME = homedir(), LANG = "C.UTF-8" }: NodeJS.ProcessEnv): Record<string, string> {
  const { username, shell } = attempt(() => userInfo()) ?? {};
  const directories = [join(HOME, ".local/bin"), ...SYSTEM_PATH, dirname(process.execPath)];
  return {
    HOME,
    LANG,
    PATH: [...new Set(directories)].filter((directory) => existsSync(directory)).join(":"),
    ...(username && { USER: username, LOGNAME: username }),
    ...(shell && !/(nologin|false)$/.test(shell) && { SHELL: shell }),
  };
}
