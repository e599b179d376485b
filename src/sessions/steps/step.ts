import { setImmediate as nextTurn } from "node:timers/promises";
import { LIMITS } from "../../protocol/limits.ts";
import type { Input, StepReply } from "../../protocol/operations.ts";
import type { Command } from "../commands.ts";
import type { Session } from "../session.ts";
import type { Verdict } from "../watcher.ts";
import { describeScreen } from "./describe-screen.ts";
import { Reading } from "./reading.ts";
import { Until } from "./until.ts";

/** A reply waits this long for the next prompt, so that a `screen` right after it shows one. */
const PROMPT_WAIT_MS = 250;
/** While output flows the program is hardly waiting, but a background job may be the one that writes. */
const LOOK_DURING_OUTPUT_MS = 200;
/** After this many events, a short silence is more likely the scheduler than a prompt. */
const FLOOD = { events: 8, quietMs: 15 };
/** A shell that has not begun a handed-over command by now is not going to. */
const HAND_OVER_MS = 10_000;

export type StepOptions = Omit<Input<"pty/wait">, "id">;

interface Outcome {
  state: StepReply["state"];
  evidence: StepReply["evidence"];
}

/** One call's wait for the first moment that needs a decision, and its account of that moment. */
export class Step {
  readonly signal: AbortSignal | undefined;
  /** The command that this step is about. */
  subject: Command | undefined;
  /** Lines or keys that were not typed. */
  unsent = 0;
  hasTyped = false;
  readonly #session: Session;
  readonly #options: StepOptions;
  readonly #started = performance.now();
  readonly #deadline: number;
  readonly #until: Until | undefined;
  #reading: Reading | undefined;
  #lookedAt = this.#started;
  #lookedSeq: number;

  constructor(session: Session, options: StepOptions, signal?: AbortSignal) {
    this.#session = session;
    this.#options = options;
    this.signal = signal;
    this.#lookedSeq = session.log.lastSeq;
    this.#deadline = this.#started + ((options.timeout_ms ?? LIMITS.defaultStepMs) || Number.POSITIVE_INFINITY);
    this.#until = options.until === undefined ? undefined : new Until(options.until);
  }

  get timeLeftMs(): number {
    return this.#deadline - performance.now();
  }

  async finish(): Promise<StepReply> {
    const { commands, terminal } = this.#session;
    this.subject ??= commands.active ?? (this.hasTyped ? undefined : commands.last);
    const endedBefore = !this.subject || this.subject.ended === true;
    for (;;) {
      this.subject ??= commands.active;
      const outcome = await this.#judge(endedBefore);
      if (outcome?.state === "done") await this.#session.awaitPrompt(PROMPT_WAIT_MS, this.signal);
      // A shell may report its last command and then end instead of prompting.
      if (outcome && (outcome.state === "exited" || terminal.exitCode === undefined)) return this.#reply(outcome);
    }
  }

  /** Undefined, after a pause, if there is nothing to report yet. */
  async #judge(endedBefore: boolean): Promise<Outcome | undefined> {
    const { terminal, log } = this.#session;
    const { exit, idle_ms: idleMs } = this.#options;
    const seq = log.lastSeq;
    const over = this.#isOver();
    const exited = terminal.exitCode !== undefined;
    await this.#catchUp();
    if (exited) return { state: "exited", evidence: "exit" };
    if (over && !exit && !(idleMs !== undefined && endedBefore)) return { state: "done", evidence: "mark" };
    if (over !== this.#isOver() || terminal.exitCode !== undefined) return undefined;
    if (this.#until?.matched !== undefined) return { state: "running", evidence: "match" };
    if (this.timeLeftMs <= 0) return { state: "running", evidence: "timeout" };

    const idleLeft =
      (idleMs ?? Number.POSITIVE_INFINITY) - Math.min(terminal.quietMs, performance.now() - this.#started);
    if (idleLeft <= 0) return over ? { state: "done", evidence: "mark" } : this.#whenQuiet();
    const watching = !exit && idleMs === undefined;
    const verdict = watching && this.#isTimeToLook() ? await this.#look() : undefined;
    if (over !== this.#isOver() || terminal.exitCode !== undefined) return undefined;
    if (verdict) return { state: "input", evidence: verdict.evidence };
    const pause = Math.min(
      this.timeLeftMs,
      idleLeft,
      watching ? this.#session.watcher.pauseMs : Number.POSITIVE_INFINITY,
    );
    if (seq === log.lastSeq) await terminal.bell.next(pause, this.signal);
    // Lets a flood gather into larger batches, and other sessions have their turn.
    await nextTurn(undefined, { signal: this.signal });
    return undefined;
  }

  /** The command has ended; or there is none, and the shell has an empty prompt. */
  #isOver(): boolean {
    const { commands } = this.#session;
    if (this.subject) return this.subject.ended === true;
    return commands.isHooked && !commands.active && !(this.hasTyped && commands.hasTyped);
  }

  #isTimeToLook(): boolean {
    const { subject } = this;
    const now = performance.now();
    if (subject?.source === "run" && !subject.record && now - subject.createdAt < HAND_OVER_MS) return false;
    const { terminal, watcher, log } = this.#session;
    const sinceLook = now - this.#lookedAt;
    const isFlooded = log.lastSeq - this.#lookedSeq > FLOOD.events;
    const isQuiet = terminal.quietMs >= (isFlooded ? FLOOD.quietMs : 2);
    return sinceLook >= LOOK_DURING_OUTPUT_MS || (isQuiet && sinceLook >= watcher.pauseMs / 2);
  }

  async #look(): Promise<Verdict | undefined> {
    const verdict = await this.#session.watcher.verdict();
    this.#lookedAt = performance.now();
    this.#lookedSeq = this.#session.log.lastSeq;
    // The shell's own prompt is no question of the command's: its mark is on the way, or came during the look.
    return this.subject?.record?.last_seq === undefined ? verdict : undefined;
  }

  async #whenQuiet(): Promise<Outcome> {
    const verdict = await this.#look();
    return verdict ? { state: "input", evidence: verdict.evidence } : { state: "running", evidence: "quiet" };
  }

  /** Reads the command's output up to now, and tests it for `--until`. */
  async #catchUp(): Promise<void> {
    const { subject } = this;
    const { terminal } = this.#session;
    if (!subject?.record) return;
    if (this.#reading?.afterSeq !== subject.record.after_seq) {
      const maxBytes = this.#options.max_bytes ?? LIMITS.defaultStepOutputBytes;
      this.#reading = new Reading(this.#session, subject.record, maxBytes, this.#until);
    }
    await this.#reading.catchUp(this.signal);
    if (!this.#until) return;
    const { transcript } = this.#reading;
    let open = "";
    transcript.peek((text) => {
      open += text;
    });
    await this.#until.test(open, this.signal);
    // Until the program has answered the input, its screen is the old one.
    if (
      transcript.isFullscreen &&
      (!this.hasTyped || terminal.lastOutputAt > terminal.lastInputAt || terminal.quietMs > 20)
    ) {
      await terminal.screen.settled();
      await this.#until.test(terminal.screen.rows().join("\n"), this.signal);
    }
  }

  async #reply({ state, evidence }: Outcome): Promise<StepReply> {
    const session = this.#session;
    const { terminal, watcher, commands } = session;
    const foreground = state === "input" ? watcher.foreground : state === "running" ? await watcher.look() : undefined;
    const [modes, cwd] = await Promise.all([
      state === "input" ? watcher.modes() : undefined,
      foreground && session.workingDirectory(foreground),
    ]);
    if (state === "input") await this.#catchUp();
    await terminal.screen.settled();
    this.signal?.throwIfAborted();

    commands.asking = state === "input" ? this.subject : undefined;
    const record = this.subject?.record;
    const transcript = this.#reading?.transcript;
    const view = describeScreen(terminal.screen, transcript, state, modes);
    const { output = "", omittedLines = 0, truncated } = this.#reading?.commit({ prompting: state === "input" }) ?? {};
    const ownDuration =
      record && this.subject?.source !== "program" && (record.duration_ms ?? Date.now() - record.started_at);
    return {
      ok: true,
      id: session.id,
      state,
      command_id: record?.id ?? null,
      duration_ms:
        typeof ownDuration === "number" ? Math.max(0, ownDuration) : Math.round(performance.now() - this.#started),
      cwd: cwd ?? commands.cwd,
      program: foreground?.process.name ?? session.programName,
      exit_code: (state === "exited" ? terminal.exitCode : state === "done" ? record?.exit_code : null) ?? null,
      output,
      omitted_lines: omittedLines,
      truncated: truncated || undefined,
      ...view,
      matched: this.#until?.matched,
      unsent: this.unsent + Number(this.hasTyped && this.subject?.leftInputUnread === true) || undefined,
      fresh_shell: session.takeFreshShellNotice(),
      evidence,
    };
  }
}
