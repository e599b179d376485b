import type { Environment } from "../runtime/runtime.ts";

/** Turns pagers off. A pager would turn a command's output into a screen that waits for keys. */
export const NO_PAGERS: Environment = Object.fromEntries(
  ["", "GIT_", "GH_", "AWS_", "BAT_", "PSQL_", "SYSTEMD_", "MAN"].map((prefix) => [`${prefix}PAGER`, "cat"]),
);
