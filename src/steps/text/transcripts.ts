import type { EventLog } from "../../log/event-log.ts";
import type { CommandRecord } from "../../log/history.ts";
import type { Command, Typed } from "../../state/command.ts";
import type { StateOwner } from "../../state/owner.ts";
import { Transcript } from "./transcript.ts";

/**
 * The transcripts of one session's commands. Each change to one leaves a bookmark in the state. So this is only a cache:
 * the next sidecar makes the transcripts again from the bookmarks and the log.
 */
export class Transcripts {
  readonly #state: StateOwner;
  readonly #log: EventLog;
  /** A transcript goes when nothing refers to its command any more. */
  readonly #cache = new WeakMap<CommandRecord, Transcript>();

  constructor(state: StateOwner, log: EventLog) {
    this.#state = state;
    this.#log = log;
  }

  /** What callers have been told of a command so far. It starts anew if the start of the output has been moved. */
  of(record: CommandRecord): Transcript {
    const known = this.#cache.get(record);
    const transcript = known?.afterSeq === record.after_seq ? known : new Transcript(record.after_seq, record.size);
    this.#cache.set(record, transcript);
    return transcript;
  }

  /** Notes input that is about to be typed, so that its echo is kept out of the command's output. */
  expect(command: Command | undefined, typed: Typed): void {
    if (!command?.record) return;
    const transcript = this.of(command.record);
    transcript.expect(typed, this.#log.lastSeq);
    this.#state.change({ type: "bookmarked", command, bookmark: transcript.bookmark });
  }

  /** A step has read on in `fork` and now replies, so all that it has read counts as told. */
  replace(command: Command, fork: Transcript): void {
    const { record } = command;
    // Another step on the same command may have got further.
    if (record?.after_seq !== fork.afterSeq || this.of(record).position > fork.position) return;
    this.#cache.set(record, fork);
    this.#state.change({ type: "bookmarked", command, bookmark: fork.bookmark });
  }

  /** Brings the transcripts to where an earlier sidecar had them. */
  async resume(): Promise<void> {
    const { commands, briefing } = this.#state.now;
    for (const command of new Set([commands.last, commands.active, briefing.told?.command, ...commands.openers])) {
      const { record, bookmark } = command ?? {};
      if (!record || bookmark?.afterSeq !== record.after_seq) continue;
      const transcript = this.of(record);
      for await (const entries of this.#log.read(record.after_seq, Math.min(bookmark.position, this.#log.lastSeq)))
        transcript.read(entries, () => {});
      transcript.resume(bookmark);
    }
  }
}
