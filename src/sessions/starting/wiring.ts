import type { SessionEvent } from "../../log/events.ts";
import type { Terminal, TerminalListener } from "../../pty/terminal.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { StateOwner } from "../../state/owner.ts";
import { ShellImage } from "../../state/shell-image.ts";
import type { SessionState, TerminalEnd } from "../../state/state.ts";
import { awaitsRenewal, Session } from "../session.ts";
import type { StoredSession } from "../store.ts";

/** Turns a terminal's events into changes of state. It is made first, since a terminal needs a listener. */
export class Wiring {
  readonly state: StateOwner;
  readonly listener: TerminalListener;
  readonly #stored: StoredSession;
  readonly #runtime: Runtime;
  readonly #shellImage: ShellImage;
  #connected: Terminal | undefined;

  constructor(stored: StoredSession, runtime: Runtime, initial: SessionState) {
    const { log, history } = stored;
    const state = new StateOwner(initial, {
      log,
      history,
      setSecrets: (secrets) => this.#terminal.setSecrets(secrets),
      blank: (text) => this.#terminal.blank(text),
      discardPendingInput: () => this.#terminal.channel.discardPendingInput(),
    });
    this.state = state;
    this.#stored = stored;
    this.#runtime = runtime;
    this.#shellImage = new ShellImage(runtime.system, state);
    this.listener = {
      output: (data) => state.change({ type: "output", data }),
      admits: (nonce, count) => state.commands.stack.admits(nonce, count),
      mark: (mark) => {
        state.change({ type: "mark", mark });
        if (mark.kind === "prompt") this.#shellImage.read();
      },
      exit: (code) => this.#onExit(code),
      beforeInput: () => {
        state.change({ type: "call_types" });
        state.save();
      },
      queuing: (isPending) => {
        if (isPending !== initial.terminal.hasPendingInput) state.change({ type: "input_queue", isPending });
      },
      holding: (isHolding) => state.setHolding(isHolding || log.isBehind),
    };
  }

  /** Call this as soon as the terminal has been made. */
  connect(terminal: Terminal): void {
    this.#connected = terminal;
  }

  /** Call this once the state says where the program runs. */
  toSession(): Session {
    const parts = { runtime: this.#runtime, terminal: this.#terminal, state: this.state, shellImage: this.#shellImage };
    return new Session({ ...this.#stored, ...parts });
  }

  get #terminal(): Terminal {
    if (!this.#connected) throw new Error("The session has no terminal yet");
    return this.#connected;
  }

  #onExit(code: number | null): void {
    const { log, record } = this.#stored;
    const terminal = this.#terminal;
    const end = { code, lostReason: terminal.lostReason };
    this.state.change({ type: "exited", end });
    this.state.save();
    if (!awaitsRenewal({ record, terminal, runtime: this.#runtime })) log.append(eventOf(end));
    log.close();
  }
}

/** The last event in the log of a terminal that has ended. */
export function eventOf({ code, lostReason }: TerminalEnd): SessionEvent {
  return lostReason ? { type: "lost", reason: lostReason } : { type: "exit", exit_code: code };
}
