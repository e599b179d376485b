import type Docker from "dockerode";
import { TagentError } from "../../protocol/errors.ts";
import type { Size } from "../../protocol/terminal.ts";
import type { OpenChannel, SurvivingChannel } from "../../pty/channel.ts";
import { forked } from "../../pty/process.ts";
import { type RelayedProcess, RelayedRuntime } from "../remote/relay.ts";
import type { Environment } from "../runtime.ts";
import { ON_HOST_TERMINALS } from "../survival.ts";
import { type Engine, statusOf } from "./engine.ts";
import { type Exec, startExec } from "./exec.ts";
import { awaitThaw, noteStart } from "./freezing.ts";

/**
 * The `docker` client holds back input that may be the start of its detach keys, which is Ctrl-P by default. So they
 * are set to a sequence that no keyboard or UTF-8 text produces.
 */
const DETACH_KEYS = "ctrl-^,ctrl-_,ctrl-],ctrl-^,ctrl-_,ctrl-],ctrl-^,ctrl-@";

/** Runs programs in a container, as `docker exec` does. It never starts, stops or removes the container. */
export abstract class ExecRuntime extends RelayedRuntime {
  readonly cwd: string;
  readonly env: Environment;
  readonly survival = ON_HOST_TERMINALS;
  protected readonly engine: Engine;
  protected readonly container: Docker.Container;
  readonly #execs = new Set<Exec>();
  #isDisconnected = false;

  protected constructor(engine: Engine, { Id, Config }: Docker.ContainerInspectInfo) {
    super();
    this.engine = engine;
    this.container = engine.api.getContainer(Id);
    this.cwd = Config.WorkingDir || "/";
    this.env = Object.fromEntries((Config.Env ?? []).map((entry) => entry.split(/=(.*)/s, 2)));
  }

  async hasStopped(): Promise<boolean> {
    try {
      return !(await this.container.inspect()).State.Running;
    } catch (error) {
      if (statusOf(error) === 404) return true;
      throw this.engine.failure("look at the container", error);
    }
  }

  async disconnect(): Promise<void> {
    this.#isDisconnected = true;
    // An unread stream would block the container's removal.
    for (const exec of this.#execs) exec.close();
    await this.system.close();
  }

  protected override async openShell(): Promise<Exec> {
    const shell = await this.exec({ Cmd: ["/bin/sh"], WorkingDir: "/" });
    shell.stderr.resume();
    // An idle container must not keep alive a program that uses tagent as a library. While a reply is awaited, the
    // request's own timer keeps the program alive.
    shell.unref();
    return shell;
  }

  protected async onPipes(argv: string[], env: Environment): Promise<RelayedProcess> {
    const variables = Object.entries(env).map(([name, value]) => `${name}=${value}`);
    const exec = await this.exec({ Cmd: argv, Env: variables, WorkingDir: "/" });
    const exited = exec.exitCode();
    // The engine itself cuts the outputs off soon after the program has ended.
    return { ...exec, exited, closed: exited };
  }

  /** Runs `argv` on a terminal, through the `docker` client. `flags` are further flags of `docker exec`. */
  protected client(argv: string[], size: Size, flags: string[] = []): OpenChannel<SurvivingChannel> {
    const { path, env } = this.engine.client;
    const exec = ["exec", "-it", "--detach-keys", DETACH_KEYS, "-w", "/", ...flags, this.container.id];
    const open = forked({ argv: [path, ...exec, ...argv], cwd: "/", env }, size);
    return (listener) => {
      // Whatever tagent runs on a terminal prints something first.
      const started = noteStart(this.container.id);
      const data = (chunk: Buffer): void => {
        started();
        listener.data(chunk);
      };
      const exit = (code: number | null): void => {
        started();
        listener.exit(code);
      };
      return open({ ...listener, data, exit });
    };
  }

  /** A container that has not stopped may only be paused or out of processes, or its engine may be out of reach. */
  protected override async mayAnswerLater(): Promise<boolean> {
    return !this.#isDisconnected && !(await this.hasStopped().catch(() => false));
  }

  protected async exec(options: Docker.ExecCreateOptions): Promise<Exec> {
    await awaitThaw(this.container.id);
    // The engine never closes the connection of an exec that starts while its container is being removed.
    if (this.#isDisconnected)
      throw new TagentError("container_failed", "The container has been stopped or removed", "Start a new session.");
    const exec = await startExec(this.container, options)
      .finally(noteStart(this.container.id))
      .catch((error: unknown) => {
        throw this.engine.failure("run a program in the container", error);
      });
    if (this.#isDisconnected) exec.close();
    this.#execs.add(exec);
    exec.stdout.on("close", () => this.#execs.delete(exec));
    return exec;
  }
}
