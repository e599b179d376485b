import type { System } from "../system.ts";
import { readThreadWait, type ThreadWait } from "./syscalls.ts";
import { listProcesses, type ProcessInfo, readProcess } from "./table.ts";

/** Bounds on one look, for a build with hundreds of processes or a JVM with hundreds of threads. */
const MAX = { processes: 64, threads: 64, descriptors: 256 };
/** How long a pid is remembered as another session's. Far less than the kernel takes to hand it out again. */
const STRANGER_MS = 2000;
/** What event loops watch for their own plumbing: nothing outside the process comes in through these. */
const PLUMBING = /^(pipe:|anon_inode:\[(eventfd|eventpoll|signalfd|io_uring)\])/;
/** These hand their terminal to a server, which is no part of the job. */
const MULTIPLEXER = /^(tmux(: client)?|screen)$/;

/** What the kernel says of a terminal's foreground job. */
export interface Foreground {
  process: ProcessInfo;
  /**
   * `read`: it can do nothing else until it gets input. `poll`: it would take input, among other things.
   * `unknown`: the kernel does not say.
   */
  wait: "none" | "read" | "poll" | "unknown";
  /** The poll has a timeout, whose length only some calls show. */
  timed?: boolean;
  timeoutMs?: number;
  /** Nothing but input seems able to wake the job. */
  idle?: boolean;
  /** Another thread of the waiting process is at work. */
  working?: boolean;
  /** Differs whenever the waiting thread has run since. */
  fingerprint?: string;
}

interface Thread {
  process: ProcessInfo;
  id: number;
  wait: ThreadWait;
}

/** Finds out whether the foreground job of one terminal waits for input. */
export class Probe {
  readonly #system: System;
  readonly #leader: number;
  readonly #device: string;
  #strangers = { pids: new Set<number>(), since: 0 };

  constructor(system: System, leader: number, device: string) {
    this.#system = system;
    this.#leader = leader;
    this.#device = device;
  }

  /** Undefined once the session's own program has ended. */
  async look(): Promise<Foreground | undefined> {
    const leader = await readProcess(this.#system, this.#leader);
    if (!leader) return undefined;
    const job = await this.#job(leader);
    const main = job.find((info) => info.pid === leader.foreground) ?? job[0] ?? leader;
    if (!this.#system.machine) return { process: main, wait: "unknown" };
    const threads = (await Promise.all(job.map((info) => this.#threads(info)))).flat();
    const readersFirst = ["read", "poll"].flatMap((kind) => threads.filter((thread) => thread.wait.kind === kind));
    for (const thread of readersFirst) {
      const foreground = await this.#ifOnTerminal(thread, threads);
      if (foreground) return foreground;
    }
    const hidden = threads.find((thread) => thread.wait.kind === "unknown" || MULTIPLEXER.test(thread.process.name));
    return hidden ? { process: hidden.process, wait: "unknown" } : { process: main, wait: "none" };
  }

  /** Whether the process listens on a TCP port, as a dev server does. */
  async isServing(pid: number): Promise<boolean> {
    const system = this.#system;
    const fds = (await system.listNumbers(`/proc/${pid}/fd`)).slice(0, MAX.descriptors);
    const sockets = (await system.descriptors(pid, fds)).filter((target) => target?.startsWith("socket:"));
    if (sockets.length === 0) return false;
    const tables = await Promise.all(["tcp", "tcp6"].map((table) => system.readText(`/proc/${pid}/net/${table}`)));
    const rows = tables.flatMap((table) => table?.split("\n") ?? []).map((row) => row.trim().split(/\s+/));
    return rows.some((row) => row[3] === "0A" && sockets.includes(`socket:[${row[9]}]`));
  }

  async #job(leader: ProcessInfo): Promise<ProcessInfo[]> {
    if (performance.now() - this.#strangers.since > STRANGER_MS) {
      this.#strangers = { pids: new Set(), since: performance.now() };
    }
    const all = await listProcesses(this.#system, this.#strangers.pids);
    for (const info of all) if (info.session !== leader.session) this.#strangers.pids.add(info.pid);
    return all.filter((info) => info.group === leader.foreground).slice(0, MAX.processes);
  }

  #isTerminal(target: string | undefined): boolean {
    return target === this.#device || target === "/dev/tty";
  }

  /** Its third field counts the times that the thread was given a processor. */
  #turns({ pid }: ProcessInfo, thread: number): Promise<string | undefined> {
    return this.#system.readText(`/proc/${pid}/task/${thread}/schedstat`);
  }

  /**
   * The call and its descriptor are read one after the other, and in between a busy shell may have given the number of
   * a pipe to the terminal. So both are read again, and count only if the thread has not run meanwhile.
   */
  async #stillReads(process: ProcessInfo, thread: number, turns: string | undefined): Promise<boolean> {
    const wait = await readThreadWait(this.#system, process.pid, thread);
    const targets = "fds" in wait ? await this.#system.descriptors(process.pid, wait.fds) : [];
    return targets.some((target) => this.#isTerminal(target)) && (await this.#turns(process, thread)) === turns;
  }

  async #threads(process: ProcessInfo): Promise<Thread[]> {
    const ids = (await this.#system.listNumbers(`/proc/${process.pid}/task`)).slice(0, MAX.threads);
    return Promise.all(
      ids.map(async (id) => ({ process, id, wait: await readThreadWait(this.#system, process.pid, id) })),
    );
  }

  async #ifOnTerminal({ process, id, wait }: Thread, job: readonly Thread[]): Promise<Foreground | undefined> {
    if (!("fds" in wait) || wait.fds.length === 0) return undefined;
    const targets = await this.#system.descriptors(process.pid, wait.fds);
    const others = targets.filter((target) => !this.#isTerminal(target));
    if (others.length === targets.length) return undefined;
    const mainThreadReads = id === process.pid && wait.kind === "read";
    const working =
      !mainThreadReads && job.some((thread) => thread.process === process && thread.wait.kind === "working");
    const onlyPlumbing = !wait.timed && others.every((target) => PLUMBING.test(target ?? ""));
    const hasChild = job.some((thread) => thread.process.parent === process.pid);
    const turns = await this.#turns(process, id);
    const isCertain = others.length === 0 && !wait.timed;
    if (isCertain && !(await this.#stillReads(process, id, turns))) return undefined;
    return {
      process,
      wait: isCertain ? "read" : "poll",
      timed: wait.timed,
      timeoutMs: wait.timeoutMs,
      working,
      idle: !working && !hasChild && (others.length === 0 || onlyPlumbing),
      fingerprint: turns && !turns.startsWith("0 0 0") ? `${id} ${turns}` : undefined,
    };
  }
}
