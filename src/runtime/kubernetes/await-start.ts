// A pod that cannot start is never refused: it stays Pending while the cluster tries again, for ever. So its status and
// its events are read until it runs, and each known obstacle becomes an error at once. Reading needs no `watch` in the
// Role, and a start takes only a few looks.

import { setTimeout as delay } from "node:timers/promises";
import type { CoreV1Event, V1Pod } from "@kubernetes/client-node";
import { TagentError } from "../../protocol/errors.ts";
import { whyEnded } from "./fate.ts";
import type { Namespace } from "./namespace.ts";
import { containerOf } from "./pod-spec.ts";
import { VOLUME } from "./volume.ts";

const LOOK_MS = { first: 100, last: 1000 };
/** A pod's events are read only after this long. A usual start is over by then. */
const EVENTS_AFTER_MS = 3000;
/** How long a pod may go without a node, unless a node or a volume is being made. Autoscalers look every ten seconds. */
const UNSCHEDULABLE_MS = 30_000;
const NODE_IS_COMING = /^(TriggeredScaleUp|Nominated|Provisioning)$/;
const NO_VOLUME =
  "Check kubernetes_storage_class and kubernetes_storage_size against `kubectl get storageclass,pv`. The class none makes no claims.";
/**
 * Events after which the pod will never start. Others, such as a volume that is still being attached, pass by
 * themselves.
 */
const LASTING_EVENTS: [reason: string, message: RegExp, remedy: string][] = [
  [
    "FailedMount",
    /(secret|configmap) ".*" not found|hostPath type check/,
    "Correct kubernetes_pod_template's volumes.",
  ],
  ["FailedCreatePodSandBox", /no runtime for|RuntimeHandler/, "Install it on the nodes, or change --oci-runtime."],
  ["ProvisioningFailed", /storageclass\S* ".*" not found|no volume plugin matched/, NO_VOLUME],
];
const NO_ROOM = "Ask for less, stop some sessions or add nodes. Check the template's node selector and volumes too.";

interface StartWait {
  timeoutMs: number;
  signal: AbortSignal;
  progress?: (text: string) => void;
}

/** Resolves with the pod once its session container runs. */
export async function awaitStart(namespace: Namespace, created: V1Pod, patience: StartWait): Promise<V1Pod> {
  const { timeoutMs, signal, progress } = patience;
  const name = created.metadata?.name ?? "";
  const began = performance.now();
  const told = new Set<string>();
  for (let pause = LOOK_MS.first; ; pause = Math.min(pause * 1.1, LOOK_MS.last)) {
    await delay(pause, undefined, { signal });
    const pod = await namespace.pods.read(name);
    const obstacle = pod && obstacleOf(pod);
    if (obstacle) throw obstacle;
    const end = whyEnded(name, pod);
    if (end) throw end;
    if (!pod || isRunning(pod)) return pod ?? created;

    const waited = performance.now() - began;
    const events = waited > EVENTS_AFTER_MS ? await eventsOf(namespace, pod) : undefined;
    const lasting = events?.flatMap((event) => lastingFailure(event) ?? [])[0];
    if (lasting) throw lasting;
    const noNode = pod.status?.conditions?.find(({ reason }) => reason === "Unschedulable")?.message;
    const isHopeless = waited > UNSCHEDULABLE_MS && events?.every(({ reason }) => !NODE_IS_COMING.test(reason ?? ""));
    if (noNode && (isHopeless || waited > timeoutMs)) {
      const lacksVolume = /unbound .*PersistentVolumeClaim|persistent volumes to bind/.test(noNode);
      throw cannotStart(`no node can take it: ${noNode}`, lacksVolume ? NO_VOLUME : NO_ROOM);
    }

    const news = noNode ?? events?.at(-1)?.message ?? (waited > EVENTS_AFTER_MS ? "it is being created" : undefined);
    if (waited > timeoutMs) {
      const reason = `it is not running after ${timeoutMs / 1000} s${news ? `: ${news}` : ""}`;
      throw cannotStart(reason, "See `kubectl get events`. If it only needs longer, raise kubernetes_start_timeout.");
    }
    if (news && !told.has(news)) progress?.(`Waiting for the pod ${name}: ${news}\n`);
    if (news) told.add(news);
  }
}

/** The events of a pod, and of its claim while the pod has no node. A box's earlier pods had the same name. */
async function eventsOf(namespace: Namespace, { metadata, spec }: V1Pod): Promise<CoreV1Event[] | undefined> {
  const events = await namespace.eventsOf(metadata?.name ?? "");
  // Only a box's first pod may have to wait for a volume to be made.
  const isClaimNew = !spec?.nodeName && spec?.initContainers?.some(({ name }) => name === VOLUME);
  return events?.filter(({ involvedObject: { kind, uid } }) => (kind === "Pod" ? uid === metadata?.uid : isClaimNew));
}

export function isRunning(pod: V1Pod): boolean {
  const { name } = containerOf(pod);
  return pod.status?.containerStatuses?.some((status) => status.name === name && status.state?.running) === true;
}

function obstacleOf({ status }: V1Pod): TagentError | undefined {
  for (const { name, image, state } of [
    ...(status?.initContainerStatuses ?? []),
    ...(status?.containerStatuses ?? []),
  ]) {
    const { reason = "", message = reason } = state?.waiting ?? state?.terminated ?? {};
    if (reason === "ErrImageNeverPull") {
      const hint = "Build it with `tagent image build --tag <registry>/<name>`, push that, and name it with --image.";
      return new TagentError("image_unavailable", `The cluster does not have the image ${image}`, hint);
    }
    if (reason === "InvalidImageName") {
      return new TagentError(
        "invalid_argument",
        `${JSON.stringify(image)} is no image name`,
        "Names are like debian:12.",
      );
    }
    if (/^(ErrImagePull|ImagePullBackOff|ImageInspectError|RegistryUnavailable)$/.test(reason)) {
      const hint = "Check its name, and push it. A private registry needs imagePullSecrets in kubernetes_pod_template.";
      return new TagentError("image_unavailable", `The cluster cannot pull the image ${image}: ${message}`, hint);
    }
    if (reason === "CreateContainerConfigError") {
      return cannotStart(message, "Check --user, and create any Secret or ConfigMap that the pod template names.");
    }
    if (/^(CreateContainerError|RunContainerError|StartError|ContainerCannotRun)$/.test(reason)) {
      return cannotStart(message, "The image needs /bin/sh, and --memory must leave room for it.");
    }
    if (name === VOLUME && state?.terminated?.exitCode) {
      const hint = "The image needs cp. The volume must have room for its files, and be writable for the pod's user.";
      return cannotStart(`the image's files were not copied to its volume: ${message.trim().split("\n")[0]}`, hint);
    }
  }
  return undefined;
}

function lastingFailure({ reason, message = "" }: CoreV1Event): TagentError | undefined {
  const known = LASTING_EVENTS.find(([name, pattern]) => name === reason && pattern.test(message));
  return known && cannotStart(message, known[2]);
}

function cannotStart(reason: string, remedy: string): TagentError {
  return new TagentError("container_failed", `The pod cannot start: ${reason}`, remedy);
}
