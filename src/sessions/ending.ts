import { SERVER_STOPPED } from "../places/boxes.ts";
import type { Hold, Parting } from "../places/place.ts";
import { messageOf } from "../protocol/errors.ts";
import type { Reply } from "../protocol/operations.ts";
import { runsConfined } from "../runtime/kinds.ts";
import { Family, NO_LEADER } from "../runtime/processes/family.ts";
import type { ProcessInfo } from "../runtime/processes/process-info.ts";
import type { Runtime } from "../runtime/runtime.ts";
import { SILENT, unlessSilent } from "../runtime/silence.ts";
import { variablesDirectory } from "./restoring/fresh-shell.ts";
import { familyTag, type Session } from "./session.ts";
import type { SessionRecord } from "./store.ts";

const EXIT_TIMEOUT_MS = 2000;

/** What a stop has killed besides the session's own program, or a warning if its machine was out of reach. */
export type Stopped = Pick<Reply<"pty/stop">, "killed" | "warning">;

/** Why a session ends. That decides which of its processes end with it, and what becomes of its box. */
export interface Cause extends Parting {
  /** All its processes, or only those of its terminal. */
  reach: "all" | "terminal";
}

export const CAUSES = {
  asked: { reach: "all", wish: "remove", reason: "its last session was stopped" },
  closed: { reach: "terminal", wish: "stop", reason: "its last session was idle or closed" },
  serverStopped: { reach: "all", wish: "stop", reason: SERVER_STOPPED },
} as const satisfies Record<string, Cause>;

/** Ends a session's processes, and lets go of its place. */
export async function endSession(session: Session, { place, release }: Hold, cause: Cause): Promise<Stopped> {
  const { runtime, terminal, log, record } = session;
  try {
    const fate = place.claims === 1 ? place.fateFor(cause) : undefined;
    // A box that is about to stop ends all its processes. It keeps its files though, and the session's variables are one.
    const endsWithBox = fate === "remove" || (fate === "stop" && !record.variables?.length);
    let stopped: Stopped = {};
    // If the box has another runtime by now, it was restarted or restored, and that ended the session's processes.
    if (place.runtime === runtime) {
      const ending = endsWithBox ? noteProcesses(session) : endProcesses(session, cause.reach);
      stopped = await ending.catch((error: unknown) => ({ warning: leftBehind(error) }));
    }
    await release(cause);
    return stopped;
  } finally {
    terminal.channel.kill("SIGKILL");
    await terminal.bell.until(() => terminal.exitCode !== undefined, EXIT_TIMEOUT_MS);
    log.close();
  }
}

/** Closes a session's terminal, and says whether any of its processes may still run. */
export async function hangUp({ tty, terminal }: Session): Promise<boolean> {
  const left = await unlessSilent(tty.system, tty.family.hangUpLeader());
  terminal.channel.kill("SIGKILL");
  return left === SILENT || left.length > 0;
}

/** Closes the terminal because the server ends. The session's files and its place are left to the next server. */
export async function suspend(session: Session): Promise<void> {
  session.isSuspended = true;
  session.state.change({ type: "command_abandoned" });
  session.log.close();
  await hangUp(session);
}

/** Lists the processes that will end with a box that is being stopped or removed. A place that does not answer gives none. */
async function noteProcesses({ tty }: Session): Promise<Stopped> {
  const members = await unlessSilent(tty.system, tty.family.census(), () => true).catch(() => []);
  return members === SILENT ? {} : naming(members, tty.leader);
}

function naming(members: readonly ProcessInfo[], leader: number): Stopped {
  const killed = members.flatMap(({ pid, name }) => (pid === leader ? [] : { pid, name }));
  return killed.length > 0 ? { killed } : {};
}

/** Ends the session's processes in a place that stays, and removes its files there. */
async function endProcesses({ runtime, terminal, tty, record }: Session, reach: Cause["reach"]): Promise<Stopped> {
  const { system } = runtime;
  await runtime.reconnect?.();
  const end = async (): Promise<Stopped> => {
    const family = terminal.lostReason ? strays(runtime, record) : tty.family;
    const killed = await (reach === "all" ? family.hangUp() : family.hangUpLeader().then(() => []));
    await system.removeDirectory(runtime.scratchDirectory(record.id));
    if (runsConfined(runtime.record)) await system.removeDirectory(variablesDirectory(runtime, record.id));
    return naming(killed, tty.leader);
  };
  const stopped = await unlessSilent(system, end());
  return stopped === SILENT ? { warning: leftBehind("Its machine does not answer") } : stopped;
}

/** The processes that remain of a session whose terminal is gone. Its old pid is not used: a stranger may have that now. */
export function strays({ system }: Runtime, record: SessionRecord): Family {
  return new Family(system, NO_LEADER, familyTag(record));
}

/** Hangs up on the program of a session whose terminal is gone. Docker does not do that when its client ends. */
export async function hangUpStrays(runtime: Runtime, record: SessionRecord): Promise<void> {
  const members = await strays(runtime, record).census();
  const pids = new Set(members.map(({ pid }) => pid));
  const leader = members.find(({ pid, parent, session, terminal }) => terminal && pid === session && !pids.has(parent));
  if (leader) await new Family(runtime.system, leader.pid, familyTag(record)).hangUpLeader();
}

export function leftBehind(cause: unknown): string {
  return `The session is stopped, but processes that ignore a hang-up may still run. ${messageOf(cause)}`;
}
