import type { CommandRecord } from "../log/history.ts";
import type { EnteredShell } from "../protocol/replies.ts";
import type { Command, Turn } from "../shell/command.ts";

/** What a reply said was active, and the command that the reply was about. */
export interface Told {
  turn: Turn;
  command: Command | undefined;
}

/** The question that a step last typed at. Its line is counted as a frame's `top` is. */
export interface Answered {
  line: number;
  text: string;
}

export interface BriefingState {
  told: Told | undefined;
  shell: EnteredShell | undefined;
  hasFreshShell: boolean;
  /** Missing in the state of an older build. */
  personCommandId?: number;
}

/**
 * What a session's callers have been told. They act on their last reply, and the terminal moves on without them. The
 * difference is how a step knows that input is meant for a command that has ended, or that an end has gone unseen.
 */
export class Briefing {
  #told: Told | undefined;
  #answered: Answered = { line: -1, text: "" };
  #greetedAt: number | undefined;
  #screen: readonly string[] = [];
  #stepScreen: readonly string[] | undefined = [];
  #hasFreshShell: boolean;
  #shell: EnteredShell | undefined;
  /** The last of the people's commands that a caller has been given. */
  #personCommandId = 0;

  /** `inherited` is the last command under an earlier server, if the session has been restored. */
  constructor(isRestored: boolean, inherited: Command | undefined) {
    this.#hasFreshShell = isRestored;
    this.#personCommandId = inherited?.record?.id ?? 0;
    // An answer that is meant for a command that was cut off must not reach the fresh shell.
    if (inherited?.record?.exit_code === null) this.#told = { turn: inherited, command: inherited };
    else if (inherited) inherited.isReported = true;
  }

  get state(): BriefingState {
    return {
      told: this.#told,
      shell: this.#shell,
      hasFreshShell: this.#hasFreshShell,
      personCommandId: this.#personCommandId,
    };
  }

  /** Goes on from the state of an earlier server. */
  inherit({ told, shell, hasFreshShell, personCommandId = 0 }: BriefingState): void {
    this.#personCommandId = personCommandId;
    this.#told = told;
    this.#shell = shell;
    this.#hasFreshShell = hasFreshShell;
    this.#stepScreen = undefined;
  }

  /** What the caller believes to have the keyboard. It may have ended since. */
  get told(): Told | undefined {
    const { turn, command } = this.#told ?? {};
    // Of two steps at once, the one that says `running` may reply after the one that says `done`.
    return command && turn === command && command.isReported ? undefined : this.#told;
  }

  /** The entered shell that the caller takes for the current one. */
  get shell(): EnteredShell | undefined {
    return this.#shell;
  }

  get answered(): Answered {
    return this.#answered;
  }

  /** The session was restored after a restart, and no step has said so yet. */
  get hasFreshShell(): boolean {
    return this.#hasFreshShell;
  }

  /** A step replies about `command`. `turn` is what it says is still active. */
  noteReply(command: Command | undefined, turn: Turn | undefined): void {
    this.#told = turn && { turn, command };
    if (command && !turn) command.isReported = true;
  }

  noteAnswer(question: Answered): void {
    this.#answered = question;
  }

  /** A caller has started a command without a step, so it no longer believes one that has ended to be active. */
  noteRawCommand(): void {
    if (this.#told?.turn.isOver) this.#told = undefined;
  }

  /** A REPL has printed its greeting and first prompt, with its last output at this time. */
  noteGreeting(at: number): void {
    this.#greetedAt = at;
  }

  takeGreeting(): number | undefined {
    const at = this.#greetedAt;
    this.#greetedAt = undefined;
    return at;
  }

  takeFreshShellNotice(): true | undefined {
    const notice = this.#hasFreshShell || undefined;
    this.#hasFreshShell = false;
    return notice;
  }

  /** The command whose end no step has reported, if there is one. It counts as reported from here on. */
  takeUnreported(last: Command | undefined): CommandRecord | undefined {
    const command = [this.#told?.command, last].find((each) => each?.record && each.ended && !each.isReported);
    this.noteReply(command, undefined);
    return command?.record;
  }

  /** Those of `records` that people ran, and that no caller has been given. */
  takePersonCommands(records: readonly CommandRecord[]): CommandRecord[] {
    const news = records.filter(({ id, by_person }) => by_person && id > this.#personCommandId);
    this.#personCommandId = news.at(-1)?.id ?? this.#personCommandId;
    return news;
  }

  /** Notes the entered shell that the caller now knows to be current, and gives the one that it knew before. */
  swapShell(shell: EnteredShell | undefined): EnteredShell | undefined {
    const before = this.#shell;
    this.#shell = shell;
    return before;
  }

  /** Notes the rows that `screen` returns, and gives the ones that it returned before. */
  swapScreen(rows: readonly string[]): readonly string[] {
    const before = this.#screen;
    this.#screen = rows;
    return before;
  }

  /** The same for the full screen in a step's reply. Undefined if only an earlier server knew it. */
  swapStepScreen(rows: readonly string[]): readonly string[] | undefined {
    const before = this.#stepScreen;
    this.#stepScreen = rows;
    return before;
  }
}
