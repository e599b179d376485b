import type { EventLog } from "../../log/event-log.ts";
import type { History } from "../../log/history.ts";

/** What a change may do beyond the state itself. */
export interface Effects {
  readonly log: Pick<EventLog, "append" | "lastSeq">;
  readonly history: Pick<History, "record">;
  /** Has the terminal blank these secrets, and no others, out of its output. */
  setSecrets(secrets: readonly string[]): void;
  /** Gives `text` with placeholders for the secrets. */
  blank(text: string): string;
  /** Throws away the input that has not reached the terminal yet. */
  discardPendingInput(): void;
}
