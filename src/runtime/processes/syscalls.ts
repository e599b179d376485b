import type { System } from "../system.ts";

/** The calls that are told by their number alone. */
type PlainWait = "sleeping" | "accepting" | "connecting" | "lock";
type SystemCall =
  PlainWait | "read" | "select" | "pselect" | "poll" | "ppoll" | "epoll" | "epoll2" | "futex" | "restart";

// biome-ignore format: a table
const X86_64: Record<number, SystemCall> = {
  0: "read", 19: "read", 275: "read", 45: "read", 47: "read", 23: "select", 270: "pselect", 7: "poll", 271: "ppoll",
  232: "epoll", 281: "epoll", 441: "epoll2", 35: "sleeping", 230: "sleeping", 202: "futex", 219: "restart",
  43: "accepting", 288: "accepting", 42: "connecting", 72: "lock", 73: "lock",
} as const;
// biome-ignore format: a table
const ARM64: Record<number, SystemCall> = {
  63: "read", 65: "read", 76: "read", 207: "read", 212: "read", 72: "pselect", 73: "ppoll",
  22: "epoll", 441: "epoll2", 101: "sleeping", 115: "sleeping", 98: "futex", 128: "restart",
  202: "accepting", 242: "accepting", 203: "connecting", 25: "lock", 32: "lock",
} as const;
const CALLS_OF_MACHINE: Record<string, Record<number, SystemCall>> = { x86_64: X86_64, aarch64: ARM64, arm64: ARM64 };

/** A server may watch far more descriptors, but the terminal is among the first that it opened. */
const MAX_WATCHED = 256;
const READABLE = 0x1;

/** What a thread is blocked on. `parked` is a side thread that waits for another thread, with a timeout. */
export type ThreadWait =
  | { kind: PlainWait | "unknown" | "running" | "parked" | "elsewhere" }
  | {
      kind: "read" | "poll";
      fds: number[];
      timed: boolean;
      timeoutMs?: number;
      /**
       * Set if the call's arguments cannot be read. `fds` are then what the call probably, or only possibly, watches.
       */
      inferred?: "probably" | "possibly";
    };

/**
 * Reads the system call in which a thread sits, and the descriptors from which that call would read. Undefined where
 * the kernel does not show the call.
 */
export async function readSystemCall(system: System, pid: number, thread: number): Promise<ThreadWait | undefined> {
  const calls = CALLS_OF_MACHINE[system.machine ?? ""];
  const line = calls && (await system.readText(`/proc/${pid}/task/${thread}/syscall`));
  if (!calls || !line) return undefined;
  if (line.startsWith("running")) return { kind: "running" };
  const [number = "", ...words] = line.trim().split(" ");
  const args = words.map(BigInt);
  const [first = 0n, second = 0n, third = 0n, fourth = 0n, fifth = 0n] = args;
  const int = (value: bigint): number => Number(BigInt.asIntN(32, value));
  const poll = (fds: number[] | undefined, timed: boolean): ThreadWait =>
    fds ? { kind: "poll", fds, timed } : { kind: "unknown" };
  const pollFor = (fds: number[] | undefined, ms: number): ThreadWait =>
    fds && ms >= 0 ? { kind: "poll", fds, timed: true, timeoutMs: ms } : poll(fds, false);
  const pollUntil = async (set: Promise<number[] | undefined>, time: bigint, perMs = 1e6): Promise<ThreadWait> => {
    const [fds, timeout] = await Promise.all([set, time === 0n ? undefined : system.readMemory(pid, time, 16)]);
    if (!timeout) return poll(fds, time !== 0n);
    return pollFor(fds, Number(timeout.readBigInt64LE(0)) * 1000 + Number(timeout.readBigInt64LE(8)) / perMs);
  };

  const call = calls[Number(number)];
  switch (call) {
    case "read":
      return { kind: "read", fds: [int(first)], timed: false };
    case "select":
      return pollUntil(selectSet(system, pid, second, int(first)), fifth, 1e3);
    case "pselect":
      return pollUntil(selectSet(system, pid, second, int(first)), fifth);
    case "poll":
      return pollFor(await pollSet(system, pid, first, int(second)), int(third));
    case "ppoll":
      return pollUntil(pollSet(system, pid, first, int(second)), third);
    case "epoll":
      return pollFor(await epollSet(system, pid, int(first)), int(fourth));
    case "epoll2":
      return pollUntil(epollSet(system, pid, int(first)), fourth);
    case "futex":
      // Language runtimes routinely park helper threads with a timeout. Only in the main thread does that mean a sleep.
      return { kind: fourth === 0n ? "elsewhere" : thread === pid ? "sleeping" : "parked" };
    case "restart": {
      // After a stop and `fg`, a poll shows as `restart_syscall`, with the poll's arguments still in place.
      const resumesPoll = (await system.readText(`/proc/${pid}/task/${thread}/wchan`))?.includes("poll");
      return resumesPoll ? poll(await pollSet(system, pid, first, int(second)), true) : { kind: "elsewhere" };
    }
    default:
      return { kind: call ?? "elsewhere" };
  }
}

async function selectSet(system: System, pid: number, address: bigint, count: number): Promise<number[] | undefined> {
  const length = Math.min(count, MAX_WATCHED);
  if (address === 0n || length <= 0) return [];
  const bits = await system.readMemory(pid, address, Math.ceil(length / 8));
  return bits && Array.from({ length }, (_, fd) => fd).filter((fd) => (bits[fd >> 3] ?? 0) & (1 << (fd & 7)));
}

async function pollSet(system: System, pid: number, address: bigint, count: number): Promise<number[] | undefined> {
  const length = Math.min(count, MAX_WATCHED);
  if (length <= 0) return [];
  const entries = await system.readMemory(pid, address, length * 8);
  if (!entries) return undefined;
  return Array.from({ length }, (_, index) => index * 8)
    .filter((offset) => entries.readInt32LE(offset) >= 0 && entries.readInt16LE(offset + 4) & READABLE)
    .map((offset) => entries.readInt32LE(offset));
}

export async function epollSet(system: System, pid: number, fd: number): Promise<number[]> {
  const info = (await system.readText(`/proc/${pid}/fdinfo/${fd}`)) ?? "";
  return [...info.matchAll(/^tfd:\s*(\d+)\s+events:\s*([0-9a-f]+)/gm)]
    .filter((entry) => Number.parseInt(entry[2] ?? "", 16) & READABLE)
    .map((entry) => Number(entry[1]))
    .sort((one, other) => one - other)
    .slice(0, MAX_WATCHED);
}
