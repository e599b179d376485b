import { type Box, takeRestartNotice } from "../../places/box.ts";
import { diskUse } from "../../places/box-room.ts";
import type { Places } from "../../places/places.ts";
import type { BOX_OPERATIONS, BoxInfo, BoxState } from "../../protocol/box-operations.ts";
import { TagentError } from "../../protocol/errors.ts";
import type { CallOptions, Input } from "../../protocol/operations.ts";
import { confinedKind, isConfined, machineOf, providerOf } from "../../runtime/kinds.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { afterSessions, restoreBox } from "../../sessions/in-box.ts";
import { placeRequest } from "../../sessions/starting/choose-place.ts";
import type { CoreServices } from "../services.ts";
import { describeChanges, noteApplied } from "./box-changes.ts";
import type { Handlers } from "./call.ts";

const ok = true;
const RUNS_ON =
  "A stop would lose the box's files, so it keeps running with its processes ended. It is a pod with no volume, or under gVisor's overlay";

export function boxHandlers(services: CoreServices): Pick<Handlers, keyof typeof BOX_OPERATIONS> {
  const { places, registry, lifecycle, failover } = services;
  const { boxes, checkpoints } = places;
  return {
    "box/create": (input, options) =>
      lifecycle.whileBusy(async () => ({ ok, name: (await createBox(places, input, options)).name })),
    "box/diff": (input, { signal }) => lifecycle.whileBusy(() => describeChanges(places, input, signal)),
    "box/applied": async (input) => noteApplied(places, input),
    "box/list": async () => {
      const [states, dormant] = await Promise.all([boxes.states(), registry.dormant()]);
      const records = [...registry.list().map(({ record }) => record), ...dormant];
      const sessionsIn = ({ name }: Box): string[] => records.flatMap(({ id, box }) => (box === name ? id : []));
      const found = [...states].filter(([box]) => !box.isRemoved);
      return { ok, boxes: found.map(([box, state]) => describe(box, state, sessionsIn(box))) };
    },
    "box/start": async ({ box: name, if_unused }) => {
      const { runtime, claims, details } = boxes.get(name);
      const { created_at, lasts } = details;
      // MCP calls this before every tool, so a box that is in use is taken to be running without asking the engine.
      // A box of `start --docker` is held once all the same, since that keeps it from going with its session.
      if (if_unused && runtime && claims > 0 && lasts !== "until_stopped") return { ok, created_at };
      const hold = await boxes.hold(name);
      await hold.release();
      return { ok, created_at, notice: takeRestartNotice(hold) };
    },
    "box/stop": async ({ box: name, if_unused }) => {
      const box = boxes.get(name);
      if (if_unused) await box.stop("its client has left");
      else await afterSessions(registry, box, () => box.stop("it was asked to", { isForced: true, isKept: true }));
      await failover?.settle();
      return { ok, warning: (box.details.cannot_stop && RUNS_ON) || undefined };
    },
    "box/remove": async ({ box: name, checkpoint }, { attempt }) => {
      if (attempt?.isRepeat && !boxes.find(name)) return { ok };
      const box = boxes.get(name);
      const { runtime } = box.saved;
      if (checkpoint === undefined) await afterSessions(registry, box, () => box.remove("its box was removed"));
      else {
        await checkpoints.forget(box, checkpoint);
        await places.sweepCheckpoints({ kind: providerOf(runtime), host: runtime.engine ?? "" });
      }
      await failover?.settle();
      return { ok };
    },
    "box/checkpoint": async ({ box, name: given }, { attempt }) => {
      const { name, mounts } = await lifecycle.whileBusy(() => checkpoints.save(boxes.get(box), given, attempt?.id));
      return { ok, name, warning: aboutMounts(mounts, "so its files are not saved", "so their files are not saved") };
    },
    "box/restore": async ({ box, checkpoint }) => {
      const { sessions, mounts } = await lifecycle.whileBusy(() => restoreBox(services, boxes.get(box), checkpoint));
      await failover?.settle();
      return {
        ok,
        sessions,
        warning: aboutMounts(mounts, "so its files stay as they are", "so their files stay as they are"),
      };
    },
    "box/fork": async ({ box, name, checkpoint }, { attempt }) => {
      if (madeEarlier(places, { attempt })) return { ok, name };
      const mounts = await lifecycle.whileBusy(() => checkpoints.fork(boxes.get(box), name, checkpoint, attempt?.id));
      return {
        ok,
        name,
        warning: aboutMounts(
          mounts,
          "so its files are not copied, and both boxes may share them",
          "so their files are not copied, and both boxes may share them",
        ),
      };
    },
  };
}

/** Makes the box that a caller asks for. With `copy`, it has that work directory, which `fill` puts files into. */
export async function createBox(
  places: Places,
  { name, temporary, ...input }: Input<"box/create">,
  options: CallOptions,
  copy?: { workDirectory: string; fill(runtime: Runtime): Promise<Box["details"]["copy"]> },
): Promise<Box> {
  const kind = input.runtime ?? confinedKind(places.defaultKind);
  if (!isConfined(kind)) {
    const hint = "Leave out `runtime`, or choose one with containers.";
    throw new TagentError("invalid_argument", `A box cannot have the runtime ${kind}`, hint);
  }
  const request = { ...placeRequest(input, options), workDirectory: copy?.workDirectory };
  const how = { name, isTemporary: temporary, call: options.attempt?.id, fill: copy?.fill };
  return madeEarlier(places, options) ?? places.boxes.create(kind, request, how);
}

/** The box that an earlier sidecar made for this same call, before it died. */
function madeEarlier({ boxes }: Places, { attempt }: CallOptions): Box | undefined {
  return attempt?.isRepeat ? boxes.list().find(({ details }) => details.call === attempt.id) : undefined;
}

function aboutMounts(mounts: readonly string[], ofOne: string, ofSeveral: string): string | undefined {
  if (mounts.length === 0) return undefined;
  const what = mounts.length === 1 ? `is a mount, ${ofOne}` : `are mounts, ${ofSeveral}`;
  return `${mounts.join(", ")} ${what}: a mount is no part of a checkpoint`;
}

function describe(box: Box, state: BoxState, sessions: string[]): BoxInfo {
  const { name, runtime, checkpoints, created_at, stopped_at, copy, pool, key } = box.saved;
  return {
    name,
    state,
    image: runtime.image ?? "",
    sessions,
    checkpoints: checkpoints.map((checkpoint) => checkpoint.name),
    container: machineOf(runtime),
    created_at,
    stopped_at: state === "stopped" ? stopped_at : undefined,
    bytes: diskUse(box),
    copy_of: copy?.source,
    used_by: pool && `${pool}:${key}`,
  };
}
