// A pod's manifest is shown to whoever may list pods, and is kept in audit logs and backups. The values of `-e` are
// often secret, so they stay out of it. They lie in a private file in the pod's memory, for later servers to read.

import { parseRecord } from "../../settings/record-file.ts";
import type { ShellSystem } from "../remote/shell-system.ts";
import type { Environment } from "../runtime.ts";

const PATH = "/dev/shm/.tagent-pod/variables";
const VERSION = 1;

export async function storeVariables(system: ShellSystem, variables: Environment): Promise<Environment> {
  if (Object.keys(variables).length > 0) await system.writeFile(PATH, JSON.stringify({ version: VERSION, variables }));
  return variables;
}

export async function readVariables(system: ShellSystem): Promise<Environment> {
  // The file is within the session's reach, so it may hold anything.
  const { variables } = parseRecord<{ variables?: object }>((await system.run(`cat ${PATH}`)).output, VERSION) ?? {};
  return Object.fromEntries(Object.entries(variables ?? {}).filter(([, value]) => typeof value === "string"));
}
