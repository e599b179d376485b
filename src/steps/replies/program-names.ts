import { basename } from "node:path/posix";
import type { ProcessInfo } from "../../runtime/processes/process-info.ts";
import type { System } from "../../runtime/system.ts";
import { dialectOf } from "../../shell/dialects.ts";

/** How many processes' names are remembered. A caller may go back and forth, as between git and its editor. */
const REMEMBERED = 16;

/**
 * Prints the program that the process $1 runs, if its name $2 is a link that the system has set up to choose one. A script
 * or an applet of that name runs another file than the link leads to. A user's own `editor` or `pager` is such a link too,
 * unless it is a script: then the first argument names its interpreter.
 */
const RESOLVE = `exe=/proc/$1/exe link=/etc/alternatives/$2
if [ -L "$link" ] && { [ ! -e "$exe" ] || [ "$exe" -ef "$link" ]; }; then exec readlink "$link"; fi
case $2 in editor | pager) case /$(tr '\\0' '\\n' <"/proc/$1/cmdline" | head -n 1) in */"$2") readlink "$exe" ;; esac ;; esac`;

/** The kernel names a process after the link by which it was started. This finds `nano` behind `editor`. */
export class ProgramNames {
  readonly #known = new Map<string, Promise<string>>();

  /** Asks the machine only once for each process. */
  async of(system: System, { pid, name, started }: ProcessInfo): Promise<string> {
    if (dialectOf(name)) return name;
    const key = `${pid} ${started} ${name}`;
    const known = this.#known.get(key) ?? resolve(system, pid, name);
    this.#known.set(key, known);
    for (const old of [...this.#known.keys()].slice(0, -REMEMBERED)) this.#known.delete(old);
    return known;
  }
}

async function resolve(system: System, pid: number, name: string): Promise<string> {
  const path = await system.capture(["/bin/sh", "-c", RESOLVE, "sh", String(pid), name]).catch(() => undefined);
  const target = basename(path?.trim() || name);
  // `python3.13` and `emacs-nox` are only variants of what the user has asked for, as `vim.basic` is one of `vim`.
  const isVariant = target.startsWith(name) && !/^[a-z]/i.test(target.slice(name.length));
  return isVariant ? name : target.replace(/(?<=.)\..*/, "");
}
