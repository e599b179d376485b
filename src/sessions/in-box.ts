// What happens to the sessions in a box when the box is stopped, removed or restored.

import type { Box } from "../places/box.ts";
import type { Places } from "../places/places.ts";
import type { Runtime } from "../runtime/runtime.ts";
import { unlessSilent } from "../runtime/silence.ts";
import type { Registry } from "./registry.ts";
import { keepVariables, recallVariables } from "./restoring/fresh-shell.ts";
import type { Session } from "./session.ts";

/** Runs `work` once the box's sessions have ended. Meanwhile the box is claimed, so their end decides nothing about it. */
export async function afterSessions(registry: Registry, box: Box, work: () => Promise<void>): Promise<void> {
  const { release } = box.claim();
  // If the work fails, the box must not go for want of sessions.
  if (box.details.lasts === "until_stopped") box.keep();
  try {
    const ids = [...registry.list(), ...(await registry.dormant()).map((record) => ({ record }))].flatMap(
      ({ record }) => (record.box === box.name ? record.id : []),
    );
    // The work ends all processes, also those that a session's end has missed.
    await Promise.allSettled(ids.map((id) => registry.discard(id)));
    await work();
  } finally {
    await release();
  }
}

/** Restores a checkpoint, and gives each session in the box a fresh shell. Returns their ids, and the box's mounts. */
export async function restoreBox(
  { registry, places }: { registry: Registry; places: Places },
  box: Box,
  checkpoint: string,
): Promise<{ sessions: string[]; mounts: string[] }> {
  const live = (): Session[] =>
    registry.list().filter(({ record, terminal }) => record.box === box.name && terminal.exitCode === undefined);
  let sessions: Session[] = [];
  const beforeSwitch = async (next: Runtime): Promise<void> => {
    await Promise.allSettled(live().map((session) => carryVariables(session, next)));
    sessions = live();
    for (const { terminal } of sessions) terminal.cut(`The box was restored to the checkpoint ${checkpoint}`);
  };
  const firstTerminal = live()[0]?.terminal.screen.size;
  const mounts = await places.checkpoints.restore(box, checkpoint, { firstTerminal, beforeSwitch });
  const ids = sessions.flatMap(({ id, awaitsRenewal }) => (awaitsRenewal ? id : []));
  // A session whose shell cannot start now is tried again at its next use.
  await Promise.allSettled(ids.map((id) => registry.recover(id)));
  return { sessions: ids, mounts };
}

/** A session's own variables lie among the box's files, and the checkpoint may be older than the session. */
async function carryVariables({ record, runtime }: Session, next: Runtime): Promise<void> {
  if (!record.variables?.length) return;
  const carry = async (): Promise<void> => keepVariables(record, next, await recallVariables(record, runtime));
  await unlessSilent(runtime.system, carry());
}
