import { basename } from "node:path";
import type { EventLog } from "../log/event-log.ts";
import type { CommandRecord, History } from "../log/history.ts";
import { TagentError } from "../protocol/errors.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { EnteredShell, SessionInfo } from "../protocol/replies.ts";
import { handleOf } from "../protocol/step-text.ts";
import type { Size } from "../protocol/terminal.ts";
import { Bell } from "../pty/bell.ts";
import type { Terminal } from "../pty/terminal.ts";
import { runsConfined } from "../runtime/kinds.ts";
import type { Runtime } from "../runtime/runtime.ts";
import { notAnswering, SILENT, unlessSilent } from "../runtime/silence.ts";
import type { Tty } from "../runtime/tty.ts";
import type { Commands, CommandsState } from "../shell/commands.ts";
import type { ShellStack } from "../shell/stack.ts";
import { Briefing, type BriefingState } from "../steps/briefing.ts";
import { refuseAfterShellEnd } from "../steps/entering/shell-ended.ts";
import { Journal, type JournalState } from "../steps/journal.ts";
import { Control } from "../steps/keyboard/control.ts";
import { HiddenAnswer } from "../steps/keyboard/hidden-answer.ts";
import { PersonLine, type PersonLineState } from "../steps/keyboard/person-line.ts";
import type { StepSession } from "../steps/step-session.ts";
import { bookmarkOf } from "../steps/text/reading.ts";
import type { Bookmark } from "../steps/text/transcript.ts";
import { farView } from "../steps/verdict/lookout.ts";
import { Watcher } from "../steps/verdict/watcher.ts";
import { Checkpoint } from "./handover/state-file.ts";
import type { SessionRecord, StoredSession } from "./store.ts";

/** A short timeout bounds the wait for a command, not the moment for which another caller is typing. */
const MIN_TURN_WAIT_MS = 5000;
const SIGNAL_KEYS: Partial<Record<NodeJS.Signals, string>> = { SIGINT: "\x03", SIGQUIT: "\x1c", SIGTSTP: "\x1a" };

export interface SessionParts extends StoredSession {
  runtime: Runtime;
  terminal: Terminal;
  tty: Tty;
  commands: Commands;
  /** The terminal's child only relays to the real one. */
  relayed: boolean;
  /** It goes on from a session of an earlier server. */
  isRestored?: boolean;
  /** The log's last event before the terminal began. */
  afterSeq: number;
  /** The same terminal had this state under an earlier sidecar. */
  inherited?: SessionState;
}

/** With its log, this is all that is known of a session, as plain data. */
export interface SessionState {
  nonce: string;
  channelPid: number;
  program: { pid: number; device: string; relayed: boolean };
  size: Size;
  secrets: string[];
  /** Input was queued, and is lost if the sidecar dies. Only a restart passes it on. */
  hasPendingInput: boolean;
  unsentInput: Buffer | undefined;
  afterSeq: number;
  /** The last event whose output `read` has taken. */
  readSeq: number;
  replCommand: string | undefined;
  commands: CommandsState;
  briefing: BriefingState;
  bookmarks: [CommandRecord, Bookmark][];
  journal: JournalState;
  personLine?: PersonLineState;
}

/** A terminal in a runtime, with its commands and its log. */
export class Session implements StoredSession, StepSession {
  readonly record: SessionRecord;
  readonly log: EventLog;
  readonly history: History;
  readonly runtime: Runtime;
  readonly terminal: Terminal;
  readonly tty: Tty;
  readonly commands: Commands;
  readonly watcher: Watcher;
  readonly briefing: Briefing;
  readonly control = new Control();
  readonly personLine = new PersonLine();
  readonly hiddenAnswer = new HiddenAnswer();
  readonly checkpoint = new Checkpoint();
  readonly journal = new Journal(() => this.checkpoint.save());
  /** An earlier sidecar started its terminal. */
  readonly isInherited: boolean;
  /** Its server is ending and hangs up on it, so the end of its terminal is not the end of the session. */
  isSuspended = false;
  readonly #afterSeq: number;
  #readSeq: number;
  #unsentInput: Buffer | undefined;
  readonly #relayed: boolean;
  readonly #turns = new Bell();
  #isTyping = false;
  #waiters = 0;
  #awaitedAt = Number.NEGATIVE_INFINITY;
  #hasRefusedAnswer = false;
  #ownCommand: string | undefined;
  /** What `exec` last typed into a REPL, until that reads again. */
  #replCommand: string | undefined;

  constructor(parts: SessionParts) {
    this.record = parts.record;
    this.log = parts.log;
    this.history = parts.history;
    this.runtime = parts.runtime;
    this.terminal = parts.terminal;
    this.tty = parts.tty;
    this.commands = parts.commands;
    this.briefing = new Briefing(parts.isRestored === true, parts.isRestored ? parts.commands.last : undefined);
    this.#relayed = parts.relayed;
    this.watcher = new Watcher(parts.terminal, parts.tty, () => farView(parts.commands));
    const { inherited } = parts;
    this.isInherited = inherited !== undefined;
    this.#afterSeq = inherited?.afterSeq ?? parts.afterSeq;
    this.#readSeq = inherited?.readSeq ?? parts.afterSeq;
    if (!inherited) return;
    this.#replCommand = inherited.replCommand;
    this.personLine.state = inherited.personLine;
    this.briefing.inherit(inherited.briefing);
    this.journal.inherit(inherited.journal, inherited.hasPendingInput);
    for (const secret of inherited.secrets) this.terminal.redact(secret);
  }

  get state(): SessionState {
    const { terminal, tty, commands } = this;
    const { record } = commands.last ?? {};
    const bookmark = record && bookmarkOf(record);
    return {
      nonce: terminal.nonce,
      channelPid: terminal.channel.pid,
      program: { pid: tty.leader, device: tty.device, relayed: this.#relayed },
      size: terminal.screen.size,
      secrets: terminal.secrets,
      hasPendingInput: terminal.channel.hasPendingInput,
      unsentInput: this.#unsentInput,
      afterSeq: this.#afterSeq,
      readSeq: this.#readSeq,
      replCommand: this.#replCommand,
      commands: commands.state,
      briefing: this.briefing.state,
      bookmarks: record && bookmark ? [[record, bookmark]] : [],
      journal: this.journal.state,
      personLine: this.personLine.state,
    };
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

  /** Also if they were typed into an earlier shell of this session. */
  get hasSecrets(): true | undefined {
    return this.record.has_secrets || this.terminal.secrets.length > 0 || undefined;
  }

  get keepsPagers(): boolean {
    return this.record.pager === true;
  }

  get programName(): string {
    return basename(this.record.shell);
  }

  /** Its link was lost, but its place may be well. The next use then gives it a fresh shell there. */
  get awaitsRenewal(): boolean {
    return this.terminal.lostReason !== undefined && this.runtime.canReconnect === true && !this.record.transient;
  }

  get activity(): Pick<SessionInfo, "app_active" | "active_command" | "exited"> {
    const exited = this.terminal.exitCode !== undefined;
    const command = exited
      ? undefined
      : this.shells
        ? this.commands.active?.text
        : (this.#ownCommand ?? this.#replCommand);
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
      controlled: this.control.isHeld || undefined,
      container: runtime.container,
      image: runtime.image,
      ssh: runtime.destination,
      recovery: this.#recovery,
      lost_reason: this.awaitsRenewal ? undefined : lostReason,
    };
  }

  /** For how long it has had no input, no output and no caller who waits on it. */
  get idleMs(): number {
    return this.#waiters > 0 ? 0 : Math.min(this.terminal.quietMs, performance.now() - this.#awaitedAt);
  }

  /** The session is not idle until `work` has ended. */
  attend<Result>(work: Promise<Result>): Promise<Result> {
    this.#waiters++;
    return work.finally(() => {
      this.#waiters--;
      this.#awaitedAt = performance.now();
    });
  }

  get #recovery(): SessionInfo["recovery"] {
    if (this.terminal.lostReason) return this.awaitsRenewal ? "pending" : "lost";
    return this.briefing.hasFreshShell ? "fresh_shell" : undefined;
  }

  async ranOutOfMemory(): Promise<boolean> {
    return (await this.runtime.takeMemoryKill?.()) ?? false;
  }

  requireAlive(): void {
    const { exitCode, lostReason } = this.terminal;
    if (exitCode === undefined) return;
    const hint = this.awaitsRenewal
      ? "The next call gets a fresh shell with the same files."
      : "`output` and `screen` still work; `start` another.";
    if (lostReason)
      throw new TagentError("session_lost", lostReason, `Any command that was running has no known end. ${hint}`);
    const join = `\`output\` and \`screen\` still work. Its files stay until \`stop\`: \`start --join ${handleOf(this)}\` reaches them.`;
    throw new TagentError("session_exited", "Session has exited", runsConfined(this.runtime.record) ? join : hint);
  }

  /** After a takeover, nobody knows whether a command was waiting. Its answer must not reach the fresh shell. */
  refuseFirstAnswer(): void {
    const mayHaveAsked = this.record.after_seq !== undefined && this.briefing.hasFreshShell && !this.commands.last;
    if (!mayHaveAsked || this.#hasRefusedAnswer) return;
    this.#hasRefusedAnswer = true;
    const hint = "Nothing was typed. The session has a fresh shell with the same files, and the next call goes there.";
    throw new TagentError("session_lost", "The session's replica has ended, and so has any command that ran", hint);
  }

  /** Types at once, as a person at the keyboard would. `command` names what this starts, if it starts a command. */
  write(input: string | Buffer, command?: string, person?: symbol): void {
    this.requireAlive();
    this.control.admit(person);
    if (!person) refuseAfterShellEnd(this);
    this.terminal.write(input);
    if (!person) this.personLine.forget();
    this.commands.input(input.toString(), { name: command, byPerson: person !== undefined });
    if (!person && this.commands.active) this.briefing.noteRawCommand();
    if (command !== undefined && !this.shells)
      this.#replCommand = this.terminal.blank(command).slice(0, LIMITS.recordedCommandLength);
    this.checkpoint.save();
  }

  /** The output since the last call. */
  takeUnread(): { text: string; dropped: number } {
    this.#readSeq = this.log.lastSeq;
    return this.terminal.unread.take();
  }

  /** Signals the foreground job. That outdates earlier evidence just as input does. */
  async signal(name: NodeJS.Signals): Promise<void> {
    refuseAfterShellEnd(this);
    if (this.watcher.isFar && !/^SIG(TERM|KILL|HUP)$/.test(name)) return this.terminal.write(signalKey(name));
    // The shell may be behind a wrapper, on a terminal of its own. Before a far shell, the job is the relay.
    const { pid } = this.commands.stack.nearest ?? {};
    const send = async (): Promise<void> => {
      await this.tty.signal(name, pid !== this.tty.leader && (await this.shells?.isAlive()) ? pid : undefined);
      this.terminal.noteInput();
    };
    if ((await unlessSilent(this.tty.system, send())) === SILENT) throw notAnswering("The signal may still arrive.");
  }

  /** Returns once the size holds where the program runs. */
  async resize(size: Size): Promise<void> {
    this.requireAlive();
    await this.terminal.resize(size);
    this.log.append({ type: "resize", ...size });
    if (this.#relayed && (await unlessSilent(this.tty.system, this.tty.awaitSize(size))) === SILENT)
      throw notAnswering("The new size may still arrive.");
  }

  /** Runs `type` while no other step types, unless a person has control. */
  async exclusively(timeoutMs: number, signal: AbortSignal | undefined, type: () => Promise<void>): Promise<void> {
    if (!(await this.#turns.until(() => this.#takeTurn(), Math.max(timeoutMs, MIN_TURN_WAIT_MS), signal))) {
      throw new TagentError(
        "busy",
        "Another caller is still typing",
        "Nothing was typed. `signal` interrupts the program.",
      );
    }
    try {
      this.control.admit();
      await type();
    } finally {
      this.#isTyping = false;
      this.#turns.ring();
    }
  }

  /** Lets a step finish its typing, and then neither types nor reads any more. */
  async freeze(): Promise<void> {
    const { terminal } = this;
    await this.#turns.until(() => this.#takeTurn(), MIN_TURN_WAIT_MS);
    await terminal.freeze();
    const { channel } = terminal;
    if (channel.survives && channel.hasPendingInput) this.#unsentInput = channel.takePendingInput();
  }

  /** Waits until no step is typing, and says whether that is so. */
  awaitTypingOver(timeoutMs: number): Promise<boolean> {
    return this.#turns.until(() => !this.#isTyping, timeoutMs);
  }

  #takeTurn(): boolean {
    if (this.#isTyping) return false;
    this.#isTyping = true;
    return true;
  }

  /** For a session that exists to run one command. */
  noteOwnCommand(command: string): void {
    this.#ownCommand = command.slice(0, LIMITS.recordedCommandLength);
  }

  /** A REPL has no marks. What `exec` typed into one has ended when it wants input again. */
  async refreshActivity(): Promise<void> {
    this.terminal.channel.lookForEnd?.();
    const command = this.#replCommand;
    if (command === undefined || (await unlessSilent(this.tty.system, this.watcher.isReading(), () => true)) !== true)
      return;
    if (this.#replCommand === command) this.#replCommand = undefined;
  }
}

/** The processes of a far shell are out of reach, but its terminal turns some keys into signals. */
function signalKey(name: NodeJS.Signals): string {
  const key = SIGNAL_KEYS[name];
  if (key) return key;
  const hint =
    "INT, QUIT and TSTP reach the job there. TERM, KILL and HUP go to the program that leads there, such as ssh.";
  throw new TagentError("invalid_argument", `${name} cannot be sent into a shell on another machine`, hint);
}
