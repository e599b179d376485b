import type { EventLog } from "../log/event-log.ts";
import type { CommandRecord, History } from "../log/history.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { StepReply } from "../protocol/replies.ts";

/** Whatever has the keyboard for a while: a command, or the shell's startup files or prompt hooks. */
export interface Turn {
  /** It reads no more. For a command that comes a moment before `ended`, since a prompt hook may run in between. */
  isOver?: boolean;
  /** In a far shell, the latest report of its lookout. */
  seen?: string;
}

/** One command of a shell, or the whole run of a program that is no shell. */
export interface Command extends Turn {
  readonly source: "run" | "typed" | "program";
  text: string;
  /** False while `text` is only a guess from the keys; the shell, or else its echo, then names the command. */
  readonly named: boolean;
  /** By `performance.now()`. */
  createdAt: number;
  /** The shell is back, and the record is complete. */
  ended?: boolean;
  /** Set once it has begun. An empty line never begins, and neither does a `run` that the shell does not take. */
  record?: CommandRecord;
  /** The log's last event when the echo of its line ended. */
  echoEndSeq?: number;
  /** The shell has said that it has accepted the line; and that it is running the command. */
  accepted?: boolean;
  confirmed?: boolean;
  /** It was typed while prompt hooks ran, so it may be the answer to one of them and no command at all. */
  mayBeAnswer?: boolean;
  /** It left input unread, which has been thrown away. */
  leftInputUnread?: boolean;
  /** The entered shell in which it ran has ended, and the command that had opened that shell gave this code. */
  shellExitCode?: number | null;
  /** Why it has no exit code, although its end was seen. */
  noExitCode?: StepReply["no_exit_code"];
  /** Its failure made the shell start itself again. */
  hasRestartedShell?: boolean;
  /** A crash may have lost some of its output and marks. */
  hasGap?: boolean;
  /** A step has told its caller of its end. */
  isReported?: boolean;
}

/** Where the start and the end of each command are written down. */
export interface Books {
  log: EventLog;
  history: History;
}

/** From here on, the log's output is the command's. */
export function openRecord(
  { log, history }: Books,
  command: Command,
  facts: Pick<CommandRecord, "id" | "cwd" | "shell" | "by_person" | "size">,
): void {
  const { id, ...place } = facts;
  const after_seq = log.append({ type: "command", id, command: command.text });
  command.record = {
    id,
    command: command.text,
    ...place,
    exit_code: null,
    started_at: Date.now(),
    duration_ms: null,
    after_seq,
  };
  history.record(command.record);
}

export function closeRecord({ log, history }: Books, command: Command, exitCode: number | null): void {
  const { record } = command;
  command.ended = command.isOver = true;
  if (!record) return;
  record.last_seq ??= log.lastSeq;
  record.exit_code = exitCode;
  record.duration_ms = Date.now() - record.started_at;
  log.append({ type: "done", id: record.id, exit_code: exitCode });
  history.record(record);
}

/** The shell has said what it runs, which may not be what the keys or the echo suggested. */
export function rename({ history }: Books, command: Command, text: string): void {
  if (command.named || !command.record || command.text === shorten(text)) return;
  command.record.command = command.text = shorten(text);
  history.record(command.record);
}

export function shorten(text: string): string {
  return text.length > LIMITS.recordedCommandLength ? `${text.slice(0, LIMITS.recordedCommandLength)}…` : text;
}
