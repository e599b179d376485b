import { basename } from "node:path";
import type { EventLog } from "../log/event-log.ts";
import type { History } from "../log/history.ts";
import { TagentError } from "../protocol/errors.ts";
import type { EnteredShell, SessionInfo } from "../protocol/replies.ts";
import { handleOf } from "../protocol/step-text.ts";
import type { Size } from "../protocol/terminal.ts";
import type { Terminal } from "../pty/terminal.ts";
import { runsConfined } from "../runtime/kinds.ts";
import type { Runtime } from "../runtime/runtime.ts";
import { notAnswering, SILENT, unlessSilent } from "../runtime/silence.ts";
import { Tty } from "../runtime/tty.ts";
import type { Commands } from "../state/commands.ts";
import type { StateOwner } from "../state/owner.ts";
import type { ShellImage } from "../state/shell-image.ts";
import type { ShellStack } from "../state/stack.ts";
import { Briefing } from "../steps/briefing.ts";
import { Journal } from "../steps/journal.ts";
import { Keyboard } from "../steps/keyboard/keyboard.ts";
import { PortWatch } from "../steps/listening.ts";
import { ProgramNames } from "../steps/replies/program-names.ts";
import type { Sighting, StepSession } from "../steps/step-session.ts";
import { Transcripts } from "../steps/text/transcripts.ts";
import { farView } from "../steps/verdict/lookout.ts";
import { Watcher } from "../steps/verdict/watcher.ts";
import type { SessionRecord, StoredSession } from "./store.ts";

const SIGNAL_KEYS: Partial<Record<NodeJS.Signals, string>> = { SIGINT: "\x03", SIGQUIT: "\x1c", SIGTSTP: "\x1a" };

export interface SessionParts extends StoredSession {
  runtime: Runtime;
  terminal: Terminal;
  state: StateOwner;
  shellImage: ShellImage;
}

/** The tag that marks a session's processes. It follows from the record, so a later server can find them too. */
export function familyTag({ id, started_at }: SessionRecord): string {
  return `${id}-${started_at}`;
}

/** Whether a session has lost its link, or had its box restored, while its place may still run. Its next use gives it a fresh shell. */
export function awaitsRenewal({
  record,
  terminal,
  runtime,
}: Pick<SessionParts, "record" | "terminal" | "runtime">): boolean {
  return terminal.lostReason !== undefined && (runtime.canReconnect ?? record.box !== undefined) && !record.transient;
}

/** A terminal in a runtime, with its state and its log. Whatever has to outlive the sidecar belongs in `state`. */
export class Session implements StoredSession, StepSession {
  readonly record: SessionRecord;
  readonly log: EventLog;
  readonly history: History;
  readonly runtime: Runtime;
  readonly terminal: Terminal;
  readonly state: StateOwner;
  readonly shellImage: ShellImage;
  readonly commands: Commands;
  readonly tty: Tty;
  readonly watcher: Watcher;
  readonly briefing: Briefing;
  readonly journal: Journal;
  readonly transcripts: Transcripts;
  readonly keyboard: Keyboard = new Keyboard(this);
  readonly portWatch: PortWatch = new PortWatch(this);
  readonly programNames = new ProgramNames();
  sighting: Sighting | undefined;
  /** The server is ending and hangs up on the terminal. That is not the end of the session. */
  isSuspended = false;
  /** What the caller who started the session should know of its box. */
  notice: string | undefined;
  #waiters = 0;
  #awaitedAt = Number.NEGATIVE_INFINITY;

  constructor({ record, log, history, runtime, terminal, state, shellImage }: SessionParts) {
    const { program } = state.now.terminal;
    if (!program) throw new Error("The session's program has not been started");
    this.record = record;
    this.log = log;
    this.history = history;
    this.runtime = runtime;
    this.terminal = terminal;
    this.state = state;
    this.shellImage = shellImage;
    this.commands = state.commands;
    this.tty = new Tty(runtime.system, program.pid, program.device, familyTag(record));
    this.watcher = new Watcher(terminal, this.tty, () => farView(state.commands));
    this.briefing = new Briefing(state);
    this.journal = new Journal(state);
    this.transcripts = new Transcripts(state, log);
    void terminal.ended.then(() => this.tty.family.leaderEnded());
  }

  /** An earlier sidecar started the terminal. */
  get isTakenOver(): boolean {
    return this.state.now.terminal.isTakenOver;
  }

  get id(): string {
    return this.record.id;
  }

  get name(): string | undefined {
    return this.record.name;
  }

  get shells(): ShellStack | undefined {
    return this.commands.shells;
  }

  /** The entered shell that gets the next command. */
  get entered(): EnteredShell | undefined {
    return this.terminal.exitCode === undefined ? this.commands.stack.entered : undefined;
  }

  /** Whether a secret has been typed, into this shell or an earlier one of the session. */
  get hasSecrets(): true | undefined {
    return this.record.has_secrets || this.state.now.secrets.length > 0 || undefined;
  }

  get keepsPagers(): boolean {
    return this.record.pager === true;
  }

  get programName(): string {
    return basename(this.record.shell);
  }

  get awaitsRenewal(): boolean {
    return awaitsRenewal(this);
  }

  get activity(): Pick<SessionInfo, "app_active" | "active_command" | "exited"> {
    const { active, ownCommand, replCommand } = this.state.now.commands;
    const exited = this.terminal.exitCode !== undefined;
    const command = exited ? undefined : this.shells ? active?.text : (ownCommand ?? replCommand);
    return { app_active: command !== undefined, active_command: command, exited: exited && !this.awaitsRenewal };
  }

  get info(): Omit<SessionInfo, "state" | "last_exit_code"> {
    const { id, shell, cwd, started_at, name, runtime } = this.record;
    const { channel, screen, quietMs, exitCode, lostReason } = this.terminal;
    return {
      id,
      pid: channel.pid,
      shell,
      cwd,
      ...screen.size,
      started_at,
      last_activity: Math.max(started_at, Math.round(Date.now() - quietMs)),
      ...this.activity,
      exit_code: exitCode ?? null,
      name,
      entered: this.entered,
      controlled: this.keyboard.isControlled || undefined,
      box: this.record.box,
      container: runtime.container,
      image: runtime.image,
      ssh: runtime.destination,
      foreign_container: runtime.foreign?.name,
      recovery: this.#recovery,
      lost_reason: this.awaitsRenewal ? undefined : lostReason,
    };
  }

  /** For how long the session has had no input, no output and no caller who waits on it. */
  get idleMs(): number {
    return this.#waiters > 0 ? 0 : Math.min(this.terminal.quietMs, performance.now() - this.#awaitedAt);
  }

  attend<Result>(work: Promise<Result>): Promise<Result> {
    this.#waiters++;
    return work.finally(() => {
      this.#waiters--;
      this.#awaitedAt = performance.now();
    });
  }

  get #recovery(): SessionInfo["recovery"] {
    if (this.terminal.lostReason) return this.awaitsRenewal ? "pending" : "lost";
    return this.briefing.now.hasFreshShell ? "fresh_shell" : undefined;
  }

  async ranOutOfMemory(): Promise<boolean> {
    return (await this.runtime.takeMemoryKill?.()) ?? false;
  }

  requireAlive(): void {
    const { exitCode, lostReason } = this.terminal;
    if (exitCode === undefined) return;
    const hint = this.awaitsRenewal
      ? "The next call gets a fresh shell."
      : "`output` and `screen` still work; `start` another.";
    if (lostReason)
      throw new TagentError("session_lost", lostReason, `Any command that was running has no known end. ${hint}`);
    const join = `\`output\` and \`screen\` still work. Its files stay until \`stop\`: \`start --join ${handleOf(this)}\` reaches them.`;
    throw new TagentError("session_exited", "Session has exited", runsConfined(this.runtime.record) ? join : hint);
  }

  /** The output since the last call. */
  takeUnread(): { text: string; dropped: number } {
    this.state.change({ type: "output_taken" });
    return this.terminal.unread.take();
  }

  /** Signals the foreground job. A signal outdates what was known of the job, just as input does. */
  async signal(name: NodeJS.Signals): Promise<void> {
    this.keyboard.refuseAfterShellEnd();
    if (this.watcher.isFar && !/^SIG(TERM|KILL|HUP)$/.test(name)) return this.terminal.write(signalKey(name));
    // The shell may be behind a wrapper, on a terminal of its own. If a far shell is entered, the job here is its relay.
    const { pid } = this.commands.stack.nearest ?? {};
    const send = async (): Promise<void> => {
      await this.tty.signal(name, pid !== this.tty.leader && (await this.shellImage.isAlive()) ? pid : undefined);
      this.terminal.noteInput();
    };
    if ((await unlessSilent(this.tty.system, send())) === SILENT) throw notAnswering("The signal may still arrive.");
  }

  /** Resizes the terminal, and returns once the new size has arrived where the program runs. */
  async resize(size: Size): Promise<void> {
    this.requireAlive();
    await this.terminal.resize(size);
    this.state.change({ type: "resized", size });
    const isRelayed = this.state.now.terminal.program?.relayed;
    if (isRelayed && (await unlessSilent(this.tty.system, this.tty.awaitSize(size))) === SILENT)
      throw notAnswering("The new size may still arrive.");
  }

  /** Stops the session's typing and reading, at a point from which the next sidecar loses nothing. */
  async freeze(): Promise<void> {
    const { terminal, state } = this;
    const { channel } = terminal;
    await this.keyboard.close();
    await terminal.freeze();
    if (channel.survives && channel.hasPendingInput)
      state.change({ type: "input_withheld", input: channel.takePendingInput() });
    else state.change({ type: "input_queue", isPending: false });
    this.log.flush();
    state.setHolding(terminal.isHolding || this.log.isBehind);
  }

  /** Updates `activity`. A REPL has no marks, so a command from `exec` has ended when the REPL reads again. */
  async refreshActivity(): Promise<void> {
    this.terminal.channel.lookForEnd?.();
    const { commands } = this.state.now;
    const command = commands.replCommand;
    if (command === undefined || (await unlessSilent(this.tty.system, this.watcher.isReading(), () => true)) !== true)
      return;
    if (commands.replCommand === command) this.state.change({ type: "repl_command", text: undefined });
  }
}

/** The key that sends a signal in a far shell. Only its terminal can reach its processes. */
function signalKey(name: NodeJS.Signals): string {
  const key = SIGNAL_KEYS[name];
  if (key) return key;
  const hint =
    "INT, QUIT and TSTP reach the job there. TERM, KILL and HUP go to the program that leads there, such as ssh.";
  throw new TagentError("invalid_argument", `${name} cannot be sent into a shell on another machine`, hint);
}
