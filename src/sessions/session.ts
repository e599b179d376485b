import { basename } from "node:path";
import type { EventLog } from "../log/event-log.ts";
import type { History } from "../log/history.ts";
import { TagentError } from "../protocol/errors.ts";
import type { SessionInfo } from "../protocol/operations.ts";
import type { Size } from "../protocol/terminal.ts";
import { Bell } from "../pty/bell.ts";
import type { Terminal } from "../pty/terminal.ts";
import type { Foreground } from "../runtime/processes/probe.ts";
import { readProcess } from "../runtime/processes/table.ts";
import type { Runtime } from "../runtime/runtime.ts";
import type { Tty } from "../runtime/tty.ts";
import type { Commands } from "./commands.ts";
import { Control } from "./control.ts";
import { dialectOf, type Hooks } from "./hooks.ts";
import type { SessionRecord, StoredSession } from "./store.ts";
import { Watcher } from "./waiting/watcher.ts";

/** A short timeout bounds the wait for a command, not the moment for which another caller is typing. */
const MIN_TURN_WAIT_MS = 5000;

export interface SessionParts extends StoredSession {
  runtime: Runtime;
  terminal: Terminal;
  tty: Tty;
  commands: Commands;
  /** Undefined if the program is no shell that can be hooked. */
  hooks: Hooks | undefined;
  /** The terminal's child only relays to the real one. */
  relayed: boolean;
}

/** A terminal in a runtime, with its commands and its log. */
export class Session implements StoredSession {
  readonly record: SessionRecord;
  readonly log: EventLog;
  readonly history: History;
  readonly runtime: Runtime;
  readonly terminal: Terminal;
  readonly tty: Tty;
  readonly commands: Commands;
  readonly hooks: Hooks | undefined;
  readonly watcher: Watcher;
  readonly control = new Control();
  /** The terminal's input count when the prompt's line was last known to be empty. */
  cleanInputCount = 0;
  /** When a REPL printed its first prompt, until a step has typed. */
  greetedAt: number | undefined;
  /** What `exec` last typed into a REPL, until that reads again. */
  replCommand: string | undefined;
  /** The name of the program that has taken the first one's place through `exec`. */
  replacedBy: string | undefined;
  /** For a session that exists to run one command: that command. */
  ownCommand: string | undefined;
  /** The line of the question that a step last typed at, counted as a frame's `top` is. */
  answeredLine = -1;
  /** The rows that `screen` last returned. */
  lastScreen: readonly string[] = [];
  /** It was restored after a restart, and no step has said so yet. */
  hasFreshShell = false;
  readonly #relayed: boolean;
  readonly #turns = new Bell();
  #isTyping = false;
  #hookedImage: Promise<string | undefined> | undefined;

  constructor(parts: SessionParts) {
    this.record = parts.record;
    this.log = parts.log;
    this.history = parts.history;
    this.runtime = parts.runtime;
    this.terminal = parts.terminal;
    this.tty = parts.tty;
    this.commands = parts.commands;
    this.hooks = parts.hooks;
    this.#relayed = parts.relayed;
    this.watcher = new Watcher(parts.terminal, parts.tty);
  }

  get id(): string {
    return this.record.id;
  }

  get programName(): string {
    return this.replacedBy ?? basename(this.record.shell);
  }

  get activity(): Pick<SessionInfo, "app_active" | "active_command" | "exited"> {
    const exited = this.terminal.exitCode !== undefined;
    const command = exited
      ? undefined
      : this.hooks
        ? this.commands.active?.text
        : (this.ownCommand ?? this.replCommand);
    return { app_active: command !== undefined, active_command: command, exited };
  }

  get info(): SessionInfo {
    const { id, shell, cwd, started_at, name, runtime } = this.record;
    const { process, screen, quietMs, exitCode } = this.terminal;
    return {
      id,
      pid: process.pid,
      shell,
      cwd,
      ...screen.size,
      started_at,
      last_activity: Math.max(started_at, Math.round(Date.now() - quietMs)),
      ...this.activity,
      exit_code: exitCode ?? null,
      name,
      container: runtime.container,
      image: runtime.image,
      recovery: this.hasFreshShell ? "fresh_shell" : undefined,
    };
  }

  takeFreshShellNotice(): true | undefined {
    const notice = this.hasFreshShell || undefined;
    this.hasFreshShell = false;
    return notice;
  }

  requireAlive(): void {
    if (this.terminal.exitCode === undefined) return;
    throw new TagentError("session_exited", "Session has exited", "`output` and `screen` still work; `start` another.");
  }

  /** Types at once, as a person at the keyboard would. `command` names what this starts, if it starts a command. */
  write(input: string | Buffer, command?: string, person?: symbol): void {
    this.requireAlive();
    this.control.admit(person);
    this.terminal.write(input);
    this.commands.input(input.toString(), command);
    if (!person) this.commands.noteRawInput();
  }

  /** Signals the foreground job. That outdates earlier evidence just as input does. */
  async signal(name: NodeJS.Signals): Promise<void> {
    // A startup file may have put the shell behind a wrapper, on a terminal of its own.
    const { shell } = this.commands;
    await this.tty.signal(
      name,
      shell && shell.pid !== this.tty.leader && (await this.isShellAlive()) ? shell.pid : undefined,
    );
    this.terminal.noteInput();
  }

  /** Returns once the size holds where the program runs. */
  async resize(size: Size): Promise<void> {
    this.requireAlive();
    await this.terminal.resize(size);
    this.log.append({ type: "resize", ...size });
    if (this.#relayed) await this.tty.awaitSize(size);
  }

  /** Runs `type` while no other step types, unless a person has control. */
  async exclusively(timeoutMs: number, signal: AbortSignal | undefined, type: () => Promise<void>): Promise<void> {
    const takeTurn = (): boolean => {
      if (this.#isTyping) return false;
      this.#isTyping = true;
      return true;
    };
    if (!(await this.#turns.until(takeTurn, Math.max(timeoutMs, MIN_TURN_WAIT_MS), signal))) {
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

  /** Waits until the program has taken all input and reads again, and says whether it does. */
  async awaitReading(timeoutMs: number, giveUp: () => boolean, signal?: AbortSignal): Promise<boolean> {
    const { terminal, watcher } = this;
    const deadline = performance.now() + timeoutMs;
    const over = (): boolean => giveUp() || terminal.exitCode !== undefined;
    for (let pause = 1; !over(); pause = Math.min(pause * 2, watcher.pauseMs)) {
      if (await watcher.isReading()) return true;
      if (performance.now() >= deadline) break;
      await terminal.bell.until(over, pause, signal);
    }
    return false;
  }

  /** Waits until a shell whose prompt hooks are over has drawn its prompt, and reads there. */
  async awaitPrompt(timeoutMs: number, signal?: AbortSignal): Promise<void> {
    const { commands, terminal, watcher } = this;
    const isSettled = (): boolean =>
      commands.isPromptDrawn ||
      commands.interlude !== undefined ||
      !commands.shell ||
      (commands.active !== undefined && !commands.active.mayBeAnswer);
    // bash and zsh say so, usually within a millisecond. Only then is it worth asking the kernel.
    if (commands.shell?.dialect === "bash" || commands.shell?.dialect === "zsh")
      await terminal.bell.until(isSettled, 10, signal);
    const { markCount } = terminal;
    const reads = await this.awaitReading(timeoutMs, isSettled, signal);
    if (reads && !isSettled() && markCount === terminal.markCount && this.isShell(watcher.foreground))
      commands.notePrompt();
  }

  /** Whether it is the hooked shell itself that is in the foreground. */
  isShell(foreground: Foreground | undefined): boolean {
    return (
      foreground !== undefined && (foreground.process.pid === this.commands.shell?.pid || this.isShell(foreground.far))
    );
  }

  /** Another shell has announced its prompt: notes which program it is that has the hooks. */
  noteHooked(): void {
    const { shell } = this.commands;
    if (!shell || !this.hooks) return;
    this.hooks.dialect = shell.dialect;
    this.#hookedImage = readProcess(this.tty.system, shell.pid).then((process) => process?.image);
  }

  /** False once the hooked shell has ended, or has replaced itself through `exec`. */
  async isShellAlive(): Promise<boolean> {
    const { shell } = this.commands;
    const process = shell && (await readProcess(this.tty.system, shell.pid));
    if (!process) return false;
    const image = await this.#hookedImage;
    return image === undefined ? dialectOf(process.name) === shell.dialect : image === process.image;
  }

  /** The directory of the foreground job. */
  async workingDirectory({ process }: Foreground): Promise<string | undefined> {
    const { system, leader } = this.tty;
    if (!system.machine) return undefined;
    return (await system.workingDirectory(process.group)) ?? (await system.workingDirectory(leader));
  }
}
