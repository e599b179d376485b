import type { Tool, ToolContext } from "../../agent/tool.ts";
import { executeCommandTool } from "../../agent/tools/execute-command.ts";
import { offerTerminals } from "../../agent/tools/offer.ts";
import { Terminals } from "../../agent/tools/terminals.ts";
import type { Hold } from "../../places/place.ts";
import type { Pool } from "../../places/pool.ts";
import type { CallOptions, Input, Reply } from "../../protocol/operations.ts";
import { LONGEST_TIMER_MS } from "../../pty/bell.ts";
import { runsConfined } from "../../runtime/kinds.ts";
import { type JobResult, runJob } from "../../sessions/job.ts";
import type { StartOptions } from "../../sessions/registry.ts";
import type { Services } from "../services.ts";

/** Where one conversation works: this host, or a container that its commands and terminals share. */
export class Workspace {
  readonly tools: readonly Tool[];
  readonly isConfined: boolean;
  readonly #services: Services;
  readonly #pool: Pool;
  readonly #key: string;
  readonly #terminals: Terminals;
  readonly #jobs = new Set<Promise<unknown>>();

  constructor(services: Services, pool: Pool, key: string) {
    this.isConfined = pool.confined;
    this.#services = services;
    this.#pool = pool;
    this.#key = key;
    this.#terminals = new Terminals({
      call: services.call,
      start: (request, options) => this.#start(request, options),
      isConfined: async () => this.isConfined,
    });
    this.tools = [
      executeCommandTool(services.settings.agent, (command, context) => this.#execute(command, context)),
      ...offerTerminals(this.#terminals),
    ];
  }

  /** The agent does not wait for a cancelled command to be killed. This does. */
  async settled(): Promise<void> {
    await Promise.allSettled(this.#jobs);
  }

  /** Ends its terminals and removes its container. */
  async remove(): Promise<void> {
    await this.settled();
    await this.#terminals.stopAll();
    await this.#pool.remove(this.#key);
  }

  async #execute(command: string, { signal, onOutput }: ToolContext): Promise<JobResult> {
    const { settings, policy } = this.#services;
    const { timeoutMs, outputBytes: maxOutputBytes } = settings.agent;
    await policy.enforce(command, { source: "executeCommand", signal });
    return this.#inRuntime({ signal, progress: onOutput }, ({ runtime }) => {
      const job = runJob(runtime, {
        command,
        shell: "/bin/sh",
        timeoutMs,
        maxOutputBytes,
        killOnOverflow: true,
        signal,
        onOutput: (_channel, text) => onOutput(text),
      });
      this.#jobs.add(job);
      return job.finally(() => this.#jobs.delete(job));
    });
  }

  async #start(request: Input<"pty/start">, options: CallOptions): Promise<Reply<"pty/start">> {
    const start = (chosen: StartOptions): Promise<Reply<"pty/start">> =>
      this.#services.call("pty/start", request, chosen);
    const reply = await (request.image === undefined
      ? this.#inRuntime(options, (place) => start({ ...options, place }))
      : start(options));
    this.#stopWhenIdle(reply.id);
    return reply;
  }

  /** A conversation never says that it is over, and a terminal keeps its container from expiring. */
  #stopWhenIdle(id: string): void {
    const { registry, settings } = this.#services;
    const { idleMs } = settings.containers;
    const session = registry.find(id);
    if (idleMs === 0 || !session || !runsConfined(session.runtime.record)) return;
    const leftMs = idleMs - session.terminal.quietMs;
    if (leftMs > 0) setTimeout(() => this.#stopWhenIdle(id), Math.min(leftMs, LONGEST_TIMER_MS)).unref();
    else this.#terminals.stop(id).catch(() => {});
  }

  async #inRuntime<Result>({ signal, progress }: CallOptions, work: (hold: Hold) => Promise<Result>): Promise<Result> {
    const hold = await this.#pool.hold(this.#key, { progress });
    try {
      signal?.throwIfAborted();
      return await work(hold);
    } finally {
      await hold.release();
    }
  }
}
