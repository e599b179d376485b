import type { ProcessInfo } from "./process-info.ts";
import type { Thread } from "./threads.ts";

/**
 * What processes are doing, from the most telling to the least. Each word but the first two names a wait: `socket` is
 * for data or a client on one, `accepting` for a client alone, and `files` for a change in a watched file.
 */
const ACTIVITIES = [
  "computing",
  "disk",
  "accepting",
  "socket",
  "lock",
  "files",
  "sleeping",
  "pipe",
  "stopped",
] as const;
export type Activity = (typeof ACTIVITIES)[number];

/** What these threads are doing, taken together. Undefined where the kernel does not say. */
export function activityOf(threads: readonly Thread[]): Activity | undefined {
  // A process that has started a worker usually just waits for it, in whatever way.
  const telling = mostTelling(threads);
  return telling === "computing" || telling === "disk" ? telling : (mostTelling(workersAmong(threads)) ?? telling);
}

/**
 * The threads of the processes that have work of their own in hand. That leaves out a parent that waits for its children,
 * and a helper such as a language server, which waits to be told what to do.
 */
export function workersAmong(threads: readonly Thread[]): Thread[] {
  const parents = new Set(threads.map(({ process }) => process.parent));
  const helpers = new Set(threads.filter(awaitsOrders).map(({ process }) => process));
  const isWorker = (thread: Thread): boolean => {
    const activity = activityOfThread(thread);
    if (activity === undefined || activity === "stopped" || helpers.has(thread.process)) return false;
    return activity === "computing" || !parents.has(thread.process.pid);
  };
  return threads.filter(isWorker);
}

function awaitsOrders({ wait, targets }: Thread): boolean {
  if (!("fds" in wait)) return false;
  return (wait.fds.includes(0) && wait.inferred !== "possibly") || (wait.kind === "read" && isPipe(targets[0]));
}

function mostTelling(threads: readonly Thread[]): Activity | undefined {
  const found = new Set(threads.map(activityOfThread));
  return ACTIVITIES.find((activity) => found.has(activity));
}

function activityOfThread({ process, id, wait, targets }: Thread): Activity | undefined {
  if (isStopped(process)) return "stopped";
  if (process.state === "D" && id === process.pid) return "disk";
  if (wait.kind === "running") return "computing";
  if (wait.kind === "sleeping" || wait.kind === "accepting" || wait.kind === "lock") return wait.kind;
  if (wait.kind === "connecting" || targets.some((target) => target?.startsWith("socket:"))) return "socket";
  if (targets.includes("anon_inode:inotify")) return "files";
  if (wait.kind === "poll" && wait.timed) return "sleeping";
  return targets.some(isPipe) ? "pipe" : undefined;
}

export function isStopped({ state = "" }: ProcessInfo): boolean {
  return /[Tt]/.test(state);
}

function isPipe(target: string | undefined): boolean {
  return target?.startsWith("pipe:") === true;
}
