// The one answer to "may this caller type, and to what?". A step types only inside `exclusively`, while `exec`, `write` and
// people type through this class. Three things decide whether input may be typed, and two more what it is meant for:
//
//   control      A person may have the keyboard to themselves.
//   exclusion    One step types at a time.
//   order        Steps that type a line into a REPL also take turns until their replies.
//   the shell    Input that was meant for an entered shell must not reach the shell outside.
//   the turn     Input that was meant for a command must not reach what comes after that command.
import { TagentError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { EnteredShell } from "../../protocol/replies.ts";
import { handleOf, quote, whereIs } from "../../protocol/step-text.ts";
import { Bell } from "../../pty/bell.ts";
import { unlessSilent } from "../../runtime/silence.ts";
import { isOver, type Turn } from "../../state/command.ts";
import type { Told } from "../../state/state.ts";
import { notePersonKeys, requireFinishedLine } from "./person-line.ts";
import { noteRawInput } from "./secrets.ts";
import type { Surroundings } from "./surroundings.ts";

/** Whoever waits for the keyboard, as a step does. */
export interface Waiter {
  readonly timeLeftMs: number;
  readonly signal: AbortSignal | undefined;
}

/** The least time that a caller waits for another to finish typing, however short its own timeout is. */
export const TYPING_WAIT_MS = 5000;

export class Keyboard {
  /** Rings when the person in control changes, and when a step has finished typing or has replied. */
  readonly bell = new Bell();
  readonly #session: Surroundings;
  /** The steps that wait to type a line or to reply, oldest first. */
  readonly #order = new Set<Waiter>();
  #person: symbol | undefined;
  #isTyping = false;

  constructor(session: Surroundings) {
    this.#session = session;
  }

  /** The person who has control. Control ends with their connection, so it is no part of the session's state. */
  get person(): symbol | undefined {
    return this.#person;
  }

  get isControlled(): boolean {
    return this.#person !== undefined;
  }

  /** What a caller means its input for: what it was last told of, or else the command that reads. That may have ended. */
  get intended(): Told | undefined {
    const { briefing, commands } = this.#session;
    const { active } = commands;
    return briefing.told ?? (active && !isOver(active) ? { turn: active, command: active } : undefined);
  }

  /** Gives a person control. It waits for a step that is typing, so that the keys of the two never mix. */
  takeControl(person: symbol, signal: AbortSignal): Promise<void> {
    return this.exclusively({ timeLeftMs: TYPING_WAIT_MS, signal }, async () => {
      signal.throwIfAborted();
      this.#person = person;
    });
  }

  releaseControl(person: symbol): void {
    if (this.#person !== person) return;
    this.#person = undefined;
    this.bell.ring();
  }

  /** Runs `type` while no other step types. Throws if a person has control. */
  async exclusively({ timeLeftMs, signal }: Waiter, type: () => Promise<void>): Promise<void> {
    if (!(await this.bell.until(() => this.#startTyping(), timeLeftMs, signal))) {
      const hint = "Nothing was typed. `signal` interrupts the program.";
      throw new TagentError("busy", "Another caller is still typing", hint);
    }
    try {
      this.#refuseIfControlled();
      await type();
    } finally {
      this.#isTyping = false;
      this.bell.ring();
    }
  }

  /**
   * Runs `work` once the steps that came earlier have replied. A REPL has no marks, so its output goes to whichever step
   * reads it first, and two steps at once could get each other's. If the wait is too long, a `run` is refused and a `send`
   * goes ahead. `press` and `signal` do not queue, so they can always interrupt.
   */
  async inOrder<Reply>(step: Waiter, verb: "run" | "send", work: () => Promise<Reply>): Promise<Reply> {
    // A shell marks each command, and refuses a second one.
    if (verb === "run" && this.#session.commands.active?.source !== "program") return work();
    const order = this.#order.add(step);
    try {
      // The earlier step may be waiting for the very input of this `send`, so a `send` waits only briefly.
      const waitMs = verb === "run" ? step.timeLeftMs : Math.min(step.timeLeftMs / 2, LIMITS.sendTurnMs);
      const isFirst = await this.bell.until(() => order.values().next().value === step, waitMs, step.signal);
      if (isFirst || verb === "send") return await work();
      const hint = `Nothing was typed. Try again, or interrupt with \`press ${handleOf(this.#session)} Ctrl+C\`.`;
      throw new TagentError("busy", "Another caller is still waiting for the program's answer", hint);
    } finally {
      order.delete(step);
      this.bell.ring();
    }
  }

  /** Waits until no step is typing. Returns false if the time runs out first. */
  awaitTypingOver(timeoutMs: number): Promise<boolean> {
    return this.bell.until(() => !this.#isTyping, timeoutMs);
  }

  /** Lets a step finish its typing, and then lets no other begin. The sidecar is about to hand the session over. */
  async close(): Promise<void> {
    await this.bell.until(() => this.#startTyping(), TYPING_WAIT_MS);
  }

  /** Types a caller's keys at once, with no step. `command` names what they start, if they start a command. */
  async typeRaw(keys: string | Buffer, command?: string): Promise<void> {
    const session = this.#session;
    const { state, briefing, commands } = session;
    this.#refuseIfControlled();
    if (command !== undefined) await this.requireFinishedLine();
    await noteRawInput(session, keys.toString());
    session.requireAlive();
    this.#refuseIfControlled();
    this.refuseAfterShellEnd();
    session.terminal.write(keys);
    state.change({ type: "typing", facts: { personLine: undefined } });
    state.change({ type: "keys", text: keys.toString(), name: command });
    // The caller has started a command, so it no longer believes that an earlier one is active.
    if (commands.active && isOver(briefing.now.told?.turn)) briefing.note({ told: undefined });
    if (command !== undefined && !commands.shells) state.change({ type: "repl_command", text: command });
  }

  /** Types a person's keys at once. Throws if another person has control. */
  async typeForPerson(person: symbol, keys: Buffer): Promise<void> {
    const session = this.#session;
    this.#refuseIfControlled(person);
    await unlessSilent(session.tty.system, notePersonKeys(session, keys.toString()));
    session.requireAlive();
    this.#refuseIfControlled(person);
    session.terminal.write(keys);
    session.state.change({ type: "keys", text: keys.toString(), byPerson: true });
  }

  /** Throws if text that is typed now would be joined to a line that a person has left unfinished. */
  requireFinishedLine(): Promise<void> {
    return requireFinishedLine(this.#session);
  }

  /**
   * Throws if an entered shell has ended without the caller's knowledge. `meantFor` is the shell that was current when
   * the call began: another caller may have been told of the end since.
   */
  refuseAfterShellEnd(meantFor?: EnteredShell): void {
    const { briefing, commands } = this.#session;
    const { stack } = commands;
    const ended = [briefing.swap("shell", stack.entered), meantFor].find((shell) => stack.hasLost(shell));
    if (!ended) return;
    const next = stack.entered ? `the shell of ${whereIs(stack.entered)}` : "the session's own shell";
    throw new TagentError(
      "shell_ended",
      `The shell that ${quote(ended.via)} opened has ended`,
      `Nothing was typed. The next call goes to ${next}. \`screen\` may show why.`,
    );
  }

  /** Throws once if the caller may be answering a command that was lost with the session's replica. */
  refuseLostAnswer(): void {
    const { briefing, commands } = this.#session;
    if (!briefing.swap("mayOweAnswer", false) || !briefing.now.hasFreshShell || commands.last) return;
    const hint = "Nothing was typed. The session has a fresh shell, and the next call goes there.";
    throw new TagentError("session_lost", "The session's replica has ended, and so has any command that ran", hint);
  }

  /** Notes that a pane's model has been given a step's reply, which replaces all its earlier beliefs. */
  noteSeenReply(isAsking: boolean): void {
    const { briefing } = this.#session;
    briefing.note({ beliefs: new Map([[this.unlessHooks(briefing.told?.turn, isAsking), isAsking]]) });
  }

  /** Notes a glance that a pane's model may or may not have been shown. Its earlier beliefs stay too. */
  noteSeenGlance(isAsking: boolean): void {
    const { briefing, commands } = this.#session;
    const turn = this.unlessHooks(commands.turn, isAsking);
    // No answer is owed to a command that came and went without asking.
    const beliefs = new Map([...briefing.now.beliefs].filter(([each, hasAsked]) => turn || hasAsked || !isOver(each)));
    briefing.note({ beliefs: beliefs.set(turn, isAsking || beliefs.get(turn) === true) });
  }

  /** Whether a pane's model may mean its input for something other than what would get it. */
  hasChangedHands(isAsking: boolean): boolean {
    const { briefing, commands } = this.#session;
    const present = [commands.turn, this.unlessHooks(commands.turn, isAsking)];
    return [...briefing.now.beliefs.keys()].some((turn) => !present.includes(turn));
  }

  /** `turn`, or undefined for startup files and prompt hooks that ask nothing: those count as the shell's prompt. */
  unlessHooks(turn: Turn | undefined, isAsking: boolean): Turn | undefined {
    return turn === this.#session.commands.interlude && !isAsking ? undefined : turn;
  }

  #refuseIfControlled(person?: symbol): void {
    if (this.#person === undefined || this.#person === person) return;
    const hint = "Nothing was typed. `wait --handed-back` returns when they are done; `screen` still works.";
    throw new TagentError("controlled", "A person has control of this session", hint);
  }

  #startTyping(): boolean {
    if (this.#isTyping) return false;
    this.#isTyping = true;
    return true;
  }
}
