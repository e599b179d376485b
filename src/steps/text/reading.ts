import { setImmediate as nextTurn } from "node:timers/promises";
import type { EventLog, LogCursor } from "../../log/event-log.ts";
import type { CommandRecord } from "../../log/history.ts";
import type { Command } from "../../state/command.ts";
import { Budget, type Budgeted } from "./budget.ts";
import type { TextSink, Transcript } from "./transcript.ts";
import type { Transcripts } from "./transcripts.ts";
import type { Until } from "./until.ts";
import { Whole } from "./whole.ts";

/** One step's pass over the output of a command that no earlier step has returned. */
export class Reading {
  readonly transcript: Transcript;
  /** Set if output is missing: the log was `full`, or a `crash` may have kept some output out of it. */
  gap: "full" | "crash" | undefined;
  readonly #log: EventLog;
  readonly #transcripts: Transcripts;
  readonly #command: Command;
  readonly #record: CommandRecord;
  readonly #cursor: LogCursor;
  readonly #budget: Budget | Whole;
  readonly #until: Until | undefined;
  readonly #sink: TextSink = (text, number) => {
    this.#budget.add(text, number);
    this.#until?.add(text);
  };

  constructor(
    { log, transcripts }: { log: EventLog; transcripts: Transcripts },
    { command, record }: { command: Command; record: CommandRecord },
    maxBytes: number | undefined,
    until?: Until,
  ) {
    this.transcript = transcripts.of(record).fork();
    this.#transcripts = transcripts;
    this.#command = command;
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

  /** Called when the step replies. From then on, what the step has read counts as told. */
  commit(options: { prompting: boolean }): Budgeted {
    this.transcript.take(this.#sink, options);
    this.#transcripts.replace(this.#command, this.transcript);
    return this.#budget.finish();
  }
}
