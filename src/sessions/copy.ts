import { randomBytes } from "node:crypto";
import { basename, dirname, resolve } from "node:path/posix";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { finished, pipeline } from "node:stream/promises";
import { TagentError } from "../protocol/errors.ts";
import type { PipedProcess } from "../runtime/runtime.ts";
import type { Session } from "./session.ts";

// Files travel as tar archives, made and unpacked inside the runtime, so they belong to the session's user.

const PACK = `[ -e "$1" ] || [ -L "$1" ] || { echo "no such file or directory" >&2; exit 1; }
cd "$2" && exec tar -cf - "./$3"`;

/** As `cp -R`: into `$1` if that is a directory, else (or with `$3`) as `$1`. It is first unpacked aside, in `$4`. */
const PLACES = `set -e
if [ -d "$1" ] && [ -z "$3" ]; then target=$1/$2; else target=$1; fi
parent=$(dirname "$target")
stage=$parent/$4`;

const UNPACK = `${PLACES}
[ -d "$parent" ] || { echo "no such directory: $parent" >&2; exit 1; }
mkdir -m 700 "$stage"
tar -xof - -C "$stage"`;

const INSTALL = `${PLACES}
trap 'rm -rf "$stage"' EXIT
if [ -d "$target" ]; then cp -RPp "$stage/$2/." "$target"; else mv -f "$stage/$2" "$target"; fi`;

const DISCARD = `${PLACES}
rm -rf "$stage"`;

/** An archive whose one top entry is the file or directory at `path`. Throws at once if there is none. */
export async function packPath(session: Session, path: string, signal: AbortSignal): Promise<AsyncIterable<Buffer>> {
  const absolute = locate(session, path);
  const { child, outcome } = await script(session, PACK, [absolute, dirname(absolute), basename(absolute)]);
  const cancel = (): void => {
    child.stdout.destroy();
    void child.kill();
  };
  if (signal.aborted) cancel();
  signal.addEventListener("abort", cancel);
  child.stdin.end();
  const chunks = (child.stdout as AsyncIterable<Buffer>)[Symbol.asyncIterator]();
  let next = await chunks.next();
  if (next.done) await outcome();
  return (async function* () {
    for (; !next.done; next = await chunks.next()) yield next.value;
    await outcome();
  })();
}

/** Unpacks an archive whose one top entry is `name`. One that breaks off changes nothing. */
export async function unpackTo(
  session: Session,
  to: { path: string; name: string; contents?: string },
  archive: Readable,
): Promise<void> {
  const target = locate(session, to.path) + (to.path.endsWith("/") ? "/." : "");
  const places = [target, to.name, to.contents ?? "", `.tagent-${randomBytes(6).toString("hex")}`];
  const run = async (source: string, input: Readable = Readable.from([])): Promise<void> => {
    const { child, outcome } = await script(session, source, places);
    child.stdout.resume();
    // If the script gives up early, its own message says more than the broken pipe.
    void pipeline(input.iterator({ destroyOnReturn: false }), child.stdin, { end: false })
      .catch(() => input.resume())
      .finally(() => child.stdin.end());
    await outcome();
  };
  try {
    await run(UNPACK, archive);
    // tar takes an archive that is cut between two files for a whole one.
    await finished(archive);
  } catch (error) {
    await run(DISCARD).catch(() => {});
    throw error;
  }
  await run(INSTALL);
}

function locate({ commands, watcher, entered }: Session, path: string): string {
  if (!watcher.isFar) return resolve(commands.cwd, path);
  const hint = "Leave that shell first, or copy through a session that runs there: see `start --ssh`.";
  throw new TagentError(
    "invalid_argument",
    `Files cannot be copied to or from the entered shell on ${entered?.host}`,
    hint,
  );
}

async function script(
  { runtime }: Session,
  source: string,
  args: string[],
): Promise<{ child: PipedProcess; outcome(): Promise<void> }> {
  const child = await runtime.spawn({ argv: ["sh", "-c", source, "sh", ...args], cwd: "/" });
  const complaint = text(child.stderr).catch(() => "");
  const outcome = async (): Promise<void> => {
    if ((await child.closed) === 0) return;
    const reason = (await complaint).trim().split("\n")[0];
    throw new TagentError(
      "not_found",
      `Cannot copy ${source === PACK ? "" : "to "}${args[0]}: ${reason}`,
      "Check the path and its permissions.",
    );
  };
  return { child, outcome };
}
