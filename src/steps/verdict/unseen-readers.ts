// Some jobs take input although none of their threads waits on the terminal. Finding that out costs more than a look, so
// it is done only where the terminal's modes suggest it.
import { getsSignalOnInput, hasUnixSocket } from "../../runtime/processes/descriptors.ts";
import type { Foreground, JobFacts } from "../../runtime/processes/probe.ts";
import type { System } from "../../runtime/system.ts";
import type { LineModes } from "../../runtime/tty.ts";
import { readUsage } from "../../runtime/usage.ts";

/** A job that draws a full screen has no more processes than this, unless it is at work. */
const MAX_MEMBERS = 8;

/** The job's facts once that is known. `modes` is undefined while output still flows. */
export async function withUnseenReader(
  system: System,
  foreground: Foreground,
  modes: LineModes | undefined,
  isFullscreen: boolean,
): Promise<JobFacts> {
  const { job, members = [] } = foreground;
  if (job.wait === "delegated" && (await isTakenOver(system, foreground, modes))) return job;
  if (!isFullscreen || modes?.canonical !== false || members.length > MAX_MEMBERS) return { ...job, wait: "none" };
  const signalled = await Promise.all(members.map((pid) => getsSignalOnInput(system, pid)));
  if (signalled.includes(true)) return { ...job, wait: "poll", isSideThread: true };
  // A program that runs a command between its sleeps, as `watch` does, is at work.
  const isAsleep =
    job.activity === "sleeping" && !job.childActivity && (await readUsage(system, members)).childFaults === 0;
  return { ...job, wait: isAsleep ? "asleep" : "none" };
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
