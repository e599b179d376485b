// No API says what was written in a pod. So a new pod gets a file that marks the time, and a search in the pod lists the
// files that have changed since. It compares change times, which no program can set back.

import { dirname } from "node:path/posix";
import { setTimeout as delay } from "node:timers/promises";
import type { V1Pod } from "@kubernetes/client-node";
import { KIB, LIMITS } from "../../protocol/limits.ts";
import { shellQuote as quote } from "../../pty/shell-quote.ts";
import { isIncidental } from "../confinement.ts";
import type { StoppedPlace } from "../provider.ts";
import type { ShellSystem } from "../remote/shell-system.ts";
import { ownDirectory } from "./variables.ts";
import { keptDirectories, temporaryMounts } from "./volume.ts";

/** This mark goes with the first pod, so a box that has had a second one counts as written to. */
const POD_MARK = `${ownDirectory(false)}/made`;
/** A volume's server may have another clock than the node. */
const VOLUME_MARK = `${ownDirectory(true)}/made`;
/** A shell changes far fewer files as it starts. */
const MOST_LINES = 100;
/**
 * Takes a mark and some directories, and lists the mark and all that is not older. Errors are listed too, since their
 * words sort after any time. Nothing can have been written where the user cannot look.
 */
const SEARCH = `search() {
  since=$(stat -c %z "$1") && find "$@" -xdev -exec stat -c '%z|%F|%n' {} + 2>&1 |
    awk -v since="$since" '$0 > since && !/^(find|stat): .*Permission denied$/ { print; if (++count == ${MOST_LINES}) exit }'
}; export TZ=UTC0`;

/** The marks must be later than all that the pod's start wrote, and BusyBox may give times in whole seconds. */
export async function markStart(system: ShellSystem, pod: V1Pod): Promise<void> {
  const marks = keptDirectories(pod) ? [POD_MARK, VOLUME_MARK] : [POD_MARK];
  const now = `$(touch ${marks.join(" ")} && stat -c %z ${POD_MARK})`;
  await system.run(
    `(mkdir -p ${dirname(POD_MARK)} && start=${now} && while [ "${now}" = "$start" ]; do sleep 0.02; done)`,
  );
}

/** Call this when the pod's processes have been killed. What cannot be found out in time counts as written to. */
export async function measure(system: ShellSystem, pod: V1Pod, home: string): Promise<Omit<StoppedPlace, "isRunning">> {
  const late = delay(LIMITS.measurePodMs, { output: "" }, { ref: false });
  const ask = async (script: string): Promise<string> => (await Promise.race([system.run(script), late])).output;
  const isClean = async (mark: string, directories: string[]): Promise<boolean> =>
    showsNoWork(await ask(`(${SEARCH}; search ${[mark, ...directories].map(quote).join(" ")})`), mark, home);
  const kept = keptDirectories(pod) ?? [];
  const sizes = kept.length > 0 ? await ask(`du -skx ${kept.map(quote).join(" ")}`) : "";
  const bytes = (sizes.match(/^\d+(?=\t)/gm) ?? []).reduce((sum, size) => sum + Number(size) * KIB, 0);
  const isVolumeClean = kept.length === 0 || (await isClean(VOLUME_MARK, kept));
  return { bytes, isUntouched: isVolumeClean && (await isClean(POD_MARK, ["/", ...temporaryMounts(pod)])) };
}

/** Whether a search has run to its end, and has found only what tagent and a starting shell write. */
export function showsNoWork(listing: string, mark: string, home: string): boolean {
  const changes = listing
    .split("\n")
    .filter(Boolean)
    .map((line) => /^\d[^|]*\|([^|]*)\|(.*)$/.exec(line) ?? []);
  const paths = changes.map(([, , path = ""]) => path);
  if (!paths.includes(mark) || paths.length >= MOST_LINES) return false;
  return changes.every(([, type, path = ""]) => {
    if (path === mark || isIncidental(path.startsWith(`${home}/`) ? `/root${path.slice(home.length)}` : path))
      return true;
    // A directory changes when a file is added to it, and that file is judged instead. Mounts are listed, but not searched.
    return (
      type === "directory" &&
      (/^\/(tmp|dev|proc|sys)$/.test(path) || paths.some((other) => other !== path && dirname(other) === path))
    );
  });
}
