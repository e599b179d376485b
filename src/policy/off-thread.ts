import { askThread } from "../protocol/ask-thread.ts";
import { errnoOf, TagentError } from "../protocol/errors.ts";
import { LIMITS, MIB } from "../protocol/limits.ts";
import { SerialQueue } from "../protocol/serial-queue.ts";
import { packagePath } from "../settings/package.ts";
import { type PolicyRules, type Ruling, tooComplex } from "./rules.ts";

export interface PolicyQuery {
  command: string;
  rules: PolicyRules;
}

/** The built file, since a thread cannot load TypeScript. */
const WORKER_FILE = packagePath("dist/policy/worker.js");

/** Only one thread runs at a time, so that its memory limit also bounds the total. */
const turns = new SerialQueue();

export async function decideOffThread(question: PolicyQuery, signal?: AbortSignal): Promise<Ruling> {
  signal?.throwIfAborted();
  if (turns.length >= LIMITS.policyQueue) {
    const message = `${LIMITS.policyQueue} long commands are already waiting for the command policy`;
    throw new TagentError("limit_reached", message, "Try again in a moment.");
  }
  return turns.run(() => askWorker(question, signal), signal);
}

async function askWorker(question: PolicyQuery, signal?: AbortSignal): Promise<Ruling> {
  const resourceLimits = { maxOldGenerationSizeMb: LIMITS.policyHeapBytes / MIB };
  const deadline = AbortSignal.timeout(LIMITS.policyMs);
  try {
    return await askThread<Ruling>(WORKER_FILE, { workerData: question, resourceLimits }, [signal, deadline]);
  } catch (error) {
    signal?.throwIfAborted();
    if (deadline.aborted) return tooComplex(`reading it took over ${LIMITS.policyMs / 1000} seconds`);
    if (errnoOf(error) === "ERR_WORKER_OUT_OF_MEMORY") return tooComplex("reading it took too much memory");
    throw error;
  }
}
