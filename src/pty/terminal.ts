import { setTimeout as delay } from "node:timers/promises";
import { LIMITS } from "../protocol/limits.ts";
import type { Size } from "../protocol/terminal.ts";
import { Bell } from "./bell.ts";
import type { OpenChannel, PtyChannel } from "./channel.ts";
import type { Curtain } from "./curtain.ts";
import type { Disguise } from "./disguise.ts";
import { type Mark, MarkScanner } from "./marks.ts";
import { Redactor } from "./redactor.ts";
import { RingBuffer } from "./ring.ts";
import { Screen } from "./screen/screen.ts";
import { Utf8Aligner } from "./utf8.ts";

/** A shell takes milliseconds to start a staged command. If it has not by now, show what it did instead. */
const DISGUISE_MS = 8000;
/** How long output that merely begins like a secret is held back. */
const REDACTION_HOLD_MS = 250;
/** Replies to queries are dropped past this, or a flood of queries that nobody reads would fill the input queue. */
const MAX_REPLY_BYTES = 4096;
/** How long `freeze` waits for a program that has stopped in the middle of a character. */
const FREEZE_MS = 3000;
const CTRL_S = "\x13";

export interface TerminalListener {
  /** Output as everyone may see it: without marks or secrets, and cut between characters. */
  output(data: Buffer): void;
  /** Whether a mark with this nonce and count is a shell's, and new. */
  admits(nonce: string, count: number): boolean;
  /** A shell's mark that has been admitted. */
  mark(mark: Mark): void;
  /** The program has ended. `code` is null if the channel was lost, or was not told the code. */
  exit(code: number | null): void;
  /** Comes before anything is typed. */
  beforeInput(): void;
  /** Whether input is queued in this process, so that its death would lose some. */
  queuing(isQueuing: boolean): void;
  /** Whether this process holds output that it has not passed on yet, so that its death would lose some. */
  holding(isHolding: boolean): void;
}

/** A listener for a terminal with no hooked shell, which ends with the sidecar. Its owner adds `output` and `exit`. */
export const UNHOOKED: Omit<TerminalListener, "output" | "exit"> = {
  admits: () => false,
  mark: () => {},
  beforeInput: () => {},
  queuing: () => {},
  holding: () => {},
};

/** A program on a PTY, with its screen and its unread output. */
export class Terminal<Channel extends PtyChannel = PtyChannel> {
  readonly channel: Channel;
  readonly screen: Screen;
  readonly unread = new RingBuffer(LIMITS.readBufferBytes);
  /** Rings on output, on marks and on exit. */
  readonly bell = new Bell();
  readonly nonce: string;
  /** Resolves once `exitCode` is set. */
  readonly ended: Promise<void>;
  /** Undefined until the terminal has ended. Null if its code is not known; if its channel was lost, `lostReason` says how. */
  exitCode: number | null | undefined;
  lostReason: string | undefined;
  /** The payloads of the latest of tagent's own marks. */
  readonly ownMarks: { launched?: string; sync?: string } = {};
  /** Counts writes and signals to the program, the emulator's replies among them. */
  inputCount = 0;
  outputBytes = 0;
  lastInputAt = performance.now();
  lastOutputAt = performance.now();

  readonly #listener: TerminalListener;
  readonly #scanner: MarkScanner;
  readonly #redactor = new Redactor();
  readonly #aligner = new Utf8Aligner();
  #resolveEnded = (): void => {};
  #markCount = 0;
  #maybeStopped = false;
  #isReading = false;
  #isReplaying = false;
  #curtain: Curtain | undefined;
  #disguise: Disguise | undefined;
  #disguiseTimer: NodeJS.Timeout | undefined;
  #redactionTimer: NodeJS.Timeout | undefined;

  constructor(open: OpenChannel<Channel>, size: Size, nonce: string, listener: TerminalListener) {
    this.nonce = nonce;
    this.#listener = listener;
    this.ended = new Promise((resolve) => {
      this.#resolveEnded = resolve;
    });
    this.#scanner = new MarkScanner(nonce, {
      admits: (signer, count) => listener.admits(signer, count),
      data: (data) => this.#onData(data),
      mark: (mark) => this.#onMark(mark),
    });
    this.channel = open({
      data: (chunk) => this.#scanner.push(chunk),
      reading: (isReading) => {
        this.#isReading = isReading;
        listener.queuing(this.channel.hasPendingInput);
        listener.holding(this.isHolding);
      },
      exit: (code) => this.#onExit(code),
      lost: (reason) => {
        this.lostReason = reason;
        this.#onExit(null);
      },
    });
    this.screen = new Screen(size, {
      reply: (text) => {
        if (!this.#isReplaying && !this.channel.hasPendingInput && text.length <= MAX_REPLY_BYTES) this.write(text);
      },
      pause: () => this.channel.pause(),
      resume: () => this.channel.resume(),
    });
  }

  /** How many marks the shells have written. An unchanged count means that they have reported nothing new. */
  get markCount(): number {
    return this.#markCount;
  }

  get quietMs(): number {
    return performance.now() - Math.max(this.lastInputAt, this.lastOutputAt);
  }

  /** Whether the program has printed anything since the latest input. */
  get hasReacted(): boolean {
    return this.lastOutputAt > this.lastInputAt;
  }

  /** Whether output has been read from the channel and not passed on yet. */
  get isHolding(): boolean {
    const isHidden = this.#disguise !== undefined || this.#curtain !== undefined;
    return (
      this.#isReading || isHidden || this.#scanner.isHolding || this.#redactor.isHolding || this.#aligner.isHolding
    );
  }

  write(data: string | Buffer): void {
    this.#listener.beforeInput();
    this.channel.write(typeof data === "string" ? Buffer.from(data) : data);
    this.#listener.queuing(this.channel.hasPendingInput);
    if (data.includes(CTRL_S)) this.#maybeStopped = true;
    if (data.includes("\r") || data.includes("\n")) this.screen.noteAnswer();
    this.noteInput();
  }

  /** Whether Ctrl+S, which may stop all output, has been typed since the last call. */
  takeStopKey(): boolean {
    const typed = this.#maybeStopped;
    this.#maybeStopped = false;
    return typed;
  }

  /** Something has been sent that the program may act on. */
  noteInput(): void {
    this.inputCount++;
    this.lastInputAt = performance.now();
  }

  /** Types `keys`, while everyone who watches sees something else typed. */
  writeDisguised(keys: string, disguise: Disguise): void {
    this.endDisguise();
    this.write(keys);
    this.#disguise = disguise;
    this.#disguiseTimer = setTimeout(() => this.endDisguise(), DISGUISE_MS);
  }

  /** Shows what has been held back since `writeDisguised`. */
  endDisguise(): void {
    const disguise = this.#disguise;
    this.#disguise = undefined;
    clearTimeout(this.#disguiseTimer);
    if (disguise) this.#release(disguise.release());
  }

  /** Output goes behind the curtain until it is raised, or until a shell writes a mark. */
  lowerCurtain(curtain: Curtain): void {
    this.endDisguise();
    this.#curtain = curtain;
  }

  raiseCurtain(): void {
    const curtain = this.#curtain;
    this.#curtain = undefined;
    if (curtain) this.#release(curtain.release());
  }

  /** Puts text of tagent's own into the output. */
  show(text: string): void {
    this.#publish(Buffer.from(text));
  }

  /** From now on, output shows a placeholder for each of these. */
  setSecrets(secrets: readonly string[]): void {
    this.#redactor.set(secrets);
  }

  /** Puts placeholders for the secrets into a text that is not output, such as a command. */
  blank(text: string): string {
    return this.#redactor.blank(text);
  }

  async resize(size: Size): Promise<void> {
    // Output that was written for the old size is drawn at the old size.
    await this.screen.settled();
    this.screen.resize(size);
    this.channel.resize(size);
  }

  /** Ends the terminal at once, as if its link had been lost for this reason. */
  cut(reason: string): void {
    this.lostReason = reason;
    this.channel.kill("SIGKILL");
    this.#onExit(null);
  }

  /** Sets the end that an earlier sidecar saw. The listener is not told again. */
  noteEnded(code: number | null, lostReason?: string): void {
    this.exitCode = code;
    this.lostReason = lostReason;
    this.#resolveEnded();
  }

  /** Lets `draw` put earlier output on the screen. No new output is read meanwhile, and old queries get no reply. */
  async replay(draw: () => Promise<void>): Promise<void> {
    this.#setFrozen(true);
    this.#isReplaying = true;
    try {
      await draw();
    } finally {
      this.#isReplaying = false;
      this.#setFrozen(false);
    }
  }

  /** Stops reading for good, at a point where no character, mark or secret is half read. */
  async freeze(): Promise<void> {
    for (const deadline = performance.now() + FREEZE_MS; ; await this.bell.next(REDACTION_HOLD_MS)) {
      this.#setFrozen(true);
      while (this.#isReading && performance.now() < deadline) await delay(1);
      this.endDisguise();
      if (!this.isHolding || performance.now() > deadline) return;
      this.#setFrozen(false);
    }
  }

  #setFrozen(isFrozen: boolean): void {
    const channel: PtyChannel = this.channel;
    if (channel.survives) channel.freeze(isFrozen);
  }

  #onData(data: Buffer): void {
    this.lastOutputAt = performance.now();
    if (this.#disguise) {
      this.#disguise.hold(data);
      if (this.#disguise.isFull) this.endDisguise();
      return;
    }
    this.#redact(this.#curtain ? this.#curtain.hold(data) : data);
    if (this.#curtain) this.bell.ring();
  }

  #onMark(mark: Mark): void {
    if (mark.kind === "seen") {
      // The lookout's mark may come at any moment, even in the middle of a secret, so it flushes nothing.
      this.#listener.mark(mark);
      this.bell.ring();
      return;
    }
    if (mark.kind !== "sync") {
      this.#markCount++;
      this.raiseCurtain();
    }
    if (mark.kind === "run" || mark.kind === "done" || mark.kind === "prompt") this.endDisguise();
    this.#flushRedactor();
    if (mark.kind === "run" || mark.kind === "typed" || mark.kind === "done") this.screen.noteCommand();
    if (mark.kind === "end" || mark.kind === "done") {
      this.#publish(this.#aligner.flush());
      this.screen.recover();
    }
    if (mark.kind === "launched" || mark.kind === "sync") this.ownMarks[mark.kind] = mark.payload;
    else this.#listener.mark(mark.kind === "typed" ? { ...mark, payload: this.#redactor.blank(mark.payload) } : mark);
    this.bell.ring();
  }

  #onExit(code: number | null): void {
    if (this.exitCode !== undefined) return;
    this.#scanner.flush();
    this.raiseCurtain();
    this.endDisguise();
    this.#flushRedactor();
    this.#publish(this.#aligner.flush());
    this.exitCode = code;
    this.#listener.exit(code);
    this.#resolveEnded();
    this.bell.ring();
  }

  #release(held: Buffer): void {
    this.#redact(held);
    if (!this.#isReading) this.#listener.holding(this.isHolding);
  }

  #redact(data: Buffer): void {
    this.#publish(this.#aligner.push(this.#redactor.push(data)));
    clearTimeout(this.#redactionTimer);
    if (this.#redactor.isHolding) this.#redactionTimer = setTimeout(() => this.#flushRedactor(), REDACTION_HOLD_MS);
  }

  #flushRedactor(): void {
    if (!this.#redactor.isHolding) return;
    this.#publish(this.#aligner.push(this.#redactor.flush()));
    this.#listener.holding(this.isHolding);
  }

  #publish(data: Buffer): void {
    if (data.length === 0) return;
    this.outputBytes += data.length;
    this.#listener.output(data);
    this.unread.push(data);
    this.screen.write(data);
    this.bell.ring();
  }
}
