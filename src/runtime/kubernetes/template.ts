import { readFile } from "node:fs/promises";
import type { V1Pod } from "@kubernetes/client-node";
import { z } from "zod";
import { messageOf, TagentError } from "../../protocol/errors.ts";
import { loadClient } from "./client.ts";

const processesApart = z.literal(false, "must be off: taking a pod over kills every process that it can see").nullish();
const named = z.array(z.looseObject({ name: z.string() }));

/** Checks only the fields that tagent itself reads. The API server checks the rest. */
const manifest = z.looseObject({
  kind: z.literal("Pod").optional(),
  metadata: z.looseObject({}).nullish(),
  spec: z
    .looseObject({
      hostPID: processesApart,
      shareProcessNamespace: processesApart,
      containers: z.array(z.looseObject({ env: named.nullish() })).nullish(),
    })
    .nullish(),
});

/** The template is read for each pod, so that a change takes effect without a restart. */
export async function readTemplate(path: string | undefined): Promise<V1Pod> {
  if (path === undefined) return {};
  const { loadYaml } = await loadClient();
  try {
    return manifest.parse(loadYaml(await readFile(path, "utf8"))) as V1Pod;
  } catch (error) {
    const reason =
      error instanceof z.ZodError
        ? error.issues.map((issue) => `${issue.path.join(".") || "the file"}: ${issue.message}`).join("; ")
        : messageOf(error).split("\n")[0];
    const hint = "It must be the manifest of one Pod, in YAML or JSON.";
    throw new TagentError("invalid_settings", `Cannot use the kubernetes_pod_template ${path}: ${reason}`, hint);
  }
}
