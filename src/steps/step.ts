import type { CommandRecord } from "../log/history.ts";
import { TagentError } from "../protocol/errors.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { Input } from "../protocol/operations.ts";
import type { EnteredShell } from "../protocol/replies.ts";
import { SILENT, unlessSilent } from "../runtime/silence.ts";
import type { Command } from "../state/command.ts";
import type { JournalEntry } from "../state/state.ts";
import type { StepSession } from "./step-session.ts";
import { Reading } from "./text/reading.ts";
import { Until } from "./text/until.ts";

export type StepOptions = Omit<Input<"pty/wait">, "id">;

export interface StepCall {
  signal?: AbortSignal;
  entry?: JournalEntry;
}

/**
 * One call: what it was asked, what it has typed, and the output that it has read. A verb first types, then `settle`
 * finds the moment that needs a decision, and `report` describes that moment.
 */
export class Step {
  readonly session: StepSession;
  readonly options: StepOptions;
  readonly signal: AbortSignal | undefined;
  readonly startedAt: number;
  /** The call's entry in the journal. Undefined unless the caller has named its call. */
  readonly entry: JournalEntry | undefined;
  /** An earlier sidecar has typed for this call, so the step only waits. */
  readonly isResumed: boolean;
  /** The pattern of `until` or `expect`. */
  readonly until: Until | undefined;
  /** The entered shell that was current when the call came. */
  readonly shell: EnteredShell | undefined;
  /** The command that this step is about. */
  subject: Command | undefined;
  /** An earlier command, whose end no step had reported. */
  previous: CommandRecord | undefined;
  /** Lines or keys that were not typed. */
  unsent = 0;
  /** A menu did not take the text. */
  isIgnored = false;
  /** The step has pressed a key that is meant to end the program. */
  isInterrupt = false;
  /** The lines of the text, from 0, that went to a hidden prompt. */
  readonly hiddenLines: number[] = [];
  /** The screen's rows before the first key. Undefined if the step has typed nothing. */
  rowsBeforeTyping: readonly string[] | undefined;
  reading: Reading | undefined;
  /** The step's time ran out while the machine was silent. It types and reads no more, even if the machine answers later. */
  hasGivenUp = false;

  constructor(session: StepSession, options: StepOptions, { signal, entry }: StepCall = {}) {
    if (options.until !== undefined && options.expect !== undefined) {
      throw new TagentError("invalid_argument", "A step takes either until or expect", "Join the patterns with |.");
    }
    if (options.exit && options.idle_ms !== undefined) {
      throw new TagentError(
        "invalid_argument",
        "A wait is for quiet or for the session's end",
        "Choose one of the two.",
      );
    }
    const pattern = options.until ?? options.expect;
    this.session = session;
    this.options = options;
    this.signal = signal;
    this.entry = entry;
    const { progress, startedAt = Date.now() } = entry ?? {};
    this.isResumed = progress !== undefined;
    this.startedAt = performance.now() - (progress ? Date.now() - startedAt : 0);
    this.shell = progress ? progress.shell : session.commands.stack.entered;
    this.until = pattern === undefined ? undefined : new Until(pattern);
    if (!progress) return;
    this.subject = progress.subject;
    this.previous = progress.previous;
    this.unsent = progress.unsent;
    if (progress.hasTyped) this.rowsBeforeTyping = [];
  }

  /** Saves what the step has typed. From here on, a repeat of the call only waits. */
  noteProgress(): void {
    const { subject, previous, shell, unsent, hasTyped } = this;
    this.session.journal.noteProgress(this.entry, { subject, previous, shell, unsent, hasTyped });
  }

  get hasTyped(): boolean {
    return this.rowsBeforeTyping !== undefined;
  }

  get timeLeftMs(): number {
    const timeoutMs = (this.options.timeout_ms ?? LIMITS.defaultStepMs) || Number.POSITIVE_INFINITY;
    return this.startedAt + timeoutMs - performance.now();
  }

  /** The result of `work`, or undefined if the machine is silent and the step's time is up. */
  async unlessSilent<Result>(work: () => Promise<Result>): Promise<Result | undefined> {
    if (this.hasGivenUp) return undefined;
    const result = await unlessSilent(this.session.tty.system, work(), () => this.timeLeftMs <= 0);
    if (result !== SILENT) return result;
    this.hasGivenUp = true;
    return undefined;
  }

  /**
   * Reads the command's output up to now, and tests it for the pattern. On a full screen, the rows from before the
   * typing count only once the program has come to rest: until then they may be about to be drawn over.
   */
  async catchUp({ isAtRest = false } = {}): Promise<void> {
    const { subject, session, until, signal } = this;
    if (!subject?.record || this.hasGivenUp) return;
    if (this.reading?.transcript.afterSeq !== subject.record.after_seq)
      this.reading = new Reading(session, { command: subject, record: subject.record }, this.options.max_bytes, until);
    await this.reading.catchUp(signal);
    if (!until) return;
    const { transcript } = this.reading;
    let open = "";
    transcript.peek((text) => {
      open += text;
    });
    await until.test(open, signal);
    if (!transcript.isFullscreen) return;
    const { screen } = session.terminal;
    await screen.settled();
    const old = isAtRest ? undefined : this.rowsBeforeTyping;
    await until.test(
      screen
        .rows()
        .map((row, index) => (row === old?.[index] ? "" : row))
        .join("\n"),
      signal,
    );
  }
}
