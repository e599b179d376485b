import type { V1Status } from "@kubernetes/client-node";
import { type ErrorCode, TagentError } from "../../protocol/errors.ts";

/** Quota, Pod Security and RBAC are all a 403, so only the message tells them apart. The first match counts. */
const REASONS: [pattern: RegExp, code: ErrorCode, remedy: string][] = [
  [
    /^persistentvolumeclaims .*exceeded quota/,
    "limit_reached",
    "Remove some boxes, lower kubernetes_storage_size, or raise the quota.",
  ],
  [/exceeded quota/, "limit_reached", "Stop some sessions, ask for less --memory or --cpus, or raise the quota."],
  [/failed quota/, "container_failed", "Set the resources that the quota names in kubernetes_pod_template."],
  [
    /violates PodSecurity/,
    "container_failed",
    "Run as a user other than root: give --user 1000, or set runAsUser in kubernetes_pod_template.",
  ],
  [
    /RuntimeClass/,
    "container_failed",
    "`kubectl get runtimeclass` lists the names that --oci-runtime and oci_runtime can take.",
  ],
  [
    /^namespaces ".*" not found|is being terminated/,
    "container_failed",
    "Create it with `kubectl create namespace <namespace>`, or set kubernetes_namespace.",
  ],
  [
    /cannot patch resource/,
    "forbidden",
    "In <namespace>, add patch on pods and persistentvolumeclaims to the Role. Only replicas need it.",
  ],
  [
    /cannot \w+ resource "persistentvolumeclaims"/,
    "forbidden",
    "In <namespace>, add create, get, list and delete on persistentvolumeclaims to the Role. Or set kubernetes_storage_class to none.",
  ],
  [
    /usage per PersistentVolumeClaim/,
    "container_failed",
    "Set kubernetes_storage_size within the namespace's LimitRange.",
  ],
  [
    /cannot \w+ resource/,
    "forbidden",
    "In <namespace>, grant a Role with create, get, list and delete on pods, and get and create on pods/exec.",
  ],
  [/usage per (Container|Pod)/, "container_failed", "Give --memory and --cpus within the namespace's LimitRange."],
];

/** A call that the API server, or something in front of it, turned down. */
export class ClusterRefusal extends TagentError {
  /** Kubernetes's own word, such as `NotFound`. */
  readonly reason: string | undefined;

  constructor(action: string, status: V1Status, namespace: string) {
    const [code, remedy] = judge(status);
    const message = `Cannot ${action} in the namespace ${namespace}: ${status.message}`;
    super(code, message, remedy.replace("<namespace>", namespace));
    this.reason = status.reason;
  }
}

function judge({ code = 500, message = "" }: V1Status): [ErrorCode, string] {
  const known = REASONS.find(([pattern]) => pattern.test(message));
  if (known) return [known[1], known[2]];
  if (code === 401) return ["engine_unavailable", "Log in again, until `kubectl get pods` works."];
  if (code === 429 || code >= 500) return ["engine_unavailable", "The cluster is busy or unwell. Try again."];
  if (code === 400 || code === 422) return ["invalid_argument", "Correct the flag, or kubernetes_pod_template."];
  return ["container_failed", "Check kubernetes_pod_template, the cluster's policies and `tagent doctor`."];
}
