import { setImmediate as nextTurn } from "node:timers/promises";
import type { StepReply } from "../protocol/replies.ts";
import { hasEnded, isOver, type Turn } from "../state/command.ts";
import { isAnswerDue } from "./answers/read-answer.ts";
import { News } from "./news.ts";
import { askWatcher, awaitPrompt, isHookedShell } from "./standing.ts";
import { isNotStarted } from "./start-command.ts";
import type { Step } from "./step.ts";

/** A reply waits this long for the next prompt, so that a `screen` right after it shows one. */
const PROMPT_WAIT_MS = 250;
/** How often to look during output. The program is hardly waiting then, but the writer may be a background job. */
const LOOK_DURING_OUTPUT_MS = 200;
/** After this many events, a short silence is more likely the scheduler than a prompt. */
const FLOOD = { events: 8, quietMs: 15 };
/** The quiet before a look at prompt hooks. Most hooks are over sooner than the look would be. */
const QUICK_HOOKS_MS = 10;

export interface Outcome {
  state: StepReply["state"];
  evidence: StepReply["evidence"];
  /** What has the keyboard, if the state is `input` or `running`. */
  turn?: Turn;
  /** With the evidence `listening`. */
  ports?: number[];
}

const DONE: Outcome = { state: "done", evidence: "mark" };

/** Something has to be done before the wait can go on: see `outcome.ts`. */
export type Obstacle = "not_started" | "answer_due";

/** One step's wait. It only looks: it types nothing, and changes nothing in the session's place. */
export class Wait {
  readonly #step: Step;
  /** Nothing was active when the wait began. */
  readonly #wasIdle: boolean;
  /** Only a wait with `new` has this. */
  readonly #news: News | undefined;
  #lookedAt: number;
  #lookedSeq: number;
  /** A flood is counted from this event. The flood is over once two looks have had no output between them. */
  #calmSeq: number;

  constructor(step: Step) {
    const { commands } = step.session;
    step.subject ??= commands.active ?? (step.hasTyped ? undefined : commands.last);
    this.#step = step;
    this.#wasIdle = !step.subject || hasEnded(step.subject);
    this.#news = step.options.new ? new News(step) : undefined;
    this.#lookedAt = step.startedAt;
    this.#lookedSeq = this.#calmSeq = step.session.log.lastSeq;
  }

  /** Waits for the first moment that needs a decision. */
  async settle(): Promise<Outcome | Obstacle> {
    const step = this.#step;
    const { session } = step;
    const { commands, terminal } = session;
    for (;;) {
      step.subject ??= commands.active;
      const outcome = await this.#next();
      if (typeof outcome === "string") return outcome;
      if (outcome?.state === "done" && !commands.interlude) {
        await awaitPrompt(session, PROMPT_WAIT_MS, step.signal);
        // A question may be what keeps the prompt from being drawn.
        const isHeldUp = !commands.line.isDrawn && !commands.active && step.timeLeftMs > 0;
        if (isHeldUp && (await askWatcher(session)) && commands.interlude) continue;
      }
      // A shell may report its last command and then end instead of prompting.
      if (outcome && (outcome.state === "exited" || terminal.exitCode === undefined)) return outcome;
    }
  }

  /** Looks once. If there is nothing to report yet, it pauses and gives undefined. */
  async #next(): Promise<Outcome | Obstacle | undefined> {
    const step = this.#step;
    const { terminal, log, watcher } = step.session;
    const { exit, idle_ms: idleMs } = step.options;
    if (terminal.quietMs > LOOK_DURING_OUTPUT_MS) terminal.channel.lookForEnd?.();
    const { lastSeq } = log;
    const { markCount, exitCode } = terminal;
    const isUnchanged = (): boolean => markCount === terminal.markCount && exitCode === terminal.exitCode;
    const isForEnd = !exit && !(idleMs !== undefined && this.#wasIdle);
    const [isDone, turn] = [this.#isDone(), this.#turn()];
    await step.catchUp();
    if (exitCode !== undefined) return { state: "exited", evidence: "exit" };
    if (await isNotStarted(step)) return "not_started";
    if (isDone && !turn && isForEnd) return DONE;
    // Without a command at work, no step would return what is printed, so there is nothing new to wait for.
    const news = step.subject && !isDone ? this.#news : undefined;
    const lacksNews = news !== undefined && !(await news.hasCome());
    if (!isUnchanged()) return undefined;

    // The command's end is known while the prompt hooks still run. A caller that is out of time is told of that end.
    const running = (evidence: Outcome["evidence"]): Outcome =>
      isDone && isForEnd ? DONE : { state: "running", evidence, turn };
    if (step.until?.matched !== undefined && !lacksNews && !(isDone && isForEnd)) return running("match");
    if (step.timeLeftMs <= 0) return running("timeout");

    const idleLeft =
      (lacksNews ? Number.POSITIVE_INFINITY : (idleMs ?? Number.POSITIVE_INFINITY)) -
      Math.min(terminal.quietMs, performance.now() - step.startedAt);
    if (idleLeft <= 0) {
      if (isDone && !turn) return DONE;
      const question = await this.#look(turn);
      return isUnchanged() ? (question ?? running("quiet")) : undefined;
    }
    const isWatching = !exit && idleMs === undefined && !lacksNews;
    const isLooking = isWatching && this.#isTimeToLook();
    const question = isLooking ? await this.#look(turn) : undefined;
    const ports = isLooking && !question && turn === step.subject ? await this.#announcedPorts() : undefined;
    if (!isUnchanged() || isDone !== this.#isDone() || turn !== this.#turn()) return undefined;
    if (question === "answer_due") return question;
    if (question) await step.catchUp({ isAtRest: true });
    const isWanted = step.options.expect === undefined || step.until?.matched !== undefined || isDone;
    if (question && isWanted && !news?.mayBeOld(question.evidence)) return question;
    if (ports) return { ...running("listening"), ports };

    const unwatchedMs = terminal.channel.lookForEnd ? LOOK_DURING_OUTPUT_MS : Number.POSITIVE_INFINITY;
    const pause = Math.min(step.timeLeftMs, idleLeft, isWatching ? watcher.pauseMs : unwatchedMs);
    if (lastSeq === log.lastSeq && isUnchanged()) await terminal.bell.next(pause, step.signal);
    // Lets a flood gather into larger batches, and other sessions have their turn.
    if (lastSeq !== log.lastSeq) await nextTurn(undefined, { signal: step.signal });
    return undefined;
  }

  /** The command has ended; or there is none, and nothing has been typed on the shell's line. */
  #isDone(): boolean {
    const { subject, hasTyped, session } = this.#step;
    const { commands } = session;
    if (subject) return hasEnded(subject);
    return session.shells?.isHooked === true && !commands.active && !(hasTyped && commands.line.hasTyped);
  }

  /** The step's command, or the startup files or prompt hooks that run in its stead. */
  #turn(): Turn | undefined {
    const { subject, session } = this.#step;
    return subject && !isOver(subject) ? subject : session.commands.interlude;
  }

  /** The ports of a server that has come to rest, unless the step waits for something else. */
  async #announcedPorts(): Promise<number[] | undefined> {
    const { session, subject, until, isInterrupt, hasTyped, signal } = this.#step;
    // An interrupted server may keep its port for a while, but what the caller waits for is its end.
    if (!subject?.record || until || isInterrupt) return undefined;
    // After input or awaited output, it is news that the server is at rest again, even if it has not repeated its port.
    const newsAfterSeq = hasTyped || this.#news ? 0 : (session.briefing.now.listenedSeq ?? 0);
    return session.portWatch.check(subject.record.after_seq, newsAfterSeq, signal);
  }

  #isTimeToLook(): boolean {
    const { subject, session } = this.#step;
    const { terminal, watcher, log } = session;
    // Until the shell has taken the line, it is only the shell's prompt that waits for input.
    if (subject?.source === "run" && subject.phase === "sent") return false;
    const sinceLook = performance.now() - this.#lookedAt;
    const isFlooded = log.lastSeq - this.#calmSeq > FLOOD.events;
    const isInHooks = subject?.source === "run" && (!subject.record || isOver(subject));
    const isQuiet = terminal.quietMs >= (isInHooks ? QUICK_HOOKS_MS : isFlooded ? FLOOD.quietMs : 2);
    return sinceLook >= LOOK_DURING_OUTPUT_MS || (isQuiet && sinceLook >= watcher.pauseMs / 2);
  }

  async #look(turn: Turn | undefined): Promise<Outcome | "answer_due" | undefined> {
    const { session } = this.#step;
    const verdict = await askWatcher(session);
    if (verdict && isAnswerDue(session)) return "answer_due";
    this.#lookedAt = performance.now();
    if (this.#lookedSeq === session.log.lastSeq) this.#calmSeq = this.#lookedSeq;
    this.#lookedSeq = session.log.lastSeq;
    // After a gap, the reader may be the shell at its prompt, so the verdict is only a guess.
    const isInDoubt = session.commands.active?.hasGap && isHookedShell(session, verdict?.foreground);
    return verdict && { state: "input", evidence: isInDoubt ? "quiet" : verdict.evidence, turn };
  }
}
