import { addAbortListener } from "node:events";
import PQueue from "p-queue";

/** Runs work one piece at a time, in the order it came. */
export class SerialQueue {
  readonly #queue = new PQueue({ concurrency: 1 });

  /** How many pieces wait or run. */
  get length(): number {
    return this.#queue.size + this.#queue.pending;
  }

  /**
   * `signal` cancels only the wait in the queue. p-queue is not given the signal directly: it would start the next
   * piece of work as soon as the signal fires, while this one is still tidying up.
   */
  async run<Value>(work: () => Promise<Value>, signal?: AbortSignal): Promise<Value> {
    signal?.throwIfAborted();
    const wait = new AbortController();
    const listener = signal && addAbortListener(signal, () => wait.abort(signal.reason));
    const begin = (): Promise<Value> => {
      listener?.[Symbol.dispose]();
      return work();
    };
    return this.#queue.add(begin, { signal: wait.signal });
  }
}
