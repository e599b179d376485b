import type { System } from "../system.ts";
import { type Activity, activityOf, isStopped, workersAmong } from "./activity.ts";
import { inodeOfSocket } from "./descriptors.ts";
import type { ProcessInfo } from "./process-info.ts";
import { listWithPs } from "./ps.ts";
import { listProcesses, readProcess, withDescendants } from "./table.ts";
import { readThread, readThreads, readTurns, type Thread } from "./threads.ts";

// The kernel knows what each thread is blocked on. The probe finds the foreground process group of a terminal, reads
// the system call of each of its threads, and reports the one that would read the terminal, with what else is going on
// in the job. It only gathers facts: whether they amount to a question is decided in `steps/verdict/rules.ts`.

/** How many relays, one behind the other, a look goes through. */
const MAX_RELAYS = 4;
/** How long a pid of another session is skipped. The kernel takes far longer to give the pid out again. */
const STRANGER_MS = 2000;
/** What event loops watch for their own plumbing: nothing outside the process comes in through these. */
const PLUMBING = /^(pipe:|anon_inode:\[(eventfd|eventpoll|signalfd|io_uring)\])/;
/** These clients hand the terminal to a server. The call in which they wait for that server shows no socket. */
const MULTIPLEXER = /^(tmux(: client)?|screen)$/;

/** What the kernel says of a terminal's foreground job. The reader is the thread that would take input. */
export interface JobFacts {
  /**
   * `read`: the reader can do nothing else until it gets input. `poll`: it would take input, among other things.
   * `unknown`: the kernel does not say. `delegated`: nobody in the job reads, but it waits for a server that may do
   * so for it, as with tmux, ssh's `ControlMaster` or gpg's agent. `asleep`: nobody reads, but the job holds a full screen
   * and only sleeps, so it may look for keys between its sleeps.
   */
  wait: "none" | "read" | "poll" | "unknown" | "delegated" | "asleep";
  /** The poll has a timeout. Its length is that of when the poll began, if the kernel shows it. */
  timed?: boolean;
  timeoutMs?: number;
  /** Only input can wake the reader. A poll that watches nothing but the terminal counts even if it has a timeout. */
  wantsOnlyInput?: boolean;
  /** The reader's process has several threads. */
  isThreaded?: boolean;
  /** The reader is not the main thread. */
  isSideThread?: boolean;
  /** Another thread of the reader's process is computing, or sleeps until a set time. */
  hasBusyThread?: boolean;
  /** Another thread of the reader's process will wake by itself, as a language runtime's timer does. */
  hasTimedThread?: boolean;
  /** The reader's process has a child that is not stopped. */
  hasChild?: boolean;
  /** What the processes that the reader has started are doing, less those that only wait for orders. */
  childActivity?: Activity;
  /** What the job is doing, with all that it has started. Not looked up while its only thread reads the terminal. */
  activity?: Activity;
  /** Some thread of the job is on a processor, or is about to be. */
  isComputing?: boolean;
  /**
   * Only without `/proc`. Set if just one process of the job has no child, and each look for `ms` has found it asleep.
   */
  sleeper?: { name: string; ms: number };
}

export interface Foreground {
  /** The reader's process, or else the job's first. */
  process: ProcessInfo;
  /** The path by which the job's terminal can be opened. */
  device: string;
  job: JobFacts;
  /**
   * The reader is in the system call `read` itself. `job.wait` also says `read` for a poll that waits just as a read
   * does.
   */
  isInRead?: boolean;
  /** Changes whenever the reader has run. */
  fingerprint?: string;
  /** The descriptors on which any thread of `process` waits. */
  awaited?: number[];
  /** For `delegated`: the inodes of the sockets on which the job waits, if the kernel shows them. */
  servers?: number[];
  /** The processes of the job, if none of them reads. */
  members?: number[];
  /** All that `process` has started, and those of them that `job.childActivity` is about. */
  children?: { all: number[]; atWork: number[] };
  /** The signals that every process of the job ignores, with bit 0 for signal 1. */
  ignoredSignals?: number;
  /** If the job has opened a terminal of its own, as `script` does: the foreground of that terminal. */
  far?: Foreground;
}

/** A terminal: the name that descriptors show for it, and a path by which we can open it. */
interface Device {
  name: string;
  path: string;
}

export class Probe {
  readonly #system: System;
  readonly #leader: number;
  readonly #device: string;
  #strangers = { pids: new Set<number>(), since: 0 };
  #sleeper: { pid: number; since: number } | undefined;

  constructor(system: System, leader: number, device: string) {
    this.#system = system;
    this.#leader = leader;
    this.#device = device;
  }

  /** Undefined once the session's own program has ended. */
  async look(): Promise<Foreground | undefined> {
    if (!this.#system.machine) return this.#lookWithPs();
    const found = await readProcess(this.#system, this.#leader);
    if (!found) return undefined;
    const [leader, relatives] = withoutParent(found, await this.#relatives(found));
    return this.#lookAt(leader, { name: this.#device, path: this.#device }, relatives, MAX_RELAYS);
  }

  /** All that `ps` can tell is which job is in the foreground, and whether it sleeps. */
  async #lookWithPs(): Promise<Foreground | undefined> {
    const listed = await listWithPs(this.#system, { device: this.#device });
    const found = listed.find(({ pid }) => pid === this.#leader);
    if (!found) return undefined;
    const [leader, members] = withoutParent(found, listed);
    const { job, first } = foregroundJob(leader, members);
    const [last, ...others] = withDescendants(job, members).filter(
      ({ pid }) => !members.some((other) => other.parent === pid),
    );
    const now = performance.now();
    if (!last || others.length > 0 || !job.includes(last) || !/[SI]/.test(last.state ?? "")) this.#sleeper = undefined;
    else if (this.#sleeper?.pid !== last.pid) this.#sleeper = { pid: last.pid, since: now };
    const sleeper = last && this.#sleeper && { name: last.name, ms: now - this.#sleeper.since };
    return { process: first, device: this.#device, job: { wait: "unknown", sleeper } };
  }

  /** The processes of the session, and those that they have started in other sessions. */
  async #relatives(leader: ProcessInfo): Promise<ProcessInfo[]> {
    if (performance.now() - this.#strangers.since > STRANGER_MS) {
      this.#strangers = { pids: new Set(), since: performance.now() };
    }
    const all = await listProcesses(this.#system, this.#strangers.pids);
    const members = all.filter((info) => info.session === leader.session);
    const relatives = new Set(withDescendants(members, all));
    for (const info of all) if (!relatives.has(info)) this.#strangers.pids.add(info.pid);
    return [...relatives];
  }

  /** Looks at the terminal that `member` is on, and at up to `depth` further ones behind it. */
  async #lookAt(member: ProcessInfo, device: Device, relatives: ProcessInfo[], depth: number): Promise<Foreground> {
    const { job, first } = foregroundJob(member, relatives);
    const { threads, isComplete } = await readThreads(this.#system, job);
    const found = await this.#findReader(threads, device, relatives);
    // In a job that is too large to read, finding no reader proves nothing.
    if (!found.process && !isComplete) found.job.wait = "unknown";
    const ignoredSignals = job.reduce((all, info) => all & (info.ignoredSignals ?? 0), -1);
    const near = await this.#withWork(
      { process: first, device: device.path, ignoredSignals, ...found },
      threads,
      relatives,
    );
    if (near.job.wait === "none" || near.job.wait === "delegated" || depth === 0) return near;

    const behind = withDescendants(job, relatives).find(({ terminal }) => terminal && terminal !== member.terminal);
    if (!behind?.terminal) return near;
    // The process may have a /dev of its own.
    const farDevice = { name: behind.terminal, path: `/proc/${behind.pid}/root${behind.terminal}` };
    return { ...near, far: await this.#lookAt(behind, farDevice, relatives, depth - 1) };
  }

  /** Adds what the job is doing. Its children may be in other groups, as an editor's commands are. */
  async #withWork(found: Foreground, own: Thread[], relatives: ProcessInfo[]): Promise<Foreground> {
    const family = withDescendants([found.process], relatives).slice(1);
    const all = family.map(({ pid }) => pid);
    if (found.job.wait === "read" && !found.job.isThreaded) return { ...found, children: { all, atWork: [] } };
    const job = [...new Set(own.map(({ process }) => process))];
    const others = withDescendants(job, relatives).filter(({ group }) => group !== found.process.group);
    const threads = [...own, ...(await readThreads(this.#system, others)).threads];
    const workers = workersAmong(threads.filter(({ process }) => all.includes(process.pid)));
    return {
      ...found,
      job: { ...found.job, activity: activityOf(threads), childActivity: activityOf(workers) },
      children: { all, atWork: workers.map(({ process }) => process.pid) },
    };
  }

  async #findReader(
    threads: Thread[],
    device: Device,
    relatives: ProcessInfo[],
  ): Promise<Partial<Foreground> & { job: JobFacts }> {
    const isComputing = threads.some(({ wait }) => wait.kind === "running");
    const describe = (process: ProcessInfo): JobFacts => ({
      wait: "unknown",
      isComputing,
      isThreaded: threads.filter((thread) => thread.process === process).length > 1,
      hasChild: relatives.some((info) => info.parent === process.pid && !isStopped(info)),
    });

    const readersFirst = ["read", "poll"].flatMap((kind) => threads.filter((thread) => thread.wait.kind === kind));
    for (const reader of readersFirst) {
      const found = await this.#ifOnTerminal(reader, device);
      if (!found) continue;
      const { process, id, wait } = reader;
      const siblings = threads.filter((thread) => thread.process === process);
      const hasBusyThread = siblings.some(({ wait }) => wait.kind === "running" || wait.kind === "sleeping");
      const hasTimedThread = siblings.some(
        (other) => other !== reader && (other.wait.kind === "parked" || ("timed" in other.wait && other.wait.timed)),
      );
      return {
        process,
        isInRead: wait.kind === "read",
        fingerprint: found.turns,
        awaited: siblings.flatMap(({ wait }) => ("fds" in wait ? wait.fds : [])),
        job: { ...describe(process), ...found.facts, isSideThread: id !== process.pid, hasBusyThread, hasTimedThread },
      };
    }

    const hidden = threads.filter(({ wait }) => wait.kind === "unknown");
    const { process } = hidden.toSorted((one, other) => other.process.pid - one.process.pid)[0] ?? {};
    if (process) {
      // It is not known which thread reads. If the process has several, the reader may be a side thread.
      const facts = describe(process);
      const turns = await Promise.all(hidden.map((thread) => readTurns(this.#system, thread)));
      // gVisor fails a read of zero bytes whether or not someone else is reading. It is recognised by having no
      // scheduler counts.
      if (!turns.every(Boolean) || !(await this.#system.hasBlockedReader(device.path))) return { process, job: facts };
      const read = { ...facts, wait: "read", wantsOnlyInput: true, isSideThread: facts.isThreaded } as const;
      return { process, fingerprint: turns.join(), job: read };
    }
    if (isComputing) return { job: { wait: "none", isComputing } };
    if (threads.some(({ process }) => MULTIPLEXER.test(process.name)))
      return { job: { wait: "delegated", isComputing } };
    const servers = threads.flatMap(({ targets }) => targets).flatMap((target) => inodeOfSocket(target) ?? []);
    const members = [...new Set(threads.map(({ process }) => process.pid))];
    return { servers, members, job: { wait: servers.length > 0 ? "delegated" : "none", isComputing } };
  }

  /** Undefined unless the thread would read the terminal. */
  async #ifOnTerminal(thread: Thread, device: Device): Promise<{ facts: JobFacts; turns?: string } | undefined> {
    const { wait, targets } = thread;
    if (!("fds" in wait)) return undefined;
    const others = targets.filter((target) => !isTerminal(target, device));
    if (others.length === targets.length) return undefined;
    const turns = await readTurns(this.#system, thread);
    const { timed, timeoutMs, inferred } = wait;

    if (inferred && wait.kind === "read") {
      const reads = (await this.#system.hasBlockedReader(device.path)) ?? (inferred === "probably" || undefined);
      if (reads === false) return undefined;
      return { turns, facts: reads ? { wait: "read", wantsOnlyInput: true } : { wait: "unknown" } };
    }
    if (inferred) return { turns, facts: { wait: "poll", timed } };
    if (others.length === 0 && !timed) {
      const reads = await this.#stillReads(thread, device, turns);
      return reads ? { turns, facts: { wait: "read", wantsOnlyInput: true } } : undefined;
    }
    // A pipe on the standard input comes from another program, and is no plumbing.
    const isPlumbing = (target = "", index: number): boolean =>
      isTerminal(target, device) || (wait.fds[index] !== 0 && PLUMBING.test(target));
    const wantsOnlyInput = others.length === 0 || (!timed && targets.every(isPlumbing));
    return { turns, facts: { wait: "poll", timed, timeoutMs, wantsOnlyInput } };
  }

  /**
   * The system call and the target of its descriptor are read one after the other. In between, a busy shell may have
   * reused a pipe's descriptor for the terminal. So both are read again, and count only if the thread has not run
   * meanwhile.
   */
  async #stillReads(thread: Thread, device: Device, turns: string | undefined): Promise<boolean> {
    const { targets } = await readThread(this.#system, thread.process, thread.id);
    return targets.some((target) => isTerminal(target, device)) && (await readTurns(this.#system, thread)) === turns;
  }
}

/** The foreground job of the terminal that `member` is on. */
function foregroundJob(member: ProcessInfo, relatives: ProcessInfo[]): { job: ProcessInfo[]; first: ProcessInfo } {
  // gVisor names no foreground group.
  const job = relatives.filter((info) => member.foreground <= 0 || info.group === member.foreground);
  return { job, first: job.find((info) => info.pid === member.foreground) ?? job[0] ?? member };
}

/**
 * Through ssh, the leader's parent is a shell on the same terminal that only waits for the leader's exit code. This leaves
 * that shell out, and counts its process group as the leader's.
 */
function withoutParent(leader: ProcessInfo, processes: ProcessInfo[]): [leader: ProcessInfo, processes: ProcessInfo[]] {
  const others = processes.filter(({ pid }) => pid !== leader.parent);
  if (leader.group !== leader.parent) return [leader, others];
  const renumber = (id: number): number => (id === leader.parent ? leader.pid : id);
  const regroup = (info: ProcessInfo): ProcessInfo => ({
    ...info,
    group: renumber(info.group),
    foreground: renumber(info.foreground),
  });
  return [regroup(leader), others.map(regroup)];
}

function isTerminal(target: string | undefined, device: Device): boolean {
  return target === device.name || target === "/dev/tty";
}
