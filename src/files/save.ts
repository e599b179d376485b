import { randomUUID } from "node:crypto";
import { dirname } from "node:path/posix";
import { SerialQueue } from "../protocol/serial-queue.ts";
import { machineOf } from "../runtime/kinds.ts";
import type { Located } from "./locate.ts";
import { type Bytes, runScript, type ScriptScope } from "./script.ts";
import { CHOOSE_STAT } from "./status.ts";

/** Takes the file, its directory and the draft's name. A file may be writable in a directory that is not. */
const FIND_DRAFT = `
file=$1 draft=\${2%/}/$3
if [ -e "$file" ] && [ ! -w "$2" ]; then draft=\${TMPDIR:-/tmp}/$3; fi`;

const DRAFT = `${FIND_DRAFT}
mkdir -p "$2" || exit
if [ -e "$file" ]; then
  [ -w "$file" ] || { echo "$file: Permission denied" >&2; exit 1; }
  umask 077
elif [ ! -w "$2" ]; then
  echo "$2: Permission denied" >&2; exit 1
fi
set -C
exec cat > "$draft"`;

/**
 * Puts the draft in place. A rename is atomic, but would break hard links, lose an owner that this user cannot set, and
 * fail on a mount point. In those cases the draft is copied over the file, and is kept if the copy fails.
 */
const COMMIT = `${FIND_DRAFT}${CHOOSE_STAT}
fail() { rm -f "$draft"; echo "$1" >&2; exit 1; }
[ $(wc -c < "$draft") = "$4" ] || fail "Not all of the content arrived: $file"
if [ ! -e "$file" ]; then complaint=$(mv -f "$draft" "$file" 2>&1) || fail "$complaint"; exit 0; fi
[ -f "$file" ] || fail "Not a regular file: $file"
rename() {
  [ -w "$1" ] && [ -z "$(find "$file" -links +1)" ] || return
  chown "$(stat "$flag" "$owner" "$file")" "$draft" || return
  cp --attributes-only --preserve=mode,xattr "$file" "$draft"
  chmod "$(stat "$flag" "$mode" "$file")" "$draft" && mv -f "$draft" "$file"
}
rename "$2" 2>/dev/null && exit
complaint=$(cat "$draft" 2>&1 > "$file") || { echo "The new content is kept in $draft. $complaint" >&2; exit 1; }
rm -f "$draft"`;

const DISCARD = `${FIND_DRAFT}
rm -f "$draft"`;

/**
 * Writes the content to a draft beside the file, then puts the complete draft in place. These are two scripts, because
 * a script cannot tell the end of its input from a sender that died. Returns the size.
 */
export async function save(
  scope: ScriptScope,
  real: string,
  content: Bytes,
  inTurn = (commit: () => Promise<unknown>): Promise<unknown> => commit(),
): Promise<number> {
  const args = [real, dirname(real), `.tagent-${randomUUID()}`];
  const uninterrupted = { runtime: scope.runtime };
  let size = 0;
  let committing = false;
  async function* counted(): AsyncGenerator<Uint8Array> {
    for await (const chunk of content) {
      size += Buffer.byteLength(chunk);
      yield chunk;
    }
  }
  try {
    await runScript(scope, DRAFT, args, counted());
    await inTurn(() => {
      committing = true;
      return runScript(uninterrupted, COMMIT, [...args, String(size)]);
    });
    return size;
  } finally {
    if (!committing) await runScript(uninterrupted, DISCARD, args).catch(() => {});
  }
}

/** Each file's queue. They are shared by every `Files`, since several users may reach one file. */
const queues = new Map<string, SerialQueue>();

/** Runs `change` after the changes to the same file that this process began earlier. */
export async function exclusively<T>(
  { runtime, signal }: ScriptScope,
  located: Located,
  change: () => Promise<T>,
): Promise<T> {
  const key = `${machineOf(runtime.record)} ${located.sharedInode ?? located.real}`;
  const queue = queues.get(key) ?? new SerialQueue();
  queues.set(key, queue);
  try {
    return await queue.run(change, signal);
  } finally {
    if (queues.get(key)?.length === 0) queues.delete(key);
  }
}
