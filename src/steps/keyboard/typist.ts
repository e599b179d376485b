import { setTimeout as delay } from "node:timers/promises";
import { pausePoint } from "../../protocol/pause-points.ts";
import { caretNotation } from "../../pty/disguise.ts";
import { MIN_REDACTED_BYTES } from "../../pty/redactor.ts";
import type { LineModes } from "../../runtime/tty.ts";
import { discardUnreadInput } from "../../shell/trigger.ts";
import { isOver, type Turn, type Typed } from "../../state/command.ts";
import { awaitStanding } from "../standing.ts";
import type { Step } from "../step.ts";
import type { StepSession } from "../step-session.ts";
import { findQuestion } from "../verdict/cues.ts";
import { SUBMITS } from "../verdict/latest-input.ts";
import { noteCallerKeys } from "./hidden-answer.ts";
import { requirePrompt } from "./if-prompt.ts";
import { TAKE_MS, type Typing } from "./reactions.ts";
import { hidesInput } from "./secrets.ts";
import { noteShellPrompt } from "./several-lines.ts";

/** The pause after an Escape. With less, the Escape and the next key would be read as one Alt combination. */
const AFTER_ESCAPE_MS = 60;
/** A program that neither reads nor prints for this long after a key has set to work on it. */
const AT_WORK_MS = 100;

/** Types one step's keys, each once the program has taken the one before. It keeps track of what they are going to. */
export class Typist {
  readonly #session: StepSession;
  readonly #step: Step;
  readonly typing: Typing;
  readonly #ifPrompt: string | undefined;
  /** What the input is meant for. Undefined at the shell's prompt. */
  target: Turn | undefined;
  modes: LineModes = { canonical: false, echo: false, rawOutput: false };
  wasReading = false;
  /** What is typed now does not show, and so is a secret. */
  isHidden = false;

  constructor(step: Step, ifPrompt?: string) {
    this.#session = step.session;
    this.#step = step;
    this.typing = {
      session: step.session,
      signal: step.signal,
      isGone: () => this.isGone(),
      type: (keys) => this.type(keys),
    };
    this.#ifPrompt = ifPrompt;
  }

  /** Presses keys. Each is encoded only when it is due, since the key before may have changed the terminal's modes. */
  async press(keys: readonly (() => string | Buffer)[]): Promise<void> {
    // The wait for prompt hooks is short, since a key may be meant to interrupt one.
    await this.prepare(TAKE_MS.reading);
    let isAnswerStart = true;
    for (const [index, encode] of keys.entries()) {
      if (this.isGone() || (index > 0 && (this.#step.timeLeftMs <= 0 || this.#step.signal?.aborted))) {
        this.#step.unsent = keys.length - index;
        return;
      }
      const key = encode();
      this.type(key, {
        text: this.#echoOf(key.toString()),
        byKernel: this.modes.echo,
        answersPrompt: isAnswerStart && this.wasReading,
      });
      isAnswerStart = key === "\r";
      if (index === keys.length - 1) return;
      if (key === "\x1b") await delay(AFTER_ESCAPE_MS, undefined, { signal: this.#step.signal });
      if (this.#wakes(key)) await this.awaitTaken();
      // The next question may hide its answer, although this one did not.
      if (key === "\r" && index < keys.length - MIN_REDACTED_BYTES) await this.lookAtModes();
    }
  }

  /**
   * Call this before the first key. It finds what has the keyboard, and how that treats input. A line editor that is
   * open gets `editorMs` to read, since a timer may have woken it for a moment.
   */
  async prepare(patienceMs: number, editorMs = 0): Promise<void> {
    const session = this.#session;
    const { watcher, commands, terminal, shells, briefing, tty } = session;
    if (this.#ifPrompt !== undefined) await requirePrompt(this.#step, this.#ifPrompt);
    // The command may have ended unseen, or its question timed out. Input meant for it must not go to the shell.
    const { intended } = session.keyboard;
    const isFree =
      (!commands.active || isOver(commands.active)) && !isOver(intended?.turn) && this.#ifPrompt === undefined;
    const standing = isFree
      ? await awaitStanding(session, { totalMs: patienceMs, questionMs: 0 }, this.#step.signal)
      : undefined;
    this.target = intended?.turn ?? (standing === "hooks" ? undefined : commands.turn);
    this.#step.subject = intended ? intended.command : commands.active;
    const guarded = shells && !this.isGone() ? commands.active : undefined;
    if (guarded && shells && !guarded.isGuarded) {
      await pausePoint("before guarding unread input");
      // On a full disk, typing must still work.
      await discardUnreadInput(tty.system, shells.top).catch(() => {});
      session.state.change({ type: "command_guarded", command: guarded });
    }
    this.wasReading = await watcher.isReading();
    if (!this.wasReading && editorMs > 0 && terminal.screen.modes.bracketedPaste)
      this.wasReading = await watcher.awaitReading(editorMs, () => this.isGone(), this.#step.signal);
    this.modes = (await watcher.modes()) ?? this.modes;
    // The command may have ended before its guard was in place, or a relay may just have ended. A mark is then on the
    // way, and this waits for it.
    if ((guarded && !this.wasReading) || watcher.isFar)
      await watcher.drain.awaitDrained(Math.max(patienceMs, TAKE_MS.reading), this.#step.signal);
    await terminal.screen.settled();
    this.isHidden = hidesInput(session, this.modes);
    session.requireAlive();
    session.keyboard.refuseAfterShellEnd(this.#step.shell);
    noteShellPrompt(session);
    const frame = terminal.screen.frame();
    const question = findQuestion(frame);
    if (question && !this.isGone())
      briefing.note({ answered: { line: frame.top + question.line, text: question.text } });
  }

  type(keys: string | Buffer, echo?: Typed): void {
    const { commands, state, transcripts, watcher, terminal } = this.#session;
    if (this.#step.hasGivenUp) return;
    if (echo) transcripts.expect(commands.active, echo);
    if (keys.length === 0) return;
    state.change({ type: "typing", facts: { personLine: undefined } });
    noteCallerKeys(this.#session, keys.toString(), this.isHidden);
    this.#step.rowsBeforeTyping ??= terminal.screen.rows();
    // The answer to a hook's question is no command line.
    if (!this.target || this.target !== commands.interlude || commands.active)
      state.change({ type: "keys", text: keys.toString() });
    watcher.type(keys, { wakes: this.#wakes(keys) });
    this.#step.subject ??= commands.active;
  }

  #echoOf(key: string): string {
    if (this.modes.echo) return caretNotation(key.replace("\r", ""));
    return /[\x00-\x1f\x7f]/.test(key) ? "" : key;
  }

  #wakes(keys: string | Buffer): boolean {
    return !this.modes.canonical || SUBMITS.test(keys.toString());
  }

  /** Whether the command or program that this step was typing to has ended. */
  isGone(): boolean {
    const { terminal, commands } = this.#session;
    const { hasGivenUp, shell } = this.#step;
    return terminal.exitCode !== undefined || isOver(this.target) || hasGivenUp || commands.stack.hasLost(shell);
  }

  async awaitTaken(): Promise<void> {
    const patience = this.wasReading ? TAKE_MS.reading : TAKE_MS.busy;
    const giveUp = (): boolean => this.isGone() || this.isAtWork();
    this.wasReading = await this.#session.watcher.awaitReading(patience, giveUp, this.#step.signal);
  }

  /** The program has taken the input, and has neither read nor printed for `quietMs`. */
  isAtWork(quietMs = AT_WORK_MS): boolean {
    const { watcher, terminal } = this.#session;
    return watcher.foreground?.job.wait === "none" && !terminal.channel.hasPendingInput && terminal.quietMs > quietMs;
  }

  async lookAtModes(): Promise<void> {
    const { watcher, terminal } = this.#session;
    this.modes = (await watcher.modes()) ?? this.modes;
    await terminal.screen.settled();
    this.isHidden = hidesInput(this.#session, this.modes);
  }
}
