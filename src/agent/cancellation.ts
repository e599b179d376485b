import { TagentError } from "../protocol/errors.ts";

export function cancellation(): TagentError {
  return new TagentError("cancelled", "The message was cancelled", "What was done so far is in the conversation.");
}

/** Starts `work` unless `signal` has fired, and stops waiting when it fires, whether or not the work takes notice. */
export async function unlessCancelled<Value>(signal: AbortSignal, work: () => Value | Promise<Value>): Promise<Value> {
  if (signal.aborted) throw cancellation();
  let cancel = (): void => {};
  try {
    return await new Promise<Value>((resolve, reject) => {
      cancel = () => reject(cancellation());
      signal.addEventListener("abort", cancel);
      Promise.resolve(work()).then(resolve, reject);
    });
  } finally {
    signal.removeEventListener("abort", cancel);
  }
}
