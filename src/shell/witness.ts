// A shell that replaces itself with `exec` keeps its pid and often its name, but loses the hooks. Linux shows that in
// /proc. Elsewhere bash and zsh are told to hold a descriptor that `exec` closes, the witness, and `lsof` looks for it.
// Other shells cannot open such a descriptor, so for them only a change of the arguments tells.
import { basename } from "node:path";
import { filesOf } from "../runtime/processes/lsof.ts";
import type { System } from "../runtime/system.ts";

/** bash's witness has this number. zsh cannot choose one, so its witness is open on the directory of its hooks. */
export const WITNESS_DESCRIPTOR = "254";

export async function holdsWitness(system: System, directory: string, pid: number): Promise<boolean> {
  const files = await filesOf(system, pid);
  // `lsof` follows the links in a path, as macOS has for /tmp and /var.
  return files.some(
    ({ descriptor, name }) =>
      descriptor === WITNESS_DESCRIPTOR || (/^\d/.test(descriptor) && basename(name) === basename(directory)),
  );
}
