import type { Tool, ToolContext } from "../../agent/tool.ts";
import { executeCommandTool } from "../../agent/tools/execute-command.ts";
import { offerTerminals } from "../../agent/tools/offer.ts";
import { Terminals } from "../../agent/tools/terminals.ts";
import type { CallOptions, Input, Reply } from "../../protocol/operations.ts";
import type { Environment, Runtime } from "../../runtime/runtime.ts";
import type { ContainerPool } from "../../sessions/container-pool.ts";
import { type JobResult, runJob } from "../../sessions/job.ts";
import type { StartOptions } from "../../sessions/registry.ts";
import type { Services } from "../services.ts";

export interface Place {
  /** If the operator chose containers, the workspace is the one that `pool` keeps under `key`. */
  pool: ContainerPool;
  key: string;
  /** For programs on the host, in place of the server's own. */
  env?: Environment;
}

/** Where one conversation works: this host, or a container that its commands and terminals share. */
export class Workspace {
  readonly tools: readonly Tool[];
  readonly isConfined: boolean;
  readonly #services: Services;
  readonly #place: Place;
  readonly #terminals: Terminals;
  readonly #jobs = new Set<Promise<unknown>>();

  constructor(services: Services, place: Place) {
    this.isConfined = services.settings.runtime === "docker";
    this.#services = services;
    this.#place = place;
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
    await this.#place.pool.remove(this.#place.key);
  }

  async #execute(command: string, { signal, onOutput }: ToolContext): Promise<JobResult> {
    const { settings, policy } = this.#services;
    const { timeoutMs, outputBytes: maxOutputBytes } = settings.agent;
    await policy.enforce(command, { source: "executeCommand", signal });
    return this.#inRuntime({ signal, progress: onOutput }, (runtime) => {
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

  #start(request: Input<"pty/start">, options: CallOptions): Promise<Reply<"pty/start">> {
    const start = (chosen: StartOptions): Promise<Reply<"pty/start">> =>
      this.#services.call("pty/start", request, chosen);
    if (request.image !== undefined) return start(options);
    return this.#inRuntime(options, (runtime) => start({ ...options, runtime }));
  }

  async #inRuntime<Result>(
    { signal, progress }: CallOptions,
    work: (runtime: Runtime) => Promise<Result>,
  ): Promise<Result> {
    const { pool, key, env } = this.#place;
    const hold = this.isConfined ? await pool.hold(key, { progress }) : undefined;
    try {
      signal?.throwIfAborted();
      return await work(hold?.runtime ?? this.#services.runtimes.local({ env }));
    } finally {
      hold?.release();
    }
  }
}
