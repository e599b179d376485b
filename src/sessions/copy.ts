import { basename, dirname, resolve } from "node:path/posix";
import type { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { TagentError } from "../protocol/errors.ts";
import type { PipedProcess } from "../runtime/runtime.ts";
import type { Session } from "./session.ts";

// Files travel as tar archives, made and unpacked inside the runtime, so they belong to the session's user.

const PACK = `[ -e "$1" ] || [ -L "$1" ] || { echo "no such file or directory" >&2; exit 1; }
cd "$2" && exec tar -cf - "./$3"`;

/** As `cp -R`: into `$1` if that is a directory, else (or with `$3`) as `$1`. It is unpacked aside, so a broken upload changes nothing. */
const UNPACK = `set -e
if [ -d "$1" ] && [ -z "$3" ]; then target=$1/$2; else target=$1; fi
parent=$(dirname "$target")
[ -d "$parent" ] || { echo "no such directory: $parent" >&2; exit 1; }
stage=$(mktemp -d "$parent/.tagent-XXXXXX")
trap 'rm -rf "$stage"' EXIT
tar -xof - -C "$stage"
if [ -d "$target" ]; then cp -RPp "$stage/$2/." "$target"; else mv -f "$stage/$2" "$target"; fi`;

/** An archive whose one top entry is the file or directory at `path`. Throws at once if there is none. */
export async function packPath(session: Session, path: string, signal: AbortSignal): Promise<AsyncIterable<Buffer>> {
  const absolute = resolve(session.commands.cwd, path);
  const { child, outcome } = await script(session, PACK, [absolute, dirname(absolute), basename(absolute)], signal);
  child.stdin.end();
  const chunks = (child.stdout as AsyncIterable<Buffer>)[Symbol.asyncIterator]();
  let next = await chunks.next();
  if (next.done) await outcome();
  return (async function* () {
    for (; !next.done; next = await chunks.next()) yield next.value;
    await outcome();
  })();
}

/** Unpacks an archive whose one top entry is `name`. */
export async function unpackTo(
  session: Session,
  to: { path: string; name: string; contents?: string },
  archive: Readable,
  signal: AbortSignal,
): Promise<void> {
  const target = resolve(session.commands.cwd, to.path) + (to.path.endsWith("/") ? "/." : "");
  const { child, outcome } = await script(session, UNPACK, [target, to.name, to.contents ?? ""], signal);
  child.stdout.resume();
  // If the script gives up early, its own message says more than the broken pipe.
  pipeline(archive.iterator({ destroyOnReturn: false }), child.stdin).catch(() => archive.resume());
  await outcome();
}

async function script(
  { runtime }: Session,
  source: string,
  args: string[],
  signal: AbortSignal,
): Promise<{ child: PipedProcess; outcome(): Promise<void> }> {
  const child = await runtime.spawn({ argv: ["sh", "-c", source, "sh", ...args], cwd: "/" });
  signal.addEventListener("abort", () => {
    child.stdin.end();
    child.stdout.destroy();
    if (source === PACK) void child.kill();
  });
  const complaint = text(child.stderr).catch(() => "");
  const outcome = async (): Promise<void> => {
    if ((await child.exited) === 0) return;
    const reason = (await complaint).trim().split("\n")[0];
    throw new TagentError("not_found", `Cannot copy ${args[0]}: ${reason}`, "Check the path and its permissions.");
  };
  return { child, outcome };
}
