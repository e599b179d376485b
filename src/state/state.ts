// All that tagent knows of a live session, beside its log, is this one record of plain data. Everyone may read it, and
// only `apply` changes it. The next sidecar is given the record whole, so a field that is added here survives a crash
// with no further work.
//
// An object may appear in several places, as one command may be both `active` and `last`. Saving preserves this
// sharing.
import type { CommandRecord } from "../log/history.ts";
import type { ErrorReply } from "../protocol/errors.ts";
import type { EnteredShell } from "../protocol/replies.ts";
import type { Size } from "../protocol/terminal.ts";
import type { Frame } from "../pty/screen/frame.ts";
import type { HookedShell } from "../shell/hooked-shell.ts";
import type { Command, Turn } from "./command.ts";
import { EMPTY_LINE, type PromptLine } from "./prompt-line.ts";

export interface SessionState {
  readonly terminal: TerminalState;
  /** What is blanked out of the output and of commands' texts. */
  readonly secrets: readonly string[];
  /** The hooked shells, bottom first. */
  readonly shells: readonly HookedShell[];
  readonly line: PromptLine;
  readonly commands: CommandsState;
  readonly briefing: BriefingState;
  readonly typing: TypingState;
  readonly journal: JournalState;
  readonly forwards: readonly ForwardedPort[];
}

export interface TerminalState {
  /** Signs tagent's own marks. Each shell's nonce begins with it. */
  readonly nonce: string;
  readonly size: Size;
  /** The directory in which the program started. */
  readonly cwd: string;
  /** Undefined until the program has been started. */
  readonly program?: LaunchedProgram;
  /** The log's last event before this terminal began. */
  readonly afterSeq: number;
  /** The log had reached this event at the latest change. The next sidecar must not use the numbers up to it again. */
  readonly lastSeq: number;
  /** The last event whose output `read` has taken. */
  readonly readSeq: number;
  /** Input is queued in the sidecar, and a crash would lose it. */
  readonly hasPendingInput: boolean;
  /** The queued input, which a restart passes on. */
  readonly unsentInput?: Buffer;
  /** Set once the terminal has ended. */
  readonly end?: TerminalEnd;
  /** An earlier sidecar started this terminal. */
  readonly isTakenOver: boolean;
}

export interface TerminalEnd {
  /** Null if nobody was told the code. */
  readonly code: number | null;
  /** Set if the link broke. */
  readonly lostReason: string | undefined;
}

export interface LaunchedProgram {
  /** The program's pid and terminal, in the place where it runs. */
  readonly pid: number;
  readonly device: string;
  /** The process at the end of the channel, on this host. */
  readonly channelPid: number;
  /** The process of `channelPid` only relays to the program, as `docker exec` does. */
  readonly relayed: boolean;
}

export interface CommandsState {
  readonly active?: Command;
  /** The last command that began, perhaps in an earlier shell of the session. */
  readonly last?: Command;
  /** Defined while the shell runs its startup files or its prompt hooks, either of which may ask a question. */
  readonly interlude?: Turn;
  /** The commands that opened the entered shells, outermost first. */
  readonly openers: readonly Command[];
  /** The opener whose shell has just ended. The marks that come next have its exit code. */
  readonly endedOpener?: Command;
  /** The status in the active command's `end` mark. */
  readonly endStatus?: number;
  /** The latest input, wherever it went, did not end its line. */
  readonly hasOpenLine: boolean;
  /** The latest input was a person's. A command that the shell now starts by itself was typed ahead by them. */
  readonly isPersonTyping: boolean;
  /**
   * What `exec` last typed into a program that is not a hooked shell, and so writes no marks. It is cleared when the
   * program reads again.
   */
  readonly replCommand?: string;
  /** Set if the session exists to run this one command. */
  readonly ownCommand?: string;
}

/** What the session's callers have been told. */
export interface BriefingState {
  /** What the last reply said had the keyboard, and the command that the reply was about. */
  readonly told?: Told;
  /** The entered shell that the caller takes for the current one. */
  readonly shell?: EnteredShell;
  /**
   * In a pane: each turn that the model may believe to have the keyboard, and whether that turn was asking. The key
   * `undefined` is the shell's prompt.
   */
  readonly beliefs: ReadonlyMap<Turn | undefined, boolean>;
  /** The session was given a fresh shell, and no step has said so yet. */
  readonly hasFreshShell: boolean;
  /** That shell is in a new pod, which has only the files in these directories. */
  readonly keptOnly?: readonly string[];
  /** The session came from another replica without its history, so the caller may be about to answer a lost command. */
  readonly mayOweAnswer: boolean;
  /** The id of the last command typed by a person that a caller has been told of. */
  readonly personCommandId: number;
  /** The question that a step last typed at. */
  readonly answered?: Answered;
  /** When a REPL printed the last of its greeting and its first prompt, by `performance.now()`. */
  readonly greetedAt?: number;
  /** The last event that a reply with `listening` has covered. A port's number up to there is no news. */
  readonly listenedSeq?: number;
  /** The rows that `screen` last returned. Undefined if it is not certain which the caller has. */
  readonly screenRows?: readonly string[];
  /** The rows of the full screen in the latest step's reply. Undefined if it is not certain which the caller has. */
  readonly stepRows?: readonly string[];
}

export interface Told {
  readonly turn: Turn;
  readonly command: Command | undefined;
}

export interface Answered {
  /** Counted as a frame's `top` is. Undefined after a takeover, since a screen that is drawn again counts anew. */
  readonly line: number | undefined;
  readonly text: string;
}

/** Input that has been typed and is not finished with. */
export interface TypingState {
  /** What a person has typed since their last Enter. */
  readonly personLine?: PersonLine;
  /** What callers have typed at the present hidden prompt. */
  readonly hiddenAnswer?: PromptInput;
  /** The last message that a step sent to a full-screen chat. */
  readonly message?: ChatMessage;
}

/** What has been typed at one prompt. */
export interface PromptInput {
  /** The screen before the first key. */
  readonly frame: Frame;
  readonly text: string;
  /** Undefined until tagent has looked whether the prompt hides the text. */
  readonly isHidden?: boolean;
  /** The secret that was added for this text. The next key replaces it with a longer one. */
  readonly blanked?: string;
}

export interface PersonLine {
  readonly turn: Turn | undefined;
  /** The screen before the line's first key. */
  readonly frame: Frame;
  readonly text: string;
  /** The part that was typed at the latest prompt. A question that takes one key is followed by another with no Enter. */
  readonly atPrompt: PromptInput;
}

export interface ChatMessage {
  readonly text: string;
  /** The sign in front of the chat's message field. */
  readonly sign: string | undefined;
  /** The chat's process. */
  readonly pid: number | undefined;
  /** Both times are in epoch milliseconds. `readAt` is undefined while the first reading of the answer is due. */
  readonly sentAt: number;
  readonly readAt: number | undefined;
  /** The lines of the answer that are in the log. */
  readonly logged: readonly string[];
}

/** The calls that are under way, and how far each has got. `steps/journal.ts` explains why. */
export interface JournalState {
  readonly entries: readonly JournalEntry[];
  /** The call to which input is attributed at the moment. */
  readonly typist?: JournalEntry;
  /** The ids of the last few calls that have finished. */
  readonly finished: readonly string[];
}

export interface JournalEntry {
  readonly id: string;
  /** In epoch milliseconds. */
  readonly startedAt: number;
  readonly isTyping?: boolean;
  readonly progress?: Progress;
  readonly reply?: { ok: true } | ErrorReply;
  /** Set on an entry from an earlier sidecar: when it is dropped unless its call has been repeated. */
  readonly expiresAt?: number;
}

/** What a step knows once it has typed. */
export interface Progress {
  readonly subject: Command | undefined;
  readonly previous: Readonly<CommandRecord> | undefined;
  readonly shell: EnteredShell | undefined;
  readonly unsent: number;
  readonly hasTyped: boolean;
}

export interface ForwardedPort {
  readonly port: number;
  readonly local: number;
}

/** The state of a terminal that is about to be started. */
export function newState(terminal: Pick<TerminalState, "nonce" | "size" | "cwd" | "afterSeq">): SessionState {
  const { afterSeq } = terminal;
  return {
    terminal: { ...terminal, lastSeq: afterSeq, readSeq: afterSeq, hasPendingInput: false, isTakenOver: false },
    secrets: [],
    shells: [],
    line: { ...EMPTY_LINE, clearCount: 0, cleanAt: 0 },
    commands: { openers: [], hasOpenLine: false, isPersonTyping: false },
    briefing: { beliefs: new Map(), hasFreshShell: false, mayOweAnswer: false, personCommandId: 0, stepRows: [] },
    typing: {},
    journal: { entries: [], finished: [] },
    forwards: [],
  };
}
