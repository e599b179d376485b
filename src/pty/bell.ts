/** The longest delay that `setTimeout` honours; it fires at once for a longer one. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Wakes whoever waits for "something changed". A waiter then looks at the state for itself. */
export class Bell {
  readonly #waiters = new Set<() => void>();

  ring(): void {
    for (const wake of this.#waiters) wake();
  }

  /** Resolves at the next ring or after `ms`, and rejects when `signal` aborts. */
  next(ms: number, signal?: AbortSignal): Promise<void> {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const wake = (): void => {
        clearTimeout(timer);
        this.#waiters.delete(wake);
        signal?.removeEventListener("abort", wake);
        if (signal?.aborted) reject(signal.reason);
        else resolve();
      };
      const timer = Number.isFinite(ms) ? setTimeout(wake, Math.min(Math.max(ms, 0), LONGEST_TIMER_MS)) : undefined;
      this.#waiters.add(wake);
      signal?.addEventListener("abort", wake);
    });
  }

  /** Waits until `condition` holds, for at most `ms`, and says whether it does. */
  async until(condition: () => boolean, ms: number, signal?: AbortSignal): Promise<boolean> {
    const deadline = performance.now() + ms;
    while (!condition()) {
      const left = deadline - performance.now();
      if (left <= 0) return false;
      await this.next(left, signal);
    }
    return true;
  }
}
