import type { Frame } from "../../pty/screen/frame.ts";
import type { Sockets } from "../../runtime/processes/descriptors.ts";
import type { JobFacts } from "../../runtime/processes/probe.ts";
import type { LineModes } from "../../runtime/tty.ts";

// The facts from which the judge decides whether a program wants input. They are plain data, so they can be recorded.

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
  /** A label beside what may or may not be work, such as an open connection. */
  doubt: 3500,
  /** A timer that is due sooner than this is taken for part of the program's work. Later ones are housekeeping. */
  soon: 5000,
  /** A chat interface that is computing, or still starting up, and has yet to show that it works on a message. */
  slowStart: 20_000,
};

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
    /** Input, the first output after it, or output that changed the screen. */
    activity: number;
    input: number;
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
    /** That question, if the program was found to be asking it and has reacted to the answer. */
    answeredPrompt?: string;
    /** The latest shell's prompt at which input was typed. */
    shellPrompt?: string;
    /** Whether the input was an Escape, typed at a program that had no timer. */
    isLoneEscape: boolean;
    /** The program's timeout before the input: very long if it had none, and undefined if that is not known. */
    earlierTimeoutMs?: number;
    /** Whether a child that was not there before the input is at work. */
    hasStartedWork?: boolean;
    /** Whether the input was typed into a line editor that takes pastes. */
    wasInEditor?: boolean;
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
  // The sockets of another user's program are hidden, and so is the terminal that `sudo` opens for it.
  if (modes?.rawOutput) return sockets.connection !== undefined || job.wait === "unknown";
  return sockets.connection === "awaited" && modes?.canonical === true && modes.echo;
}

/** Whether the job's event loop has a timer about to fire. The timeout of a poll on only the terminal is no timer. */
export function hasTimerSoon(job: JobFacts | undefined): boolean {
  return job?.timed === true && !job.wantsOnlyInput && (job.timeoutMs ?? 0) < STILL_MS.patience;
}
