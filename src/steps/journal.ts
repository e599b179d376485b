import { TagentError } from "../protocol/errors.ts";
import type { Attempt } from "../protocol/handover.ts";
import { KIB } from "../protocol/limits.ts";
import type { StateOwner } from "../state/owner.ts";
import type { JournalEntry, Progress } from "../state/state.ts";

// A caller that loses its sidecar repeats the call to the next one. Nothing may then be typed twice. So each session's
// state has a journal of the calls that are under way, which is saved wherever a call must not start over:
//
//   nothing saved    the repeat is carried out like a new call
//   it is typing     nobody can know how much arrived, and the repeat fails with `input_uncertain`
//   it has typed     the repeat only waits
//   it has a reply   the repeat gets that reply

/** A larger reply is not kept, and a repeat of its call fails with an error that says so. */
const MAX_KEPT_REPLY_LENGTH = 64 * KIB;

export class Journal {
  readonly #state: StateOwner;

  constructor(state: StateOwner) {
    this.#state = state;
  }

  /** Carries out a call, or as much of it as an earlier sidecar has left undone. */
  async carryOut<Reply extends { ok: true }>(
    attempt: Attempt,
    work: (entry: JournalEntry) => Promise<Reply>,
  ): Promise<Reply> {
    const state = this.#state;
    const earlier = this.#earlier(attempt);
    if (earlier && earlier.expiresAt === undefined) throw inputUncertain();
    if (attempt.isRepeat && !earlier && state.now.journal.finished.includes(attempt.id)) throw replyLost();
    const entry = earlier ?? { id: attempt.id, startedAt: Date.now() };
    state.change({ type: "call_began", entry });
    try {
      if (entry.reply?.ok) return entry.reply as Reply;
      if (entry.reply) throw TagentError.fromJSON(entry.reply);
      if (entry.isTyping) throw inputUncertain();
      const reply = await work(entry);
      state.change({ type: "call_answered", entry, reply: isSmall(reply) ? reply : replyLost().toJSON() });
      return reply;
    } catch (error) {
      if (error instanceof TagentError) state.change({ type: "call_answered", entry, reply: error.toJSON() });
      throw error;
    } finally {
      state.save();
      // At the next turn, the reply is with the kernel, which delivers it whatever becomes of this process.
      setImmediate(() => state.change({ type: "call_finished", entry }));
    }
  }

  /** Whether an earlier sidecar had the reply to this call. That reply may never have reached its caller. */
  hasReplyTo(attempt: Attempt | undefined): boolean {
    return attempt !== undefined && this.#earlier(attempt)?.reply !== undefined;
  }

  /** Input that is written during `type` counts as this call's. */
  async whileTyping(entry: JournalEntry | undefined, type: () => Promise<void>): Promise<void> {
    this.#state.change({ type: "call_has_keyboard", entry });
    try {
      await type();
    } finally {
      this.#state.change({ type: "call_has_keyboard", entry: undefined });
    }
  }

  /** Notes that a call without a step is about to type or signal. */
  noteActing(entry: JournalEntry): void {
    this.#state.change({ type: "call_types", entry });
    this.#state.save();
  }

  /** The call has typed all that it is going to. */
  noteProgress(entry: JournalEntry | undefined, progress: Progress): void {
    if (entry) this.#state.change({ type: "call_typed", entry, progress });
    this.#state.save();
  }

  #earlier({ id, isRepeat }: Attempt): JournalEntry | undefined {
    return isRepeat ? this.#state.now.journal.entries.find((entry) => entry.id === id) : undefined;
  }
}

function isSmall(reply: object): boolean {
  const lengths = Object.values(reply).map((value) => (typeof value === "string" ? value.length : 0));
  return lengths.reduce((sum, length) => sum + length, 0) <= MAX_KEPT_REPLY_LENGTH;
}

function inputUncertain(): TagentError {
  const message =
    "The server ended while this call was typing, so the input may have arrived whole, in part or not at all";
  return new TagentError(
    "input_uncertain",
    message,
    "It was not typed again. `screen` and `history` show what happened.",
  );
}

function replyLost(): TagentError {
  const message = "The server ended after it had carried out this call, and the reply was lost";
  return new TagentError("server_unavailable", message, "It was not done again. `wait` and `output` have the result.");
}
