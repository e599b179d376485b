// A pod's manifest is shown to whoever may list pods, and is kept in audit logs and backups. The values of `-e` are
// often secret, so they stay out of it. They lie in a private file, for later servers to read: on the box's volume if it
// has one, and otherwise in the pod's memory.

import { parseRecord } from "../../settings/record-file.ts";
import type { ShellSystem } from "../remote/shell-system.ts";
import type { Environment } from "../runtime.ts";
import { OWN_DIRECTORY } from "./volume.ts";

const VERSION = 1;

/** Where tagent keeps its own files about a box. */
export function ownDirectory(hasClaim: boolean): string {
  return hasClaim ? OWN_DIRECTORY : "/dev/shm/.tagent-pod";
}

export async function storeVariables(
  system: ShellSystem,
  hasClaim: boolean,
  variables: Environment,
): Promise<Environment> {
  const text = JSON.stringify({ version: VERSION, variables });
  if (Object.keys(variables).length > 0) await system.writeFile(`${ownDirectory(hasClaim)}/variables`, text);
  return variables;
}

export async function readVariables(system: ShellSystem, hasClaim: boolean): Promise<Environment> {
  const { output } = await system.run(`cat ${ownDirectory(hasClaim)}/variables`);
  // The file is within the session's reach, so it may hold anything.
  const { variables } = parseRecord<{ variables?: object }>(output, VERSION) ?? {};
  return Object.fromEntries(Object.entries(variables ?? {}).filter(([, value]) => typeof value === "string"));
}
