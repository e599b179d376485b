import { constants } from "node:os";
import { LIMITS } from "../../protocol/limits.ts";
import type { Frame } from "../../pty/screen/frame.ts";
import type { Terminal } from "../../pty/terminal.ts";
import type { Foreground } from "../../runtime/processes/probe.ts";
import type { LineModes } from "../../runtime/tty.ts";
import { findMessageField, findStopOffer, holdsMessage } from "./chat-cues.ts";
import { findQuestion, isShellPrompt } from "./cues.ts";
import type { Facts } from "./facts.ts";

export const SUBMITS = /[\r\n\x03\x04\x1a\x1c]/;
const { SIGINT, SIGQUIT, SIGTSTP } = constants.signals;
const SIGNAL_OF_KEY: Record<string, number> = { "\x03": SIGINT, "\x1c": SIGQUIT, "\x1a": SIGTSTP };
const FLOW_KEYS = "\x11\x13";

/** An input, and how things stood just before it. */
interface Input {
  inputCount: number;
  foreground?: Foreground;
  /** The job's timeout when the typing of this line began. */
  timeoutMs: number;
  keys: string;
  /** Whether a program will wake for these keys. */
  wakes: boolean;
  /** Whether the program was asking, or had received only edits since it asked. */
  wasAsking: boolean;
  /** The question on the screen when the typing of this line began. */
  question: string | undefined;
  /** The latest shell's prompt at which the typing of a line began. */
  shellPrompt: string | undefined;
  /** Whether the program took pastes. */
  wasInEditor: boolean;
  /** Whether the screen offered to stop some work. */
  offeredStop: boolean;
  /** If the line is typed into a chat's message field: its last keys, as many as a row can show. */
  message: string | undefined;
  at: number;
}

/** Remembers the latest input, so that the judge can tell what has changed since. */
export class LatestInput {
  readonly #terminal: Terminal;
  #input: Input | undefined;
  /** The input count at the last verdict that found a question. */
  #askedAt: number | undefined;
  /** When a look last found a screen that offers to stop some work. */
  workedAt = 0;

  constructor(terminal: Terminal) {
    this.#terminal = terminal;
  }

  /** Undefined if other input has reached the terminal since. */
  get current(): Input | undefined {
    return this.#input?.inputCount === this.#terminal.inputCount ? this.#input : undefined;
  }

  get #isEdit(): boolean {
    return this.current?.wasAsking === true && !SUBMITS.test(this.current.keys);
  }

  noteQuestion(): void {
    this.#askedAt = this.#terminal.inputCount;
  }

  /** Writes to the terminal. `foreground` and `modes` are what the latest look found. */
  type(data: string | Buffer, wakes: boolean, foreground: Foreground | undefined, modes: LineModes | undefined): void {
    const terminal = this.#terminal;
    const keys = data.toString();
    const wasAsking = this.#askedAt === terminal.inputCount || this.#isEdit;
    const frame = terminal.screen.frame();
    const sameLine = this.current && !SUBMITS.test(this.current.keys) ? this.current : undefined;
    const {
      question,
      shellPrompt,
      timeoutMs = Number.MAX_SAFE_INTEGER,
    } = sameLine ?? {
      question: findQuestion(frame)?.text,
      shellPrompt: isShellPrompt(frame.beforeCursor) ? frame.beforeCursor : this.#input?.shellPrompt,
      timeoutMs: foreground?.job.timeoutMs,
    };
    // Some interfaces hide the lines below their field once it has text.
    const isInChat = sameLine?.message !== undefined || findMessageField(frame) !== undefined;
    terminal.write(data);
    this.#input = {
      inputCount: terminal.inputCount,
      foreground,
      keys,
      wakes: wakes && !isSwallowed(keys, modes, foreground),
      wasAsking,
      question,
      shellPrompt,
      timeoutMs,
      wasInEditor: frame.takesPastes,
      offeredStop: findStopOffer(frame, { isInChat }) !== undefined,
      message: isInChat ? `${sameLine?.message ?? ""}${keys}`.slice(-2 * LIMITS.cols) : undefined,
      at: performance.now(),
    };
  }

  facts(foreground: Foreground, frame: Frame): Facts["input"] {
    const now = performance.now();
    const { current } = this;
    // Not `current`: the emulator's reply to a query counts as input, but does not change what the program was given.
    const typed = this.#input?.foreground?.process.group === foreground.process.group ? this.#input : undefined;
    const known = typed?.foreground?.children?.all;
    const isInChat = typed?.message !== undefined;
    if (findStopOffer(frame, { isInChat })) this.workedAt = now;
    const message = typed?.keys === "\r" ? typed.message : undefined;
    const isHeld = message !== undefined && holdsMessage(frame, message);
    const isUnheeded = typed && message !== undefined && (isHeld || typed.at > this.workedAt);
    return {
      isAnswered: !current || this.#terminal.hasReacted,
      isEdit: this.#isEdit,
      question: current?.question,
      answeredPrompt: current?.wasAsking && this.#terminal.hasReacted ? current.question : undefined,
      shellPrompt: typed?.shellPrompt,
      isLoneEscape: current?.keys === "\x1b" && !current.foreground?.job.timed,
      earlierTimeoutMs: current?.timeoutMs,
      hasStartedWork: known && foreground.children?.atWork.some((pid) => !known.includes(pid)),
      wasInEditor: typed?.wasInEditor,
      isInChat,
      offeredStop: typed?.offeredStop,
      unheededMs: isUnheeded ? now - typed.at : undefined,
      isHeld: isHeld || undefined,
    };
  }
}

/** Whether the kernel keeps these keys to itself: they control the flow of output, or stand for an ignored signal. */
function isSwallowed(keys: string, modes: LineModes | undefined, foreground: Foreground | undefined): boolean {
  const isIgnored = (signal = 0): boolean =>
    signal > 0 && ((foreground?.ignoredSignals ?? 0) & (1 << (signal - 1))) !== 0;
  return [...keys].every(
    (key) => (modes?.flowControl && FLOW_KEYS.includes(key)) || (modes?.signals && isIgnored(SIGNAL_OF_KEY[key])),
  );
}
