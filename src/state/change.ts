// Everything that can happen to a session's state. `apply/apply.ts` says what each change does.
import type { CommandRecord } from "../log/history.ts";
import type { Size } from "../protocol/terminal.ts";
import type { Mark } from "../pty/marks.ts";
import type { HookedShell, NewShell } from "../shell/hooked-shell.ts";
import type { Bookmark, Command, Turn } from "./command.ts";
import type {
  BriefingState,
  ForwardedPort,
  JournalEntry,
  LaunchedProgram,
  Progress,
  TerminalEnd,
  TypingState,
} from "./state.ts";

export type Change = TerminalChange | ShellChange | CallerChange | JournalChange | Restoration;

/** What the terminal does, and what is done to it. */
type TerminalChange =
  | { type: "launched"; program: LaunchedProgram }
  | { type: "resized"; size: Size }
  | { type: "output"; data: Buffer }
  | { type: "mark"; mark: Mark }
  | { type: "exited"; end: TerminalEnd }
  /** Someone has typed. If the keys start a command, the caller may know its `name`. */
  | { type: "keys"; text: string; name?: string; byPerson?: boolean }
  | { type: "input_queue"; isPending: boolean }
  /** A restart has taken the queued input out of the channel. */
  | { type: "input_withheld"; input: Buffer }
  | { type: "secrets"; add?: readonly string[]; remove?: string }
  | { type: "forwards"; ports: readonly ForwardedPort[] };

/** What steps do to the shells, and what they find out about them without a mark. */
type ShellChange =
  /** A command is about to be triggered, or a program that is no shell takes the session. */
  | { type: "command_opened"; source: "run" | "program"; text: string }
  /** The active command ends with no exit code. */
  | { type: "command_abandoned" }
  | { type: "command_guarded"; command: Command }
  | { type: "repl_command"; text: string | undefined }
  | { type: "own_command"; text: string }
  /** The top shell has been seen reading at its prompt, with all earlier input taken. */
  | { type: "prompt_seen" }
  /** Something asks a question although the prompt hooks are over. It is a command in the prompt's own text. */
  | { type: "question_seen" }
  /** The prompt's line is empty at this count of the terminal's inputs. With no count, it may hold anything. */
  | { type: "line_clean"; at: number | undefined }
  | { type: "shell_added"; shell: NewShell }
  /** A shell has been replaced, or could not be hooked. */
  | { type: "shell_dropped"; shell: HookedShell }
  /** The shell on top is new, and runs its startup files. */
  | { type: "shell_starting" }
  /** A shell further down has been seen with the keyboard, so those above it have ended. */
  | { type: "shell_returned"; shell: HookedShell }
  | { type: "shell_identified"; pid: number; image: string | undefined };

/** What callers are told, and what they have left half typed. */
type CallerChange =
  /** A step replies about `command`. `turn` is what the reply says still has the keyboard. */
  | { type: "replied"; command: Command | undefined; turn: Turn | undefined }
  | { type: "briefed"; facts: Partial<BriefingState> }
  | { type: "bookmarked"; command: Command; bookmark: Bookmark }
  /** `read` has taken all output so far. */
  | { type: "output_taken" }
  | { type: "typing"; facts: TypingState };

export type JournalChange =
  | { type: "call_began"; entry: JournalEntry }
  /** From now on, input is attributed to this call. */
  | { type: "call_has_keyboard"; entry: JournalEntry | undefined }
  /** Something is about to be typed or signalled: by `entry`, or else by the call that has the keyboard. */
  | { type: "call_types"; entry?: JournalEntry }
  | { type: "call_typed"; entry: JournalEntry; progress: Progress }
  | { type: "call_answered"; entry: JournalEntry; reply: JournalEntry["reply"] }
  | { type: "call_finished"; entry: JournalEntry };

type Restoration =
  /** This sidecar goes on with the terminal of an earlier one. */
  | { type: "taken_over" }
  /** The earlier sidecar died while it held output. `latest` is the last command in the history. */
  | { type: "gap"; latest: CommandRecord | undefined }
  /** The session goes on in a fresh shell. `last` is the last command of the earlier one. */
  | { type: "fresh_shell"; last: CommandRecord | undefined; mayOweAnswer: boolean };
