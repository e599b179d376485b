// The sending end of a copy. It runs the system's tar, which may be GNU's, BusyBox's or bsdtar. Their exit codes do not
// tell a whole archive from a part, so their complaints are read instead.
import { once } from "node:events";
import { dirname } from "node:path/posix";
import { Readable } from "node:stream";
import { TagentError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { checkLimit, FileError, systemError } from "../file-error.ts";
import { type Bytes, type SpawnScope, streamScript } from "../script.ts";
import { copyFailure, type LeftOut } from "./outcome.ts";
import type { CopyPath } from "./path.ts";

/**
 * Takes the directory and the entry in it. GNU's format holds names as plain bytes, and all three programs write it.
 *
 * bsdtar says too little. It passes over a file that vanishes unless that was named to it, so `find` names each file.
 * It fills up a file that shrinks with zeros, so the sizes are compared before and after.
 */
const PACK = `
fail() { echo "$1" >&2; exit 3; }
unset TAR_OPTIONS TAR_READER_OPTIONS TAR_WRITER_OPTIONS
command -v tar >/dev/null || fail "tar is not installed"
[ -e "$1/$2" ] || [ -L "$1/$2" ] || { ls -d "$1/$2"; exit 3; } >&2
[ -L "$1/$2" ] || [ -f "$1/$2" ] || [ -d "$1/$2" ] || [ -p "$1/$2" ] || fail "it is a socket or a device"
cd -P "$1" || exit 3
case $PWD/$2/ in /proc/* | //proc/*) fail "the files of /proc have no size, so save their content to a file first" ;; esac
case $(tar --version 2>/dev/null) in
*GNU*) tar --format=gnu -cf - "./$2" ;;
bsdtar*)
  sizes() { find "./$1" -type f -ls 2>/dev/null; }
  before=$(sizes "$2")
  find "./$2" -type s -exec printf 'tar: %s: socket ignored\\n' {} + >&2 2>/dev/null
  { find "./$2" ! -type s -print0 || [ $? = 1 ] || echo "find: it was killed" >&2; } |
    COPYFILE_DISABLE=1 tar --format=gnutar --null -T - -cnf -
  code=$?
  { printf '%s\\n' "$before"; sizes "$2"; } |
    awk '{ file = $1 " " $NF } file in size && $7 < size[file] { print "tar: " $NF ": File shrank" } { size[file] = $7 }' >&2
  (exit $code) ;;
*) tar -cf - "./$2" ;;
esac
echo "tar: ended with $?" >&2`;

/** tar's messages that do not fail a copy. Those with a reason name a file that is left out or out of date. */
const HARMLESS: readonly [complaint: RegExp, reason?: LeftOut["reason"]][] = [
  [/^(.*): socket ignored$/s, "socket"],
  [/^(.*): File removed before we read it$/s, "vanished"],
  [/^(?:[\w' ]+ )?[`']?(\.\/.*?)'?(?:: (?:Warning: )?Cannot \w+)?: No such file or directory$/s, "vanished"],
  [/^(.*): (?:file changed as we read it|Truncated write; file may have grown while being archived\.?)$/s, "changed"],
  [/^(Exiting with failure status due to|error exit delayed from) previous errors\.?$/i],
];
const SHRANK = /^(?:(.*): File shrank.*|short read)$/s;
const ESCAPES: Record<string, string> = { a: "\x07", b: "\b", f: "\f", n: "\n", r: "\r", t: "\t", v: "\v" };

export interface Packed {
  /** The tar stream, with the source as its one top entry. It fails rather than silently cut or omit a file. */
  archive: Readable;
  /** Complete once the archive has ended. */
  leftOut: LeftOut[];
}

/** Packs a source, and throws at once if it does not exist. A file that grows is packed as far as it went. */
export async function pack(scope: SpawnScope, { path, name, isDirectory }: CopyPath): Promise<Packed> {
  if (name === "") throw new TagentError("invalid_argument", "Cannot copy /", "Name a directory below it.");
  const leftOut: LeftOut[] = [];
  async function* chunks(): AsyncGenerator<Buffer> {
    try {
      yield* streamTolerantly(scope, PACK, [dirname(path), isDirectory ? `${name}/.` : name], leftOut);
    } catch (error) {
      const isMissing = error instanceof FileError && error.kind === "not_found";
      throw copyFailure(path, isMissing ? new FileError("not_found", "no such file or directory") : error);
    }
  }
  const archive = Readable.from(chunks(), { objectMode: false });
  // The failure may come before the caller listens; the stream keeps it.
  archive.on("error", () => {});
  await once(archive, "readable");
  return { archive, leftOut };
}

/**
 * Runs a script of `tar` or `find` that ends by writing `tar: ended with <code>` to stderr. Files that vanish or grow
 * meanwhile are added to `leftOut`. Any other complaint is thrown.
 */
export async function* streamTolerantly(
  scope: SpawnScope,
  script: string,
  args: readonly string[],
  leftOut: LeftOut[],
  input?: Bytes,
): AsyncGenerator<Buffer> {
  let complaints = "";
  const onStderr = (text: string): void => {
    if (complaints.length <= LIMITS.copyComplaintBytes) complaints += text;
  };
  yield* streamScript({ ...scope, onStderr }, script, args, input);
  checkLimit("the length of tar's complaints", complaints.length, LIMITS.copyComplaintBytes);
  for (const file of readComplaints(complaints)) leftOut.push(file);
}

/** What tar has left out. Throws for any complaint that is not known to be harmless. */
function readComplaints(text: string): LeftOut[] {
  const [before = "", ...complaints] = `\n${text}`.trimEnd().split(/\n(?:\S*\/)?(?:tar|bsdtar|find): /);
  const code = Number(/^ended with (\d+)$/.exec(complaints.pop() ?? "")?.[1]);
  const leftOut: LeftOut[] = [];
  const faults: string[] = [];
  for (const complaint of complaints) {
    const [pattern, reason] = HARMLESS.find(([harmless]) => harmless.test(complaint)) ?? [];
    if (!pattern) faults.push(complaint);
    else if (reason) leftOut.push({ path: plainName(pattern.exec(complaint)?.[1] ?? ""), reason });
  }
  const shrunk = faults.map((fault) => SHRANK.exec(fault)).find(Boolean);
  if (shrunk) throw new FileError("changed", `${plainName(shrunk[1] ?? "a file")} shrank while it was read`);
  if (faults.length > 0) throw systemError(faults.map(plainName).join("\n"));
  const isExplained = code === 0 || (code <= 2 && complaints.length > 0);
  if (!isExplained) throw new FileError("system", `tar ended with exit code ${code} ${before}`.trim());
  return leftOut;
}

/** Decodes the C escapes with which GNU tar writes a name. */
function plainName(quoted: string): string {
  return quoted
    .replace(/(?:\\[0-7]{3})+|\\(.)/gs, (escaped, letter?: string) => {
      if (letter !== undefined) return ESCAPES[letter] ?? letter;
      const bytes = escaped.split("\\").slice(1);
      return Buffer.from(bytes.map((octal) => Number.parseInt(octal, 8))).toString();
    })
    .replace(/(^|\/)\.\//g, "$1");
}
