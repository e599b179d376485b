import { readFileSync } from "node:fs";
import { packagePath } from "../settings/package.ts";

/** A file of the package's `shell/` folder, without its comment lines, since it may have to travel through a terminal. */
export function script(name: string): string {
  return readFileSync(packagePath(`shell/${name}`), "utf8").replace(/^ *#.*\n/gm, "");
}
