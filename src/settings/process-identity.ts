import { attempt } from "../protocol/attempt.ts";
import { readIfPresent } from "./record-file.ts";

const PF_EXITING = 4;
const SIGKILL_BIT = 256;

/** Identifies one process. A pid alone does not, since it may be reused. */
export interface ProcessIdentity {
  pid: number;
  /** The kernel's start time; empty where there is no `/proc`. */
  started: string;
}

export function identityOf(pid: number): ProcessIdentity {
  return { pid, started: startTimeOf(pid) };
}

/** Whether that very process runs, as a user whom this one may signal. */
export function isAlive({ pid, started }: ProcessIdentity): boolean {
  return pid > 0 && attempt(() => process.kill(pid, 0)) === true && startTimeOf(pid) === started;
}

/** Whether that very process is gone. A process that now belongs to another user has not ended. */
export function hasEnded(identity: ProcessIdentity): boolean {
  return identity.started === "" ? !isAlive(identity) : startTimeOf(identity.pid) !== identity.started;
}

function startTimeOf(pid: number): string {
  const fields = readIfPresent(`/proc/${pid}/stat`)?.split(") ").at(-1)?.split(" ");
  if (!fields) return "";
  return isEnding(fields) ? "dead" : (fields[19] ?? "");
}

/** Whether a process is dying. A killed one keeps its ports open for some milliseconds, but never answers on them. */
function isEnding(stat: string[]): boolean {
  const [state, flags, pendingSignals] = [stat[0], Number(stat[6]), Number(stat[28])];
  return state === "Z" || (flags & PF_EXITING) !== 0 || (pendingSignals & SIGKILL_BIT) !== 0;
}
