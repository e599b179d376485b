import { TagentError } from "../protocol/errors.ts";

export function cancellation(): TagentError {
  return new TagentError("cancelled", "The message was cancelled", "What was done so far is in the conversation.");
}

/** Starts `work` unless `signal` has fired. After it fires, waits at most `graceMs` more, even if the work goes on. */
export async function unlessCancelled<Value>(
  signal: AbortSignal,
  work: () => Value | Promise<Value>,
  graceMs = 0,
): Promise<Value> {
  if (signal.aborted) throw cancellation();
  let cancel = (): void => {};
  let grace: NodeJS.Timeout | undefined;
  try {
    return await new Promise<Value>((resolve, reject) => {
      cancel = () => {
        if (graceMs === 0) reject(cancellation());
        else grace = setTimeout(() => reject(cancellation()), graceMs);
      };
      signal.addEventListener("abort", cancel);
      Promise.resolve(work()).then(resolve, reject);
    });
  } finally {
    signal.removeEventListener("abort", cancel);
    clearTimeout(grace);
  }
}
