import { readdirSync, readFileSync } from "node:fs";
import { packagePath } from "../settings/package.ts";

/** A line such as `. ./errexit.sh` stands for the text of that file. */
const INCLUSION = /^\. \.\/(\S+)\n/gm;

let scripts: Map<string, string> | undefined;

/** Reads all the scripts, once. A server does so at its start, since an upgrade may remove or replace them later. */
export function loadScripts(): Map<string, string> {
  const read = (name: string): string =>
    readFileSync(packagePath(`shell/${name}`), "utf8")
      .replace(/^ *#.*\n/gm, "")
      .replace(INCLUSION, (_, included: string) => read(included));
  scripts ??= new Map(readdirSync(packagePath("shell")).map((name) => [name, read(name)]));
  return scripts;
}

/** A file of the package's `shell/` folder, without its comment lines, since it may have to travel through a terminal. */
export function script(name: string): string {
  const text = loadScripts().get(name);
  if (text === undefined) throw new Error(`There is no script shell/${name}`);
  return text;
}
