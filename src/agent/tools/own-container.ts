import { TagentError } from "../../protocol/errors.ts";
import type { CallOptions, Input, Reply } from "../../protocol/operations.ts";
import { SerialQueue } from "../../protocol/serial-queue.ts";

type Start = (request: Input<"pty/start">, options: CallOptions) => Promise<Reply<"pty/start">>;

/**
 * The one container in which a confined client's terminals run. A container lasts for as long as some session in it has
 * not been stopped, so each new terminal joins one of those.
 */
export class OwnContainer {
  readonly #start: Start;
  readonly #sessions = new Set<string>();
  /** Starts run one at a time, or concurrent ones would each make a container. */
  readonly #starts = new SerialQueue();

  constructor(start: Start) {
    this.#start = start;
  }

  get isMade(): boolean {
    return this.#sessions.size > 0;
  }

  has(id: string): boolean {
    return this.#sessions.has(id);
  }

  forget(id: string): void {
    this.#sessions.delete(id);
  }

  /** Starts a terminal in the container. If that has been removed, one call fails and the next makes a new one. */
  start(request: Input<"pty/start">, options: CallOptions): Promise<Reply<"pty/start">> {
    return this.#starts.run(async () => {
      const reply = await (this.isMade ? this.#join(request, options) : this.#start(request, options));
      this.#sessions.add(reply.id);
      return reply;
    }, options.signal);
  }

  async #join(request: Input<"pty/start">, options: CallOptions): Promise<Reply<"pty/start">> {
    for (const join of this.#sessions) {
      try {
        return await this.#start({ ...request, join }, options);
      } catch (error) {
        if (!(error instanceof TagentError && /^session_(not_found|lost)$/.test(error.code))) throw error;
        this.forget(join);
      }
    }
    const message = "Your container has been removed from outside, so its files and its processes are gone";
    throw new TagentError("session_lost", message, "Nothing was run. The next call gets a new container.");
  }
}
