import type { System } from "../system.ts";
import { listDescriptors } from "./descriptors.ts";
import { epollSet, type ThreadWait } from "./syscalls.ts";

// Under Yama, which Ubuntu turns on, only an ancestor may see a thread's system call, and the probe in a container is
// a sibling. It may still read `wchan`, the name of the kernel function in which the thread sleeps. That tells the kind
// of call but not its arguments, so the descriptors are inferred from the ones that the process has open.

/** Devices and kernel objects on which a call can block. Files and `/dev/null` are always ready. */
const CAN_BLOCK = /^(socket:|pipe:|anon_inode:|\/dev\/(pt|tty))/;
/** A read of these sleeps in the same function as a read of a terminal. */
const READS_LIKE_A_TERMINAL = /^(socket:|anon_inode:inotify|\/dev\/(pt|tty))/;

export async function inferWait(system: System, pid: number, thread: number): Promise<ThreadWait> {
  const task = `/proc/${pid}/task/${thread}`;
  const name = (await system.readText(`${task}/wchan`))?.trim() ?? "0";
  if (name === "0") {
    // No function is named if the thread runs, has just ended, or is another user's.
    const stat = await system.readText(`${task}/stat`);
    return { kind: !stat || /\) [RD] [^)]*$/.test(stat) ? "running" : "unknown" };
  }
  if (/nanosleep/.test(name)) return { kind: "sleeping" };
  if (/ep_poll|epoll/.test(name)) {
    const instances = (await listDescriptors(system, pid)).filter(({ target }) => target.endsWith("[eventpoll]"));
    const sets = await Promise.all(instances.map(({ fd }) => epollSet(system, pid, fd)));
    return { kind: "poll", fds: sets.flat(), timed: true, inferred: "probably" };
  }
  if (/select|poll/.test(name)) return { kind: "poll", timed: true, ...(await candidates(system, pid, CAN_BLOCK)) };
  if (/wait_woken|tty_read/.test(name)) {
    return { kind: "read", timed: false, ...(await candidates(system, pid, READS_LIKE_A_TERMINAL)) };
  }
  return { kind: "elsewhere" };
}

async function candidates(
  system: System,
  pid: number,
  kinds: RegExp,
): Promise<{ fds: number[]; inferred: "probably" | "possibly" }> {
  const open = (await listDescriptors(system, pid)).filter(({ target }) => kinds.test(target));
  const targets = new Set(open.map(({ target }) => target).filter((target) => target !== "/dev/tty"));
  return { fds: open.map(({ fd }) => fd), inferred: targets.size <= 1 ? "probably" : "possibly" };
}
