import { basename, dirname, resolve } from "node:path/posix";
import { LIMITS } from "../protocol/limits.ts";
import { FileError, systemError } from "./file-error.ts";
import { runScript, type ScriptScope } from "./script.ts";
import { CHOOSE_STAT, type FileInfo, parseStatus } from "./status.ts";

/**
 * `resolve PATH` prints the path with every link followed, and a NUL. Unlike `realpath`, it is the same everywhere and
 * takes a path that does not exist yet. It prints an empty path for links that loop or climb out of a missing directory.
 */
export const DEFINE_RESOLVE = `
resolve() (
  path=$1 rest= hops=0
  until cd -P "\${path:-/}" 2>/dev/null; do
    if [ -L "$path" ]; then
      [ $((hops += 1)) -le 40 ] || { printf '\\0'; exit; }
      target=$(readlink -n "$path"; echo .)
      case $target in /*) path=\${target%.} ;; *) path=\${path%/*}/\${target%.} ;; esac
    else
      case $path in '' | */..) printf '\\0'; exit ;; esac
      rest=/\${path##*/}$rest path=\${path%/*}
    fi
  done
  path=\${PWD%/}$rest
  printf '%s\\0' "\${path:-/}"
)`;

const LOCATE = `${CHOOSE_STAT}${DEFINE_RESOLVE}
resolve "$1"
resolve "$2"
if [ -L "$1" ]; then printf l; fi
if [ -r "$1" ] && { [ ! -d "$1" ] || [ -x "$1" ]; }; then printf r; fi
if [ -w "$1" ]; then printf w; fi
if [ -e "$1" ]; then printf e; fi
printf '\\0'
stat -L "$flag" "$format" "$1" 2>&1 || [ $? = 1 ]`;

/** What is at a path. */
export interface Located {
  /** Absolute, and normalised as text. */
  path: string;
  /** The path with every link followed. Undefined if the links lead nowhere. */
  real?: string;
  /** The path with every link but the last followed. Deleting and renaming act on this path. */
  entry: string;
  isLink: boolean;
  readable: boolean;
  writable: boolean;
  /** Undefined if nothing is there. */
  info?: FileInfo;
  sharedInode?: string;
  /** True if a directory on the way may not be entered. */
  blocked: boolean;
}

export async function locate(scope: ScriptScope, given: string): Promise<Located> {
  const path = resolve(scope.runtime.cwd, given);
  if (path.includes("\0")) throw new FileError("invalid", "A path cannot hold a NUL character");
  if (Buffer.byteLength(path) > LIMITS.pathBytes) {
    throw new FileError("invalid", `The path is longer than ${LIMITS.pathBytes} bytes`);
  }
  const output = await runScript(scope, LOCATE, [path, dirname(path)]);
  const [real, parent, flags = "", status = ""] = output.toString().split("\0");
  const found = flags.includes("e") && /^[\da-f]+ /.test(status) ? parseStatus(status) : undefined;
  return {
    path,
    real: real ? resolve(real) : undefined,
    entry: parent ? resolve(parent, basename(path)) : path,
    isLink: flags.includes("l"),
    readable: flags.includes("r"),
    writable: flags.includes("w"),
    info: found?.info,
    sharedInode: found?.sharedInode,
    blocked: !found && systemError(status).kind === "permission_denied",
  };
}

export interface Found extends Located {
  real: string;
  info: FileInfo;
}

export function existing(located: Located): Found {
  const { real, info } = located;
  if (real && info) return { ...located, real, info };
  throw located.blocked ? denied(located) : new FileError("not_found", `No such file or directory: ${located.path}`);
}

/** Throws unless the path can be read. Refuses pipes and devices, since a read could block on them. */
export function readable(located: Located, type?: "file" | "directory"): Found {
  const found = existing(located);
  if (type === "directory" && found.info.type !== type) {
    throw new FileError("not_a_directory", `Not a directory: ${located.path}`);
  }
  if (found.info.type === "special" || (type && found.info.type !== type)) throw notAFile(located);
  if (!found.readable) throw denied(located);
  return found;
}

export function notAFile({ path, info }: Located): FileError {
  return new FileError(
    "not_a_file",
    `${info?.type === "directory" ? "Is a directory" : "Not a regular file"}: ${path}`,
  );
}

function denied({ path }: Located): FileError {
  return new FileError("permission_denied", `Permission denied: ${path}`);
}
