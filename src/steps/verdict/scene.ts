import { dialectOf } from "../../shell/dialects.ts";
import { findStopOffer, type StopOffer } from "./chat-cues.ts";
import { CUES, type Cue, findCue, namesWork, repeatsPrompt } from "./cues.ts";
import { type Facts, isRelay, STILL_MS } from "./facts.ts";

/** The facts, with the terms in which the rules speak of them. */
export interface Scene extends Facts {
  cue: Cue;
  /** Whether the screen shows this cue or a stronger one. */
  shows(cue: Cue): boolean;
  stopOffer: StopOffer | undefined;
  /** The program may be a chat interface. Editors and shells can look like one, and must not be held up. */
  mayChat: boolean;
  isRelay: boolean;
  /** The kernel does not show the program that would ask. */
  isOpaque: boolean;
  /** A read of the terminal blocks the whole job. */
  isBlocked: boolean;
  /** The reader has no child, connection, timer or thread that could move it on. The screen's text has no part in this. */
  needsInput: boolean;
  /** A child or another thread is seen to work. */
  isAtWork: boolean;
  /** There is a sign of work that an idle program may show too, such as an open connection. */
  mayHideWork: boolean;
  /** The program has been still for long enough to have handled its input. */
  isAtRest: boolean;
  /** The program reads all the time, and keeps redrawing. */
  isTicking: boolean;
  /** The program draws a full screen or draws on another thread, and has just been computing. */
  isDrawing: boolean;
  /** A shell sleeps with no child. It waits for nothing else than its built-in `read`. */
  isShellAsleep: boolean;
  /** When the timer of the reader's event loop is due. Infinite if it has none. */
  timerMs: number;
  /** How long the reader has neither woken nor printed. */
  unwokenMs: number;
}

export function sceneOf(facts: Facts): Scene {
  const { job, modes, frame, since, sockets } = facts;
  // However a REPL words its prompt, that prompt comes back.
  const cue = repeatsPrompt(frame, facts.input.answeredPrompt) ? "prompt" : findCue(frame);
  const relay = isRelay(facts);
  const isOpaque = relay || job.wait === "unknown" || facts.isFar === true;
  // The reader only hands keys to other threads, as in Go and Java programs.
  const isCollector =
    job.isSideThread === true || (job.wait === "read" && job.isThreaded === true && modes?.canonical === false);
  const isBlocked = !isOpaque && job.wait === "read" && !isCollector;
  const restMs = isOpaque ? restNeededToGuess(facts, cue) : restNeeded(facts, isCollector);
  return {
    ...facts,
    cue,
    shows: (least) => CUES.indexOf(cue) >= CUES.indexOf(least),
    stopOffer: modes?.canonical ? undefined : findStopOffer(frame, facts.input),
    // A chat's launcher may briefly seem `delegated` like a multiplexer, but a multiplexer is on the alternate screen.
    mayChat: !modes?.canonical && (job.isThreaded === true || (job.wait === "delegated" && !frame.isAlternate)),
    isRelay: relay,
    isOpaque,
    isBlocked,
    needsInput: needsInput(facts),
    isAtWork: isAtWork(facts),
    mayHideWork: mayHideWork(facts),
    isAtRest: since.activity >= restMs,
    isTicking:
      since.activity < Math.min(restMs, STILL_MS.settling) && since.notReading >= STILL_MS.guess && !sockets.listens,
    isDrawing: (frame.isAlternate || isCollector) && since.computing < restMs,
    isShellAsleep: (job.sleeper?.ms ?? 0) >= STILL_MS.guess && dialectOf(job.sleeper?.name ?? "") !== undefined,
    timerMs: job.timed && !job.wantsOnlyInput ? (job.timeoutMs ?? 0) : Number.POSITIVE_INFINITY,
    unwokenMs: Math.min(since.woken, since.activity),
  };
}

function needsInput({ job, sockets, frame }: Facts): boolean {
  // A brief poll on the terminal may be a pause that a key cuts short. An editor makes such polls too, but has set modes.
  const mayPause = job.timed && (job.timeoutMs ?? 0) < STILL_MS.soon && !frame.isAlternate && !frame.takesPastes;
  const hasOtherThreads = job.isSideThread || job.isComputing || job.hasBusyThread || job.hasTimedThread;
  const hasPeers = job.hasChild || sockets.listens || sockets.connection === "awaited";
  return job.wantsOnlyInput === true && !mayPause && !hasOtherThreads && !hasPeers;
}

function isAtWork({ job, input, since }: Facts): boolean {
  // A main thread that reads has chosen to wait for the terminal, whatever its other threads sleep for.
  if (job.isComputing || (job.hasBusyThread && (job.isSideThread || job.wait !== "read"))) return true;
  // A child runs in the background if it is older than the input, or if the reader waits long for the terminal alone.
  const isOld = input.hasStartedWork === false && since.activity >= STILL_MS.doubt;
  const isReadWithDeadline = job.wantsOnlyInput && !job.isSideThread && (job.timeoutMs ?? 0) >= STILL_MS.soon;
  return hasBusyChild(job) && !isOld && !isReadWithDeadline;
}

export function hasBusyChild({ childActivity }: Facts["job"]): boolean {
  return /^(computing|disk|sleeping|lock)$/.test(childActivity ?? "");
}

function mayHideWork({ job, sockets, frame, input }: Facts): boolean {
  const isConnected = sockets.connection === "awaited";
  if (job.childActivity === "socket" || (isConnected && !sockets.listens)) return true;
  // A REPL whose line editor has closed is running the line.
  return job.isSideThread ? input.wasInEditor === true || namesWork(frame) : isConnected && namesWork(frame);
}

function restNeededToGuess({ frame }: Facts, cue: Cue): number {
  // A line editor turns pastes on while it shows its prompt, and off when it runs the line.
  return cue === "prompt" && frame.takesPastes ? STILL_MS.settling : STILL_MS.guess;
}

function restNeeded({ job, input, since, frame }: Facts, isCollector: boolean): number {
  if (job.timed && input.isLoneEscape && !input.isAnswered) return STILL_MS.afterEscape;
  // If the input has set a timer that is about to fire, the program is still handling that input. A poll on only
  // the terminal waits for the rest of a key until the program reacts, and after that for the next refresh.
  const { timeoutMs = Number.POSITIVE_INFINITY } = job;
  const isNewTimer = timeoutMs < STILL_MS.patience && (input.earlierTimeoutMs ?? 0) >= STILL_MS.patience;
  const isRefresh = job.wantsOnlyInput ? input.isAnswered : frame.isAlternate && since.input >= STILL_MS.doubt;
  if (isNewTimer && !isRefresh) {
    // The timeout counts from when the reader last woke. A timer that keeps being renewed is a tick, so cap the wait.
    const wokenAfterMs = job.wantsOnlyInput ? 0 : Math.max(0, since.activity - since.woken);
    return timeoutMs + STILL_MS.settling + Math.min(wokenAfterMs, STILL_MS.patience / 2);
  }
  return job.timed || job.hasBusyThread || isCollector ? STILL_MS.settling : STILL_MS.poll;
}
