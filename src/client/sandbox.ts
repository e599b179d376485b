// Agents run their shell commands in a sandbox. It hides other processes, cuts off the network and makes most files
// read-only, so from inside it a live sidecar looks dead. To believe that would put a second sidecar on the same sessions.
//
// A pid means something only in its own PID namespace, and a record from another one may also be what a container left when
// it was killed. To tell the two apart, a sidecar holds a lock on its record, which the kernel releases when it dies.
import { spawnSync } from "node:child_process";
import { closeSync, openSync, readlinkSync } from "node:fs";
import { attempt } from "../protocol/attempt.ts";
import { errnoOf, SANDBOX_REMEDY, TagentError } from "../protocol/errors.ts";
import { identityOf, type ProcessIdentity } from "../settings/process-identity.ts";
import { isSinceBoot } from "../settings/record-file.ts";

/** How `flock` exits when somebody else has the lock. */
const LOCK_IS_TAKEN = 1;

/** A process's namespace. Undefined where there are no namespaces, or if the process may not be inspected. */
export function namespaceOf(pid: number | "self", kind: "pid" | "net"): string | undefined {
  return attempt(() => readlinkSync(`/proc/${pid}/ns/${kind}`));
}

/** Locks a file until this process ends, or closes the descriptor that is returned. */
export function holdLock(path: string): number {
  const fd = openSync(path, "r");
  flock("-x", fd);
  return fd;
}

/** Whether the owner of the record at `path` lives, although this process cannot see or signal it. */
export function isHidden(owner: ProcessIdentity & { namespace?: string }, path: string): boolean {
  if (owner.namespace === undefined || owner.namespace === namespaceOf("self", "pid")) return isShielded(owner, path);
  const fd = attempt(() => openSync(path, "r"));
  if (fd === undefined) return false;
  const status = flock("-s", fd);
  closeSync(fd);
  return status === LOCK_IS_TAKEN;
}

/** Whether a connection to a live process failed because this process is in a sandbox. */
export function isCutOff(pid: number, cause: unknown): boolean {
  const theirs = namespaceOf(pid, "net");
  const isElsewhere = theirs !== undefined && theirs !== namespaceOf("self", "net");
  return isElsewhere || ["EPERM", "EACCES", "ENETUNREACH"].includes(errnoOf(cause) ?? "") || !mayInspect(pid);
}

export function outOfReach(home: string, why: string): TagentError {
  const message = `The PTY server of ${home} is running, but ${why}: a sandbox or a container stands between the two`;
  return new TagentError("server_unavailable", message, `Nothing was changed. ${SANDBOX_REMEDY}`);
}

/** Whether a live process refuses this one's signals. macOS has no namespaces, and its sandbox works that way. */
function isShielded({ pid, started }: ProcessIdentity, path: string): boolean {
  if (!(pid > 0) || !refuses(() => process.kill(pid, 0), "EPERM")) return false;
  return started === "" ? isSinceBoot(path) : identityOf(pid).started === started;
}

/** From a user namespace, the processes outside it can be seen but not looked into. */
function mayInspect(pid: number): boolean {
  return !refuses(() => readlinkSync(`/proc/${pid}/ns/net`), "EACCES");
}

function refuses(act: () => unknown, errno: string): boolean {
  try {
    act();
    return false;
  } catch (error) {
    return errnoOf(error) === errno;
  }
}

/** Runs `flock`, since Node has no such call. The lock belongs to the open file, so it outlasts that program. */
function flock(mode: "-x" | "-s", fd: number): number | null {
  const env = { PATH: `/usr/bin:/bin:${process.env.PATH}` };
  return spawnSync("flock", ["-n", mode, "0"], { stdio: [fd, "ignore", "ignore"], env }).status;
}
