import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { messageOf, TagentError } from "../protocol/errors.ts";
import { LIMITS } from "../protocol/limits.ts";
import { packagePath } from "../settings/package.ts";
import type { Matches, MatchRequest } from "./worker.ts";

/** A thread costs 20 ms to start and about 10 MB to keep. */
const SPARE = { count: 2, keepMs: 30_000 };

const spares = new Map<Worker, NodeJS.Timeout>();
let busy = 0;

/** A caller's regular expression. It runs on another thread, since it may backtrack for ever. */
export class Pattern {
  readonly #regex: RegExp;

  /** JavaScript syntax, plus leading inline flags such as `(?i)`. `^` and `$` match at each line. */
  constructor(source: string, { ignoreCase = false } = {}) {
    if (source.length > LIMITS.patternLength) {
      const message = `Invalid regex: longer than ${LIMITS.patternLength} characters`;
      throw new TagentError("invalid_argument", message, "Match a shorter part of the text.");
    }
    const [, inline = "", body = ""] = /^(?:\(\?([imsuv]+)\))?(.*)$/s.exec(source) ?? [];
    try {
      const unicode = /\\[pP]\{/.test(body) && !inline.includes("v") ? "u" : "";
      this.#regex = new RegExp(body, [...new Set(`m${inline}${unicode}${ignoreCase ? "i" : ""}`)].join(""));
    } catch (error) {
      const reason = messageOf(error).replace(/^Invalid regular expression: /, "");
      const hint = "Put a backslash before each of ( ) [ ] { } . * + ? | that stands for itself.";
      throw new TagentError("invalid_argument", `Invalid regex: ${reason}`, hint);
    }
  }

  /** Tests each text. Rejects with `regex_too_slow` if the batch takes longer than the limit. */
  async match(texts: readonly string[], signal?: AbortSignal): Promise<Matches> {
    signal?.throwIfAborted();
    if (texts.length === 0) return [];
    const worker = takeWorker();
    busy++;
    const stop = new AbortController();
    const abort = (): void => stop.abort();
    const timer = setTimeout(abort, LIMITS.patternMs);
    signal?.addEventListener("abort", abort);
    try {
      worker.postMessage({ regex: this.#regex, texts } satisfies MatchRequest);
      const [matches] = await once(worker, "message", { signal: stop.signal });
      keepAsSpare(worker);
      return matches as Matches;
    } catch (error) {
      void worker.terminate();
      signal?.throwIfAborted();
      // A regex can also overflow the thread's stack.
      if (!stop.signal.aborted && !(error instanceof RangeError)) throw error;
      const message = `The regex ${this.#regex.source} did not finish within ${LIMITS.patternMs / 1000} s`;
      throw new TagentError("regex_too_slow", message, "Avoid nested repetition such as (a+)+.");
    } finally {
      busy--;
      clearTimeout(timer);
      signal?.removeEventListener("abort", abort);
    }
  }
}

function takeWorker(): Worker {
  if (busy >= LIMITS.runningPatterns) {
    const message = `${LIMITS.runningPatterns} regexes are already running`;
    throw new TagentError("limit_reached", message, "Try again shortly.");
  }
  for (const [worker, expiry] of spares) {
    clearTimeout(expiry);
    spares.delete(worker);
    return worker;
  }
  const worker = new Worker(packagePath("dist/patterns/worker.js"), { execArgv: [] });
  worker.on("error", () => {}); // `match` reports it.
  return worker;
}

function keepAsSpare(worker: Worker): void {
  const retire = (): void => {
    spares.delete(worker);
    void worker.terminate();
  };
  worker.unref();
  if (spares.size < SPARE.count) spares.set(worker, setTimeout(retire, SPARE.keepMs).unref());
  else retire();
}
