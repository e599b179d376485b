// A process inherits its umask and its resource limits from its parent. A session's parent is the sidecar, which has
// those of whoever happened to start it. So a caller's own settings travel in a variable, which the launch step applies
// and removes.
import { readIfPresent } from "../settings/record-file.ts";

export const PROCESS_SETTINGS = "TAGENT_PROCESS_SETTINGS";

/** Shell code that applies a value such as `0022 c=0 s=8192`. A limit above the sidecar's hard limit is skipped. */
export const APPLY_PROCESS_SETTINGS = `for __setting in $${PROCESS_SETTINGS}; do
  case $__setting in *=*) ulimit -S "-\${__setting%=*}" "\${__setting#*=}" ;; *) umask "$__setting" ;; esac
done 2>/dev/null
unset ${PROCESS_SETTINGS}`;

/** For each row of `/proc/<pid>/limits`: the flag of `ulimit`, and how many of the row's units make one of the flag's. */
const ULIMITS: Record<string, [flag: string, unit: number]> = {
  "cpu time": ["t", 1],
  "file size": ["f", 1024],
  "data size": ["d", 1024],
  "stack size": ["s", 1024],
  "core file size": ["c", 1024],
  processes: ["u", 1],
  "open files": ["n", 1],
  "address space": ["v", 1024],
};

/** The variable's value for a process of this host. Without `/proc`, only this process's umask is known. */
export function processSettingsOf(pid: number): string {
  const read = (name: string): string => readIfPresent(`/proc/${pid}/${name}`) ?? "";
  const umask = /^Umask:\s*(\d+)/m.exec(read("status"))?.[1] ?? process.umask().toString(8);
  const limits = [...read("limits").matchAll(/^Max (.+?) {2,}(\d+|unlimited)/gm)].flatMap(([, name = "", soft]) => {
    const [flag, unit = 1] = ULIMITS[name] ?? [];
    return flag ? `${flag}=${soft === "unlimited" ? soft : Math.floor(Number(soft) / unit)}` : [];
  });
  return [umask, ...limits].join(" ");
}
