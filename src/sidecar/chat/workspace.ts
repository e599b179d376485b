import type { Tool, ToolContext } from "../../agent/tool.ts";
import { executeCommandTool } from "../../agent/tools/execute-command.ts";
import { offerTerminals } from "../../agent/tools/offer.ts";
import { Terminals } from "../../agent/tools/terminals.ts";
import type { JobResult } from "../../jobs/job.ts";
import type { Pool } from "../../places/pool.ts";
import type { CallOptions, Input, Reply } from "../../protocol/operations.ts";
import type { Services } from "../services.ts";

const SOURCE = "executeCommand";

/** Where one conversation works: this host, or a container that its commands and terminals share. */
export class Workspace {
  readonly tools: readonly Tool[];
  readonly isConfined: boolean;
  readonly #services: Services;
  readonly #pool: Pool;
  readonly #key: string;
  readonly #terminals: Terminals;

  constructor(services: Services, pool: Pool, key: string) {
    this.isConfined = pool.confined;
    this.#services = services;
    this.#pool = pool;
    this.#key = key;
    this.#terminals = new Terminals({
      call: services.call,
      start: (request, options) => this.#start(request, options),
      maxBytes: services.settings.maxBytes,
      isConfined: async () => this.isConfined,
    });
    this.tools = [
      executeCommandTool(services.settings.agent, (command, context) => this.#execute(command, context)),
      ...offerTerminals(this.#terminals),
    ];
  }

  /** Ends the conversation's jobs and terminals, and removes its container. */
  async remove(): Promise<void> {
    await this.#services.jobs.kill(SOURCE, this.#key);
    await this.#terminals.stopAll();
    await this.#pool.remove(this.#key);
  }

  #execute(command: string, { signal, onOutput }: ToolContext): Promise<JobResult> {
    const { timeoutMs, outputBytes: maxOutputBytes } = this.#services.settings.agent;
    return this.#services.jobs.run({
      source: SOURCE,
      owner: this.#key,
      command,
      place: () => this.#pool.hold(this.#key, { progress: onOutput }),
      timeoutMs,
      maxOutputBytes,
      killOnOverflow: true,
      signal,
      onOutput: (_channel, text) => onOutput(text),
    });
  }

  async #start(request: Input<"pty/start">, { signal, progress }: CallOptions): Promise<Reply<"pty/start">> {
    const hasOwnContainer = request.image !== undefined;
    const place =
      hasOwnContainer || request.ssh !== undefined ? undefined : await this.#pool.hold(this.#key, { progress });
    // Terminals in containers expire: a conversation never says that it is over, and they would keep the container.
    const idleMs = hasOwnContainer || this.isConfined ? this.#services.settings.containers.idleMs : 0;
    try {
      signal?.throwIfAborted();
      return await this.#services.callWith({ place, idleMs })("pty/start", request, { signal, progress });
    } finally {
      await place?.release();
    }
  }
}
