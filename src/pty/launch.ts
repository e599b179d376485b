import { existsSync } from "node:fs";
import { APPLY_PROCESS_SETTINGS } from "./process-settings.ts";

/** What to execute on this host. */
export interface Launch {
  argv: readonly string[];
  cwd: string;
  env: Readonly<Record<string, string>>;
}

const CLOSE_THEN_EXEC = `for __fd in /dev/fd/*; do
  __fd=\${__fd##*/}
  case $__fd in [012] | *[!0-9]*) ;; *) eval "exec $__fd>&-" ;; esac
done
${APPLY_PROCESS_SETTINGS}
exec "$@"`;

/**
 * The launch step needs bash, since dash cannot name a descriptor above 9. With `--norc -p`, bash reads no startup file
 * and leaves exported functions alone.
 */
const bash = ["/bin/bash", "/usr/bin/bash", "/usr/local/bin/bash", "/run/current-system/sw/bin/bash"].find(existsSync);
const SHELL = bash ? [bash, "--norc", "-p"] : ["/bin/sh"];

/** The descriptors that every child would inherit: terminals, and all that an earlier sidecar has left to this one. */
export const openTerminals = new Set<number>();

/**
 * The binding opens terminals without close-on-exec, so every child would inherit every session's terminal and could
 * read it, type into it and keep it from hanging up. This step closes them before the real program starts. The binding
 * tries the same for its own children, but on Linux it stops at the first unused descriptor above 15.
 * The step also applies the caller's umask and limits.
 */
export function withoutInheritedDescriptors(argv: readonly string[]): string[] {
  return [...SHELL, "-c", CLOSE_THEN_EXEC, "tagent", ...argv];
}
