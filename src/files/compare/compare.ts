import { askThread } from "../../protocol/ask-thread.ts";
import { TagentError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { SerialQueue } from "../../protocol/serial-queue.ts";
import { packagePath } from "../../settings/package.ts";
import { checkLimit, FileError } from "../file-error.ts";
import type { Comparison, Hunk } from "./hunks.ts";

export interface ComparedText {
  name: string;
  /** With every line end as LF. */
  content: string;
}

const turns = new SerialQueue();

/** Compares two texts on another thread, one comparison at a time, since the worst case takes minutes. */
export async function compareTexts(
  original: ComparedText,
  revised: ComparedText,
  ignoreWhitespace: boolean,
  signal?: AbortSignal,
): Promise<Hunk[]> {
  const workerData: Comparison = { original: linesOf(original), revised: linesOf(revised), ignoreWhitespace };
  if (turns.length >= LIMITS.comparisonQueue) {
    throw new TagentError("limit_reached", `${turns.length} comparisons are already waiting`, "Try again in a moment.");
  }
  return turns.run(async () => {
    const deadline = AbortSignal.timeout(LIMITS.comparisonMs);
    try {
      return await askThread<Hunk[]>(packagePath("dist/files/compare/worker.js"), { workerData }, [signal, deadline]);
    } catch (error) {
      if (!deadline.aborted) throw error;
      throw new FileError("too_slow", `The comparison took over ${LIMITS.comparisonMs / 1000} seconds`);
    }
  }, signal);
}

function linesOf({ name, content }: ComparedText): string[] {
  checkLimit(`The number of characters in ${name}`, content.length, LIMITS.comparedLength);
  const lines = content === "" ? [] : content.replace(/\n$/, "").split("\n");
  checkLimit(`The number of lines in ${name}`, lines.length, LIMITS.comparedLines);
  return lines;
}
