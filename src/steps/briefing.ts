import type { CommandRecord } from "../log/history.ts";
import { type Command, hasEnded, type Turn } from "../state/command.ts";
import type { StateOwner } from "../state/owner.ts";
import type { BriefingState, Told } from "../state/state.ts";

/**
 * Reads and updates what a session's callers have been told. A caller acts on its last reply, while the terminal moves
 * on. By comparing the two, a step knows that input is meant for a command that has ended, or that an end has gone
 * unseen.
 */
export class Briefing {
  readonly now: BriefingState;
  readonly #state: StateOwner;

  constructor(state: StateOwner) {
    this.now = state.now.briefing;
    this.#state = state;
  }

  /** What the caller believes to have the keyboard. It may have ended since. */
  get told(): Told | undefined {
    const { turn, command } = this.now.told ?? {};
    // Of two steps at once, the one that says `running` may reply after the one that says `done`.
    return command && turn === command && command.isReported ? undefined : this.now.told;
  }

  note(facts: Partial<BriefingState>): void {
    this.#state.change({ type: "briefed", facts });
  }

  /** Notes the new value of one fact, and returns the old one. */
  swap<Fact extends keyof BriefingState>(fact: Fact, value: BriefingState[Fact]): BriefingState[Fact] {
    const before = this.now[fact];
    if (value !== before) this.note({ [fact]: value });
    return before;
  }

  /** A step replies about `command`. `turn` is what the reply says still has the keyboard. */
  noteReply(command: Command | undefined, turn: Turn | undefined): void {
    this.#state.change({ type: "replied", command, turn });
  }

  /** The command whose end no step has reported, if there is one. It counts as reported from here on. */
  takeUnreported(last: Command | undefined): CommandRecord | undefined {
    const command = [this.now.told?.command, last].find((each) => each?.record && hasEnded(each) && !each.isReported);
    this.noteReply(command, undefined);
    return command?.record;
  }

  /** The commands among `records` that people ran, and that no caller has been given. */
  takePersonCommands(records: readonly CommandRecord[]): CommandRecord[] {
    const news = records.filter(({ id, by_person }) => by_person && id > this.now.personCommandId);
    this.note({ personCommandId: news.at(-1)?.id ?? this.now.personCommandId });
    return news;
  }
}
