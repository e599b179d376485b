import type { LiveCall } from "../../protocol/chat-page.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Services } from "../services.ts";
import { plainText } from "./transcript.ts";

const LIVE_LINES = 200;

/** What a call has printed so far. A terminal's output is in its log anyway, and is read only when someone looks. */
export class RunningCall {
  /** Whether the call's result has come. It may not be stored yet. */
  isOver = false;
  readonly #services: Services;
  #text = "";
  /** The call's session. `afterSeq` is where the session's log stood before the call typed anything. */
  #terminal: { id: string; afterSeq: number } | undefined;

  constructor(services: Services) {
    this.#services = services;
  }

  add(text: string, idOrName: string | undefined): void {
    this.#text = (this.#text + text).slice(-LIMITS.liveOutputLength);
    const session = idOrName === undefined ? undefined : this.#services.registry.find(idOrName);
    if (session) this.#terminal ??= { id: session.id, afterSeq: session.log.lastSeq };
  }

  async describe(): Promise<LiveCall> {
    // The session may have been stopped meanwhile.
    const text = await this.#terminalText().catch(() => "");
    return { session: this.#terminal?.id, text: plainText(text ?? this.#text).slice(-LIMITS.liveOutputLength) };
  }

  async #terminalText(): Promise<string | undefined> {
    if (!this.#terminal) return undefined;
    const { id, afterSeq } = this.#terminal;
    const command = await this.#services.registry.get(id).history.find();
    if (!command || (command.last_seq ?? Number.POSITIVE_INFINITY) <= afterSeq) return "";
    return (await this.#services.call("pty/output", { id, command: command.id, tail: LIVE_LINES })).output;
  }
}
