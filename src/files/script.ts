import { addAbortListener } from "node:events";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { KIB } from "../protocol/limits.ts";
import type { Runtime } from "../runtime/runtime.ts";
import { systemError } from "./file-error.ts";

const COMPLAINT_LENGTH = 16 * KIB;
/** In the C locale, names sort by their bytes, and error messages have the words that `systemError` knows. */
const ENVIRONMENT = { LC_ALL: "C" };

export type Bytes = AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

/** Where one call runs, and what ends it early. */
export interface ScriptScope {
  runtime: Runtime;
  signal?: AbortSignal;
}

/** The part of a `ScriptScope` that running a script needs. */
export interface SpawnScope {
  runtime: Pick<Runtime, "spawn">;
  signal?: AbortSignal;
  /** Gets all that the script writes to stderr, also if it succeeds. */
  onStderr?: (text: string) => void;
}

/**
 * Runs a POSIX shell script and yields what it prints. Paths go in `args` or `input`, never in the script.
 * The script is killed if the reader stops, the signal fires or the input fails.
 */
export async function* streamScript(
  { runtime, signal, onStderr }: SpawnScope,
  script: string,
  args: readonly string[],
  input: Bytes = [],
): AsyncGenerator<Buffer> {
  signal?.throwIfAborted();
  const child = await runtime.spawn({ argv: ["/bin/sh", "-c", script, "sh", ...args], cwd: "/", env: ENVIRONMENT });
  const stop = new AbortController();
  stop.signal.addEventListener("abort", () => child.stdout.destroy());
  const listener = signal && addAbortListener(signal, () => stop.abort(signal.reason));
  let complaint = "";
  child.stderr.setEncoding("utf8").on("data", (text: string) => {
    complaint = (complaint + text).slice(-COMPLAINT_LENGTH);
    onStderr?.(text);
  });
  async function* watchedInput(): AsyncGenerator<Uint8Array> {
    try {
      for await (const chunk of input) yield chunk;
    } catch (error) {
      stop.abort(error);
    }
  }
  // A script may end without reading its input: the exit code tells how it went.
  pipeline(watchedInput(), child.stdin, { signal: stop.signal }).catch(() => {});
  let code: number | null | undefined;
  try {
    yield* child.stdout;
    code = await child.closed;
    stop.signal.throwIfAborted();
    if (code === null) throw systemError("The link was lost, so the file operation may not have finished");
    if (code !== 0) throw systemError(complaint || `The file operation ended with exit code ${code}`);
  } catch (error) {
    throw stop.signal.aborted ? stop.signal.reason : error;
  } finally {
    listener?.[Symbol.dispose]();
    stop.abort();
    if (code === undefined) await child.kill().catch(() => {});
  }
}

/** Runs a script and returns its whole output, so the script must print little. */
export function runScript(scope: SpawnScope, script: string, args: readonly string[], input?: Bytes): Promise<Buffer> {
  return buffer(streamScript(scope, script, args, input));
}
