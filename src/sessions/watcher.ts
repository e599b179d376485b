import type { Terminal } from "../pty/terminal.ts";
import type { Foreground } from "../runtime/processes/probe.ts";
import type { LineModes, Tty } from "../runtime/tty.ts";
import { Drain } from "./drain.ts";

/** How long a program must be still before weaker evidence counts. */
const QUIET_MS = {
  /** An endless poll. */
  poll: 25,
  /** A poll with a timeout: vim makes short ones while it quits. */
  timedPoll: 150,
  /** Curses waits a second to see whether an Escape begins a longer key. */
  afterEscape: 1100,
  /** The longest timer that is waited out, when input has set it. */
  longestTimer: 2000,
  /** With no word from the kernel. */
  guess: 400,
  /** The same, where a program is expected to be reading anyway. */
  expected: 40,
};
/** How long the same evidence counts as older than the input: if that should wake the program, and if it may not. */
const STALE_MS = { waking: 1000, silent: 60 };
/** How many times its usual latency input may take on an overloaded machine. */
const WORST_LATENCY = 300;
const FACT_LIFETIME_MS = 500;
const PROMPT_ENDING = /[>:?$#%❯›»→\])]\s*$|\?.{0,40}$/;

export interface Verdict {
  evidence: "kernel" | "quiet";
  foreground: Foreground;
}

/** Decides whether a terminal's program waits for input. It looks only when asked, so an idle session costs nothing. */
export class Watcher {
  readonly #terminal: Terminal;
  readonly #tty: Tty;
  /** How things stood just before the latest input that went through `type`. */
  #before: { inputCount: number; foreground?: Foreground; wakes: boolean; escape: boolean } | undefined;
  /** Since when the program has been seen waiting, and since when without waking at all. */
  #waiting: { inputCount: number; since: number; fingerprint?: string; unchangedSince: number } | undefined;
  #facts: { key: string; at: number; modes?: Promise<LineModes | undefined>; serving?: Promise<boolean> } | undefined;
  readonly drain: Drain;
  /** The latest look. */
  foreground: Foreground | undefined;

  constructor(terminal: Terminal, tty: Tty) {
    this.#terminal = terminal;
    this.#tty = tty;
    this.drain = new Drain(terminal, tty);
  }

  /** When to look next: soon after activity, rarely during a long silence. */
  get pauseMs(): number {
    const quiet = this.#terminal.quietMs;
    return quiet > 30_000 ? 100 : Math.min(Math.max(quiet / 2, 3), 40);
  }

  async look(): Promise<Foreground | undefined> {
    this.foreground = this.#terminal.exitCode === undefined ? await this.#tty.probe.look() : undefined;
    return this.foreground;
  }

  /** Types, after a `look`. Until the program has run again, what the kernel says of it predates this input. */
  type(data: string | Buffer, { wakes }: { wakes: boolean }): void {
    this.#terminal.write(data);
    const { inputCount } = this.#terminal;
    this.#before = { inputCount, foreground: this.foreground, wakes, escape: data === "\x1b" };
  }

  /** Signals the foreground job. That outdates earlier evidence just as input does. */
  async signal(name: NodeJS.Signals): Promise<void> {
    await this.#tty.signal(name);
    this.#terminal.noteInput();
  }

  /** The program has taken all input and would take more. Weaker than `verdict`: it may not be asking for any. */
  async isReading(): Promise<boolean> {
    const foreground = await this.#freshlyWaiting();
    return foreground !== undefined && (foreground.wait !== "unknown" || this.#terminal.quietMs >= QUIET_MS.expected);
  }

  /** Defined if the program wants input. All its output is then on the screen. */
  async verdict(): Promise<Verdict | undefined> {
    const { inputCount } = this.#terminal;
    const foreground = await this.#freshlyWaiting();
    if (!foreground) return undefined;
    const guessing = foreground.wait === "unknown";
    const wanted = guessing ? await this.#seemsToAsk() : await this.#asks(foreground);
    if (!wanted || inputCount !== this.#terminal.inputCount) return undefined;
    return { evidence: guessing ? "quiet" : "kernel", foreground };
  }

  /** The terminal's modes as they were since its last input or output. */
  modes(): Promise<LineModes | undefined> {
    const facts = this.#currentFacts();
    facts.modes ??= this.#tty.modes();
    return facts.modes;
  }

  async #freshlyWaiting(): Promise<Foreground | undefined> {
    const terminal = this.#terminal;
    const { inputCount } = terminal;
    const inputAge = performance.now() - terminal.lastInputAt;
    const foreground = terminal.process.hasPendingInput ? undefined : await this.look();
    if (!foreground || foreground.wait === "none" || this.#isStale(foreground, inputCount, inputAge)) {
      this.#waiting = undefined;
      return undefined;
    }
    const now = performance.now();
    const earlier = this.#waiting?.inputCount === inputCount ? this.#waiting : undefined;
    const unchanged = earlier !== undefined && earlier.fingerprint === foreground.fingerprint;
    this.#waiting = {
      inputCount,
      since: earlier?.since ?? now,
      fingerprint: foreground.fingerprint,
      unchangedSince: unchanged ? earlier.unchangedSince : now,
    };
    if (!(await this.drain.isDrained(unchanged))) return undefined;
    await terminal.screen.settled();
    // That output may have held a query, which the emulator has answered by now.
    return inputCount === terminal.inputCount && terminal.exitCode === undefined ? foreground : undefined;
  }

  #isStale({ fingerprint }: Foreground, inputCount: number, inputAge: number): boolean {
    const { latencyMs } = this.#tty.system;
    const before = this.#before?.inputCount === inputCount ? this.#before : undefined;
    if (inputCount === 0) return false;
    if (!before?.foreground?.fingerprint) return inputAge < 8 * latencyMs;
    return (
      fingerprint === before.foreground.fingerprint &&
      inputAge < (before.wakes ? STALE_MS.waking + WORST_LATENCY * latencyMs : STALE_MS.silent + latencyMs)
    );
  }

  async #asks(foreground: Foreground): Promise<boolean> {
    const { screen, quietMs } = this.#terminal;
    const text = this.#textBeforeCursor();
    // fish shows no prompt for the next line of an unfinished command, and polls its terminal for nothing but input.
    const prompts = screen.isAlternate || PROMPT_ENDING.test(text) || foreground.process.name === "fish";
    const serving = (): Promise<boolean> => {
      const facts = this.#currentFacts();
      facts.serving ??= this.#tty.probe.isServing(foreground.process.pid);
      return facts.serving;
    };
    // A blocking read is certain, unless it is only the thread with which a server or a build listens for keys.
    if (foreground.wait === "read" && !foreground.working) return prompts || !(await serving());

    const now = performance.now();
    const { since = now, unchangedSince = now } = this.#waiting ?? {};
    const quiet = this.#quietNeeded(foreground);
    if (quietMs < quiet || now - since < QUIET_MS.poll) return false;
    if (prompts) return true;
    if (foreground.working) return false;
    if (foreground.idle && now - unchangedSince >= Math.max(quiet, QUIET_MS.timedPoll)) return !(await serving());
    const drawsQuestion = text.trim() !== "" || screen.isCursorHidden;
    return drawsQuestion && (await this.modes())?.canonical === false && !(await serving());
  }

  #quietNeeded({ timed, timeoutMs, working }: Foreground): number {
    const before = this.#before?.inputCount === this.#terminal.inputCount ? this.#before : undefined;
    const silent = this.#terminal.lastOutputAt < this.#terminal.lastInputAt;
    if (timed && silent && before?.escape && !before.foreground?.timed) return QUIET_MS.afterEscape;
    // The input has set a timer that is about to fire, so the program is not done with it.
    const isSoon = (ms: number | undefined): ms is number => ms !== undefined && ms < QUIET_MS.longestTimer;
    if (before && isSoon(timeoutMs) && !isSoon(before.foreground?.timeoutMs)) return timeoutMs + QUIET_MS.timedPoll;
    return timed || working ? QUIET_MS.timedPoll : QUIET_MS.poll;
  }

  /** With no word from the kernel, there are only the terminal's modes and the look of the screen. */
  async #seemsToAsk(): Promise<boolean> {
    const { screen } = this.#terminal;
    if (this.#terminal.quietMs < QUIET_MS.guess) return false;
    const text = this.#textBeforeCursor();
    if (screen.isAlternate || PROMPT_ENDING.test(text)) return true;
    const modes = await this.modes();
    if (!modes) return false;
    return modes.canonical ? !modes.echo : text.trim() !== "" || screen.isCursorHidden;
  }

  #textBeforeCursor(): string {
    const { screen } = this.#terminal;
    return screen.cursor.x === 0 ? "" : (screen.rows()[screen.cursor.y] ?? "");
  }

  #currentFacts(): { modes?: Promise<LineModes | undefined>; serving?: Promise<boolean> } {
    const { inputCount, lastOutputAt } = this.#terminal;
    const key = `${inputCount} ${lastOutputAt} ${this.foreground?.process.pid} ${this.foreground?.wait}`;
    const now = performance.now();
    if (this.#facts?.key !== key || now - this.#facts.at > FACT_LIFETIME_MS) this.#facts = { key, at: now };
    return this.#facts;
  }
}
