import type { CommandRecord } from "../log/history.ts";
import { type ErrorReply, TagentError } from "../protocol/errors.ts";
import type { Attempt } from "../protocol/handover.ts";
import { KIB } from "../protocol/limits.ts";
import type { EnteredShell } from "../protocol/replies.ts";
import type { Command } from "../shell/command.ts";

// A caller that loses its sidecar repeats the call to the heir. Nothing may then be typed twice. So each session keeps a
// journal of the calls that are under way, and saves it at every point from which a call must not start over:
//
//   nothing saved    the repeat is carried out like a new call
//   it is typing     nobody can know how much arrived, and the repeat fails with `input_uncertain`
//   it has typed     the repeat only waits
//   it has a reply   the repeat gets that reply

/** A larger reply is not kept. Its repeat is told so. */
const MAX_KEPT_REPLY_LENGTH = 64 * KIB;
/** Callers repeat at once, so an inherited call that is this old has no caller any more. */
const REPEAT_WITHIN_MS = 120_000;
/** The ids of so many finished calls are kept, for a reply that never reached its caller. */
const FINISHED_KEPT = 16;

/** What a step knows once it has typed. */
export interface Progress {
  subject: Command | undefined;
  previous: CommandRecord | undefined;
  shell: EnteredShell | undefined;
  unsent: number;
  hasTyped: boolean;
}

export interface JournalEntry {
  readonly id: string;
  /** In epoch milliseconds. */
  readonly startedAt: number;
  isTyping?: boolean;
  progress?: Progress;
  reply?: { ok: true } | ErrorReply;
  /** Set on an inherited entry until its call is repeated. */
  expiresAt?: number;
}

export interface JournalState {
  entries: JournalEntry[];
  finished: string[];
}

export class Journal {
  #finished: string[] = [];
  readonly #entries = new Map<string, JournalEntry>();
  readonly #save: () => void;
  #typist: JournalEntry | undefined;

  constructor(save: () => void) {
    this.#save = save;
  }

  get state(): JournalState {
    for (const { id, expiresAt } of this.#entries.values())
      if (expiresAt && expiresAt < Date.now()) this.#entries.delete(id);
    return { entries: [...this.#entries.values()], finished: this.#finished };
  }

  /** `hadPendingInput`: some input was still queued in the earlier server, and has gone with it. */
  inherit({ entries, finished }: JournalState, hadPendingInput: boolean): void {
    this.#finished = finished;
    for (const entry of entries) {
      entry.isTyping ||= hadPendingInput && entry.progress?.hasTyped;
      entry.expiresAt ??= Date.now() + REPEAT_WITHIN_MS;
      this.#entries.set(entry.id, entry);
    }
  }

  /** Carries out a call, or as much of it as an earlier server has left undone. */
  async carryOut<Reply extends { ok: true }>(
    { id, isRepeat }: Attempt,
    work: (entry: JournalEntry) => Promise<Reply>,
  ): Promise<Reply> {
    const earlier = isRepeat ? this.#entries.get(id) : undefined;
    if (earlier && earlier.expiresAt === undefined) throw inputUncertain();
    if (isRepeat && !earlier && this.#finished.includes(id)) throw replyLost();
    const entry = earlier ?? { id, startedAt: Date.now() };
    entry.expiresAt = undefined;
    this.#entries.set(id, entry);
    try {
      if (entry.reply?.ok) return entry.reply as Reply;
      if (entry.reply) throw new TagentError(entry.reply.code, entry.reply.error, entry.reply.hint);
      if (entry.isTyping) throw inputUncertain();
      const reply = await work(entry);
      entry.reply = isSmall(reply) ? reply : replyLost().toJSON();
      return reply;
    } catch (error) {
      if (error instanceof TagentError) entry.reply = error.toJSON();
      throw error;
    } finally {
      this.#save();
      // By then the reply is with the kernel, which delivers it whatever becomes of this process.
      setImmediate(() => {
        this.#entries.delete(id);
        this.#finished = [...this.#finished.slice(1 - FINISHED_KEPT), id];
      });
    }
  }

  /** An earlier server had the reply to this call, which may never have reached its caller. */
  hasReplyTo(attempt: Attempt | undefined): boolean {
    return attempt?.isRepeat === true && this.#entries.get(attempt.id)?.reply !== undefined;
  }

  /** Input that is written during `type` counts as this call's. */
  async whileTyping(entry: JournalEntry | undefined, type: () => Promise<void>): Promise<void> {
    this.#typist = entry;
    try {
      await type();
    } finally {
      this.#typist = undefined;
    }
  }

  /** The call has typed all that it will. */
  noteProgress(entry: JournalEntry | undefined, progress: Progress): void {
    if (entry) Object.assign(entry, { isTyping: false, progress });
    this.#save();
  }

  /** Comes before anything is typed or signalled. */
  noteInput(entry = this.#typist): void {
    if (entry) entry.isTyping = true;
    this.#save();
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
