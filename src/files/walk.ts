import { join, resolve } from "node:path/posix";
import { DEFINE_RESOLVE } from "./locate.ts";
import { type ScriptScope, streamScript } from "./script.ts";
import { CHOOSE_STAT, type FileInfo, parseStatus, STATUS_END } from "./status.ts";

/** Only names pass through `stat`. So flags for an entry are encoded as the number of extra `./` before its name. */
const TAGS = { link: 1, readOnly: 2, ignored: 4, closed: 8 };
const tag = (name: keyof typeof TAGS): string => "./".repeat(TAGS[name]);

/** Prints a name. A link comes after its real path, if that was asked for. */
const DEFINE_SHOW = `
show() {
  [ -e "$1" ] || return 0
  tags=
  [ -w "$1" ] || tags=${tag("readOnly")}
  if [ "$extent" = tree ] && [ -d "$1" ] && ! { [ -r "$1" ] && [ -x "$1" ]; }; then tags=${tag("closed")}$tags; fi
  if [ -L "$1" ] || [ "$extent" = globs ]; then
    [ -z "$targets" ] || resolve "$root/$1"
    tags=${tag("link")}$tags
  fi
  printf '%s\\0' "$tags$1"
}`;

/**
 * Prints what git ignores in a directory of a repository, and adds the ignored directories to `pruned`. If the
 * directory itself is ignored, the caller still wants to look inside. `fsmonitor` is turned off, since it could name
 * any program.
 */
const DEFINE_IGNORE = `
newline='
'
pruned=$newline
ignore() {
  IFS=$newline; set -f
  for name in $(git -C "$1" -c core.fsmonitor= ls-files -zoi --exclude-standard --directory 2>/dev/null | tr '\\0' '\\n'); do
    case $name in ./) continue ;; */) name=\${name%/} pruned=$pruned$1/$name$newline ;; esac
    printf '%s\\0' "${tag("ignored")}$1/$name"
  done
  IFS=; set +f
}`;

/**
 * `find` has no order, so a search would have to see the whole tree before its first result. The shell sorts its globs,
 * and these three cover the names that sort before, with and after a leading dot.
 */
const WALK = `${CHOOSE_STAT}${DEFINE_RESOLVE}${DEFINE_SHOW}${DEFINE_IGNORE}
IFS= root=$1 extent=$2 targets=$3 early='[:cntrl:] -,-'
shift 3
is_left_out() {
  case $extent:\${1##*/} in *:. | *:.. | *project:.git | visible*:.*) return 0 ;; esac
  return 1
}
is_pruned() {
  case $extent in *project) ;; *) return 1 ;; esac
  case \${root%/}\${1#.} in /proc | /sys | /dev) return 0 ;; esac
  case $pruned in *"$newline$1$newline"*) return 0 ;; esac
  return 1
}
visit() {
  case $extent in *project) if [ "$1" = . ] || [ -e "$1/.git" ]; then ignore "$1"; fi ;; esac
  set -- "$1"/[$early]* "$1"/.* "$1"/[!$early]*
  for name do is_left_out "$name" || show "$name"; done
  [ "$extent" != directory ] || return 0
  for name do
    if [ -d "$name" ] && [ ! -L "$name" ] && ! is_left_out "$name" && ! is_pruned "$name"; then visit "$name"; fi
  done
}
expand() {
  for glob do for name in ./$glob; do show "$name"; done; done
}
cd "$root" || exit
if [ "$extent" = globs ]; then expand "$@"; else visit .; fi | xargs -0 -n 500 stat -L "$flag" "$format"
# Up to 123, xargs only says that a file has gone since it was named.
[ $? -le 123 ]`;

/**
 * How much a walk takes in. A `project` is a tree without `.git`, the kernel's file systems, and what git ignores in
 * any repository on the way. A `visible project` has no names that begin with a dot either. A list holds shell globs.
 */
export type Extent = "directory" | "tree" | "project" | "visible project" | readonly string[];

export interface Entry extends FileInfo {
  /** The path from the root of the walk. */
  relative: string;
  /** The absolute path as bytes, since a name need not be UTF-8. */
  location: Buffer;
  /** Also true of every entry that a glob names, since the glob may have led through a link. */
  isLink: boolean;
  writable: boolean;
}

export interface WalkedEntry extends Entry {
  /** The path with every link followed. For a link, it is known only with `resolveLinks`. */
  real?: string;
  /** In a `tree`: a directory whose entries are missing from the walk, since it may not be read. */
  isClosed: boolean;
}

/**
 * Yields a directory's entries in code-point order, and then those of each subdirectory in turn.
 * Links to directories are not entered, and broken links are left out. `root` is a real path.
 */
export async function* walk(
  scope: ScriptScope,
  root: string,
  extent: Extent,
  { resolveLinks }: { resolveLinks: boolean },
): AsyncGenerator<WalkedEntry> {
  const prefix = Buffer.from(join(root, "/"));
  const [kind, globs] = typeof extent === "string" ? [extent, []] : ["globs", extent];
  const ignored = new Set<string>();
  let unfinished = "";
  let target: string | undefined;
  for await (const chunk of streamScript(scope, WALK, [root, kind, resolveLinks ? "yes" : "", ...globs])) {
    const records = (unfinished + chunk.toString("latin1")).split(STATUS_END);
    unfinished = records.pop() ?? "";
    for (const { name, info } of records.map(parseStatus)) {
      const untagged = name.replace(/^(\.\/)+/, "");
      const bytes = Buffer.from(untagged, "latin1");
      const relative = bytes.toString();
      if (name.startsWith("/")) {
        target = resolve(relative);
        continue;
      }
      const tags = (name.length - untagged.length) / 2 - 1;
      const [isLink, writable] = [(tags & TAGS.link) !== 0, (tags & TAGS.readOnly) === 0];
      const real = isLink ? target : join(root, relative);
      target = undefined;
      if (tags & TAGS.ignored) ignored.add(untagged);
      if (ignored.has(untagged)) continue;
      const isClosed = !isLink && (tags & TAGS.closed) !== 0;
      yield { ...info, relative, location: Buffer.concat([prefix, bytes]), isLink, writable, real, isClosed };
    }
  }
}
