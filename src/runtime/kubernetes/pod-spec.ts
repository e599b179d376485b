// Builds a pod's manifest from three layers: safe defaults, the operator's template over those, and the request on top.
// What tagent relies on is set last, whatever the template says: the name, its labels, the first process, no restart.

import { randomBytes } from "node:crypto";
import type { V1Container, V1Pod, V1PodSpec, V1ResourceRequirements, V1SecurityContext } from "@kubernetes/client-node";
import { DEFAULT_IMAGE } from "../../protocol/terminal.ts";
import { CAPABILITIES, DEFAULT_MEMORY, OWNER_LABEL, RUN_LABEL, SESSION_LABEL, sessionLabel } from "../confinement.ts";
import { gitIdentity } from "../git-identity.ts";
import type { Owner, PlaceRequest } from "../provider.ts";
import type { Resource } from "./collection.ts";
import { formatQuantity, parseQuantity } from "./quantity.ts";

/**
 * Names the container in which sessions run, since an admission webhook may put others before it. kubectl reads this
 * annotation too.
 */
const CONTAINER_ANNOTATION = "kubectl.kubernetes.io/default-container";
/** Holds the setting `kubernetes_installation`. */
export const INSTALLATION_LABEL = "tagent.installation";
/** An autoscaler would otherwise evict an idle pod to save a node, which ends its processes. */
const NOT_TO_BE_EVICTED = {
  "karpenter.sh/do-not-disrupt": "true",
  "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
};
/**
 * Each limit gets a small request. Without one, the pod would reserve its whole limit, though most sessions are idle.
 */
const RESOURCES = { memory: { request: "64Mi", limit: DEFAULT_MEMORY }, cpu: { request: "10m", limit: 2 } };
/**
 * The pod's first process. A pod has no init, so this shell reaps orphans while it waits for a child that stops itself.
 * Process 1 gets only the signals that it handles, so it outlives a `pkill sh` or `kill -1` in a session.
 */
const IDLE = ["/bin/sh", "-c", "while :; do /bin/sh -c 'kill -STOP $$' & wait; done"];

export interface NumericUser {
  uid: number;
  gid?: number;
}

export interface PodRequest extends Omit<PlaceRequest, "user"> {
  user?: NumericUser;
  /** The image, unless the request or the template names one. */
  defaultImage: string;
  owner: Pick<Owner, "id" | "run">;
  installation?: string;
}

export function podSpec(template: V1Pod, request: PodRequest): V1Pod {
  const spec: Partial<V1PodSpec> = template.spec ?? {};
  const [first, ...others] = spec.containers ?? [];
  const container = sessionContainer(first ?? {}, spec, request);
  return {
    apiVersion: "v1",
    kind: "Pod",
    metadata: {
      name: `tagent-${randomBytes(8).toString("hex")}`,
      labels: {
        ...template.metadata?.labels,
        "app.kubernetes.io/managed-by": "tagent",
        [OWNER_LABEL]: request.owner.id,
        [RUN_LABEL]: request.owner.run,
        ...(request.installation && { [INSTALLATION_LABEL]: request.installation }),
      },
      annotations: {
        ...NOT_TO_BE_EVICTED,
        ...template.metadata?.annotations,
        [SESSION_LABEL]: sessionLabel(request),
        [CONTAINER_ANNOTATION]: container.name,
      },
    },
    spec: {
      automountServiceAccountToken: false,
      enableServiceLinks: false,
      // The first process ignores SIGTERM, so a longer wait would only delay a drain.
      terminationGracePeriodSeconds: 1,
      ...spec,
      securityContext: { seccompProfile: { type: "RuntimeDefault" }, ...spec.securityContext },
      runtimeClassName: request.oci_runtime ?? spec.runtimeClassName,
      // A restarted container would have lost its files.
      restartPolicy: "Never",
      containers: [container, ...others],
    },
  };
}

/** The container in which sessions run. */
export function containerOf({ metadata, spec }: V1Pod): V1Container {
  const name = metadata?.annotations?.[CONTAINER_ANNOTATION];
  return spec?.containers.find((container) => container.name === name) ?? spec?.containers[0] ?? { name: "" };
}

/** What the image's name stood for on the pod's node. */
export function digestOf(pod: V1Pod): string | undefined {
  const { name } = containerOf(pod);
  return pod.status?.containerStatuses?.find((status) => status.name === name)?.imageID;
}

export function ownerOf(object: Resource | undefined): string {
  return object?.metadata?.labels?.[OWNER_LABEL] ?? "";
}

/** Whether tagent made this pod or claim. A user's copy may have the same labels, but must have another name. */
export function isOriginal({ metadata }: Resource): boolean {
  return /^tagent-[0-9a-f]{16}$/.test(metadata?.name ?? "");
}

function sessionContainer(base: Partial<V1Container>, pod: Partial<V1PodSpec>, request: PodRequest): V1Container {
  const image = request.image ?? base.image ?? request.defaultImage;
  const variables = gitIdentity(request);
  return {
    name: "session",
    // tagent's own image is in no registry. It is never pulled, since an image of that name there would be a
    // stranger's.
    imagePullPolicy: image.replace(/:latest$/, "") === DEFAULT_IMAGE ? "Never" : "IfNotPresent",
    ...base,
    image,
    command: IDLE.map(verbatim),
    args: undefined,
    env: [
      ...(base.env ?? []).filter(({ name }) => !Object.hasOwn(variables, name)),
      ...Object.entries(variables).map(([name, value]) => ({ name, value: verbatim(value) })),
    ],
    resources: resources(base.resources ?? {}, { memory: request.memory, cpu: request.cpus }),
    securityContext: securityContext(base.securityContext ?? {}, pod, request.user),
  };
}

function resources(base: V1ResourceRequirements, asked: { memory?: number; cpu?: number }): V1ResourceRequirements {
  const [limits, requests] = [{ ...base.limits }, { ...base.requests }];
  for (const name of ["memory", "cpu"] as const) {
    const request = requests[name] ?? RESOURCES[name].request;
    const usual = Math.max(RESOURCES[name].limit, parseQuantity(request) || 0);
    const limit = (asked[name] === undefined && limits[name]) || formatQuantity(asked[name] ?? usual);
    limits[name] = limit;
    requests[name] = parseQuantity(limit) < parseQuantity(request) ? limit : request;
  }
  return { ...base, limits, requests };
}

/** For a user who is known not to be root, this is what Pod Security's `restricted` asks for. */
function securityContext(base: V1SecurityContext, pod: Partial<V1PodSpec>, user?: NumericUser): V1SecurityContext {
  const { runAsUser, runAsNonRoot } = { ...pod.securityContext, ...base, ...(user && { runAsUser: user.uid }) };
  const isUnprivileged = runAsUser === undefined ? runAsNonRoot === true : runAsUser !== 0;
  return {
    allowPrivilegeEscalation: base.privileged === true,
    capabilities: { drop: ["ALL"], add: isUnprivileged ? undefined : CAPABILITIES },
    runAsNonRoot: isUnprivileged || undefined,
    ...base,
    ...(user && { runAsUser: user.uid, runAsGroup: user.gid }),
  };
}

/** Kubernetes expands `$(NAME)` in commands and variables, and turns `$$` into `$`. */
export function verbatim(text: string): string {
  return text.replaceAll("$", () => "$$");
}
