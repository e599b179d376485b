import { LIMITS } from "../../protocol/limits.ts";
import type { Party } from "../../protocol/party.ts";
import type { Session } from "../session.ts";
import { OutputBytes } from "./output-bytes.ts";

/** A session that a person uses in a chat application's own terminal. Unlike a viewer, they share the keyboard. */
export class Pane {
  readonly session: Session;
  readonly party: Party;
  readonly output: OutputBytes;
  /** The connected clients, each with whether it is on the person's screen. */
  readonly #clients = new Map<symbol, boolean>();
  readonly #stop: () => void;
  #isResumable = false;
  #expiry: NodeJS.Timeout | undefined;
  #usedAt = 0;

  constructor(session: Session, party: Party, stop: () => void) {
    this.session = session;
    this.party = { ...party };
    this.output = new OutputBytes(session.log);
    this.#stop = stop;
  }

  /** Sorts the pane that a person most likely means by "my terminal" last. */
  static byPresence(one: Pane, other: Pane): number {
    return one.#presence - other.#presence || one.#usedAt - other.#usedAt;
  }

  /** Lets a pane that was opened before its chat existed join that chat. Returns whether the pane is now the chat's. */
  join(chat: string): boolean {
    this.party.chat ||= chat;
    return this.party.chat === chat;
  }

  connect(client: symbol, canResume: boolean): void {
    clearTimeout(this.#expiry);
    this.#isResumable ||= canResume;
    this.#clients.set(client, false);
  }

  /** Removes a client. One that cannot resume neither returns nor ends the session, so the pane then stops at once. */
  disconnect(client: symbol): void {
    this.#clients.delete(client);
    if (!this.#isResumable || this.session.terminal.exitCode !== undefined) this.#stop();
    else if (this.#clients.size === 0) this.#expiry = setTimeout(this.#stop, LIMITS.detachedPaneMs).unref();
  }

  setVisible(client: symbol, isVisible: boolean): void {
    if (isVisible) this.noteUse();
    this.#clients.set(client, isVisible);
  }

  noteUse(): void {
    this.#usedAt = performance.now();
  }

  /** Called when the pane's session has ended. */
  close(): void {
    clearTimeout(this.#expiry);
  }

  get #presence(): number {
    return [...this.#clients.values()].includes(true) ? 2 : Math.min(this.#clients.size, 1);
  }
}
