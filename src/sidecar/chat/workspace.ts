import { randomBytes } from "node:crypto";
import type { Tool, ToolContext } from "../../agent/tool.ts";
import { executeCommandTool } from "../../agent/tools/execute-command.ts";
import { TERMINAL_TOOLS, type TerminalTool } from "../../agent/tools/terminal-tools.ts";
import { Terminals } from "../../agent/tools/terminals.ts";
import { describeError } from "../../agent/tools/wording.ts";
import { toTagentError } from "../../protocol/errors.ts";
import type { CallOptions, Input, Reply } from "../../protocol/operations.ts";
import { lease } from "../../runtime/leases.ts";
import type { Environment, Runtime } from "../../runtime/runtime.ts";
import { type JobResult, runJob } from "../../sessions/job.ts";
import type { StartOptions } from "../../sessions/registry.ts";
import type { Services } from "../services.ts";

/** Where one conversation works: this host, or a container that its commands and terminals share. */
export class Workspace {
  readonly tools: readonly Tool[];
  readonly #services: Services;
  readonly #terminals: Terminals;
  readonly #env: Environment | undefined;
  readonly #jobs = new Set<Promise<unknown>>();
  #container: Promise<{ runtime: Runtime; release(): Promise<void> }> | undefined;

  /** `env` is for programs on the host, in place of the server's own. */
  constructor(services: Services, env?: Environment) {
    this.#services = services;
    this.#env = env;
    this.#terminals = new Terminals({
      call: services.call,
      start: (request, options) => this.#start(request, options),
      isConfined: async () => this.isConfined,
    });
    this.tools = [
      executeCommandTool(services.settings.agent, (command, context) => this.#track(this.#execute(command, context))),
      ...TERMINAL_TOOLS.map((tool) => this.#offer(tool)),
    ];
  }

  get isConfined(): boolean {
    return this.#services.settings.runtime === "docker";
  }

  get hasContainer(): boolean {
    return this.#container !== undefined;
  }

  /** Ends its terminals and removes its container. A cancelled command is first given the time to be killed. */
  async close(): Promise<void> {
    await Promise.allSettled(this.#jobs);
    await this.#terminals.stopAll();
    const container = await this.#container?.catch(() => undefined);
    this.#container = undefined;
    await container?.release();
  }

  async #execute(command: string, { signal, onOutput }: ToolContext): Promise<JobResult> {
    const { timeoutMs, outputBytes } = this.#services.settings.agent;
    await this.#services.policy.enforce(command, { source: "executeCommand", signal });
    const runtime = await this.#runtime(onOutput);
    signal.throwIfAborted();
    return runJob(runtime, {
      ...{ command, shell: "/bin/sh", timeoutMs, maxOutputBytes: outputBytes, killOnOverflow: true, signal },
      onOutput: (_channel, text) => onOutput(text),
    });
  }

  #track<Result>(job: Promise<Result>): Promise<Result> {
    this.#jobs.add(job);
    return job.finally(() => this.#jobs.delete(job));
  }

  async #start(request: Input<"pty/start">, options: CallOptions): Promise<Reply<"pty/start">> {
    const runtime = request.image === undefined ? await this.#runtime(options.progress) : undefined;
    const inRuntime: StartOptions = { ...options, runtime };
    return this.#services.call("pty/start", request, inRuntime);
  }

  async #runtime(progress: CallOptions["progress"]): Promise<Runtime> {
    const { runtimes } = this.#services;
    if (!this.isConfined) return runtimes.local({ env: this.#env });
    this.#container ??= runtimes.container({ session: randomBytes(4).toString("hex"), progress }).then(
      (runtime) => ({ runtime, release: lease(runtime) }),
      (error: unknown) => {
        this.#container = undefined;
        throw error;
      },
    );
    return (await this.#container).runtime;
  }

  #offer({ name, description, parameters, readOnly, run }: TerminalTool): Tool {
    return {
      ...{ name, description, parameters, needsApproval: !readOnly },
      run: (args, { signal, onOutput }) =>
        run(args, this.#terminals, { signal, progress: onOutput }).then(
          ({ text, failed }) => ({ success: !failed, output: text }),
          (error: unknown) => ({ success: false, output: describeError(toTagentError(error)) }),
        ),
    };
  }
}
