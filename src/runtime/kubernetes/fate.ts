import type { V1Pod } from "@kubernetes/client-node";
import { TagentError } from "../../protocol/errors.ts";
import { containerOf } from "./pod-spec.ts";

const START_ANOTHER = "Its files went with it. Start another session.";

/** Says why nothing can run in a pod any more. Undefined if the pod is running, or has yet to start. */
export function whyEnded(name: string, pod: V1Pod | undefined): TagentError | undefined {
  const ended = (what: string, hint = START_ANOTHER): TagentError =>
    new TagentError("container_failed", `The pod ${name} ${what}`, hint);
  if (!pod) return ended("was deleted");
  const { status = {}, metadata } = pod;
  const container = containerOf(pod);
  const end = status.containerStatuses?.find((other) => other.name === container.name)?.state?.terminated;
  const disruption = status.conditions?.find((it) => it.type === "DisruptionTarget" && it.status === "True");
  if (status.reason === "Evicted") return ended(`was evicted: ${status.message?.trim()}`);
  if (disruption && (end || metadata?.deletionTimestamp)) return ended(`was evicted: ${disruption.message}`);
  if (metadata?.deletionTimestamp) return ended("was deleted");
  if (end?.reason === "OOMKilled") {
    const limit = container.resources?.limits?.memory;
    return ended(`ran out of memory (its limit is ${limit})`, "Its files went with it. Start one with more --memory.");
  }
  if (status.phase === "Failed" && status.reason) return ended(`failed: ${status.message ?? status.reason}`);
  if (end) return ended(`has stopped: its first process ended with status ${end.exitCode}`);
  const init = status.initContainerStatuses?.find(({ state }) => state?.terminated?.exitCode);
  if (status.phase === "Failed" && init) {
    return ended(`failed in its init container ${init.name}`, "Correct that in kubernetes_pod_template.");
  }
  return status.phase === "Failed" || status.phase === "Succeeded" ? ended("has stopped") : undefined;
}
