// A box is up to two objects of one name: a pod, and the claim that keeps its files. A stopped box has only the claim.

import type { V1PersistentVolumeClaim, V1Pod } from "@kubernetes/client-node";
import { TagentError } from "../../protocol/errors.ts";
import { OWNER_LABEL } from "../confinement.ts";
import { machineOf, type RuntimeRecord } from "../kinds.ts";
import type { Owner } from "../provider.ts";
import { nameOf, unlessForbidden } from "./collection.ts";
import type { Namespace } from "./namespace.ts";
import { isOriginal, ownerOf } from "./pod-spec.ts";

export interface Parts {
  pod?: V1Pod;
  claim?: V1PersistentVolumeClaim;
}

/** What is left of a box, whoever owns it. */
export async function readParts(namespace: Namespace, record: RuntimeRecord): Promise<Parts> {
  const name = machineOf(record);
  const [pod, claim] = await Promise.all([
    namespace.pods.read(name),
    record.keptDirectories && namespace.claims.read(name),
  ]);
  return { pod, claim };
}

/** What is left of a box, with this owner's label on it. Nothing, if it is another owner's. The claim's label decides. */
export async function ownParts(namespace: Namespace, owner: Owner, record: RuntimeRecord): Promise<Parts> {
  const parts = await readParts(namespace, record);
  if (![owner.id, ...owner.formerOwners].includes(ownerOf(parts.claim ?? parts.pod))) return {};
  if (parts.pod && !ownerOf(parts.pod)) {
    const message = `A pod that tagent did not make has the name ${nameOf(parts.pod)}`;
    throw new TagentError("container_failed", message, "Delete that pod, since the box needs the name.");
  }
  return giveTo(namespace, owner, parts);
}

export async function giveTo(namespace: Namespace, { id }: Owner, { pod, claim }: Parts): Promise<Parts> {
  const label = { labels: { [OWNER_LABEL]: id } };
  return {
    claim: claim && ownerOf(claim) !== id ? await namespace.claims.mark(nameOf(claim), label) : claim,
    pod: pod && ownerOf(pod) !== id ? await namespace.pods.mark(nameOf(pod), label) : pod,
  };
}

/** The boxes whose labels match, by their names. */
export async function listParts(namespace: Namespace, selector: string): Promise<Map<string, Parts>> {
  const [pods, claims = []] = await Promise.all([
    namespace.pods.list(selector),
    namespace.claims.list(selector).catch(unlessForbidden),
  ]);
  const boxes = new Map<string, Parts>(pods.filter(isOriginal).map((pod) => [nameOf(pod), { pod }]));
  for (const claim of claims.filter(isOriginal)) boxes.set(nameOf(claim), { ...boxes.get(nameOf(claim)), claim });
  return boxes;
}

/** Removes a box with its files. A part that is another owner's stays. */
export async function removeParts(
  namespace: Namespace,
  owner: Owner,
  { pod, claim }: Parts,
  reason?: string,
): Promise<void> {
  if (ownerOf(claim ?? pod) !== owner.id) return;
  const hadPod = pod && ownerOf(pod) === owner.id && (await namespace.pods.delete(pod));
  const hadClaim = isLasting(claim) && (await namespace.claims.delete(claim));
  if (hadPod || hadClaim) owner.noteRemoval(nameOf(claim ?? pod ?? {}), reason);
}

/** A claim that has been deleted stays only for as long as its pod. */
export function isLasting(claim: V1PersistentVolumeClaim | undefined): claim is V1PersistentVolumeClaim {
  return claim !== undefined && !claim.metadata?.deletionTimestamp;
}
