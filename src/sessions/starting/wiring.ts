import type { CommandRecord } from "../../log/history.ts";
import type { Terminal, TerminalListener } from "../../pty/terminal.ts";
import { Tty } from "../../runtime/tty.ts";
import { Commands } from "../../shell/commands.ts";
import type { ShellStack } from "../../shell/stack.ts";
import { Session, type SessionParts } from "../session.ts";
import type { SessionRecord, StoredSession } from "../store.ts";

/** Marks a session's processes. It follows from the record, so a later server can find them too. */
export function familyTag({ id, started_at }: SessionRecord): string {
  return `${id}-${started_at}`;
}

type Completion = Omit<SessionParts, keyof StoredSession | "terminal" | "tty" | "commands" | "afterSeq"> & {
  /** The program's, where it runs. */
  pid: number;
  device: string;
};

/**
 * Passes what a terminal says on to its session's commands, log and checkpoint. The parts come in three stages, since a
 * terminal needs its listener, and speaks before the session can be made.
 */
export class Wiring {
  readonly commands: Commands;
  readonly listener: TerminalListener;
  readonly #stored: StoredSession;
  readonly #afterSeq: number;
  #connected: Terminal | undefined;
  #session: Session | undefined;
  /** The checkpoint may say that input is still queued. */
  #mayHaveInput = false;

  /** `last` is the last command under an earlier server. */
  constructor(stored: StoredSession, stack: ShellStack, last?: CommandRecord) {
    const { record, log, history } = stored;
    const commands = new Commands({
      log,
      history,
      size: () => this.#terminal.screen.size,
      cwd: record.cwd,
      stack,
      last,
      blank: (text) => this.#terminal.blank(text),
      // What is still queued was meant for that shell.
      onLeave: () => this.#terminal.channel.discardPendingInput(),
    });
    this.commands = commands;
    this.#stored = stored;
    this.#afterSeq = log.lastSeq;
    this.listener = {
      output: (data) => {
        const { last: before } = commands;
        commands.output(data);
        if (commands.last !== before) this.#session?.checkpoint.noteChange();
      },
      admit: (signer, count) => stack.admit(signer, count),
      mark: (mark) => {
        if (mark.kind === "sync") return this.#session?.watcher.drain.onMark(Number(mark.payload));
        commands.mark(mark);
        this.#session?.checkpoint.noteChange();
      },
      exit: (code) => this.#onExit(code),
      beforeInput: () => {
        this.#mayHaveInput = true;
        this.#session?.journal.noteInput();
      },
      holding: (isHolding) => this.#onHolding(isHolding),
    };
  }

  connect(terminal: Terminal): void {
    this.#connected = terminal;
  }

  complete({ pid, device, ...parts }: Completion): Session {
    const [terminal, stored] = [this.#terminal, this.#stored];
    const tty = new Tty(parts.runtime.system, pid, device, familyTag(stored.record));
    if (terminal.exitCode !== undefined) tty.family.leaderEnded();
    this.#session = new Session({
      ...stored,
      ...parts,
      terminal,
      tty,
      commands: this.commands,
      afterSeq: this.#afterSeq,
    });
    return this.#session;
  }

  get #terminal(): Terminal {
    if (!this.#connected) throw new Error("The session has no terminal yet");
    return this.#connected;
  }

  #onHolding(isHolding: boolean): void {
    if (this.#mayHaveInput && !this.#terminal.channel.hasPendingInput) {
      this.#mayHaveInput = false;
      this.#session?.checkpoint.noteChange();
    }
    this.#session?.checkpoint.noteHolding(isHolding);
  }

  #onExit(code: number | null): void {
    const { log } = this.#stored;
    const reason = this.#terminal.lostReason;
    this.commands.finishAll(code);
    if (!this.#session?.awaitsRenewal)
      log.append(reason ? { type: "lost", reason } : { type: "exit", exit_code: code });
    log.close();
    this.#session?.tty.family.leaderEnded();
    this.#session?.checkpoint.save();
  }
}
