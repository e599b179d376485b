// The first steps of a sidecar that a standby has started.
import { fstatSync, readFileSync } from "node:fs";
import type { Logger } from "pino";
import type { StateDirectory } from "../../client/state.ts";
import { attempt } from "../../protocol/attempt.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { openTerminals } from "../../pty/launch.ts";
import { closeReceived, descriptorsOf } from "../../sessions/handover/handovers.ts";
import { unseal } from "../../sessions/handover/sealing.ts";
import type { ProcessIdentity } from "../../settings/process-identity.ts";
import { type HandoverRecord, NEXT_VARIABLES } from "./standby.ts";

export interface Takeover {
  key: Buffer;
  record: HandoverRecord;
  standby: ProcessIdentity;
  /** How many sidecars in a row have died without having been of use, the last one included. */
  crashes: number;
}

/** Whether stdin is a pipe. A standby of any version sends the key down one, while a caller gives no input. */
export function isStartedByStandby(): boolean {
  return fstatSync(0).isFIFO();
}

/** Reads what this process takes over. Undefined if it must not become the sidecar. */
export function readTakeover(state: StateDirectory, log: Logger): Takeover | undefined {
  for (const name of Object.values(NEXT_VARIABLES)) delete process.env[name];
  const key = Buffer.from(readFileSync(0, "utf8").trim(), "hex");
  const standby = state.findStandby();
  // Another standby has replaced the one that started this process.
  if (standby?.pid !== process.ppid) return undefined;
  const record = attempt(() => unseal<HandoverRecord>(key, Buffer.from(standby.handover, "base64")));
  if (!record) {
    log.error("the server crashed, and the tagent that is installed now cannot read its handover, so its sessions end");
    return undefined;
  }
  const crashes = standby.crashes + Number(!record.isRestart);
  // A full disk must not cost the sessions. The standby's own loop then ends a series of crashes.
  attempt(() => state.recordStandby({ ...standby, crashes }));
  if (crashes >= LIMITS.crashesInARow) {
    log.error({ crashes }, "the server keeps crashing, so it gives up and its sessions end");
    return undefined;
  }
  if (!record.isRestart) log.warn({ crashes }, "the server crashed, and the next one takes over");
  for (const fd of record.descriptors) openTerminals.add(fd);
  const used = new Set([record.listener, ...[...record.sessions.values()].flatMap(descriptorsOf)]);
  closeReceived(record.descriptors.filter((fd) => !used.has(fd)));
  return { key, record, standby, crashes };
}
