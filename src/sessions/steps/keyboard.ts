import { setTimeout as delay } from "node:timers/promises";
import { TagentError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { caretNotation } from "../../pty/disguise.ts";
import { MIN_REDACTED_BYTES } from "../../pty/redactor.ts";
import type { LineModes } from "../../runtime/tty.ts";
import type { Session } from "../session.ts";
import type { Typed } from "./echo.ts";
import { transcriptOf } from "./reading.ts";
import type { Step } from "./step.ts";

const PASTE = { start: "\x1b[200~", end: "\x1b[201~" };
/** How long a program gets to take one piece of input before the next is typed regardless. */
const TAKE_MS = { reading: 2000, busy: 20 };
/** With less after it, an Escape and the next key would be read as one Alt combination. */
const AFTER_ESCAPE_MS = 60;
const ASKS_FOR_SECRET = /pass(word|phrase|code)|secret|token|\b(pin|key|otp)\b/i;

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
    if (this.#modes.canonical) lines.forEach(checkLineLength);
    if (options.secret) this.#admitSecret(text);
    if (this.#isBetterPasted(text)) {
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
      if (index > 0 && (this.#isGone() || this.#step.timeLeftMs <= 0 || this.#step.signal?.aborted)) {
        this.#step.unsent = keys.length - index;
        return;
      }
      const key = encode();
      const echo = this.#modes.echo
        ? caretNotation(key.toString().replace("\r", ""))
        : /^[^\x00-\x1f\x7f]+$/.test(key.toString())
          ? key
          : "";
      this.#type(key, {
        text: echo.toString(),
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
    if (!commands.active) await this.#session.awaitPrompt(TAKE_MS.reading, this.#step.signal);
    this.#wasReading = await watcher.isReading();
    this.#modes = (await watcher.modes()) ?? this.#modes;
    await terminal.screen.settled();
    this.#session.requireAlive();
    this.#step.subject = commands.active;
  }

  /** Typed, a line end would submit and a tab complete; and editors redraw a wrapped line for each character. */
  #isBetterPasted(text: string): boolean {
    const { modes, cursor, size } = this.#session.terminal.screen;
    if (!modes.bracketedPaste || this.#modes.canonical || text.includes(PASTE.end)) return false;
    // In an editor, a single line may be a command such as `:s/a/b/`, which a paste would insert as text.
    const wraps = !this.#session.terminal.screen.isAlternate && cursor.x + Buffer.byteLength(text) >= size.cols - 1;
    return wraps || /[\t\r\n]/.test(text);
  }

  async #paste(lines: readonly string[], options: SendOptions): Promise<void> {
    const text = lines.join("\r");
    await this.#refuseLostTabs(text);
    const echo = { text: options.secret ? "" : text, byKernel: false, answersPrompt: this.#wasReading, pasted: true };
    this.#type(PASTE.start + text + PASTE.end, echo);
    if (!options.enter) return;
    await this.#awaitTaken();
    await this.#enter(options, { text: "", byKernel: false, answersPrompt: true });
  }

  async #typeLine(line: string, options: SendOptions): Promise<void> {
    const keys = await this.#protectTabs(line);
    const { enter, secret } = options;
    const { canonical, echo } = this.#modes;
    const shown = secret || (canonical && !echo) ? "" : echo ? caretNotation(line) : line;
    this.#type(keys, { text: shown, byKernel: echo, answersPrompt: this.#wasReading });
    if (!enter) return;
    if (keys !== "" && !canonical) await this.#awaitTaken();
    await this.#enter(options);
  }

  async #enter({ enterDelayMs }: SendOptions, echo?: Typed): Promise<void> {
    if (enterDelayMs > 0) await delay(enterDelayMs);
    // A program that reads single keys may have ended on the text alone. Its Enter must not go to the shell.
    if (!this.#isGone()) this.#type("\r", echo);
  }

  #type(keys: string | Buffer, echo?: Typed): void {
    const { commands, log, watcher } = this.#session;
    const record = commands.active?.record;
    if (record && echo) transcriptOf(record).expect(echo, log.lastSeq);
    if (keys.length === 0) return;
    commands.input(keys.toString());
    watcher.type(keys, { wakes: this.#wakes(keys) });
    this.#step.hasTyped = true;
    this.#step.subject ??= commands.active;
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
    if (secret && line !== "") this.#admitSecret(line);
    // At the shell's prompt, each line is a command of its own, and the reply is about the last.
    if (step.subject?.ended && line !== "") step.subject = undefined;
    return !step.subject?.ended;
  }

  /** To readline a tab means "complete", unless Ctrl-V comes first. */
  async #protectTabs(line: string): Promise<string> {
    const protects = line.includes("\t") && !this.#modes.canonical && (await this.#readerHasLoaded("readline"));
    return protects ? line.replaceAll("\t", "\x16\t") : line;
  }

  /** Python 3.13's REPL completes at a tab even in a paste, and has no key that quotes one. */
  async #refuseLostTabs(text: string): Promise<void> {
    if (!/[^\s] *\t/.test(text) || !(await this.#readerHasLoaded("python3\\.13"))) return;
    const message = "Python 3.13's REPL would drop a tab that is not indentation, so nothing was typed";
    throw new TagentError("invalid_argument", message, "Write \\t in strings, or start it with PYTHON_BASIC_REPL=1.");
  }

  async #readerHasLoaded(pattern: string): Promise<boolean> {
    const { watcher, tty } = this.#session;
    return watcher.foreground !== undefined && tty.hasLoaded(watcher.foreground.process.pid, pattern);
  }

  /**
   * In raw mode the program decides what to echo: a REPL shows everything, and the same modes hide a password behind
   * ssh. There the prompt has to ask for one, and the secret has to be long enough to be blanked out of an echo.
   */
  #admitSecret(secret: string): void {
    const { terminal, commands } = this.#session;
    const { screen } = terminal;
    const { canonical, echo } = this.#modes;
    const asking =
      screen.isAlternate && /whiptail|dialog|pinentry/.test(this.#session.watcher.foreground?.process.name ?? "");
    const asked = asking || ASKS_FOR_SECRET.test(screen.rows()[screen.cursor.y] ?? "");
    const hidden = !echo && (canonical || (asked && Buffer.byteLength(secret) >= MIN_REDACTED_BYTES));
    if (!commands.active || !hidden) {
      const hint = "Wait for the password prompt, or have the program read it hidden, as `read -s` does.";
      throw new TagentError("echo_on", "The terminal would show the secret, so it was not typed", hint);
    }
    terminal.redact(secret);
  }
}

export function checkLineLength(line: string): void {
  const bytes = Buffer.byteLength(line);
  if (bytes <= LIMITS.canonicalLineBytes) return;
  const message = `The terminal would cut this line of ${bytes} bytes at ${LIMITS.canonicalLineBytes}, so it was not typed`;
  throw new TagentError("line_too_long", message, "Send shorter lines, or pass the text in a file or with `run`.");
}
