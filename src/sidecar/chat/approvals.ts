import { unlessCancelled } from "../../agent/cancellation.ts";
import type { PendingCall } from "../../protocol/chat.ts";
import { TagentError } from "../../protocol/errors.ts";

/** The calls that wait for a person. An answer names a call and cannot change it. */
export class Approvals {
  readonly #pending = new Map<string, { call: PendingCall; settle(approved: boolean): void }>();

  list(): PendingCall[] {
    return [...this.#pending.values()].map(({ call }) => call);
  }

  /** Resolves to the answer, or to false when the message is cancelled. */
  async ask(call: PendingCall, signal: AbortSignal): Promise<boolean> {
    const answer = (): Promise<boolean> => new Promise((settle) => this.#pending.set(call.id, { call, settle }));
    const approved = await unlessCancelled(signal, answer).catch(() => false);
    this.#pending.delete(call.id);
    return approved;
  }

  answer(id: string, approved: boolean): void {
    const pending = this.#pending.get(id);
    if (!pending) {
      const hint = "It was answered, or its message has ended. GET /v1/chat/approvals lists those that wait.";
      throw new TagentError("not_found", `No call ${id} waits for approval`, hint);
    }
    pending.settle(approved);
  }
}
