import type { EventLog } from "../log/event-log.ts";
import type { History } from "../log/history.ts";
import type { Size } from "../protocol/terminal.ts";
import type { Terminal } from "../pty/terminal.ts";
import type { Tty } from "../runtime/tty.ts";
import type { Commands } from "../shell/commands.ts";
import type { ShellStack } from "../shell/stack.ts";
import type { Briefing } from "./briefing.ts";
import type { Journal } from "./journal.ts";
import type { Control } from "./keyboard/control.ts";
import type { HiddenAnswer } from "./keyboard/hidden-answer.ts";
import type { PersonLine } from "./keyboard/person-line.ts";
import type { Watcher } from "./verdict/watcher.ts";

/** A session, as far as steps need to know it. */
export interface StepSession {
  readonly id: string;
  readonly name: string | undefined;
  /** The name of the program that the session was started with. */
  readonly programName: string;
  /** It was started with the wish to keep the user's pagers. */
  readonly keepsPagers: boolean;
  readonly terminal: Terminal;
  readonly tty: Tty;
  readonly log: EventLog;
  readonly history: History;
  readonly control: Control;
  readonly personLine: PersonLine;
  readonly hiddenAnswer: HiddenAnswer;
  readonly commands: Commands;
  /** Undefined if the program is no shell that can be hooked. */
  readonly shells: ShellStack | undefined;
  readonly watcher: Watcher;
  readonly briefing: Briefing;
  readonly journal: Journal;
  /** Whether the kernel has killed a process in its place for lack of memory since the last call. */
  ranOutOfMemory(): Promise<boolean>;
  /** Throws if the session has exited, or has lost its link. */
  requireAlive(): void;
  /** Runs `type` while no other step types, unless a person has control. */
  exclusively(timeoutMs: number, signal: AbortSignal | undefined, type: () => Promise<void>): Promise<void>;
  resize(size: Size): Promise<void>;
  /** The session is not idle until `work` has ended. */
  attend<Result>(work: Promise<Result>): Promise<Result>;
  /** Signals the foreground job. */
  signal(name: NodeJS.Signals): Promise<void>;
}
