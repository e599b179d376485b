import { apply } from "./apply/apply.ts";
import type { Effects } from "./apply/effects.ts";
import type { Change } from "./change.ts";
import { Commands } from "./commands.ts";
import type { SessionState } from "./state.ts";

/** Where a state is kept for the next sidecar. */
export interface StateSink {
  write(state: SessionState): void;
  /** Records whether the sidecar holds output that is not in the log and the state yet. */
  setHolding(isHolding: boolean): void;
}

/** The one way to change a session's state. Every change is saved, so no caller can forget that. */
export class StateOwner {
  /** Always the same object, changed in place. */
  readonly now: SessionState;
  readonly commands: Commands;
  readonly #effects: Effects;
  #sink: StateSink | undefined;
  #isSaveDue = false;

  constructor(state: SessionState, effects: Effects) {
    this.now = state;
    this.commands = new Commands(state);
    this.#effects = effects;
  }

  /** The changes of one turn of the event loop are saved together, at its end. */
  change(change: Change): void {
    const { last } = this.commands;
    apply(this.now, change, this.#effects);
    // Unless a command begins with it, output changes only the guess at a typed line. That can wait for the next save.
    if (change.type === "output" && this.commands.last === last) return;
    if (this.#isSaveDue || !this.#sink) return;
    this.#isSaveDue = true;
    setImmediate(() => this.save());
  }

  /** Saves the changes now. Call this before an act that the next sidecar must know of, such as typing. */
  save(): void {
    if (!this.#isSaveDue) return;
    this.#isSaveDue = false;
    this.#sink?.write(this.now);
  }

  /**
   * Notes whether the sidecar holds output. The state is saved first, so that output never counts as dealt with before
   * its changes are on disk.
   */
  setHolding(isHolding: boolean): void {
    this.save();
    this.#sink?.setHolding(isHolding);
  }

  /** Saves the state in `sink`, now and after each change. With no sink, saving ends. */
  keepIn(sink: StateSink | undefined): void {
    this.#sink = sink;
    this.#isSaveDue = true;
    this.save();
  }
}
