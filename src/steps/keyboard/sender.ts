import { setTimeout as delay } from "node:timers/promises";
import { LIMITS } from "../../protocol/limits.ts";
import { caretNotation } from "../../pty/disguise.ts";
import type { Frame } from "../../pty/screen/frame.ts";
import type { Foreground } from "../../runtime/processes/probe.ts";
import { hasEnded, type Typed } from "../../state/command.ts";
import { expectAnswer } from "../answers/read-answer.ts";
import type { Step } from "../step.ts";
import type { StepSession } from "../step-session.ts";
import { hasTimerSoon } from "../verdict/facts.ts";
import { isBlankable, noteCallerKeys, requireRoom } from "./hidden-answer.ts";
import { canPaste, checkLineLength, followsOutput, isBetterPasted, pasted } from "./line-editors.ts";
import { menuOn } from "./menus.ts";
import { awaitInterface, REACTION_MS, show, staysIgnored, TAKE_MS } from "./reactions.ts";
import { requireHidden, tryStart } from "./secret-guard.ts";
import { hidesInput, isMasked } from "./secrets.ts";
import {
  awaitNextQuestion,
  howLinesAreTaken,
  isAtOtherShell,
  type LineTaking,
  showsNextPrompt,
  tryLineBreak,
} from "./several-lines.ts";
import { hasMovedOn, mayTakeOneKey } from "./single-keys.ts";
import { Tabs } from "./tabs.ts";

import { Typist } from "./typist.ts";

/** This many lines of a text may each answer a question. Later lines count as data, unless a prompt precedes them. */
const ANSWERS = 8;

/** The expected echo of an Enter that follows the text's own echo. If the same text comes again, it is output. */
const NO_MORE_ECHO: Typed = { text: "", byKernel: false, answersPrompt: true };

export interface TypingOptions {
  enter: boolean;
  enterDelayMs: number;
  secret: boolean;
}

/** Gives one step's text to a program. It decides for each line whether to type or paste it, and when the next one is due. */
export class Sender {
  readonly #session: StepSession;
  readonly #step: Step;
  readonly #typist: Typist;
  readonly #tabs: Tabs;
  /** An editor has turned out to be one for single lines. */
  #isLineByLine = false;
  /** How many lines of the text have been given to the program. */
  #linesEntered = 0;

  constructor(step: Step, ifPrompt?: string) {
    this.#session = step.session;
    this.#step = step;
    this.#typist = new Typist(step, ifPrompt);
    this.#tabs = new Tabs(this.#typist.typing);
  }

  async send(text: string, options: TypingOptions): Promise<void> {
    const { timeLeftMs } = this.#step;
    await this.#typist.prepare(timeLeftMs, Math.min(TAKE_MS.reading, timeLeftMs));
    const lines = text.split(/\r\n|\r|\n/);
    if (this.#typist.isGone()) {
      this.#step.unsent = lines.length;
      return;
    }
    if (text !== "") await this.#session.keyboard.requireFinishedLine();
    if (this.#typist.modes.canonical) lines.forEach(checkLineLength);
    if (options.secret || this.#typist.isHidden) requireRoom(this.#session.state, lines);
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
      const isRaw = !this.#typist.modes.canonical;
      const isAfterOutput = isRaw && followsOutput(this.#session);
      this.#isLineByLine ||= isAfterOutput;
      // An earlier line may have opened a full-screen editor, to which the later lines are keys.
      const mayPaste = isRaw && !isAfterOutput && canPaste(screen, text) && (index === 0 || !screen.isAlternate);
      const taking = mayPaste && !last ? await this.#howLinesAreTaken() : "lines";
      const isBlock = taking === "block";
      if (this.#typist.isHidden) this.#step.hiddenLines.push(...(isBlock ? [...lines.keys()].slice(index) : [index]));
      if (isBlock) return this.#paste(lines.slice(index).join("\r"), options);
      if (taking === "unknown") {
        if (await this.#pasteFirstOrAll(lines.slice(index), options)) return;
      } else if (mayPaste && this.#isLineByLine && index >= ANSWERS && !this.#typist.isHidden && !line.includes("\t")) {
        this.#typist.type(`${line && pasted(line)}${lineOptions.enter ? "\r" : ""}`, this.#echoOfLine(line, options));
      } else if (mayPaste && (await isBetterPasted(this.#session, line))) await this.#paste(line, lineOptions);
      else await this.#typeLine(line, index, lineOptions);
    }
  }

  /** Has the lines blanked out from now on. If the first line's start has to be tried, it is taken off that line. */
  async #beginSecret(lines: string[]): Promise<void> {
    const [first = ""] = lines;
    lines[0] = await tryStart(this.#typist.typing, first, this.#typist.modes);
    this.#session.state.change({ type: "secrets", add: [first, ...lines].filter(isBlankable) });
  }

  async #howLinesAreTaken(): Promise<LineTaking> {
    if (!this.#typist.target) return "block";
    if (this.#isLineByLine) return "lines";
    const taking = await howLinesAreTaken(this.#session);
    return taking === "unknown" && this.#typist.isHidden ? "lines" : taking;
  }

  /** Pastes all the lines if the editor is one for several, and says so. Otherwise it submits the first line. */
  async #pasteFirstOrAll(lines: readonly string[], options: TypingOptions): Promise<boolean> {
    const [first = "", ...rest] = lines;
    const before = this.#session.terminal.screen.frame();
    this.#typist.type("", { ...this.#echoOfLine(first, options), pasted: true });
    await show(this.#typist.typing, await this.#keysFor(first, true));
    const fate = await tryLineBreak(this.#typist.typing);
    if (fate === "continued") {
      await this.#paste(rest.join("\r"), options, before);
      return true;
    }
    this.#isLineByLine = true;
    if (fate === "removed") await this.#finishPaste("", before, { ...options, enter: true });
    return false;
  }

  async #paste(text: string, options: TypingOptions, before = this.#session.terminal.screen.frame()): Promise<void> {
    this.#typist.type("", { ...this.#echoOfLine(text, options), pasted: true });
    await this.#finishPaste(await this.#keysFor(text, true, before), before, options);
  }

  /** The keys that are left to type for `text`. `start` is the screen before the editor held any of this input. */
  #keysFor(text: string, isPasted: boolean, start?: Frame): Promise<string> {
    return this.#tabs.lead(text, {
      isPasted,
      isShown: !this.#typist.isHidden,
      start,
      linesEntered: this.#linesEntered,
    });
  }

  #echoOfLine(text: string, { secret }: TypingOptions): Typed {
    return { text: secret ? "" : text, byKernel: false, answersPrompt: this.#typist.wasReading };
  }

  async #finishPaste(keys: string, before: Frame, options: TypingOptions): Promise<void> {
    this.#typist.type(keys);
    if (!options.enter) return;
    if (keys !== "") await this.#awaitDrawn(options);
    if (this.#typist.target) await awaitInterface(this.#typist.typing, before);
    await this.#enter(options, NO_MORE_ECHO);
  }

  async #typeLine(line: string, number: number, options: TypingOptions): Promise<void> {
    const { canonical, echo } = this.#typist.modes;
    const { screen } = this.#session.terminal;
    const before = screen.frame();
    const menu = canonical ? undefined : menuOn(screen);
    const isQuestion =
      !canonical && this.#typist.wasReading && this.#typist.target !== undefined && mayTakeOneKey(before);
    const [first = ""] = line;
    const pieces = isQuestion && !options.secret && line !== first ? [first, line.slice(first.length)] : [line];
    // The caller has not seen what an earlier line printed, so it must not be dropped as a prompt.
    const isPrompted = number === 0 || !followsOutput(this.#session);
    let hasEchoed = false;
    for (const [index, piece] of pieces.entries()) {
      const isLast = index === pieces.length - 1;
      const reader = this.#typist.wasReading ? this.#session.watcher.foreground : undefined;
      const text = options.secret || (canonical && !echo) ? "" : echo ? caretNotation(piece) : piece;
      this.#typist.type("", {
        text,
        byKernel: echo,
        answersPrompt: this.#typist.wasReading && isPrompted && index === 0,
      });
      this.#typist.type(canonical ? piece : await this.#keysFor(piece, false));
      if (canonical || piece === "" || (isLast && !options.enter)) break;
      await this.#typist.awaitTaken();
      const typed = isLast ? line : piece;
      if (reader !== undefined && (await this.#isAnswered(reader, before, typed, !isLast))) {
        this.#step.unsent += [...line.slice(typed.length)].length;
        return;
      }
      if (!isLast) continue;
      const { job } = this.#session.watcher.foreground ?? {};
      const isBlocked = this.#typist.wasReading && job?.wait === "read" && !job.isThreaded;
      hasEchoed =
        (this.#typist.target !== undefined && (await awaitInterface(this.#typist.typing, before))) || isBlocked;
      await screen.settled();
      if (!this.#typist.isHidden && isMasked(line, before, screen.frame())) {
        noteCallerKeys(this.#session, line, true);
        this.#step.hiddenLines.push(number);
      }
      if (menu && this.#typist.target && !options.secret && (await staysIgnored(this.#typist.typing, line, menu))) {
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
    if (!this.#typist.target || this.#typist.isGone()) return this.#typist.isGone();
    const isOneKey = [...typed].length === 1;
    const isQuestion = mayTakeOneKey(before);
    if (!isOneKey && !isQuestion) return false;
    const hasReacted = (): boolean => terminal.hasReacted || this.#typist.isGone();
    if (isQuestion && !hasReacted()) {
      await terminal.bell.until(
        hasReacted,
        watcher.isFar || (await watcher.isAtRelay()) ? REACTION_MS.far : REACTION_MS.near,
        this.#step.signal,
      );
      await this.#typist.awaitTaken();
    }
    // A line editor comes back for the next key at once. A program that stays away has set to work on this one.
    const isAway = (): boolean => !this.#typist.wasReading && watcher.foreground?.job.wait === "none";
    if (isOneKey && isAway()) {
      this.#typist.wasReading = await watcher.awaitReading(
        TAKE_MS.reading,
        () => this.#typist.isGone(),
        this.#step.signal,
      );
      if (isAway()) return true;
    }
    if (this.#typist.isGone() || (this.#typist.wasReading && watcher.foreground?.process.pid !== reader.process.pid))
      return true;
    if (isOneKey && (await watcher.modes())?.canonical) return true;
    await terminal.screen.settled();
    const mayTick = hasTimerSoon(reader.job) || reader.job.hasBusyThread;
    return hasMovedOn(before, terminal.screen.frame(), { typed, hasMore, hasReacted: hasReacted() && !mayTick });
  }

  async #enter({ enterDelayMs }: TypingOptions, echo?: Typed): Promise<void> {
    if (enterDelayMs > 0) await delay(enterDelayMs, undefined, { signal: this.#step.signal });
    // A program that reads single keys may have ended on the text alone. Its Enter must not go to the shell.
    if (!this.#typist.isGone()) this.#typist.type("\r", echo);
  }

  /** Waits for a paste to be drawn. The Enter marks where its echo ends, and an editor may be slow to draw. */
  async #awaitDrawn({ secret }: TypingOptions): Promise<void> {
    const { terminal } = this.#session;
    const pastedAt = terminal.lastInputAt;
    const hasDrawn = (): boolean => terminal.lastOutputAt > pastedAt;
    // An editor that a timer wakes can seem to read again before the paste has reached it.
    if (this.#typist.wasReading && !secret && !this.#typist.isHidden)
      await terminal.bell.until(() => hasDrawn() || this.#typist.isGone(), TAKE_MS.reading, this.#step.signal);
    const longest = Math.max(TAKE_MS.reading, Math.min(TAKE_MS.paste, this.#step.timeLeftMs));
    const patience = this.#typist.wasReading ? longest : TAKE_MS.busy;
    // On a busy machine, an editor may stall in the middle of its drawing.
    const giveUp = (): boolean => this.#typist.isGone() || (hasDrawn() && this.#typist.isAtWork(TAKE_MS.reading));
    this.#typist.wasReading = await this.#session.watcher.awaitReading(patience, giveUp, this.#step.signal);
  }

  /** Whether an editor that takes pastes opens its next prompt soon, and shows what is typed there. */
  async #reopens(answered: Frame): Promise<boolean> {
    const { terminal } = this.#session;
    // An editor that showed no prompt for the last line will show none for the next.
    if (!/\S $/.test(answered.beforeCursor)) return false;
    const deadline = performance.now() + REACTION_MS.far;
    while (answered.takesPastes && !this.#typist.isHidden && !this.#typist.isGone() && performance.now() < deadline) {
      const { outputBytes } = terminal;
      await terminal.screen.settled();
      if (showsNextPrompt(answered, terminal.screen.frame()))
        return !this.#typist.isGone() && !hidesInput(this.#session, this.#typist.modes);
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
    this.#typist.wasReading =
      (await session.watcher.awaitReading(step.timeLeftMs, () => this.#typist.isGone(), step.signal)) &&
      (!this.#typist.target || (await awaitNextQuestion(this.#typist.typing, answered, step.timeLeftMs)));
    const { interlude, turn } = session.commands;
    const isHookAsking = turn !== undefined && turn === interlude && turn !== this.#typist.target;
    if (!this.#typist.wasReading || this.#typist.isGone() || isHookAsking) return false;
    // The program that asked has ended, and the shell that started it must not get the answers that are left.
    if (this.#isLineByLine && (await isAtOtherShell(session))) return false;
    // Reading the terminal's modes costs a process, so it is done only where a change would matter.
    if (
      secret ||
      index < ANSWERS ||
      this.#typist.isHidden ||
      !this.#typist.modes.canonical ||
      Buffer.byteLength(line) > LIMITS.canonicalLineBytes ||
      session.terminal.screen.cursor.x > 0
    ) {
      await this.#typist.lookAtModes();
    }
    if (this.#typist.modes.canonical) checkLineLength(line);
    if (secret && line !== "") requireHidden(this.#session, line, this.#typist.modes);
    // At the shell's prompt, each line is a command of its own, and the reply is about the last.
    if (hasEnded(step.subject) && line !== "") step.subject = undefined;
    return !hasEnded(step.subject);
  }
}
