import type { V1Pod } from "@kubernetes/client-node";
import { TagentError } from "../../protocol/errors.ts";
import { onlyKept } from "../../protocol/step-text.ts";
import { containerOf } from "./pod-spec.ts";

/**
 * Says why nothing can run in a pod any more. Undefined if the pod is running, or has yet to start. `kept` has the
 * directories that are on its claim.
 */
export function whyEnded(name: string, pod: V1Pod | undefined, kept?: readonly string[]): TagentError | undefined {
  const files = kept ? `The next use starts a new pod, and ${onlyKept(kept)}.` : "Its files went with it.";
  const ended = (what: string, hint = kept ? files : `${files} Start another session.`): TagentError =>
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
    return ended(`ran out of memory (its limit is ${limit})`, `${files} For more, start one with a larger --memory.`);
  }
  if (status.phase === "Failed" && status.reason) return ended(`failed: ${status.message ?? status.reason}`);
  if (end) return ended(`has stopped: its first process ended with status ${end.exitCode}`);
  const init = status.initContainerStatuses?.find(({ state }) => state?.terminated?.exitCode);
  if (status.phase === "Failed" && init) {
    return ended(`failed in its init container ${init.name}`, "Correct that in kubernetes_pod_template.");
  }
  return status.phase === "Failed" || status.phase === "Succeeded" ? ended("has stopped") : undefined;
}

export function takenOver(name: string): TagentError {
  return new TagentError("container_failed", `Another replica has taken over the pod ${name}`, "Call that one.");
}

export function claimDeleted(name: string): TagentError {
  const message = `The pod ${name} has ended, and its volume claim was deleted`;
  return new TagentError("container_failed", message, "Its files went with that. Start another session.");
}
