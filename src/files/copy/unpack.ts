// The receiving end of a copy. One script unpacks into a hidden directory, the stage, and then renames the files into
// place. The script also removes the stage. So if its sender dies, it sees the end of its input and cleans up alone.
import { randomBytes } from "node:crypto";
import { runScript, type SpawnScope } from "../script.ts";
import { copyFailure, type LeftOut } from "./outcome.ts";
import type { CopyPath } from "./path.ts";
import { rewrite } from "./rewrite.ts";

/**
 * Each function takes a directory of the stage, and the directory that is to get its entries. Only real directories are
 * entered: a link at the destination may be from an earlier copy, and lead anywhere.
 */
const MERGE = `
exists() { [ -e "$1" ] || [ -L "$1" ]; }
is_directory() { [ -d "$1" ] && [ ! -L "$1" ]; }

# Those whom $3 names get no access to a new file if they could not read the one that it replaces. $4 is their bit for that.
keep_private() {
  find "$2/." -maxdepth 1 -type f ! -perm "-$4" -exec sh -c 'who=$1; shift; for old do
    new=$0/\${old##*/}; [ ! -f "$new" ] || [ -L "$new" ] || chmod "$who=" "$new" || exit; done' "$1" "$3" {} +
}

# Finds what would stop the merge halfway, and keeps private files private.
check() {
  for new in "$1"/* "$1"/.[!.]* "$1"/..?*; do
    if [ -f "$2/\${new##*/}" ]; then keep_private "$1" "$2" g 040; keep_private "$1" "$2" o 004; break; fi
  done
  for new in "$1"/* "$1"/.[!.]* "$1"/..?*; do
    old=$2/\${new##*/}
    if is_directory "$new"; then
      if is_directory "$old"; then check "$new" "$old"; continue; fi
      ! exists "$old" || fail "a directory cannot replace $old"
    else
      exists "$new" || continue
      ! is_directory "$old" || fail "a file cannot replace the directory $old"
    fi
    [ -x "$2" ] && { [ -w "$2" ] || [ -O "$2" ]; } || fail "$2: Permission denied"
  done
}

merge() {
  move_entries "$1" "$2"
  for new in "$1"/* "$1"/.[!.]* "$1"/..?*; do
    if [ -d "$new" ]; then merge "$new" "$2/\${new##*/}"; fi
  done
}

# Moves all but the directories that both sides have. A directory can be moved only while it is writable.
move_entries() {
  cd -P "$1"; to=$2; set --
  [ -w . ] || chmod u+w .
  for new in ./* ./.[!.]* ./..?*; do
    exists "$new" || continue
    if is_directory "$new"; then
      if is_directory "$to/$new"; then continue; fi
      if [ ! -w "$new" ]; then chmod u+w "$new"; move "$new"; chmod u-w "$to/$new"; continue; fi
    fi
    set -- "$@" "$new"
    if [ $# = 200 ]; then move "$@"; set --; fi
  done
  [ $# = 0 ] || move "$@"
}

move() {
  if [ -w "$to" ]; then mv -f "$@" "$to/"; return; fi
  chmod u+w "$to"
  mv -f "$@" "$to/" || { chmod u-w "$to"; exit 1; }
  chmod u-w "$to"
}`;

/** Takes the destination, the top entry's name, `into`, `as` or `either`, and the stage's name. */
const UNPACK = `set -e
fail() { printf '%s\\n' "$1" >&2; exit 1; }
${MERGE}
unset TAR_OPTIONS TAR_READER_OPTIONS
command -v tar >/dev/null || fail "tar is not installed"
target=$1
if [ "$3" = as ]; then [ ! -d "$1" ] || target=$1/.
elif [ "$3" = into ] || [ -d "$1" ]; then target=\${1%/}/$2
fi
parent=\${target%/*}
if [ -c "$target" ] || [ -b "$target" ] || [ "$parent" = /dev ]; then fail "a copy cannot replace a device"; fi

# The stage must be on the target's file system, since a rename cannot leave one.
if is_directory "$target" && [ -w "$target" ]; then base=$target; else base=$parent; fi
until [ -z "$base" ] || exists "$base"; do base=\${base%/*}; done
[ -d "$base/" ] || fail "$base: Not a directory"
[ -w "$base/" ] || fail "\${base:-/}: Permission denied"
stage=$base/$4
clean_up() {
  cd /
  rm -rf "$stage" 2>/dev/null || { find "$stage" -type d ! -perm -200 -exec chmod u+w {} + && rm -rf "$stage"; }
}
trap '' HUP INT PIPE
trap 'exit 1' TERM
trap clean_up EXIT
mkdir -m 700 "$stage"
cd -P "$stage"

tar -xkof -
read -r count <"$4.count"
# A file system that ignores case would make one file of two. The three are the stage and its two lists.
[ "$(find .//. | grep -c //)" = $((count + 3)) ] || fail "not all files could be made. Two names may differ only in case"
exec <"$4.read-only"
[ -s "$4.read-only" ] && has_read_only=1 || has_read_only=
rm "$4.count" "$4.read-only"

top=$stage/$2
if is_directory "$target"; then
  is_directory "$top" || fail "a file cannot replace the directory $target"
  set -- "$top" "$target"
else
  # Under its final name the copy is merged as any entry is, so mv never takes a link at the target for a directory.
  top=$stage/\${target##*/}
  [ "$top" = "$stage/$2" ] || mv "./$2" "$top"
  mkdir -p "$parent/"
  set -- "$stage" "\${parent:-/}"
fi
if [ "$has_read_only" ]; then cd -P "$top"; xargs -0 chmod u-w; fi
check "$@"
merge "$@"`;

export interface Destination extends CopyPath {
  /** The name of the archive's one top entry. */
  top: string;
  /** Whether the destination gets the top entry's contents, rather than the entry itself. */
  contents: boolean;
  /** Permissions to take away. tar applies the umask of every user but root by itself. */
  umask?: number;
}

/**
 * As `cp -R`: into the destination if that is a directory, else under its name. Missing parents are made. An archive
 * that fails or breaks off changes nothing, so the way to cancel is to destroy it. Returns what was left out.
 */
export async function unpack(
  runtime: SpawnScope["runtime"],
  { path, isDirectory, top, contents, umask = 0 }: Destination,
  archive: AsyncIterable<Buffer>,
): Promise<LeftOut[]> {
  const stage = `.tagent-${randomBytes(6).toString("hex")}`;
  const leftOut: LeftOut[] = [];
  let failure: unknown;
  // Hold back the input's error. Thrown here, it would get the script killed before the script has cleaned up.
  async function* input(): AsyncGenerator<Buffer> {
    try {
      yield* rewrite(archive, { name: top, stage, umask, leftOut });
    } catch (error) {
      failure = error;
    }
  }
  try {
    await runScript(
      { runtime },
      UNPACK,
      [path, top, contents ? "as" : isDirectory ? "into" : "either", stage],
      input(),
    );
    return leftOut;
  } catch (error) {
    throw copyFailure(`to ${path}`, failure ?? error);
  }
}
