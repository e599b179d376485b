import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { basename, dirname, resolve } from "node:path/posix";
import { PassThrough, Readable } from "node:stream";
import { finished } from "node:stream/promises";
import { FileError } from "../files/file-error.ts";
import { runScript, streamScript } from "../files/script.ts";
import { TagentError } from "../protocol/errors.ts";
import type { Session } from "./session.ts";

// Files travel as tar archives, made and unpacked inside the runtime, so they belong to the session's user.
// The scripts keep that user's locale, in which tar reads names.

const PACK = `unset LC_ALL
[ -e "$1" ] || [ -L "$1" ] || { echo "no such file or directory" >&2; exit 1; }
cd "$2" && exec tar -cf - "./$3"`;

/** As `cp -R`: into `$1` if that is a directory, else (or with `$3`) as `$1`. It is first unpacked aside, in `$4`. */
const PLACES = `set -e; unset LC_ALL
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
export async function packPath(session: Session, path: string, signal: AbortSignal): Promise<Readable> {
  const absolute = locate(session, path);
  const parts = [absolute, dirname(absolute), basename(absolute)];
  const archive = Readable.from(streamScript({ runtime: session.runtime, signal }, PACK, parts));
  await once(archive, "readable").catch((error: unknown) => failToCopy(absolute, error));
  return archive;
}

/** Unpacks an archive whose one top entry is `name`. One that breaks off changes nothing. */
export async function unpackTo(
  session: Session,
  to: { path: string; name: string; contents?: string },
  archive: Readable,
): Promise<void> {
  const target = locate(session, to.path) + (to.path.endsWith("/") ? "/." : "");
  const places = [target, to.name, to.contents ?? "", `.tagent-${randomBytes(6).toString("hex")}`];
  const scope = { runtime: session.runtime };
  // The script may end before the archive does, and must not take the request down with it.
  const input = archive.pipe(new PassThrough()).on("close", () => archive.resume());
  const arrived = finished(archive);
  arrived.catch(() => input.end());
  try {
    await runScript(scope, UNPACK, places, input).finally(() => input.destroy());
    // tar takes an archive that is cut between two files for a whole one.
    await arrived;
    await runScript(scope, INSTALL, places);
  } catch (error) {
    await runScript(scope, DISCARD, places).catch(() => {});
    failToCopy(`to ${target}`, error);
  }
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

function failToCopy(what: string, error: unknown): never {
  if (!(error instanceof FileError)) throw error;
  const reason = error.message.split("\n")[0];
  throw new TagentError("not_found", `Cannot copy ${what}: ${reason}`, "Check the path and its permissions.");
}
