import type { CommandRecord } from "../log/history.ts";
import type { StepReply } from "../protocol/replies.ts";

/** The life of a command, in order. A command may skip phases, but never goes back. */
export const PHASES = [
  "maybe_answer", // It was typed while prompt hooks ran, so it may be the answer to one of them and no command at all.
  "sent", // Its line or its trigger has been typed.
  "accepted", // The shell has taken the trigger of a `run`, and has not started the command yet.
  "running", // It has a record, and the output is its own.
  "over", // It reads no more input. The shell has yet to report that it is back, since prompt hooks run first.
  "opened_shell", // The shell that it opened has been entered. Steps count it as ended, but its record stays open.
  "ended", // The shell is back, and the record is complete.
] as const;
export type Phase = (typeof PHASES)[number];

/** Whatever has the keyboard for a while: a command, or the shell's startup files or prompt hooks. */
export interface Turn {
  readonly phase: Phase;
  /** In a far shell, the latest report of its lookout. */
  readonly seen?: string;
}

/** One command of a shell, or the whole run of a program that is no shell. */
export interface Command extends Turn {
  readonly source: "run" | "typed" | "program";
  readonly text: string;
  /** False while `text` is only a guess from the keys. The shell's mark, or else its echo, then names the command. */
  readonly named: boolean;
  /** By `performance.now()`. */
  readonly createdAt: number;
  /**
   * The command's entry in the history, once it has begun. An empty line never begins, and neither does a `run` that
   * the shell does not take.
   */
  readonly record?: Readonly<CommandRecord>;
  /** The shell has said that it runs the command. Without this, the start was only inferred, as from the echo. */
  readonly isConfirmed?: boolean;
  /** The log's last event when the echo of the command's line ended. */
  readonly echoEndSeq?: number;
  /** The shell has been told to throw away the input that the command leaves unread. */
  readonly isGuarded?: boolean;
  /** The shell has thrown away input that the command left unread. */
  readonly leftInputUnread?: boolean;
  /** Set if the command's entered shell has ended: the exit code of the command that had opened that shell. */
  readonly shellExitCode?: number | null;
  /** Why the command has no exit code, although its end was seen. */
  readonly noExitCode?: StepReply["no_exit_code"];
  /** The command's failure made the shell start itself again. */
  readonly hasRestartedShell?: boolean;
  /** A crash may have lost some of the command's output and marks. */
  readonly hasGap?: boolean;
  /** How much of the command's output callers have been given. */
  readonly bookmark?: Bookmark;
  /** A step has told its caller of the command's end. */
  readonly isReported?: boolean;
}

/** Input whose echo is to be kept out of a command's output. */
export interface Typed {
  /** What the echo would look like. */
  readonly text: string;
  /** Whether the kernel echoes the input, so that the echo is certain. Otherwise the program decides. */
  readonly byKernel: boolean;
  /** Whether the program was waiting, so that the text on the cursor's line was its prompt. */
  readonly answersPrompt: boolean;
  /** Whether the input was a paste. The program lays that out as it likes, on any lines up to the next input. */
  readonly pasted?: boolean;
}

/** A place in a command's output. Together with the log, it is enough to make the command's transcript again. */
export interface Bookmark {
  /** The `after_seq` that the command's record had. A bookmark for an earlier value no longer counts. */
  readonly afterSeq: number;
  /** The last event that callers have been given. */
  readonly position: number;
  readonly lastPrompt: string;
  /** Input whose echo is still to come, each with the event after which it was typed. */
  readonly expected: readonly (Typed & { readonly afterSeq: number })[];
}

export function hasReached(turn: Turn | undefined, phase: Phase): boolean {
  return turn !== undefined && PHASES.indexOf(turn.phase) >= PHASES.indexOf(phase);
}

/** Whether the turn has stopped reading, so that input which was meant for it would go elsewhere. */
export function isOver(turn: Turn | undefined): boolean {
  return hasReached(turn, "over");
}

/** Whether a step can report the command as done. */
export function hasEnded(command: Command | undefined): boolean {
  return hasReached(command, "opened_shell");
}
