import type { Hold } from "../places/place.ts";
import { messageOf } from "../protocol/errors.ts";
import { runsConfined } from "../runtime/kinds.ts";
import { Family, NO_LEADER } from "../runtime/processes/family.ts";
import type { Runtime } from "../runtime/runtime.ts";
import { SILENT, unlessSilent } from "../runtime/silence.ts";
import { variablesDirectory } from "./relaunch.ts";
import type { Session } from "./session.ts";
import type { SessionRecord } from "./store.ts";
import { familyTag } from "./wiring.ts";

const EXIT_TIMEOUT_MS = 2000;

/** Ends all that a session has started, and lets go of its place. Gives a warning if that was out of reach. */
export async function endSession(session: Session, { place, release }: Hold): Promise<string | undefined> {
  const { runtime, terminal, log } = session;
  try {
    // A container that is about to go takes its processes and files with it.
    const isGoing = runsConfined(runtime.record) && place.claims === 1;
    const warning = isGoing ? undefined : await endProcesses(session).catch(leftBehind);
    await release();
    return warning;
  } finally {
    terminal.channel.kill("SIGKILL");
    await terminal.bell.until(() => terminal.exitCode !== undefined, EXIT_TIMEOUT_MS);
    log.close();
  }
}

/** Ends a session's processes, and leaves its files and its place to the next server. */
export async function hangUp({ commands, log, tty, terminal }: Session): Promise<void> {
  commands.finish(null);
  log.close();
  await unlessSilent(tty.system, tty.family.hangUp());
  terminal.channel.kill("SIGKILL");
}

/** For a place that stays. It also removes the session's files there. */
async function endProcesses({ runtime, terminal, tty, record }: Session): Promise<string | undefined> {
  const { system } = runtime;
  await runtime.reconnect?.();
  const end = async (): Promise<void> => {
    await (terminal.lostReason ? strays(runtime, record) : tty.family).hangUp();
    await system.removeDirectory(runtime.scratchDirectory(record.id));
    if (runsConfined(runtime.record)) await system.removeDirectory(variablesDirectory(record.id));
  };
  return (await unlessSilent(system, end())) === SILENT ? leftBehind("Its machine does not answer") : undefined;
}

/** What remains of a session whose terminal is gone. The pid that it had may be a stranger's by now. */
export function strays({ system }: Runtime, record: SessionRecord): Family {
  return new Family(system, NO_LEADER, familyTag(record));
}

export function leftBehind(cause: unknown): string {
  return `The session is stopped, but processes that ignore a hang-up may still run. ${messageOf(cause)}`;
}
