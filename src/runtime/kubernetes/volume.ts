// A pod loses its files when it is deleted. So a box keeps its work directory and its home on a volume, whose claim has
// the pod's name. The claim also bears the pod's manifest, from which the same pod is made again after a stop.
//
// The volume has one folder, named after the box, since a static volume may still hold what an earlier box wrote. In that
// folder each directory has a numbered one, and `own` is for tagent. A mount hides what the image has at its path. So the
// first pod has an init container, which copies those files to the volume.

import type { V1Container, V1PersistentVolumeClaim, V1Pod, V1PodSpec } from "@kubernetes/client-node";
import { TagentError } from "../../protocol/errors.ts";
import { parseRecord } from "../../settings/record-file.ts";
import type { Settings } from "../../settings/settings.ts";
import { OWNER_LABEL, SESSION_LABEL } from "../confinement.ts";
import { nameOf } from "./collection.ts";
import { containerOf, ownerOf, verbatim } from "./pod-spec.ts";
import { formatQuantity } from "./quantity.ts";

/** The name of the volume in a manifest, and of the init container that fills it. */
export const VOLUME = "tagent-files";
/** Where a pod with a claim has tagent's own folder of the volume. */
export const OWN_DIRECTORY = "/.tagent-box";
const POD_ANNOTATION = "tagent.pod";
const VERSION = 1;
/** `$0` is the box's folder, and the arguments are the directories. A file that the user cannot read is left out. */
const FILL = `set -e; export LC_ALL=C; mkdir -p "$0/own"; chmod 700 "$0/own"; number=0
for directory; do
  number=$((number + 1)); mkdir "$0/$number"
  if [ -d "$directory" ] && ! errors=$(cp -a "$directory/." "$0/$number" 2>&1); then
    if echo "$errors" | grep -v 'Permission denied$'; then exit 1; fi
  fi
  chmod u+rwx "$0/$number"
done`;

/** Where programs start and have their home. `group` is set if the volume has to be opened to a user who is not root. */
export interface Layout {
  workDirectory: string;
  home: string;
  others?: string[];
  group?: number;
}

/** The manifest with a claim for the layout. Undefined if the template has put a part of that where no claim can keep it. */
export function withClaim(pod: V1Pod, { workDirectory, home, others = [], group }: Layout): V1Pod | undefined {
  const directories = [workDirectory, home, ...others];
  if (directories.some((directory) => temporaryMounts(pod).some((mount) => isWithin(directory, mount))))
    return undefined;
  const changed = withVolume(pod, workDirectory, directories, true);
  const container = containerOf(changed);
  container.env = [
    ...(container.env ?? []).filter(({ name }) => name !== "HOME"),
    { name: "HOME", value: verbatim(home) },
  ];
  // Changing the group at each start would also open files such as ~/.ssh/id_rsa to it.
  const forGroup = group === undefined ? {} : { fsGroup: group, fsGroupChangePolicy: "OnRootMismatch" };
  specOf(changed).securityContext = { ...forGroup, ...pod.spec?.securityContext };
  return changed;
}

/** The manifest of a pod with no claim. Its work directory is a volume of the pod's, so that any user can write there. */
export function withWorkDirectory(pod: V1Pod, workDirectory: string): V1Pod {
  return withVolume(pod, workDirectory, [workDirectory], false);
}

/** A work directory is emptied for a copy. So it must not hold, or lie in, a volume of the template that has files. */
export function requireUnshared(pod: V1Pod, workDirectory: string): void {
  const shared = containerOf(pod).volumeMounts?.find(({ name, mountPath }) => {
    const isEmpty = pod.spec?.volumes?.some((volume) => volume.name === name && volume.emptyDir);
    return !isEmpty && (isWithin(workDirectory, mountPath) || isWithin(mountPath, workDirectory));
  });
  if (!shared) return;
  const message = `The copy goes to ${workDirectory}, but the pod template mounts a volume at ${shared.mountPath}`;
  throw new TagentError("invalid_argument", message, "Mount it elsewhere, or leave out --copy.");
}

/** The claim for a pod. With no class, the cluster fills in its default one. */
export function claimSpec(pod: V1Pod, { storageClass, storageBytes }: Settings["kubernetes"]): V1PersistentVolumeClaim {
  const { name, labels, annotations } = pod.metadata ?? {};
  const initContainers = pod.spec?.initContainers?.filter((container) => container.name !== VOLUME);
  const later = JSON.stringify({ version: VERSION, pod: { ...pod, spec: { ...pod.spec, initContainers } } });
  return {
    apiVersion: "v1",
    kind: "PersistentVolumeClaim",
    metadata: {
      name,
      labels,
      annotations: { [SESSION_LABEL]: annotations?.[SESSION_LABEL] ?? "", [POD_ANNOTATION]: later },
    },
    spec: {
      accessModes: ["ReadWriteOnce"],
      storageClassName: storageClass,
      resources: { requests: { storage: formatQuantity(storageBytes) } },
    },
  };
}

/** The manifest of the next pod for a claim. */
export function podFor(claim: V1PersistentVolumeClaim): V1Pod {
  const { pod } = parseRecord<{ pod?: V1Pod }>(claim.metadata?.annotations?.[POD_ANNOTATION], VERSION) ?? {};
  if (!pod) {
    const message = `The annotation ${POD_ANNOTATION} of the volume claim ${nameOf(claim)} is damaged, or from a newer tagent`;
    throw new TagentError("container_failed", message, "To get its files, mount the claim in a pod of your own.");
  }
  const labels = { ...pod.metadata?.labels, [OWNER_LABEL]: ownerOf(claim) };
  return { ...pod, metadata: { ...pod.metadata, name: nameOf(claim), labels } };
}

/** The directories that a pod has on its claim. Undefined if it has no claim. */
export function keptDirectories(pod: V1Pod): string[] | undefined {
  if (!pod.spec?.volumes?.some(({ name, persistentVolumeClaim }) => name === VOLUME && persistentVolumeClaim))
    return undefined;
  const mounts = containerOf(pod).volumeMounts ?? [];
  return mounts.flatMap(({ name, mountPath }) => (name === VOLUME && mountPath !== OWN_DIRECTORY ? mountPath : []));
}

/** Where sessions have volumes that go when the pod goes. */
export function temporaryMounts(pod: V1Pod): string[] {
  const names = (pod.spec?.volumes ?? []).flatMap(({ name, emptyDir, ephemeral }) =>
    emptyDir || ephemeral ? name : [],
  );
  return (containerOf(pod).volumeMounts ?? []).flatMap(({ name, mountPath }) =>
    names.includes(name) ? mountPath : [],
  );
}

function withVolume(original: V1Pod, workDirectory: string, wanted: string[], isClaim: boolean): V1Pod {
  const pod = structuredClone(original);
  const [name, spec, container] = [nameOf(pod), specOf(pod), containerOf(pod)];
  const mounts = container.volumeMounts ?? [];
  // A directory needs no mount if it lies in another, or in a volume of the template.
  const directories = [...new Set(wanted)].filter(
    (directory) =>
      !wanted.some((other) => other !== directory && isWithin(directory, other)) &&
      !mounts.some(({ mountPath }) => isWithin(directory, mountPath)),
  );
  container.workingDir = workDirectory;
  container.volumeMounts = [
    ...directories.map((mountPath, index) => ({ name: VOLUME, mountPath, subPath: `${name}/${index + 1}` })),
    ...(isClaim ? [{ name: VOLUME, mountPath: OWN_DIRECTORY, subPath: `${name}/own` }] : []),
    ...mounts,
  ];
  const source = isClaim ? { persistentVolumeClaim: { claimName: name } } : { emptyDir: {} };
  spec.volumes = [...(spec.volumes ?? []), { name: VOLUME, ...source }];
  spec.initContainers = [...(spec.initContainers ?? []), filler(container, name, directories)];
  return pod;
}

function filler(session: V1Container, box: string, directories: string[]): V1Container {
  const { image, imagePullPolicy, resources, securityContext } = session;
  return {
    name: VOLUME,
    ...{ image, imagePullPolicy, resources, securityContext },
    command: ["/bin/sh", "-c", FILL, `${OWN_DIRECTORY}/${box}`, ...directories].map(verbatim),
    workingDir: "/",
    volumeMounts: [{ name: VOLUME, mountPath: OWN_DIRECTORY }],
    terminationMessagePolicy: "FallbackToLogsOnError",
  };
}

function specOf(pod: V1Pod): Partial<V1PodSpec> {
  return pod.spec ?? {};
}

function isWithin(path: string, directory: string): boolean {
  return `${path}/`.startsWith(directory.replace(/\/*$/, "/"));
}
