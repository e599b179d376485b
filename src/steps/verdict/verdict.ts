import type { Frame } from "../../pty/screen/frame.ts";
import type { Sockets } from "../../runtime/processes/descriptors.ts";
import type { JobFacts } from "../../runtime/processes/probe.ts";
import type { LineModes } from "../../runtime/tty.ts";
import { dialectOf } from "../../shell/dialects.ts";
import { findStopOffer } from "./chat-cues.ts";
import { asksWhileMoving, type Cue, findCue, findQuestion, isSameQuestion, looksBusy } from "./cues.ts";

// Does the program want input? `judge` answers from recorded facts alone, so every rule can be tested without a
// program. Its answer is `kernel` where the facts leave no doubt, `quiet` for a guess, and nothing for "not yet".
//
// 1. If no thread of the job would read the terminal, it does not want input.
// 2. A relay such as ssh always reads, whatever goes on at its far end. For a relay, and where the kernel shows nothing,
//    there is only the screen: it must be quiet and show a real prompt. That is a guess.
// 3. A program whose main thread is blocked in a read can do nothing else. That is certain, and needs no prompt.
// 4. Any other reader only says that the program *would* take a key: so does a test watcher, a spinner, or a build that
//    swallows keys. First the program has to come to rest. Then it wants input if the screen asks something, or if
//    nothing but input can wake it. If the screen is ambiguous, or the program has other work in hand, it is a guess.
// 5. A screen that never comes to rest, as with a countdown, counts only if a question stands next to the cursor.
// 6. A server that listens for keys is not asking, unless it shows a prompt.
// 7. In a far shell, the facts come from its lookout and are a little old. A read counts after a short quiet, anything
//    else as in rule 2, and either is a guess.
// 8. A screen that offers a key to interrupt is at work, although it has a field for the next message. So is one that has
//    just been sent a message, and may not have begun to show that.

/** How long a program must have been still, in milliseconds, before each kind of evidence counts. */
export const STILL_MS = {
  /** A poll with no timeout. */
  poll: 25,
  /** A poll with a timeout (vim makes short ones while it quits), or a reader whose other threads do the drawing. */
  settling: 150,
  /** A guess, when the kernel shows nothing. */
  guess: 400,
  /** Curses waits a second to see whether an Escape begins a longer key. */
  afterEscape: 1100,
  /** A program that shows signs of work, or has not reacted yet. Progress displays tick about once a second. */
  patience: 2000,
  /** An offer to interrupt that may be mere text. A real offer is beside a timer or a spinner, which may lag. */
  stopOffer: 5000,
};
/** A timer that is due sooner than this is taken for part of the program's work. Later ones are housekeeping. */
const SOON_MS = 5000;
/** How long a chat interface that is computing, or still starting up, may take before it shows that it works. */
const SLOW_START_MS = 20_000;

export interface Facts {
  job: JobFacts;
  /** Whether the job runs a terminal of its own, and we cannot tell how it uses that terminal's input and output. */
  hostsTerminal: boolean;
  /** Whether the program on that inner terminal is not reading it. */
  isHostedBusy?: boolean;
  /** Whether `job` is the job at the far end of a relay on this machine. */
  isBehindRelay: boolean;
  /** Whether `job` and `modes` are what a far shell's lookout last reported. */
  isFar?: boolean;
  sockets: Sockets;
  modes: LineModes | undefined;
  frame: Frame;
  /** How long ago each of these last happened, in milliseconds. */
  since: {
    /** Input or output. */
    activity: number;
    /** A look that found no reader. */
    notReading: number;
    /** The reader was woken. */
    woken: number;
    /** The cursor went to another line. */
    newLine: number;
    /** A look that found some thread of the job computing. */
    computing: number;
  };
  /** What is known of the latest input. */
  input: {
    /** Whether the program has printed something since the input. Also true if there has been no input. */
    isAnswered: boolean;
    /** Whether the input was typed at a prompt and submitted nothing, as with a few letters or an arrow key. */
    isEdit: boolean;
    /** The question that stood on the screen before the input. */
    question?: string;
    /** Whether the input was an Escape, typed at a program that had no timer. */
    isLoneEscape: boolean;
    /** The program's timeout before the input: very long if it had none, and undefined if that is not known. */
    earlierTimeoutMs?: number;
    /** Whether the input was typed into a chat interface's message field. */
    isInChat?: boolean;
    /** Whether the screen offered to stop some work before the input. */
    offeredStop?: boolean;
    /** How long ago the input submitted a message to a chat interface, if that has not started work on it yet. */
    unheededMs?: number;
    /** Whether that message still stands in the field or in a queue, as it does while the interface starts up. */
    isHeld?: boolean;
  };
}

export type Evidence = "kernel" | "quiet";

export function judge(facts: Facts): Evidence | undefined {
  const { job, modes, frame, since, input } = facts;
  if (job.wait === "none") return undefined;
  if (modes?.canonical || isBlocked(facts)) return judgeReader(facts);
  const offer = findStopOffer(frame, input);
  // Wait only for what may be a chat interface, which has threads. Editors and shells can look similar, and must not be
  // held up. A chat's launcher may briefly seem `delegated` like a multiplexer, but a multiplexer is on the alternate
  // screen.
  const mayChat = job.isThreaded || (job.wait === "delegated" && !frame.isAlternate);
  if (!offer && mayChat && input.unheededMs !== undefined) return judgeUnheeded(facts, input.unheededMs);
  if (!offer) return judgeReader(facts);
  // An offer counts while the screen keeps changing. A plain offer that appeared after the input counts even on a still
  // screen, since it cannot be a fixed part of the interface.
  const isTrue = since.activity < STILL_MS.stopOffer || (offer === "plain" && input.offeredStop === false);
  return isTrue ? undefined : judgeReader(facts) && "quiet";
}

/** Judges a chat interface that has shown no work since its message. Either it needs none, or it is slow to begin. */
function judgeUnheeded(facts: Facts, unheededMs: number): Evidence | undefined {
  const isSlow = facts.since.computing < STILL_MS.guess || facts.input.isHeld;
  return unheededMs < (isSlow ? SLOW_START_MS : STILL_MS.patience) ? undefined : judgeReader(facts) && "quiet";
}

function judgeReader(facts: Facts): Evidence | undefined {
  const { job } = facts;
  const cue = findCue(facts.frame);
  if (facts.isFar && job.wait === "read") return facts.since.activity >= STILL_MS.settling ? "quiet" : undefined;
  if (job.wait === "unknown" || facts.isFar || isRelay(facts)) return seemsToAsk(facts, cue) ? "quiet" : undefined;
  // The relay may still be passing on what the far program wrote before it began to read.
  if (facts.isBehindRelay && Math.min(facts.since.notReading, facts.since.activity) < STILL_MS.poll) return undefined;
  if (isBlocked(facts)) return facts.sockets.listens && !isReal(cue) ? undefined : "kernel";
  if (facts.since.activity < stillnessNeeded(facts)) return judgeMoving(facts);
  return facts.since.notReading < STILL_MS.poll ? undefined : judgeStill(facts, cue);
}

/**
 * Whether the job is a relay, which passes input on to a terminal or a connection. A relay leaves the terminal either
 * as it found it (`ssh host make`) or wholly raw (`ssh -t`). A program that handles keys itself keeps output processing
 * on, or has no connection.
 */
export function isRelay({
  job,
  hostsTerminal,
  sockets,
  modes,
  isFar,
}: Pick<Facts, "job" | "hostsTerminal" | "sockets" | "modes" | "isFar">): boolean {
  if (isFar) return job.wait === "unknown" && modes?.rawOutput !== false;
  if (hostsTerminal || job.wait === "delegated") return true;
  if (modes?.rawOutput) return sockets.connection !== undefined;
  return sockets.connection === "awaited" && modes?.canonical === true && modes.echo;
}

/** Whether the job's event loop has a timer about to fire. The timeout of a poll on only the terminal is no timer. */
export function hasTimerSoon(job: JobFacts | undefined): boolean {
  return job?.timed === true && !job.wantsOnlyInput && (job.timeoutMs ?? 0) < STILL_MS.patience;
}

function isReal(cue: Cue): boolean {
  return cue !== "none" && cue !== "hint";
}

/** Whether a read blocks the whole job. In raw mode, one thread may only collect keys for others, as in Go programs. */
function isBlocked({ job, modes }: Facts): boolean {
  return job.wait === "read" && !job.isSideThread && (!job.isThreaded || modes?.canonical !== false);
}

function seemsToAsk(facts: Facts, cue: Cue): boolean {
  const { since, modes, frame, input } = facts;
  const relay = isRelay(facts);
  // Over a slow link, the screen still shows the prompt that has just been answered.
  if ((relay || facts.isFar) && !input.isAnswered && since.activity < STILL_MS.patience) return false;
  // A line editor turns pastes on while it shows its prompt, and off when it runs the line.
  const isEditor = cue === "prompt" && frame.takesPastes;
  if (since.activity < (isEditor ? STILL_MS.settling : STILL_MS.guess)) return judgeMoving(facts) !== undefined;
  if (facts.isHostedBusy && !frame.isAlternate && cue !== "prompt") return false;
  // A multiplexer is always on the alternate screen, whatever runs inside it.
  if (facts.job.wait === "delegated" && looksBusy(frame)) return false;
  if (isReal(cue) || (cue === "hint" && input.isEdit)) return true;
  if (!modes) return false;
  // Line mode without echo is a password prompt. A program that has switched to raw mode means to read keys.
  if (modes.canonical) return !modes.echo || isShellReading(facts.job);
  return !relay && (cue === "hint" || frame.isAlternate || since.activity >= STILL_MS.patience);
}

/** Whether a shell is in its built-in `read`: it sleeps with no child, and a shell waits for nothing else. */
function isShellReading({ sleeper }: JobFacts): boolean {
  return sleeper !== undefined && sleeper.ms >= STILL_MS.guess && dialectOf(sleeper.name) !== undefined;
}

function stillnessNeeded({ job, input, since }: Facts): number {
  if (job.timed && input.isLoneEscape && !input.isAnswered) return STILL_MS.afterEscape;
  // The input has set a timer that is about to fire, so the program is still handling that input.
  const { timeoutMs = Number.POSITIVE_INFINITY } = job;
  if (timeoutMs < STILL_MS.patience && (input.earlierTimeoutMs ?? 0) >= STILL_MS.patience) {
    // The timeout counts from when the reader last woke. A timer that keeps being renewed is a tick, so cap the wait.
    const wokenAfterMs = job.wantsOnlyInput ? 0 : Math.max(0, since.activity - since.woken);
    return timeoutMs + STILL_MS.settling + Math.min(wokenAfterMs, STILL_MS.patience / 2);
  }
  return job.timed || job.hasBusyThread || drawsElsewhere(job) ? STILL_MS.settling : STILL_MS.poll;
}

/** Whether the reader only hands keys to other threads. Those may be at work while the reader rests. */
function drawsElsewhere(job: JobFacts): boolean {
  return job.isSideThread === true || (job.wait === "read" && job.isThreaded === true);
}

function judgeMoving(facts: Facts): Evidence | undefined {
  const { job, frame, since, sockets, input } = facts;
  if (since.notReading < STILL_MS.guess || since.activity >= STILL_MS.settling || sockets.listens) return undefined;
  const wantsOnlyInput = job.wantsOnlyInput && !job.isSideThread && !job.hasChild;
  // A monitor that redraws many times a second.
  if (frame.isAlternate) return wantsOnlyInput && since.notReading >= STILL_MS.patience ? "kernel" : undefined;
  if (since.newLine < STILL_MS.guess || !asksWhileMoving(frame)) return undefined;
  if (wantsOnlyInput) return "kernel";
  // A spinner often keeps showing the question while the program works on the answer.
  const isAnswered = !input.isEdit && isSameQuestion(input.question, findQuestion(frame)?.text);
  return isAnswered ? undefined : "quiet";
}

function judgeStill(facts: Facts, cue: Cue): Evidence | undefined {
  const { job, since, modes, frame, sockets, input } = facts;
  const isPatienceOver = since.activity >= STILL_MS.patience;
  // A picker that is still loading or filtering, or a full-screen program that has not drawn yet.
  const isDrawing = (frame.isAlternate || drawsElsewhere(job)) && since.computing < stillnessNeeded(facts);
  if ((isDrawing || (frame.isAlternate && cue === "none" && job.isThreaded)) && !isPatienceOver) return undefined;

  const timerMs = job.timed && !job.wantsOnlyInput ? (job.timeoutMs ?? 0) : Number.POSITIVE_INFINITY;
  const hasWork = job.hasBusyThread || job.hasChild || timerMs < SOON_MS || sockets.connection === "awaited";
  const doubt = (isDoubtful: boolean | undefined): Evidence => (isDoubtful || job.isUncertain ? "quiet" : "kernel");
  if (cue === "fullscreen") return doubt(isDrawing);
  if (cue === "prompt") return doubt(hasWork && (!input.isAnswered || modes?.canonical));
  if (cue === "question" && (!sockets.listens || frame.takesPastes || frame.beforeCursor.trim() !== "")) {
    // In line mode, `Status: ` may as well be waiting for its value. A timer that is due soon will tell.
    if (modes?.canonical && hasWork && since.activity < STILL_MS.guess + (timerMs < SOON_MS ? timerMs : 0))
      return undefined;
    return doubt(hasWork || job.isSideThread || (modes?.canonical && timerMs < Number.POSITIVE_INFINITY));
  }
  if (sockets.listens || job.hasBusyThread) return undefined;

  if (job.wantsOnlyInput && !hasWork) {
    // With nothing on the screen, a side thread may only be swallowing keys, and a poll with a timeout may be a pause.
    const unwokenMs = job.isSideThread && cue === "none" ? STILL_MS.patience : STILL_MS.settling;
    return Math.min(since.woken, since.activity) < unwokenMs
      ? undefined
      : doubt(job.isSideThread || (job.timed && cue === "none"));
  }
  if (cue !== "hint" || modes?.canonical !== false) return undefined;
  const workMs = Math.max(job.hasChild ? STILL_MS.patience : 0, timerMs < SOON_MS ? timerMs + STILL_MS.guess : 0);
  return since.activity >= workMs ? "quiet" : undefined;
}
