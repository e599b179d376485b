import { setImmediate as nextTurn } from "node:timers/promises";
import type { EventLog, LogCursor } from "../../log/event-log.ts";
import type { CommandRecord } from "../../log/history.ts";
import { Budget, type Budgeted } from "./budget.ts";
import { type Bookmark, type TextSink, Transcript } from "./transcript.ts";
import type { Until } from "./until.ts";
import { Whole } from "./whole.ts";

const transcripts = new WeakMap<CommandRecord, { afterSeq: number; transcript: Transcript }>();

/** What callers have been told of a command so far. */
export function transcriptOf(record: CommandRecord): Transcript {
  let entry = transcripts.get(record);
  if (entry?.afterSeq !== record.after_seq) {
    entry = { afterSeq: record.after_seq, transcript: new Transcript(record.after_seq, record.size) };
    transcripts.set(record, entry);
  }
  return entry.transcript;
}

export function bookmarkOf(record: CommandRecord): Bookmark | undefined {
  const entry = transcripts.get(record);
  return entry?.afterSeq === record.after_seq ? entry.transcript.bookmark : undefined;
}

/** Brings a command's transcript to where it was under an earlier server. */
export async function resumeAt(bookmark: Bookmark, record: CommandRecord, log: EventLog): Promise<void> {
  const transcript = transcriptOf(record);
  for await (const entries of log.read(record.after_seq, Math.min(bookmark.position, log.lastSeq)))
    transcript.read(entries, () => {});
  transcript.resume(bookmark);
}

/** One step's pass over the output of a command that no earlier step has returned. */
export class Reading {
  readonly afterSeq: number;
  readonly transcript: Transcript;
  /** Some of the output was no longer in the log, or a crash may have kept it from getting there. */
  gap: "full" | "crash" | undefined;
  readonly #log: EventLog;
  readonly #record: CommandRecord;
  readonly #cursor: LogCursor;
  readonly #budget: Budget | Whole;
  readonly #until: Until | undefined;
  readonly #sink: TextSink = (text, number) => {
    this.#budget.add(text, number);
    this.#until?.add(text);
  };

  constructor({ log }: { log: EventLog }, record: CommandRecord, maxBytes: number | undefined, until?: Until) {
    this.afterSeq = record.after_seq;
    this.transcript = transcriptOf(record).fork();
    this.#log = log;
    this.#record = record;
    this.#cursor = log.cursor(this.transcript.position);
    this.#budget = maxBytes === undefined ? new Whole() : new Budget(maxBytes);
    this.#until = until;
  }

  async catchUp(signal?: AbortSignal): Promise<void> {
    const target = this.#record.last_seq ?? this.#log.lastSeq;
    while (this.transcript.position < target) {
      const last = this.#record.last_seq ?? Number.POSITIVE_INFINITY;
      const entries = this.#cursor().filter((entry) => entry.type === "gap" || entry.seq <= last);
      if (entries.length === 0) break;
      for (const entry of entries) if (entry.type === "gap") this.gap = entry.crash ? "crash" : "full";
      this.transcript.read(entries, this.#sink);
      if (this.#until?.isFull) await this.#until.test("", signal);
      if (this.transcript.position < target) await nextTurn(undefined, { signal });
    }
    if (this.#record.last_seq !== undefined && this.#record.last_seq <= target) this.transcript.end(this.#sink);
  }

  /** The step is replying: what it has read now counts as told. */
  commit(options: { prompting: boolean }): Budgeted {
    this.transcript.take(this.#sink, options);
    const current = transcripts.get(this.#record);
    // Another step on the same command may have got further.
    if (current?.afterSeq === this.afterSeq && current.transcript.position <= this.transcript.position) {
      current.transcript = this.transcript;
    }
    return this.#budget.finish();
  }
}
