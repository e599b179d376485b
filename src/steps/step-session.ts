import type { EventLog } from "../log/event-log.ts";
import type { History } from "../log/history.ts";
import type { SessionInfo } from "../protocol/replies.ts";
import type { Size } from "../protocol/terminal.ts";
import type { Turn } from "../state/command.ts";
import type { ShellImage } from "../state/shell-image.ts";
import type { ShellStack } from "../state/stack.ts";
import type { Journal } from "./journal.ts";
import type { Keyboard } from "./keyboard/keyboard.ts";
import type { Surroundings } from "./keyboard/surroundings.ts";
import type { PortWatch } from "./listening.ts";
import type { ProgramNames } from "./replies/program-names.ts";
import type { Transcripts } from "./text/transcripts.ts";

/** A session, as far as steps need to know it. */
export interface StepSession extends Surroundings {
  /** The name of the program that the session was started with. */
  readonly programName: string;
  /** The session was started with the option to keep the user's pagers. */
  readonly keepsPagers: boolean;
  readonly log: EventLog;
  readonly history: History;
  readonly keyboard: Keyboard;
  readonly journal: Journal;
  readonly transcripts: Transcripts;
  /** The shell stack, or undefined if the program is not a shell that can be hooked. */
  readonly shells: ShellStack | undefined;
  readonly shellImage: ShellImage;
  /** What the latest glance saw. It only saves time, so it is no part of the state. */
  sighting: Sighting | undefined;
  readonly portWatch: PortWatch;
  readonly programNames: ProgramNames;
  /** Whether the kernel has killed a process in the session's place for lack of memory since the last call. */
  ranOutOfMemory(): Promise<boolean>;
  resize(size: Size): Promise<void>;
  /** Keeps the session from counting as idle until `work` has ended. */
  attend<Result>(work: Promise<Result>): Promise<Result>;
  /** Signals the foreground job. */
  signal(name: NodeJS.Signals): Promise<void>;
}

/** What glances have seen of one turn since its latest input. */
export interface Sighting {
  turn: Turn;
  inputCount: number;
  /** Until this time, a look at a program that may be waiting is repeated. */
  patientUntil: number;
  lastOutputAt: number;
  pending?: Promise<unknown>;
  cwd?: string;
  question?: Pick<SessionInfo, "prompt" | "secret" | "fullscreen"> & { seenAt: number };
}
