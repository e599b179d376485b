import type * as Client from "@kubernetes/client-node";
import { requirePackages } from "../../settings/package.ts";

/** The official client is large and slow to load, so it is an optional dependency that only pods need. */
export async function loadClient(): Promise<typeof Client> {
  requireClient();
  return import("@kubernetes/client-node");
}

export function requireClient(): void {
  requirePackages("Pods", ["@kubernetes/client-node"]);
}
