import { chmodSync, mkdirSync } from "node:fs";
import { join } from "node:path";

/**
 * The cluster of `cluster.sh` has no provisioner, so its volumes are made ahead. Both nodes see the cluster's directory.
 * Returns a manifest of volumes that each serve one claim, and that have their class as the label `class`.
 */
export function staticVolumes(directory: string, storageClassName: string, count: number) {
  const items = Array.from({ length: count }, (_, index) => {
    const name = `${storageClassName}-${index}`;
    const path = join(directory, "cluster-state/volumes", name);
    mkdirSync(path, { recursive: true });
    // A kubelet does not apply `fsGroup` to a hostPath.
    chmodSync(path, 0o777);
    const spec = {
      storageClassName,
      capacity: { storage: "10Gi" },
      accessModes: ["ReadWriteOnce"],
      hostPath: { path },
    };
    return {
      apiVersion: "v1",
      kind: "PersistentVolume",
      metadata: { name, labels: { class: storageClassName } },
      spec,
    };
  });
  return { apiVersion: "v1", kind: "List", items };
}
