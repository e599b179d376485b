import { messageOf } from "../protocol/errors.ts";
import { runsConfined } from "../runtime/kinds.ts";
import { Family, NO_LEADER } from "../runtime/processes/family.ts";
import type { Runtime } from "../runtime/runtime.ts";
import { SILENT, unlessSilent } from "../runtime/silence.ts";

import { variablesDirectory } from "./relaunch.ts";
import type { Session } from "./session.ts";
import type { SessionRecord } from "./store.ts";
import { familyTag } from "./wiring.ts";

/** Ends a session's processes and removes its files, in a place that stays. Gives a warning if that was out of reach. */
export async function endProcesses({ runtime, terminal, tty, record }: Session): Promise<string | undefined> {
  const { system } = runtime;
  try {
    await runtime.reconnect?.();
  } catch (error) {
    return leftBehind(error);
  }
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
