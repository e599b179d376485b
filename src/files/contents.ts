import { randomUUID } from "node:crypto";
import { MIB } from "../protocol/limits.ts";
import { FileError } from "./file-error.ts";
import { type ScriptScope, streamScript } from "./script.ts";
import type { Entry } from "./walk.ts";

/** A larger file gets a process of its own, which can be stopped halfway. Piping this much costs as much as a spawn. */
const SHARED_PIPE_BYTES = 8 * MIB;
const SEPARATOR_FILE = "/proc/self/environ";
const NUL = Buffer.of(0);

const READ_ONE = 'if [ -e "$1" ] && [ ! -f "$1" ]; then echo "Not a regular file: $1" >&2; exit 1; fi; exec cat "$1"';

/**
 * Prints the files named on its input. Where there is /proc, one `cat` serves hundreds of files. Its environment holds
 * only the separator, so it prints /proc/self/environ between two files. Elsewhere each file costs a fork.
 */
const READ_MANY = `
if [ -r ${SEPARATOR_FILE} ]
then xargs -0 -n 500 env -i "$1" "$(command -v cat)"
else xargs -0 -n 500 sh -c 'for file do
  if [ "$file" = ${SEPARATOR_FILE} ]; then printf "%s\\0" "$0"; else cat "$file" || failed=1; fi
done; exit \${failed:-0}' "$1"
fi
code=$?
[ $code = 0 ] || { [ $code -le 123 ] && [ "$2" = skip ]; }`;

export function readFile(scope: ScriptScope, path: string): AsyncGenerator<Buffer> {
  return streamScript(scope, READ_ONE, [path]);
}

/**
 * Reads many regular files through one spawn, in order. A file's bytes can be read, in whole or in part, until the next
 * file is taken. An unreadable file comes out empty; with `fail`, the iteration then ends in that file's error.
 */
export async function* readFiles<File extends Entry>(
  { runtime, signal }: ScriptScope,
  files: (scope: ScriptScope) => AsyncIterable<File> | Iterable<File>,
  unreadable: "skip" | "fail",
): AsyncGenerator<[File, AsyncIterable<Buffer>]> {
  const stop = new AbortController();
  const scope = { runtime, signal: AbortSignal.any(signal ? [signal, stop.signal] : [stop.signal]) };
  const separator = `SEPARATOR=${randomUUID()}`;
  /** Bounded by the pipes: `names` is read only as fast as the script takes it. */
  const requested: File[] = [];
  async function* names(): AsyncGenerator<Buffer> {
    const separatorName = Buffer.from(`${SEPARATOR_FILE}\0`);
    for await (const file of files(scope)) {
      requested.push(file);
      // The kernel's own files claim to be empty, and some of them never end.
      const piped = file.size > 0 && file.size <= SHARED_PIPE_BYTES;
      yield piped ? Buffer.concat([file.location, NUL, separatorName]) : separatorName;
    }
  }
  const output = streamScript(scope, READ_MANY, [separator, unreadable], names());
  try {
    for await (const content of split(output, Buffer.from(`${separator}\0`))) {
      const file = requested.shift();
      if (!file) throw new FileError("system", "The files changed while they were read");
      yield [file, file.size > SHARED_PIPE_BYTES ? readFile(scope, file.location.toString()) : whole(content)];
    }
  } finally {
    stop.abort();
  }
}

async function* whole(content: Buffer): AsyncGenerator<Buffer> {
  yield content;
}

async function* split(chunks: AsyncIterable<Buffer>, separator: Buffer): AsyncGenerator<Buffer> {
  let parts: Buffer[] = [];
  let length = 0;
  let rest: Buffer = Buffer.alloc(0);
  for await (const chunk of chunks) {
    rest = Buffer.concat([rest, chunk]);
    for (let end = rest.indexOf(separator); end >= 0; end = rest.indexOf(separator)) {
      yield Buffer.concat([...parts, rest.subarray(0, end)]);
      [parts, length, rest] = [[], 0, rest.subarray(end + separator.length)];
    }
    // The last bytes may be the start of a separator.
    const certain = Math.max(0, rest.length - separator.length);
    parts.push(rest.subarray(0, certain));
    rest = rest.subarray(certain);
    length += certain;
    if (length > 8 * SHARED_PIPE_BYTES) throw new FileError("too_large", "A file grew too fast while it was read");
  }
}
