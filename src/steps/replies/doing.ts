import { listeningOn } from "../../protocol/step-text.ts";
import { portsOf } from "../../runtime/ports.ts";
import type { Activity } from "../../runtime/processes/activity.ts";
import type { Foreground } from "../../runtime/processes/probe.ts";
import { processesOf } from "../listening.ts";
import type { Outcome } from "../settle.ts";
import type { StepSession } from "../step-session.ts";

const WORDS: Record<Activity, string> = {
  computing: "computing",
  disk: "waiting for the disk",
  accepting: "waiting for a connection",
  socket: "waiting for a reply",
  lock: "waiting for a lock",
  files: "waiting for a file to change",
  sleeping: "sleeping",
  pipe: "waiting for a pipe",
  stopped: "stopped",
};
/** These say more about a job than that it has a port open. */
const TELLING: readonly (Activity | undefined)[] = ["computing", "disk", "accepting", "lock", "stopped"];

/** What a running job is doing at this moment, in a few words. Undefined if that cannot be seen. */
export async function describeWork(
  session: StepSession,
  foreground: Foreground,
  { evidence, ports }: Pick<Outcome, "evidence" | "ports">,
): Promise<string | undefined> {
  if (ports) return listeningOn(ports);
  const { activity, childActivity, wait, wantsOnlyInput } = foreground.job;
  // A reply to a match should be quick, so it looks for ports only where the kernel points to a socket.
  if (activity === "socket" || (!TELLING.includes(activity) && evidence !== "match")) {
    const open = await openPorts(session, foreground);
    if (open.length > 0) return listeningOn(open);
  }
  // An event loop that waits for keys also waits for pipes of its own.
  const isForKeys = activity === undefined || (activity === "pipe" && wait === "poll" && !childActivity);
  if (isForKeys) return wait === "read" || wantsOnlyInput ? "waiting for input" : undefined;
  return WORDS[activity];
}

async function openPorts(session: StepSession, foreground: Foreground): Promise<number[]> {
  const { process, children } = foreground;
  // If the look has listed the children already, that saves a far machine two round trips.
  const pids = children
    ? [process.pid, ...children.all]
    : (await processesOf(session, foreground)).map(({ pid }) => pid);
  return portsOf(session.tty.system, pids);
}
