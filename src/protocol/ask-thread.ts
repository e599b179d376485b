import { once } from "node:events";
import { Worker, type WorkerOptions } from "node:worker_threads";

/** Runs a built script on a thread of its own until its first message, or until one of `signals` aborts. */
export async function askThread<Answer>(
  file: string,
  options: Pick<WorkerOptions, "workerData" | "resourceLimits">,
  signals: (AbortSignal | undefined)[],
): Promise<Answer> {
  const worker = new Worker(file, { ...options, execArgv: [] });
  // An error that arrives after the wait has ended must not go unhandled.
  worker.on("error", () => {});
  try {
    const [answer] = await once(worker, "message", { signal: AbortSignal.any(signals.flatMap((it) => it ?? [])) });
    return answer;
  } finally {
    await worker.terminate();
  }
}
