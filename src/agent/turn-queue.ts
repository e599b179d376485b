import { TagentError } from "../protocol/errors.ts";
import { LIMITS } from "../protocol/limits.ts";
import { SerialQueue } from "../protocol/serial-queue.ts";
import { cancellation } from "./cancellation.ts";

/** Runs the changes to one conversation one at a time, in the order they came. */
export class TurnQueue {
  readonly #turns = new SerialQueue();

  get idle(): boolean {
    return this.#turns.length === 0;
  }

  /** `signal` cancels only the wait in the queue. Work that has begun holds up the queue until it has finished. */
  async run<Value>(signal: AbortSignal | undefined, work: () => Promise<Value>): Promise<Value> {
    if (this.#turns.length >= LIMITS.queuedChatMessages) {
      const message = `${LIMITS.queuedChatMessages} messages already wait in this conversation`;
      throw new TagentError("limit_reached", message, "Wait for their replies, or use another conversation.");
    }
    return this.#turns.run(work, signal).catch((error: unknown) => {
      throw signal?.aborted && error === signal.reason ? cancellation() : error;
    });
  }
}
