// The limits on boxes. A limit refuses something new, and never removes what is there.

import { TagentError } from "../protocol/errors.ts";
import { MIB } from "../protocol/limits.ts";
import type { Settings } from "../settings/settings.ts";
import type { Box } from "./box.ts";

type Limits = Settings["containers"];

const REMOVE_SOME = "`tagent box list` shows them, and `tagent box remove` frees their room.";

/** Each pool has the limit for itself, and so have the boxes of no pool together. */
export function requireRoomToRun(boxes: readonly Box[], pool: string | undefined, { max }: Limits): void {
  if (boxes.filter(({ details, isRunning }) => isRunning && details.pool === pool).length < max) return;
  const hint = "End a session, stop a box with `tagent box stop`, or raise the setting max_containers.";
  throw new TagentError("limit_reached", `There are already ${max} containers`, hint);
}

export function requireRoomToKeep(boxes: readonly Box[], limits: Limits): void {
  if (boxes.filter(({ isRunning, details }) => !isRunning && !details.is_lost).length >= limits.maxStopped) {
    const hint = `${REMOVE_SOME} Or raise the setting max_stopped_boxes, or set box_expiry.`;
    throw new TagentError("limit_reached", `There are already ${limits.maxStopped} stopped boxes`, hint);
  }
  requireDisk(boxes, limits);
}

export function requireDisk(boxes: readonly Box[], { maxDiskBytes }: Limits): void {
  const used = boxes.reduce((sum, box) => sum + diskUse(box), 0);
  if (used < maxDiskBytes) return;
  const largest = boxes.reduce((one, other) => (diskUse(other) > diskUse(one) ? other : one));
  const message = `Stopped boxes and checkpoints already take ${Math.ceil(used / MIB)} MiB of disk. The largest is ${largest.name}`;
  throw new TagentError("limit_reached", message, `${REMOVE_SOME} Or raise the setting max_box_disk.`);
}

/** The box's checkpoints, and its own files if it is stopped. Those of a running box are not measured. */
export function diskUse({ details }: Box): number {
  return details.checkpoints.reduce((sum, { bytes }) => sum + bytes, details.bytes ?? 0);
}
