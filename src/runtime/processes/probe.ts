import type { System } from "../system.ts";
import type { ProcessInfo } from "./process-info.ts";
import { listWithPs } from "./ps.ts";
import { readSystemCall, type ThreadWait } from "./syscalls.ts";
import { listProcesses, readProcess, withDescendants } from "./table.ts";
import { inferWait } from "./wchan.ts";

// The kernel knows what each thread is blocked on. The probe finds the foreground process group of a terminal, reads
// the system call of each of its threads, and reports the one that would read the terminal, with what else is going on
// in the job. It only gathers facts: whether they amount to a question is decided in `steps/verdict/verdict.ts`.

/**
 * Limits on one look. In a larger job only the newest processes are looked at, so finding no reader there proves
 * nothing.
 */
const MAX = { processes: 256, threads: 1024, relays: 4 };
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
   * so for it, as with tmux, ssh's `ControlMaster` or gpg's agent.
   */
  wait: "none" | "read" | "poll" | "unknown" | "delegated";
  /** It is not certain that the poll watches the terminal. */
  isUncertain?: boolean;
  /** The poll has a timeout. Only some system calls show its length. */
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
  /** The reader's process has a child that is not stopped. */
  hasChild?: boolean;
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
  /** If the job has opened a terminal of its own, as `script` does: the foreground of that terminal. */
  far?: Foreground;
}

interface Thread {
  process: ProcessInfo;
  id: number;
  wait: ThreadWait;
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
    return this.#lookAt(leader, { name: this.#device, path: this.#device }, relatives, MAX.relays);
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
    const near = { process: first, device: device.path, ...(await this.#findReader(job, device, relatives)) };
    if (near.job.wait === "none" || near.job.wait === "delegated" || depth === 0) return near;

    const behind = withDescendants(job, relatives).find(({ terminal }) => terminal && terminal !== member.terminal);
    if (!behind?.terminal) return near;
    // The process may have a /dev of its own.
    const farDevice = { name: behind.terminal, path: `/proc/${behind.pid}/root${behind.terminal}` };
    return { ...near, far: await this.#lookAt(behind, farDevice, relatives, depth - 1) };
  }

  async #findReader(
    job: ProcessInfo[],
    device: Device,
    relatives: ProcessInfo[],
  ): Promise<Partial<Foreground> & { job: JobFacts }> {
    const { threads, isComplete } = await this.#threads(job);
    const isComputing = threads.some(({ wait }) => wait.kind === "running");
    const describe = (process: ProcessInfo): JobFacts => ({
      wait: "unknown",
      isComputing,
      isThreaded: threads.filter((thread) => thread.process === process).length > 1,
      hasChild: relatives.some((info) => info.parent === process.pid && !/[Tt]/.test(info.state ?? "")),
    });

    let client = job.find(({ name }) => MULTIPLEXER.test(name));
    const readersFirst = ["read", "poll"].flatMap((kind) => threads.filter((thread) => thread.wait.kind === kind));
    for (const reader of readersFirst) {
      const { wait } = reader;
      const targets =
        "fds" in wait && wait.fds.length > 0 ? await this.#system.descriptors(reader.process.pid, wait.fds) : [];
      if (targets.some((target) => target?.startsWith("socket:"))) client ??= reader.process;
      const found = await this.#ifOnTerminal(reader, targets, device);
      if (!found) continue;
      const { process, id } = reader;
      const siblings = threads.filter((thread) => thread.process === process);
      const hasBusyThread = siblings.some(({ wait }) => wait.kind === "running" || wait.kind === "sleeping");
      return {
        process,
        isInRead: wait.kind === "read",
        fingerprint: found.turns,
        awaited: siblings.flatMap(({ wait }) => ("fds" in wait ? wait.fds : [])),
        job: { ...describe(process), ...found.facts, isSideThread: id !== process.pid, hasBusyThread },
      };
    }

    const hidden = threads.filter(({ wait }) => wait.kind === "unknown");
    const { process } = hidden.toSorted((one, other) => other.process.pid - one.process.pid)[0] ?? {};
    if (process) {
      // It is not known which thread reads. If the process has several, the reader may be a side thread.
      const facts = describe(process);
      const turns = await Promise.all(hidden.map((thread) => this.#turns(thread)));
      // gVisor fails a read of zero bytes whether or not someone else is reading. It is recognised by having no
      // scheduler counts.
      if (!turns.every(Boolean) || !(await this.#system.hasBlockedReader(device.path))) return { process, job: facts };
      const read = { ...facts, wait: "read", wantsOnlyInput: true, isSideThread: facts.isThreaded } as const;
      return { process, fingerprint: turns.join(), job: read };
    }
    if (!isComplete) return { job: { wait: "unknown", isComputing } };
    return { job: { wait: client && !isComputing ? "delegated" : "none", isComputing } };
  }

  /** The threads of a job, with the main threads first. */
  async #threads(job: ProcessInfo[]): Promise<{ threads: Thread[]; isComplete: boolean }> {
    const system = this.#system;
    const newest = job.toSorted((one, other) => (one.started ?? 0) - (other.started ?? 0)).slice(-MAX.processes);
    // The job's first process is always included, since it often asks questions on behalf of its workers.
    const chosen = [...new Set([...job.filter(({ pid, group }) => pid === group), ...newest])];
    const listed = await Promise.all(
      chosen.map(async (process) =>
        (await system.listNumbers(`/proc/${process.pid}/task`)).map((id) => ({ process, id })),
      ),
    );
    const mainFirst = listed
      .flat()
      .sort((one, other) => +(other.id === other.process.pid) - +(one.id === one.process.pid));
    const threads = await Promise.all(
      mainFirst
        .slice(0, MAX.threads)
        .map(async ({ process, id }) => ({ process, id, wait: await this.#waitOf(process, id) })),
    );
    return { threads, isComplete: chosen.length === job.length && threads.length === mainFirst.length };
  }

  async #waitOf({ pid }: ProcessInfo, thread: number): Promise<ThreadWait> {
    return (await readSystemCall(this.#system, pid, thread)) ?? inferWait(this.#system, pid, thread);
  }

  /** Undefined unless the thread would read the terminal. `targets` are what its descriptors refer to. */
  async #ifOnTerminal(
    thread: Thread,
    targets: (string | undefined)[],
    device: Device,
  ): Promise<{ facts: JobFacts; turns?: string } | undefined> {
    const { wait } = thread;
    if (!("fds" in wait)) return undefined;
    const others = targets.filter((target) => !isTerminal(target, device));
    if (others.length === targets.length) return undefined;
    const turns = await this.#turns(thread);
    const { timed, timeoutMs, inferred } = wait;

    if (inferred && wait.kind === "read") {
      const reads = (await this.#system.hasBlockedReader(device.path)) ?? (inferred === "probably" || undefined);
      if (reads === false) return undefined;
      return { turns, facts: reads ? { wait: "read", wantsOnlyInput: true } : { wait: "unknown" } };
    }
    if (inferred) return { turns, facts: { wait: "poll", timed, isUncertain: inferred === "possibly" } };
    if (others.length === 0 && !timed) {
      const reads = await this.#stillReads(thread, device, turns);
      return reads ? { turns, facts: { wait: "read", wantsOnlyInput: true } } : undefined;
    }
    const wantsOnlyInput = others.length === 0 || (!timed && others.every((target) => PLUMBING.test(target ?? "")));
    return { turns, facts: { wait: "poll", timed, timeoutMs, wantsOnlyInput } };
  }

  /**
   * The system call and the target of its descriptor are read one after the other. In between, a busy shell may have
   * reused a pipe's descriptor for the terminal. So both are read again, and count only if the thread has not run
   * meanwhile.
   */
  async #stillReads(thread: Thread, device: Device, turns: string | undefined): Promise<boolean> {
    const wait = await this.#waitOf(thread.process, thread.id);
    const targets = "fds" in wait ? await this.#system.descriptors(thread.process.pid, wait.fds) : [];
    return targets.some((target) => isTerminal(target, device)) && (await this.#turns(thread)) === turns;
  }

  /** Changes each time that the thread is given a processor. Undefined if the kernel does not count that. */
  async #turns({ process, id }: Thread): Promise<string | undefined> {
    const counts = await this.#system.readText(`/proc/${process.pid}/task/${id}/schedstat`);
    return counts && !counts.startsWith("0 0 0") ? `${id} ${counts}` : undefined;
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
