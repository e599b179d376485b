import { TagentError } from "../protocol/errors.ts";
import { LIMITS } from "../protocol/limits.ts";
import { unlessCancelled } from "./cancellation.ts";

/** Runs the changes to one conversation one at a time, in the order they came. */
export class TurnQueue {
  readonly #turns = new Set<Promise<unknown>>();

  get idle(): boolean {
    return this.#turns.size === 0;
  }

  /** `signal` ends only the wait. Work that has begun keeps its place until it has tidied up. */
  async run<Value>(signal: AbortSignal, work: () => Promise<Value>): Promise<Value> {
    if (this.#turns.size >= LIMITS.queuedChatMessages) {
      const message = `${LIMITS.queuedChatMessages} messages already wait in this conversation`;
      throw new TagentError("limit_reached", message, "Wait for their replies, or use another conversation.");
    }
    const turn = unlessCancelled(signal, () => Promise.allSettled(this.#turns)).then(work);
    this.#turns.add(turn);
    try {
      return await turn;
    } finally {
      this.#turns.delete(turn);
    }
  }
}
