import type { System } from "../system.ts";
import type { ProcessInfo } from "./process-info.ts";
import { argumentsOf, listWithPs } from "./ps.ts";

/** Every live process, less those in `skip`. */
export async function listProcesses(system: System, skip?: Set<number>): Promise<ProcessInfo[]> {
  if (!system.machine) return listWithPs(system);
  const pids = await system.listNumbers("/proc");
  const processes = await Promise.all(pids.filter((pid) => !skip?.has(pid)).map((pid) => readProcess(system, pid)));
  return processes.filter((process) => process !== undefined);
}

export async function readProcess(system: System, pid: number): Promise<ProcessInfo | undefined> {
  if (!system.machine) return (await listWithPs(system, { pid }))[0];
  const stat = (await system.readText(`/proc/${pid}/stat`)) ?? "";
  const { name, state, field, text } = parseStat(stat);
  // A process whose first thread has ended shows as a zombie while its other threads live.
  if (state === undefined || (/[ZX]/.test(state) && field(20) <= 1)) return undefined;
  return {
    pid,
    // Node 24 renames its process after its main thread.
    name: name.replace(/^(node-)?MainThread$/, "node"),
    parent: field(4),
    group: field(5),
    session: field(6),
    terminal: pseudoTerminal(field(7)),
    state,
    foreground: field(8),
    started: field(22),
    ignoredSignals: field(33),
    image: [26, 27, 28].map(text).join(),
  };
}

interface Stat {
  name: string;
  /** Undefined if the process has gone. */
  state: string | undefined;
  /** A field by its number in proc(5), as a number and as it is written. */
  field(number: number): number;
  text(number: number): string | undefined;
}

export function parseStat(stat = ""): Stat {
  // The name may itself hold spaces and parentheses.
  const nameEnd = stat.lastIndexOf(")");
  const fields = nameEnd < 0 ? [] : stat.slice(nameEnd + 2).split(" ");
  const text = (number: number): string | undefined => fields[number - 3];
  return {
    name: stat.slice(stat.indexOf("(") + 1, nameEnd),
    state: text(3),
    field: (number) => Number(text(number) ?? 0),
    text,
  };
}

/** Without `/proc`, an argument that holds a space counts as two. */
export async function readArguments(system: System, pid: number): Promise<string[] | undefined> {
  if (!system.machine) return (await argumentsOf(system, pid))?.split(" ");
  return (await system.readText(`/proc/${pid}/cmdline`))?.replace(/\0$/, "").split("\0");
}

/** Linux gives `/dev/pts/N` the major number 136, and splits the minor number around it. */
function pseudoTerminal(device: number): string | undefined {
  const minor = (device & 0xff) | ((device >>> 12) & 0xfff00);
  return ((device >> 8) & 0xfff) === 136 ? `/dev/pts/${minor}` : undefined;
}

/** `roots`, and their descendants among `processes`. */
export function withDescendants(roots: readonly ProcessInfo[], processes: readonly ProcessInfo[]): ProcessInfo[] {
  const found = new Map(roots.map((root) => [root.pid, root]));
  for (const { pid } of found.values()) {
    for (const child of processes) if (child.parent === pid) found.set(child.pid, child);
  }
  return [...found.values()];
}
