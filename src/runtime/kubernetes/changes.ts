// No API says what was written in a pod. So a new pod gets a file that marks the time, and a search in the pod lists the
// files that have changed since. It compares change times, which no program can set back.

import { dirname } from "node:path/posix";
import type { V1Pod } from "@kubernetes/client-node";
import { KIB, MIB } from "../../protocol/limits.ts";
import { readAtMost } from "../../protocol/read-at-most.ts";
import { isIncidental } from "../confinement.ts";
import type { StoppedPlace } from "../provider.ts";
import type { ShellSystem } from "../remote/shell-system.ts";
import type { Runtime } from "../runtime.ts";
import { ownDirectory } from "./variables.ts";
import { keptDirectories, temporaryMounts } from "./volume.ts";

/** This mark goes with the first pod, so a box that has had a second one counts as written to. */
const POD_MARK = `${ownDirectory(false)}/made`;
/** A volume's server may have another clock than the node. */
const VOLUME_MARK = `${ownDirectory(true)}/made`;
/** A shell changes far fewer files as it starts. */
const MOST_LINES = 100;
/**
 * Takes a mark and some directories. It lists all that is not older than the mark, and last the mark itself. Errors are
 * listed too, since their words sort after any time. Nothing can have been written where the user cannot look.
 */
const SEARCH = `export LC_ALL=C TZ=UTC0; mark=$1; shift
since=$(stat -c %z "$mark") && find "$@" "$mark" -xdev -exec stat -c '%z|%F|%n' {} + 2>&1 |
  awk -v since="$since" '$0 > since && !/^(find|stat): .*Permission denied$/ { print; if (++count == ${MOST_LINES}) exit }'`;

/** The marks must be later than all earlier writes, their own creation too. So they are touched until the clock has ticked. */
export async function markStart(system: ShellSystem, pod: V1Pod): Promise<void> {
  const marks = keptDirectories(pod) ? [VOLUME_MARK, POD_MARK] : [POD_MARK];
  const now = `$(touch ${marks.join(" ")} && stat -c %z ${POD_MARK})`;
  await system.run(
    `(mkdir -p ${dirname(POD_MARK)} && start=${now} && while [ "${now}" = "$start" ]; do sleep 0.02; done)`,
  );
}

/** Call this when the pod's processes have been killed. */
export async function measure(runtime: Runtime, pod: V1Pod): Promise<Omit<StoppedPlace, "isRunning">> {
  const ask = async (script: string, args: string[]): Promise<string> => {
    const { stdout, stderr } = await runtime.spawn({ argv: ["/bin/sh", "-c", script, "sh", ...args], cwd: "/" });
    stderr.resume();
    return String((await readAtMost(stdout, MIB)) ?? "");
  };
  const isClean = async (mark: string, directories: string[]): Promise<boolean> =>
    showsNoWork(await ask(SEARCH, [mark, ...directories]), mark, runtime.env.HOME ?? "/");
  const kept = keptDirectories(pod) ?? [];
  const sizes = kept.length > 0 ? await ask('du -skx "$@"', kept) : "";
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
