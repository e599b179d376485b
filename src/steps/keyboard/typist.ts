import { setTimeout as delay } from "node:timers/promises";
import { LIMITS } from "../../protocol/limits.ts";
import { pausePoint } from "../../protocol/pause-points.ts";
import { caretNotation } from "../../pty/disguise.ts";
import { MIN_REDACTED_BYTES } from "../../pty/redactor.ts";
import type { Frame } from "../../pty/screen/frame.ts";
import type { Foreground } from "../../runtime/processes/probe.ts";
import type { LineModes } from "../../runtime/tty.ts";
import { discardUnreadInput } from "../../shell/trigger.ts";
import { hasEnded, isOver, type Turn, type Typed } from "../../state/command.ts";
import { expectAnswer } from "../answers/read-answer.ts";
import { awaitStanding } from "../standing.ts";
import type { Step } from "../step.ts";
import type { StepSession } from "../step-session.ts";
import { findQuestion } from "../verdict/cues.ts";
import { hasTimerSoon } from "../verdict/facts.ts";
import { SUBMITS } from "../verdict/latest-input.ts";
import { isBlankable, noteCallerKeys, requireRoom } from "./hidden-answer.ts";
import { requirePrompt } from "./if-prompt.ts";
import { canPaste, checkLineLength, followsOutput, isBetterPasted, pasted } from "./line-editors.ts";
import { menuOn } from "./menus.ts";
import { awaitInterface, REACTION_MS, show, staysIgnored, TAKE_MS, type Typing } from "./reactions.ts";
import { requireHidden, tryStart } from "./secret-guard.ts";
import { hidesInput, isMasked } from "./secrets.ts";
import {
  awaitNextQuestion,
  howLinesAreTaken,
  isAtOtherShell,
  type LineTaking,
  noteShellPrompt,
  showsNextPrompt,
  tryLineBreak,
} from "./several-lines.ts";
import { hasMovedOn, mayTakeOneKey } from "./single-keys.ts";
import { Tabs } from "./tabs.ts";

/** The pause after an Escape. With less, the Escape and the next key would be read as one Alt combination. */
const AFTER_ESCAPE_MS = 60;
/** This many lines of a text may each answer a question. Later lines count as data, unless a prompt precedes them. */
const ANSWERS = 8;

/** The expected echo of an Enter that follows the text's own echo. If the same text comes again, it is output. */
const NO_MORE_ECHO: Typed = { text: "", byKernel: false, answersPrompt: true };

export interface TypingOptions {
  enter: boolean;
  enterDelayMs: number;
  secret: boolean;
}

/** Types one step's input as a careful person would: each piece once the program has taken the one before. */
export class Typist {
  readonly #session: StepSession;
  readonly #step: Step;
  readonly #typing: Typing;
  readonly #tabs: Tabs;
  readonly #ifPrompt: string | undefined;
  /** What the input is meant for. Undefined at the shell's prompt. */
  #target: Turn | undefined;
  #modes: LineModes = { canonical: false, echo: false, rawOutput: false };
  #wasReading = false;
  /** What is typed now does not show, and so is a secret. */
  #isHidden = false;
  /** An editor has turned out to be one for single lines. */
  #isLineByLine = false;
  /** How many lines of the text have been given to the program. */
  #linesEntered = 0;

  constructor(step: Step, ifPrompt?: string) {
    this.#session = step.session;
    this.#step = step;
    this.#typing = {
      session: step.session,
      signal: step.signal,
      isGone: () => this.#isGone(),
      type: (keys) => this.#type(keys),
    };
    this.#tabs = new Tabs(this.#typing);
    this.#ifPrompt = ifPrompt;
  }

  async send(text: string, options: TypingOptions): Promise<void> {
    await this.#prepare(this.#step.timeLeftMs);
    const lines = text.split(/\r\n|\r|\n/);
    if (this.#isGone()) {
      this.#step.unsent = lines.length;
      return;
    }
    if (text !== "") await this.#session.keyboard.requireFinishedLine();
    if (this.#modes.canonical) lines.forEach(checkLineLength);
    if (options.secret || this.#isHidden) requireRoom(this.#session.state, lines);
    if (options.secret) await this.#beginSecret(lines);
    else expectAnswer(this.#session, text, options);
    const { screen } = this.#session.terminal;
    let answered: Frame | undefined;
    for (const [index, line] of lines.entries()) {
      const last = index === lines.length - 1;
      if (last && index > 0 && line === "" && !options.enter) return;
      if (answered && (this.#step.isIgnored || !(await this.#readsAgain(answered, line, index, options)))) {
        this.#step.unsent += lines.length - index - (lines.at(-1) === "" ? 1 : 0);
        return;
      }
      answered = screen.frame();
      this.#linesEntered = index;
      const lineOptions = { ...options, enter: options.enter || !last };
      const isRaw = !this.#modes.canonical;
      const isAfterOutput = isRaw && followsOutput(this.#session);
      this.#isLineByLine ||= isAfterOutput;
      // An earlier line may have opened a full-screen editor, to which the later lines are keys.
      const mayPaste = isRaw && !isAfterOutput && canPaste(screen, text) && (index === 0 || !screen.isAlternate);
      const taking = mayPaste && !last ? await this.#howLinesAreTaken() : "lines";
      const isBlock = taking === "block";
      if (this.#isHidden) this.#step.hiddenLines.push(...(isBlock ? [...lines.keys()].slice(index) : [index]));
      if (isBlock) return this.#paste(lines.slice(index).join("\r"), options);
      if (taking === "unknown") {
        if (await this.#pasteFirstOrAll(lines.slice(index), options)) return;
      } else if (mayPaste && this.#isLineByLine && index >= ANSWERS && !this.#isHidden && !line.includes("\t")) {
        this.#type(`${line && pasted(line)}${lineOptions.enter ? "\r" : ""}`, this.#echoOfLine(line, options));
      } else if (mayPaste && (await isBetterPasted(this.#session, line))) await this.#paste(line, lineOptions);
      else await this.#typeLine(line, index, lineOptions);
    }
  }

  /** Presses keys. Each is encoded only when it is due, since the key before may have changed the terminal's modes. */
  async press(keys: readonly (() => string | Buffer)[]): Promise<void> {
    // The wait for prompt hooks is short, since a key may be meant to interrupt one.
    await this.#prepare(TAKE_MS.reading);
    let isAnswerStart = true;
    for (const [index, encode] of keys.entries()) {
      if (this.#isGone() || (index > 0 && (this.#step.timeLeftMs <= 0 || this.#step.signal?.aborted))) {
        this.#step.unsent = keys.length - index;
        return;
      }
      const key = encode();
      this.#type(key, {
        text: this.#echoOf(key.toString()),
        byKernel: this.#modes.echo,
        answersPrompt: isAnswerStart && this.#wasReading,
      });
      isAnswerStart = key === "\r";
      if (index === keys.length - 1) return;
      if (key === "\x1b") await delay(AFTER_ESCAPE_MS, undefined, { signal: this.#step.signal });
      if (this.#wakes(key)) await this.#awaitTaken();
      // The next question may hide its answer, although this one did not.
      if (key === "\r" && index < keys.length - MIN_REDACTED_BYTES) await this.#lookAtModes();
    }
  }

  async #prepare(patienceMs: number): Promise<void> {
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
    this.#target = intended?.turn ?? (standing === "hooks" ? undefined : commands.turn);
    this.#step.subject = intended ? intended.command : commands.active;
    const guarded = shells && !this.#isGone() ? commands.active : undefined;
    if (guarded && shells && !guarded.isGuarded) {
      await pausePoint("before guarding unread input");
      // On a full disk, typing must still work.
      await discardUnreadInput(tty.system, shells.top).catch(() => {});
      session.state.change({ type: "command_guarded", command: guarded });
    }
    this.#wasReading = await watcher.isReading();
    this.#modes = (await watcher.modes()) ?? this.#modes;
    // The command may have ended before its guard was in place, or a relay may just have ended. A mark is then on the
    // way, and this waits for it.
    if ((guarded && !this.#wasReading) || watcher.isFar)
      await watcher.drain.awaitDrained(Math.max(patienceMs, TAKE_MS.reading), this.#step.signal);
    await terminal.screen.settled();
    this.#isHidden = hidesInput(session, this.#modes);
    session.requireAlive();
    session.keyboard.refuseAfterShellEnd(this.#step.shell);
    noteShellPrompt(session);
    const frame = terminal.screen.frame();
    const question = findQuestion(frame);
    if (question && !this.#isGone())
      briefing.note({ answered: { line: frame.top + question.line, text: question.text } });
  }

  /** Has the lines blanked out from now on. If the first line's start has to be tried, it is taken off that line. */
  async #beginSecret(lines: string[]): Promise<void> {
    const [first = ""] = lines;
    lines[0] = await tryStart(this.#typing, first, this.#modes);
    this.#session.state.change({ type: "secrets", add: [first, ...lines].filter(isBlankable) });
  }

  async #howLinesAreTaken(): Promise<LineTaking> {
    if (!this.#target) return "block";
    if (this.#isLineByLine) return "lines";
    const taking = await howLinesAreTaken(this.#session);
    return taking === "unknown" && this.#isHidden ? "lines" : taking;
  }

  /** Pastes all the lines if the editor is one for several, and says so. Otherwise it submits the first line. */
  async #pasteFirstOrAll(lines: readonly string[], options: TypingOptions): Promise<boolean> {
    const [first = "", ...rest] = lines;
    const before = this.#session.terminal.screen.frame();
    this.#type("", { ...this.#echoOfLine(first, options), pasted: true });
    await show(this.#typing, await this.#keysFor(first, true));
    const fate = await tryLineBreak(this.#typing);
    if (fate === "continued") {
      await this.#paste(rest.join("\r"), options, before);
      return true;
    }
    this.#isLineByLine = true;
    if (fate === "removed") await this.#finishPaste("", before, { ...options, enter: true });
    return false;
  }

  async #paste(text: string, options: TypingOptions, before = this.#session.terminal.screen.frame()): Promise<void> {
    this.#type("", { ...this.#echoOfLine(text, options), pasted: true });
    await this.#finishPaste(await this.#keysFor(text, true, before), before, options);
  }

  /** The keys that are left to type for `text`. `start` is the screen before the editor held any of this input. */
  #keysFor(text: string, isPasted: boolean, start?: Frame): Promise<string> {
    return this.#tabs.lead(text, { isPasted, isShown: !this.#isHidden, start, linesEntered: this.#linesEntered });
  }

  #echoOfLine(text: string, { secret }: TypingOptions): Typed {
    return { text: secret ? "" : text, byKernel: false, answersPrompt: this.#wasReading };
  }

  async #finishPaste(keys: string, before: Frame, options: TypingOptions): Promise<void> {
    this.#type(keys);
    if (!options.enter) return;
    if (keys !== "") await this.#awaitDrawn(options);
    if (this.#target) await awaitInterface(this.#typing, before);
    await this.#enter(options, NO_MORE_ECHO);
  }

  async #typeLine(line: string, number: number, options: TypingOptions): Promise<void> {
    const { canonical, echo } = this.#modes;
    const { screen } = this.#session.terminal;
    const before = screen.frame();
    const menu = canonical ? undefined : menuOn(screen);
    const isQuestion = !canonical && this.#wasReading && this.#target !== undefined && mayTakeOneKey(before);
    const [first = ""] = line;
    const pieces = isQuestion && !options.secret && line !== first ? [first, line.slice(first.length)] : [line];
    // The caller has not seen what an earlier line printed, so it must not be dropped as a prompt.
    const isPrompted = number === 0 || !followsOutput(this.#session);
    let hasEchoed = false;
    for (const [index, piece] of pieces.entries()) {
      const isLast = index === pieces.length - 1;
      const reader = this.#wasReading ? this.#session.watcher.foreground : undefined;
      const text = options.secret || (canonical && !echo) ? "" : echo ? caretNotation(piece) : piece;
      this.#type("", { text, byKernel: echo, answersPrompt: this.#wasReading && isPrompted && index === 0 });
      this.#type(canonical ? piece : await this.#keysFor(piece, false));
      if (canonical || piece === "" || (isLast && !options.enter)) break;
      await this.#awaitTaken();
      const typed = isLast ? line : piece;
      if (reader !== undefined && (await this.#isAnswered(reader, before, typed, !isLast))) {
        this.#step.unsent += [...line.slice(typed.length)].length;
        return;
      }
      if (!isLast) continue;
      const { job } = this.#session.watcher.foreground ?? {};
      const isBlocked = this.#wasReading && job?.wait === "read" && !job.isThreaded;
      hasEchoed = (this.#target !== undefined && (await awaitInterface(this.#typing, before))) || isBlocked;
      await screen.settled();
      if (!this.#isHidden && isMasked(line, before, screen.frame())) {
        noteCallerKeys(this.#session, line, true);
        this.#step.hiddenLines.push(number);
      }
      if (menu && this.#target && !options.secret && (await staysIgnored(this.#typing, line, menu))) {
        this.#step.isIgnored = true;
        this.#step.unsent++;
        return;
      }
    }
    if (options.enter) await this.#enter(options, hasEchoed ? NO_MORE_ECHO : undefined);
  }

  /** Whether `typed` was the whole answer, so that any further key would go to the next question. */
  async #isAnswered(reader: Foreground, before: Frame, typed: string, hasMore: boolean): Promise<boolean> {
    const { watcher, terminal } = this.#session;
    if (!this.#target || this.#isGone()) return this.#isGone();
    const isOneKey = [...typed].length === 1;
    const isQuestion = mayTakeOneKey(before);
    if (!isOneKey && !isQuestion) return false;
    const hasReacted = (): boolean => terminal.hasReacted || this.#isGone();
    if (isQuestion && !hasReacted()) {
      await terminal.bell.until(
        hasReacted,
        watcher.isFar || (await watcher.isAtRelay()) ? REACTION_MS.far : REACTION_MS.near,
        this.#step.signal,
      );
      await this.#awaitTaken();
    }
    // A line editor comes back for the next key at once. A program that stays away has set to work on this one.
    const isAway = (): boolean => !this.#wasReading && watcher.foreground?.job.wait === "none";
    if (isOneKey && isAway()) {
      this.#wasReading = await watcher.awaitReading(TAKE_MS.reading, () => this.#isGone(), this.#step.signal);
      if (isAway()) return true;
    }
    if (this.#isGone() || (this.#wasReading && watcher.foreground?.process.pid !== reader.process.pid)) return true;
    if (isOneKey && (await watcher.modes())?.canonical) return true;
    await terminal.screen.settled();
    const mayTick = hasTimerSoon(reader.job) || reader.job.hasBusyThread;
    return hasMovedOn(before, terminal.screen.frame(), { typed, hasMore, hasReacted: hasReacted() && !mayTick });
  }

  async #enter({ enterDelayMs }: TypingOptions, echo?: Typed): Promise<void> {
    if (enterDelayMs > 0) await delay(enterDelayMs, undefined, { signal: this.#step.signal });
    // A program that reads single keys may have ended on the text alone. Its Enter must not go to the shell.
    if (!this.#isGone()) this.#type("\r", echo);
  }

  #type(keys: string | Buffer, echo?: Typed): void {
    const { commands, state, transcripts, watcher, terminal } = this.#session;
    if (this.#step.hasGivenUp) return;
    if (echo) transcripts.expect(commands.active, echo);
    if (keys.length === 0) return;
    state.change({ type: "typing", facts: { personLine: undefined } });
    noteCallerKeys(this.#session, keys.toString(), this.#isHidden);
    this.#step.rowsBeforeTyping ??= terminal.screen.rows();
    // The answer to a hook's question is no command line.
    if (!this.#target || this.#target !== commands.interlude || commands.active)
      state.change({ type: "keys", text: keys.toString() });
    watcher.type(keys, { wakes: this.#wakes(keys) });
    this.#step.subject ??= commands.active;
  }

  #echoOf(key: string): string {
    if (this.#modes.echo) return caretNotation(key.replace("\r", ""));
    return /[\x00-\x1f\x7f]/.test(key) ? "" : key;
  }

  #wakes(keys: string | Buffer): boolean {
    return !this.#modes.canonical || SUBMITS.test(keys.toString());
  }

  /** Whether the command or program that this step was typing to has ended. */
  #isGone(): boolean {
    const { terminal, commands } = this.#session;
    const { hasGivenUp, shell } = this.#step;
    return terminal.exitCode !== undefined || isOver(this.#target) || hasGivenUp || commands.stack.hasLost(shell);
  }

  async #awaitTaken(): Promise<void> {
    const patience = this.#wasReading ? TAKE_MS.reading : TAKE_MS.busy;
    const giveUp = (): boolean => this.#isGone() || this.#isAtWork();
    this.#wasReading = await this.#session.watcher.awaitReading(patience, giveUp, this.#step.signal);
  }

  /** Waits for a paste to be drawn. The Enter marks where its echo ends, and an editor may be slow to draw. */
  async #awaitDrawn({ secret }: TypingOptions): Promise<void> {
    const { terminal } = this.#session;
    const pastedAt = terminal.lastInputAt;
    const hasDrawn = (): boolean => terminal.lastOutputAt > pastedAt;
    // An editor that a timer wakes can seem to read again before the paste has reached it.
    if (this.#wasReading && !secret && !this.#isHidden)
      await terminal.bell.until(() => hasDrawn() || this.#isGone(), TAKE_MS.reading, this.#step.signal);
    const longest = Math.max(TAKE_MS.reading, Math.min(TAKE_MS.paste, this.#step.timeLeftMs));
    const patience = this.#wasReading ? longest : TAKE_MS.busy;
    const giveUp = (): boolean => this.#isGone() || (hasDrawn() && this.#isAtWork());
    this.#wasReading = await this.#session.watcher.awaitReading(patience, giveUp, this.#step.signal);
  }

  /** The program has taken the input and is doing something long with it. */
  #isAtWork(): boolean {
    const { watcher, terminal } = this.#session;
    return watcher.foreground?.job.wait === "none" && !terminal.channel.hasPendingInput && terminal.quietMs > 100;
  }

  async #lookAtModes(): Promise<void> {
    const { watcher, terminal } = this.#session;
    this.#modes = (await watcher.modes()) ?? this.#modes;
    await terminal.screen.settled();
    this.#isHidden = hidesInput(this.#session, this.#modes);
  }

  /** Whether an editor that takes pastes opens its next prompt soon, and shows what is typed there. */
  async #reopens(answered: Frame): Promise<boolean> {
    const { terminal } = this.#session;
    // An editor that showed no prompt for the last line will show none for the next.
    if (!/\S $/.test(answered.beforeCursor)) return false;
    const deadline = performance.now() + REACTION_MS.far;
    while (answered.takesPastes && !this.#isHidden && !this.#isGone() && performance.now() < deadline) {
      const { outputBytes } = terminal;
      await terminal.screen.settled();
      if (showsNextPrompt(answered, terminal.screen.frame()))
        return !this.#isGone() && !hidesInput(this.#session, this.#modes);
      await terminal.bell.until(() => terminal.outputBytes > outputBytes, REACTION_MS.near, this.#step.signal);
    }
    return false;
  }

  async #readsAgain(answered: Frame, line: string, index: number, { secret }: TypingOptions): Promise<boolean> {
    const session = this.#session;
    const step = this.#step;
    // A program that always reads would otherwise keep a long text going past the timeout.
    if (index >= ANSWERS && step.timeLeftMs <= 0) return false;
    // A look at the kernel for each line would make a long text slow. An editor that asks for pastes again is reading.
    if (this.#isLineByLine && index >= ANSWERS && !secret && (await this.#reopens(answered)))
      return !(await isAtOtherShell(session));
    this.#wasReading =
      (await session.watcher.awaitReading(step.timeLeftMs, () => this.#isGone(), step.signal)) &&
      (!this.#target || (await awaitNextQuestion(this.#typing, answered, step.timeLeftMs)));
    const { interlude, turn } = session.commands;
    const isHookAsking = turn !== undefined && turn === interlude && turn !== this.#target;
    if (!this.#wasReading || this.#isGone() || isHookAsking) return false;
    // The program that asked has ended, and the shell that started it must not get the answers that are left.
    if (this.#isLineByLine && (await isAtOtherShell(session))) return false;
    // Reading the terminal's modes costs a process, so it is done only where a change would matter.
    if (
      secret ||
      index < ANSWERS ||
      this.#isHidden ||
      !this.#modes.canonical ||
      Buffer.byteLength(line) > LIMITS.canonicalLineBytes ||
      session.terminal.screen.cursor.x > 0
    ) {
      await this.#lookAtModes();
    }
    if (this.#modes.canonical) checkLineLength(line);
    if (secret && line !== "") requireHidden(this.#session, line, this.#modes);
    // At the shell's prompt, each line is a command of its own, and the reply is about the last.
    if (hasEnded(step.subject) && line !== "") step.subject = undefined;
    return !hasEnded(step.subject);
  }
}
