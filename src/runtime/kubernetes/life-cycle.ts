// Stops a box, and starts it again. With a claim, that is to delete its pod and to make another. Without one the pod has
// the only copy of the files, so it stays, and only its processes are killed.

import { setTimeout as delay } from "node:timers/promises";
import type { V1Pod } from "@kubernetes/client-node";
import { succeeds } from "../../protocol/attempt.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { machineOf, type RuntimeRecord } from "../kinds.ts";
import type { Owner, StoppedPlace } from "../provider.ts";
import { isRunning } from "./await-start.ts";
import { measure } from "./changes.ts";
import { whyEnded } from "./fate.ts";
import type { PodMaker } from "./maker.ts";
import type { Namespace } from "./namespace.ts";
import { isLasting, ownParts, type Parts, removeParts } from "./parts.ts";
import { Pod } from "./pod.ts";
import { podFor } from "./volume.ts";

/** A node that is silent for this long counts as cut off. Its pod would stay Terminating for ever. */
const CUT_OFF_MS = 10_000;
/** What cannot be found out counts as written to. */
const UNKNOWN = { isUntouched: false, bytes: 0 };

/** See `Provider.stop`. */
export async function stopBox(
  namespace: Namespace,
  owner: Owner,
  record: RuntimeRecord,
): Promise<StoppedPlace | undefined> {
  const parts = await whatLasts(namespace, owner, record);
  if (!parts) return undefined;
  const { pod, claim } = parts;
  const late = delay(LIMITS.measurePodMs, UNKNOWN, { ref: false });
  const empty = async (running: V1Pod): Promise<Omit<StoppedPlace, "isRunning">> => {
    const opened = await adopt(namespace, owner, running);
    return Promise.race([measure(opened, running).catch(() => UNKNOWN), late]).finally(() => opened.disconnect());
  };
  const finding = pod && isRunning(pod) ? empty(pod) : Promise.resolve(UNKNOWN);
  if (!isLasting(claim)) return { ...(await finding), isRunning: true };
  // A pod that does not answer can still be stopped.
  const found = await Promise.race([finding.catch(() => UNKNOWN), late]);
  if (pod) await namespace.pods.delete(pod);
  return { ...found, isRunning: false };
}

/** See `Provider.attach`. */
export async function resumeBox(
  namespace: Namespace,
  owner: Owner,
  record: RuntimeRecord,
  maker: PodMaker,
): Promise<Pod | undefined> {
  const parts = await whatLasts(namespace, owner, record);
  if (!parts) return undefined;
  const { pod, claim } = parts;
  const hasEnded = whyEnded("", pod) !== undefined;
  if (pod && !hasEnded && isRunning(pod)) return adopt(namespace, owner, pod);
  if (!isLasting(claim)) return undefined;
  if (pod && hasEnded) await clearAway(namespace, owner, pod);
  try {
    // A server may have ended while it waited for this pod to start.
    const running = await maker.launch(namespace, pod && !hasEnded ? pod : podFor(claim));
    return Object.assign(await Pod.open(namespace, owner, running), { keptOnly: record.keptDirectories });
  } catch (error) {
    const failed = await ownParts(namespace, owner, record).catch((): Parts => ({}));
    if (failed.pod) await namespace.pods.delete(failed.pod).catch(() => {});
    throw error;
  }
}

/** The box's parts, if its files still exist. Otherwise what remains of it is removed. */
async function whatLasts(namespace: Namespace, owner: Owner, record: RuntimeRecord): Promise<Parts | undefined> {
  const parts = await ownParts(namespace, owner, record);
  const end = whyEnded(machineOf(record), parts.pod);
  if (!end || isLasting(parts.claim)) return parts;
  return void (await removeParts(namespace, owner, parts, end.message));
}

/** Opens a pod that runs, and kills its processes. */
async function adopt(namespace: Namespace, owner: Owner, found: V1Pod): Promise<Pod> {
  const pod = await Pod.open(namespace, owner, found);
  // An admission webhook may have made the pod share processes with the node or with other containers.
  if (!found.spec?.hostPID && !found.spec?.shareProcessNamespace) await pod.system.run("kill -KILL -1");
  return pod;
}

/**
 * Frees the name of a pod that is being deleted. Its processes may still run, for all of a long grace period. They are
 * killed if its node answers, so that two pods do not write at once.
 */
async function clearAway(namespace: Namespace, owner: Owner, ended: V1Pod): Promise<void> {
  const killed = isRunning(ended) && succeeds(adopt(namespace, owner, ended).then((pod) => pod.disconnect()));
  await Promise.race([killed, delay(CUT_OFF_MS, undefined, { ref: false })]);
  await namespace.pods.delete(ended);
}
