// Looks at the copy inside a box, with only the programs that BusyBox has too. Nothing that comes back is trusted.
import { KIB, LIMITS } from "../../protocol/limits.ts";
import { readAtMost } from "../../protocol/read-at-most.ts";
import type { Piece } from "../copy/header.ts";
import { streamTolerantly } from "../copy/pack.ts";
import { MEMBER_BYTES, readArchive, Tree } from "../copy/rewrite.ts";
import { checkLimit, FileError } from "../file-error.ts";
import { type SpawnScope, streamScript } from "../script.ts";
import { isInGit, pathList, WORK_DIRECTORY } from "./paths.ts";

/**
 * Prints items that end in NUL. The first character says what each is: `.` a plain file, `x` an executable, `l` a link,
 * `t` a file that the box's git tracks although it is ignored, and `e` the repository's own rules. A path follows the
 * first slash. GNU's find puts the file's stamp before that.
 */
const LIST = `cd "$1" || exit
{ printf e; [ ! -f .git/info/exclude ] || head -c 4000 .git/info/exclude | tr -d '\\0'; printf '\\0'; } 2>/dev/null
git -c core.fsmonitor= ls-files -z --cached --ignored --exclude-standard 2>/dev/null | xargs -0 printf 't./%s\\0'
if find . -prune -printf '' 2>/dev/null; then
  find . -name .git -prune -o -type l -printf 'l%i:%C@/%P\\0' \\
    -o -type f -perm -100 -printf 'x%i:%C@/%P\\0' -o -type f -printf '.%i:%C@/%P\\0'
else
  find . -name .git -prune -o -type l -exec sh -c 'printf "l%s\\0" "$@"' sh {} + \\
    -o -type f -perm -100 -exec sh -c 'printf "x%s\\0" "$@"' sh {} + -o -type f -print0
fi
echo "tar: ended with $?" >&2`;
/** `dd` joins the lines, since each write would otherwise cross the link alone. A file that gets no hash is fetched. */
const HASH = `cd "$1" && xargs -0 sha1sum 2>/dev/null | dd obs=65536 2>/dev/null; :`;
/** Prints one archive for each batch of names. */
const FETCH = `cd "$1" || exit
unset TAR_OPTIONS
case $(tar --version 2>/dev/null) in *GNU*) set -- --format=gnu --no-unquote --no-recursion ;; *) set -- ;; esac
xargs -0 tar "$@" -cf -
code=$?
echo "tar: ended with $((code == 123 ? 1 : code))" >&2`;
/** Where times are whole seconds, an edit just after the copy could leave a stamp as it was. */
const PRECISE = /^\d+:\d+\.0*[1-9]/;
const MODES: Record<string, string> = { ".": "100644", x: "100755", l: "120000" };

export interface Listing {
  /** Every file and link outside `.git`, with its mode as git writes it. */
  modes: Map<string, string>;
  /** A file's inode and its time of last change, which no program can set. While they stay, so does its content. */
  stamps: Map<string, string>;
  tracked: Set<string>;
  excludes: string;
}

export async function listFiles(scope: SpawnScope): Promise<Listing> {
  const listing: Listing = { modes: new Map(), stamps: new Map(), tracked: new Set(), excludes: "" };
  let [rest, bytes] = ["", 0];
  for await (const chunk of streamTolerantly(scope, LIST, [WORK_DIRECTORY], [])) {
    const items = (rest + chunk.toString("latin1")).split("\0");
    rest = items.pop() ?? "";
    bytes += chunk.length + items.length * MEMBER_BYTES;
    checkLimit("the length of all names, ignored ones too,", bytes, LIMITS.workCopyNameBytes);
    checkLimit("the length of a name", rest.length, 64 * KIB);
    for (const item of items) {
      const kind = item.charAt(0);
      const slash = item.indexOf("/");
      const [stamp, path] = [item.slice(1, slash), item.slice(slash + 1)];
      const mode = MODES[kind];
      if (kind === "e") listing.excludes = item.slice(1);
      else if (kind === "t") listing.tracked.add(path);
      else if (!mode || /(^|\/)\.{0,2}(\/|$)/.test(path)) throw new FileError("system", "its list of files is garbled");
      else if (!isInGit(path)) {
        listing.modes.set(path, mode);
        if (PRECISE.test(stamp)) listing.stamps.set(path, stamp);
      }
    }
  }
  return listing;
}

/** The SHA-1 of as many of these files as can be read. */
export async function hashFiles(scope: SpawnScope, paths: readonly string[]): Promise<Map<string, string>> {
  // Each `sha1sum` has its own way to print these characters.
  const plain = paths.filter((path) => !/[\n\r\\]/.test(path));
  const most = plain.reduce((sum, path) => sum + path.length + MEMBER_BYTES, 0);
  const output =
    plain.length > 0 && (await readAtMost(streamScript(scope, HASH, [WORK_DIRECTORY], pathList(plain)), most));
  const hashes = new Map<string, string>();
  for (const line of output ? output.toString("latin1").split("\n") : []) hashes.set(line.slice(44), line.slice(0, 40));
  return hashes;
}

/** These files, except those that have vanished since they were listed. */
export async function* fetchFiles(scope: SpawnScope, paths: readonly string[]): AsyncGenerator<Piece> {
  if (paths.length === 0) return;
  const archive = streamTolerantly(scope, FETCH, [WORK_DIRECTORY], [], pathList(paths));
  yield* readArchive(archive, new Tree({ name: ".", stage: "", umask: 0, leftOut: [] }));
}
