import type { System } from "../system.ts";
import type { ProcessInfo } from "./process-info.ts";
import { readSystemCall, type ThreadWait } from "./syscalls.ts";
import { inferWait } from "./wchan.ts";

/** Limits on one look. Of more processes, only the newest are looked at. */
const MAX = { processes: 256, threads: 1024 };

export interface Thread {
  process: ProcessInfo;
  id: number;
  wait: ThreadWait;
  /** What each descriptor that the thread waits on refers to: a path, or a name such as `pipe:[81]`. */
  targets: (string | undefined)[];
}

/** The threads of some processes, with the main threads first. `isComplete` is false if a limit has left some out. */
export async function readThreads(
  system: System,
  processes: readonly ProcessInfo[],
): Promise<{ threads: Thread[]; isComplete: boolean }> {
  const newest = processes.toSorted((one, other) => (one.started ?? 0) - (other.started ?? 0)).slice(-MAX.processes);
  // A job's first process is always included, since it often asks questions on behalf of its workers.
  const chosen = [...new Set([...processes.filter(({ pid, group }) => pid === group), ...newest])];
  const listed = await Promise.all(
    chosen.map(async (process) =>
      (await system.listNumbers(`/proc/${process.pid}/task`)).map((id) => ({ process, id })),
    ),
  );
  const mainFirst = listed
    .flat()
    .sort((one, other) => +(other.id === other.process.pid) - +(one.id === one.process.pid));
  const threads = await Promise.all(
    mainFirst.slice(0, MAX.threads).map(({ process, id }) => readThread(system, process, id)),
  );
  return { threads, isComplete: chosen.length === processes.length && threads.length === mainFirst.length };
}

export async function readThread(system: System, process: ProcessInfo, id: number): Promise<Thread> {
  const wait = (await readSystemCall(system, process.pid, id)) ?? (await inferWait(system, process.pid, id));
  const targets = "fds" in wait && wait.fds.length > 0 ? await system.descriptors(process.pid, wait.fds) : [];
  return { process, id, wait, targets };
}

/** Changes each time that the thread is given a processor. Undefined if the kernel does not count that. */
export async function readTurns(
  system: System,
  { process, id }: Pick<Thread, "process" | "id">,
): Promise<string | undefined> {
  const counts = await system.readText(`/proc/${process.pid}/task/${id}/schedstat`);
  return counts && !counts.startsWith("0 0 0") ? `${id} ${counts}` : undefined;
}
