import { setTimeout as delay } from "node:timers/promises";
import { LIMITS } from "../../protocol/limits.ts";
import { caretNotation } from "../../pty/disguise.ts";
import type { LineModes } from "../../runtime/tty.ts";
import type { Session } from "../session.ts";
import type { Typed } from "./echo.ts";
import { checkLineLength, isBetterPasted, PASTE, protectTabs, refuseLostTabs } from "./line-editors.ts";
import { transcriptOf } from "./reading.ts";
import { requireHidden } from "./secrets.ts";
import type { Step } from "./step.ts";

/** How long a program gets to take one piece of input before the next is typed regardless. */
const TAKE_MS = { paste: 10_000, reading: 2000, busy: 20 };
/** With less after it, an Escape and the next key would be read as one Alt combination. */
const AFTER_ESCAPE_MS = 60;

export interface SendOptions {
  enter: boolean;
  enterDelayMs: number;
  secret: boolean;
}

/** Types one step's input as a careful person would: each piece once the program has taken the one before. */
export class Keyboard {
  readonly #session: Session;
  readonly #step: Step;
  readonly #createdAt = performance.now();
  #modes: LineModes = { canonical: false, echo: false };
  #wasReading = false;

  constructor(session: Session, step: Step) {
    this.#session = session;
    this.#step = step;
  }

  async send(text: string, options: SendOptions): Promise<void> {
    await this.#prepare();
    const lines = text.split(/\r\n|\r|\n/);
    if (this.#isGone()) {
      this.#step.unsent = lines.length;
      return;
    }
    if (this.#modes.canonical) lines.forEach(checkLineLength);
    if (options.secret) {
      requireHidden(this.#session, text, this.#modes);
      this.#session.terminal.redact(text);
    }
    if (!this.#modes.canonical && isBetterPasted(this.#session, text)) {
      await this.#paste(lines, options);
      return;
    }
    for (const [index, line] of lines.entries()) {
      const last = index === lines.length - 1;
      if (last && index > 0 && line === "" && !options.enter) return;
      if (index > 0 && !(await this.#readsAgain(line, options))) {
        this.#step.unsent = lines.length - index - (lines.at(-1) === "" ? 1 : 0);
        return;
      }
      await this.#typeLine(line, { ...options, enter: options.enter || !last });
    }
  }

  /** Each key is encoded when its turn comes, since the one before may have changed the terminal's modes. */
  async press(keys: readonly (() => string | Buffer)[]): Promise<void> {
    await this.#prepare();
    for (const [index, encode] of keys.entries()) {
      if (this.#isGone() || (index > 0 && (this.#step.timeLeftMs <= 0 || this.#step.signal?.aborted))) {
        this.#step.unsent = keys.length - index;
        return;
      }
      const key = encode();
      this.#type(key, {
        text: this.#echoOf(key.toString()),
        byKernel: this.#modes.echo,
        answersPrompt: index === 0 && this.#wasReading,
      });
      if (index === keys.length - 1) return;
      if (key === "\x1b") await delay(AFTER_ESCAPE_MS);
      if (this.#wakes(key)) await this.#awaitTaken();
    }
  }

  async #prepare(): Promise<void> {
    const { watcher, commands, terminal } = this.#session;
    // A question may have timed out, or a person answered it. Its late answer must not go to the shell.
    const meantFor = commands.asking ?? commands.active;
    if (!meantFor) await this.#session.awaitPrompt(TAKE_MS.reading, this.#step.signal);
    this.#wasReading = await watcher.isReading();
    this.#modes = (await watcher.modes()) ?? this.#modes;
    const { active } = commands;
    if (active && !active.isGuarded) {
      active.isGuarded = true;
      // On a full disk, typing must still work.
      await this.#session.hooks?.discardUnreadInput().catch(() => {});
    }
    await terminal.screen.settled();
    this.#session.requireAlive();
    this.#step.subject = meantFor ?? active;
  }

  async #paste(lines: readonly string[], options: SendOptions): Promise<void> {
    const text = lines.join("\r");
    await refuseLostTabs(this.#session, text);
    const echo = { text: options.secret ? "" : text, byKernel: false, answersPrompt: this.#wasReading, pasted: true };
    this.#type(PASTE.start + text + PASTE.end, echo);
    if (!options.enter) return;
    await this.#awaitDrawn();
    await this.#enter(options, { text: "", byKernel: false, answersPrompt: true });
  }

  async #typeLine(line: string, options: SendOptions): Promise<void> {
    const keys = this.#modes.canonical ? line : await protectTabs(this.#session, line);
    const { enter, secret } = options;
    const { canonical, echo } = this.#modes;
    const shown = secret || (canonical && !echo) ? "" : echo ? caretNotation(line) : line;
    this.#type(keys, { text: shown, byKernel: echo, answersPrompt: this.#wasReading });
    if (!enter) return;
    if (keys !== "" && !canonical) {
      const wasReading = this.#wasReading;
      await this.#awaitTaken();
      // A question that takes a single key has had its answer. The Enter would answer the next one.
      if (wasReading && keys.length === 1 && !this.#isGone() && (await this.#session.watcher.modes())?.canonical)
        return;
    }
    await this.#enter(options);
  }

  async #enter({ enterDelayMs }: SendOptions, echo?: Typed): Promise<void> {
    if (enterDelayMs > 0) await delay(enterDelayMs, undefined, { signal: this.#step.signal });
    // A program that reads single keys may have ended on the text alone. Its Enter must not go to the shell.
    if (!this.#isGone()) this.#type("\r", echo);
  }

  #type(keys: string | Buffer, echo?: Typed): void {
    const { commands, log, watcher } = this.#session;
    const record = commands.active?.record;
    if (record && echo) transcriptOf(record).expect(echo, log.lastSeq);
    if (keys.length === 0) return;
    commands.asking = undefined;
    commands.input(keys.toString());
    watcher.type(keys, { wakes: this.#wakes(keys) });
    this.#step.hasTyped = true;
    this.#step.subject ??= commands.active;
  }

  #echoOf(key: string): string {
    if (this.#modes.echo) return caretNotation(key.replace("\r", ""));
    return /[\x00-\x1f\x7f]/.test(key) ? "" : key;
  }

  #wakes(keys: string | Buffer): boolean {
    return !this.#modes.canonical || /[\r\n\x03\x04\x1a\x1c]/.test(keys.toString());
  }

  /** The command that this step was typing to has ended. */
  #isGone(): boolean {
    const { subject } = this.#step;
    return (
      this.#session.terminal.exitCode !== undefined || (subject?.ended === true && subject.createdAt < this.#createdAt)
    );
  }

  async #awaitTaken(): Promise<void> {
    const patience = this.#wasReading ? TAKE_MS.reading : TAKE_MS.busy;
    this.#wasReading = await this.#session.awaitReading(patience, () => this.#isGone() || this.#isAtWork());
  }

  /** The Enter marks where a paste's echo ends, and a line editor may work long and silently before it draws one. */
  async #awaitDrawn(): Promise<void> {
    const { terminal } = this.#session;
    const longest = Math.max(TAKE_MS.reading, Math.min(TAKE_MS.paste, this.#step.timeLeftMs));
    const patience = this.#wasReading ? longest : TAKE_MS.busy;
    const giveUp = (): boolean => this.#isGone() || (terminal.lastOutputAt > terminal.lastInputAt && this.#isAtWork());
    this.#wasReading = await this.#session.awaitReading(patience, giveUp);
  }

  /** The program has taken the input and is doing something long with it. */
  #isAtWork(): boolean {
    const { watcher, terminal } = this.#session;
    return watcher.foreground?.wait === "none" && !terminal.process.hasPendingInput && terminal.quietMs > 100;
  }

  async #readsAgain(line: string, { secret }: SendOptions): Promise<boolean> {
    const session = this.#session;
    const step = this.#step;
    this.#wasReading = await session.awaitReading(step.timeLeftMs, () => this.#isGone(), step.signal);
    if (!this.#wasReading || this.#isGone()) return false;
    const previous = this.#modes;
    // Asking costs a process, so it is done only where a change would matter.
    if (
      secret ||
      !previous.canonical ||
      Buffer.byteLength(line) > LIMITS.canonicalLineBytes ||
      session.terminal.screen.cursor.x > 0
    ) {
      this.#modes = (await session.watcher.modes()) ?? previous;
    }
    if (this.#modes.canonical) checkLineLength(line);
    if (secret && line !== "") requireHidden(this.#session, line, this.#modes);
    // At the shell's prompt, each line is a command of its own, and the reply is about the last.
    if (step.subject?.ended && line !== "") step.subject = undefined;
    return !step.subject?.ended;
  }
}
