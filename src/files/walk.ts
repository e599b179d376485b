import { join, resolve } from "node:path/posix";
import { DEFINE_RESOLVE } from "./locate.ts";
import { type ScriptScope, streamScript } from "./script.ts";
import { CHOOSE_STAT, type FileInfo, parseStatus, STATUS_END } from "./status.ts";

/**
 * `find` has no order, so a search would have to see the whole tree before its first result. The shell sorts its globs,
 * and these three cover the names that sort before, with and after a leading dot. A link is printed as `././name`,
 * after its real path if that was asked for.
 */
const WALK = `${CHOOSE_STAT}${DEFINE_RESOLVE}
IFS= root=$1 deep=$2 targets=$3 early='[:cntrl:] -,-'
visit() {
  set -- "$1"/[$early]* "$1"/.* "$1"/[!$early]*
  for name do
    case $name in */. | */..) continue ;; esac
    [ -e "$name" ] || continue
    if [ -L "$name" ]; then
      [ -z "$targets" ] || resolve "$root/$name"
      name=./$name
    fi
    printf '%s\\0' "$name"
  done
  [ -n "$deep" ] || return 0
  for name do
    case $name in */. | */..) continue ;; esac
    if [ -d "$name" ] && [ ! -L "$name" ]; then visit "$name"; fi
  done
}
cd "$root" || exit
visit . | xargs -0 -n 500 stat -L "$flag" "$format"
# Up to 123, xargs only says that a file has gone since it was named.
[ $? -le 123 ]`;

export interface Entry extends FileInfo {
  /** From the root of the walk. */
  relative: string;
  /** Absolute and byte for byte, since a name need not be UTF-8. */
  location: Buffer;
}

export interface WalkedEntry extends Entry {
  /** For a link, this is known only with `resolveLinks`. */
  real?: string;
}

/**
 * Yields a directory's entries in code-point order and then, if `deep`, those of each subdirectory in turn.
 * Links to directories are not entered, and broken links are left out. `root` is a real path.
 */
export async function* walk(
  scope: ScriptScope,
  root: string,
  { deep, resolveLinks }: { deep: boolean; resolveLinks: boolean },
): AsyncGenerator<WalkedEntry> {
  const prefix = Buffer.from(join(root, "/"));
  let unfinished = "";
  let target: string | undefined;
  for await (const chunk of streamScript(scope, WALK, [root, deep ? "yes" : "", resolveLinks ? "yes" : ""])) {
    const records = (unfinished + chunk.toString("latin1")).split(STATUS_END);
    unfinished = records.pop() ?? "";
    for (const { name, info } of records.map(parseStatus)) {
      const bytes = Buffer.from(name.replace(/^(\.\/)+/, ""), "latin1");
      const relative = bytes.toString();
      if (name.startsWith("/")) {
        target = resolve(relative);
        continue;
      }
      const real = name.startsWith("././") ? target : join(root, relative);
      target = undefined;
      yield { ...info, relative, location: Buffer.concat([prefix, bytes]), real };
    }
  }
}
