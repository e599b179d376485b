import type { TurnEnding } from "../protocol/chat-page.ts";
import { LIMITS } from "../protocol/limits.ts";
import { type Message, type StoredMessage, withoutNotes } from "./messages.ts";
import { Secrets } from "./secrets.ts";
import { trim } from "./trim.ts";

export interface DialogueOptions {
  system: Message;
  contextBytes: number;
  /** Stores all the messages. `hasSecrets` says that some of their text may have been hidden. */
  keep(messages: StoredMessage[], hasSecrets: boolean): Promise<void>;
}

/** A conversation while one message is being answered. Every change is stored at once, with its secrets hidden. */
export class Dialogue {
  readonly secrets = new Secrets();
  readonly #options: DialogueOptions;
  #messages: StoredMessage[];

  constructor(messages: StoredMessage[], options: DialogueOptions) {
    this.#messages = messages;
    this.#options = options;
  }

  /** Whether the last message is from the user or a tool, so that the model has yet to answer. */
  get isUnanswered(): boolean {
    return this.#messages.length > 0 && this.#messages.at(-1)?.role !== "assistant";
  }

  /** What the model is shown now. */
  context(): Message[] {
    return trim([this.#options.system, ...this.#messages.map(withoutNotes)], this.#options.contextBytes);
  }

  record(message: StoredMessage): Promise<void> {
    return this.#keep([...this.#messages, message]);
  }

  /** Notes why the agent stopped before its answer. Undefined removes the note. */
  setEnding(ending: TurnEnding | undefined): Promise<void> {
    return this.#keep(
      this.#messages.map((message, at, all) => (at === all.length - 1 ? { ...message, ending } : message)),
    );
  }

  #keep(messages: StoredMessage[]): Promise<void> {
    this.#messages = trim(messages, LIMITS.conversationBytes);
    const hidden = this.#messages.map((message) => this.secrets.hideInMessage(message));
    return this.#options.keep(hidden, !this.secrets.isEmpty);
  }
}
