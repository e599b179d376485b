// Some jobs take input although none of their threads waits on the terminal. Finding that out costs more than a look, so
// it is done only where the terminal's modes suggest it.
import { getsSignalOnInput, hasUnixSocket } from "../../runtime/processes/descriptors.ts";
import type { Foreground, JobFacts } from "../../runtime/processes/probe.ts";
import { readTurns } from "../../runtime/processes/threads.ts";
import type { System } from "../../runtime/system.ts";
import type { LineModes } from "../../runtime/tty.ts";
import { readUsage } from "../../runtime/usage.ts";

/** A job that draws a full screen has no more processes than this, unless it is at work. */
const MAX_MEMBERS = 8;
/** A job that sleeps in a loop still counts as asleep while it computes for this long. */
const TICK_MS = 1000;

export class UnseenReaders {
  /** The job that was last found sleeping, and whether it has woken since without running a command. */
  #sleeper = { key: "", turns: "", isTicking: false, seenAt: 0 };

  /** The job's facts once that is known. `modes` is undefined while the job prints or computes. */
  async complete(
    system: System,
    foreground: Foreground,
    modes: LineModes | undefined,
    isFullscreen: boolean,
  ): Promise<JobFacts> {
    const { job, members = [] } = foreground;
    if (job.wait === "delegated" && (await isTakenOver(system, foreground, modes))) return job;
    if (!isFullscreen || members.length > MAX_MEMBERS) return { ...job, wait: "none" };
    if (!modes) {
      const { isTicking, seenAt } = this.#sleeper;
      return { ...job, wait: isTicking && performance.now() - seenAt < TICK_MS ? "asleep" : "none" };
    }
    if (modes.canonical) return { ...job, wait: "none" };
    const signalled = await Promise.all(members.map((pid) => getsSignalOnInput(system, pid)));
    if (signalled.includes(true)) return { ...job, wait: "poll", isSideThread: true };
    return { ...job, wait: (await this.#sleepsInLoop(system, foreground)) ? "asleep" : "none" };
  }

  /** One long sleep does not count, and neither does running a command between sleeps, as `watch` does. */
  async #sleepsInLoop(system: System, { job, process, members = [] }: Foreground): Promise<boolean> {
    if (job.activity !== "sleeping" || job.childActivity) return false;
    const turns = (await readTurns(system, { process, id: process.pid })) ?? "";
    const key = `${process.pid} ${(await readUsage(system, members)).childFaults}`;
    const earlier = this.#sleeper;
    const isTicking = key === earlier.key && (earlier.isTicking || turns !== earlier.turns);
    this.#sleeper = { key, turns, isTicking, seenAt: performance.now() };
    return isTicking;
  }
}

/** Whether a job has given its terminal to a server, which then changes the modes. Most jobs only await a reply. */
async function isTakenOver(
  system: System,
  { device, process, servers }: Foreground,
  modes: LineModes | undefined,
): Promise<boolean> {
  if (!modes || (modes.canonical && modes.echo)) return false;
  if (servers && !(await hasUnixSocket(system, process.pid, servers))) return false;
  // A job may turn the echo off just to keep its display tidy. A server that asks for a password is blocked reading.
  return !modes.canonical || (await system.hasBlockedReader(device)) !== false;
}
