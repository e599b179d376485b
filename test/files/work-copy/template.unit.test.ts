import { expect, test } from "vitest";
import { requireUnshared } from "../../../src/runtime/kubernetes/volume.ts";

const check = (mountPath: string, source: object) => () => {
  const container = { name: "session", volumeMounts: [{ name: "data", mountPath }] };
  requireUnshared({ spec: { containers: [container], volumes: [{ name: "data", ...source }] } }, "/app");
};

test("a copy is refused where it would empty a volume of the pod template", () => {
  const claim = { persistentVolumeClaim: { claimName: "shared" } };
  for (const path of ["/app", "/app/", "/app/data"]) expect(check(path, claim)).toThrow(`mounts a volume at ${path}`);
  expect(check("/apps", claim)).not.toThrow();
  expect(check("/app", { emptyDir: {} })).not.toThrow();
});
