import { setTimeout as delay } from "node:timers/promises";
import type Docker from "dockerode";
import { TagentError } from "../../protocol/errors.ts";
import type { Size } from "../../protocol/terminal.ts";
import type { OpenChannel, SurvivingChannel } from "../../pty/channel.ts";
import { forked } from "../../pty/process.ts";
import { OWNER_LABEL } from "../confinement.ts";
import type { RuntimeRecord } from "../kinds.ts";
import type { Owner } from "../provider.ts";
import { type RelayedProcess, RelayedRuntime } from "../remote/relay.ts";
import type { ShellPipes } from "../remote/shell-channel.ts";
import type { Environment, Runtime, TerminalRequest } from "../runtime.ts";
import { ON_HOST_TERMINALS } from "../survival.ts";
import { type ContainerRequest, containerSpec } from "./container-spec.ts";
import { EarlyTerminal } from "./early-terminal.ts";
import { type Engine, statusOf } from "./engine.ts";
import { type Exec, startExec } from "./exec.ts";

const REMOVAL = { retryMs: 100, giveUpMs: 30_000 };
/**
 * The `docker` client holds back input that may be the start of its detach keys, which is Ctrl-P by default. So they
 * are set to a sequence that no keyboard or UTF-8 text produces.
 */
const DETACH_KEYS = "ctrl-^,ctrl-_,ctrl-],ctrl-^,ctrl-_,ctrl-],ctrl-^,ctrl-@";

/** A container of tagent's own. */
export class Container extends RelayedRuntime {
  readonly record: RuntimeRecord;
  readonly cwd: string;
  readonly env: Environment;
  readonly sharing: Runtime["sharing"];
  readonly survival = ON_HOST_TERMINALS;
  protected readonly where = "in the container";
  readonly #engine: Engine;
  readonly #owner: Owner;
  readonly #container: Docker.Container;
  readonly #execs = new Set<Exec>();
  #early: EarlyTerminal | undefined;
  #isDestroyed = false;

  /** `image` is the name that was asked for. Podman reports a longer one. */
  private constructor(
    engine: Engine,
    owner: Owner,
    { Id, Config, HostConfig }: Docker.ContainerInspectInfo,
    image = Config.Image,
  ) {
    super();
    this.#engine = engine;
    this.#owner = owner;
    this.#container = engine.api.getContainer(Id);
    this.record = { kind: "docker", container: Id, image, engine: engine.host };
    // Podman lists mounts as `Binds`.
    const hasMounts = Boolean(HostConfig.Mounts?.length || HostConfig.Binds?.length);
    this.sharing = { hasMounts, network: HostConfig.NetworkMode };
    this.cwd = Config.WorkingDir || "/";
    this.env = Object.fromEntries((Config.Env ?? []).map((entry) => entry.split(/=(.*)/s, 2)));
  }

  static async create(engine: Engine, request: ContainerRequest): Promise<Container> {
    let container: Docker.Container | undefined;
    try {
      container = await engine.api.createContainer(containerSpec(request));
      await container.start();
      const info = await container.inspect();
      requireRuntime(info, request.oci_runtime);
      const created = new Container(engine, request.owner, info, request.image);
      const size = request.firstTerminal;
      if (size) created.#early = new EarlyTerminal(size, (argv) => created.#client(argv, size));
      await created.system.run(":");
      return created;
    } catch (error) {
      if (container) await removeContainer(engine, container.id, request.owner, "it failed to start").catch(() => {});
      throw engine.failure(`start a container of ${request.image}`, error);
    }
  }

  /**
   * Opens a container of an earlier run. To keep only its files, the container is restarted. Undefined if it is gone or
   * not `owner`'s.
   */
  static async adopt(
    engine: Engine,
    { container: id, image }: { container: string; image?: string },
    owner: Owner,
    keep: "processes" | "files",
  ): Promise<Container | undefined> {
    try {
      const info = await engine.api.getContainer(id).inspect();
      if (info.Config.Labels[OWNER_LABEL] !== owner.id) return undefined;
      if (keep === "processes") return new Container(engine, owner, info, image);
      await engine.api.getContainer(id).restart({ t: 0 });
      const adopted = new Container(engine, owner, info, image);
      await adopted.system.run(":");
      return adopted;
    } catch (error) {
      if (statusOf(error) === 404) return undefined;
      throw engine.failure(`reopen the container ${id.slice(0, 12)}`, error);
    }
  }

  protected override async openShell(): Promise<ShellPipes> {
    const shell = await this.#exec({ Cmd: ["/bin/sh"], WorkingDir: "/" });
    shell.stderr.resume();
    // An idle container must not keep alive a program that uses tagent as a library. While a reply is awaited, the
    // request's own timer keeps the program alive.
    shell.unref();
    return shell;
  }

  protected async onPipes(argv: string[], env: Environment): Promise<RelayedProcess> {
    // A spare may have been taken for jobs, which need no terminal.
    this.#takeEarly()?.close();
    const variables = Object.entries(env).map(([name, value]) => `${name}=${value}`);
    const exec = await this.#exec({ Cmd: argv, Env: variables, WorkingDir: "/" });
    const exited = exec.exitCode();
    // The engine itself cuts the outputs off soon after the program has ended.
    return { ...exec, exited, closed: exited };
  }

  protected async onTerminal(argv: string[], { size }: TerminalRequest): Promise<OpenChannel<SurvivingChannel>> {
    return (await this.#takeEarly()?.use(argv, size)) ?? this.#client(argv, size);
  }

  #takeEarly(): EarlyTerminal | undefined {
    const early = this.#early;
    this.#early = undefined;
    return early;
  }

  #client(argv: string[], size: Size): OpenChannel<SurvivingChannel> {
    const { path, env } = this.#engine.client;
    const exec = ["exec", "-it", "--detach-keys", DETACH_KEYS, "-w", "/", this.#container.id];
    return forked({ argv: [path, ...exec, ...argv], cwd: "/", env }, size);
  }

  /** How the container's engine is reached: see `Engine.route`. */
  get route(): string {
    return this.#engine.route;
  }

  async hasStopped(): Promise<boolean> {
    try {
      return !(await this.#container.inspect()).State.Running;
    } catch (error) {
      if (statusOf(error) === 404) return true;
      throw this.#engine.failure("look at the container", error);
    }
  }

  /** A container that has not stopped may only be paused or out of processes, or its engine may be out of reach. */
  protected override async mayAnswerLater(): Promise<boolean> {
    return !this.#isDestroyed && !(await this.hasStopped().catch(() => false));
  }

  async destroy(reason?: string): Promise<void> {
    this.#isDestroyed = true;
    // An unread stream would block the removal.
    for (const exec of this.#execs) exec.close();
    await this.system.close();
    await removeContainer(this.#engine, this.#container.id, this.#owner, reason);
  }

  async #exec(options: Docker.ExecCreateOptions): Promise<Exec> {
    // The engine never closes the connection of an exec that starts while its container is being removed.
    if (this.#isDestroyed)
      throw new TagentError("container_failed", "The container has been removed", "Start another.");
    const exec = await startExec(this.#container, options).catch((error: unknown) => {
      throw this.#engine.failure("run a program in the container", error);
    });
    if (this.#isDestroyed) exec.close();
    this.#execs.add(exec);
    exec.stdout.on("close", () => this.#execs.delete(exec));
    return exec;
  }
}

/**
 * A runtime such as gVisor is chosen for its isolation, so no other will do. Podman accepts the choice, and then uses
 * its default.
 */
function requireRuntime({ HostConfig }: Docker.ContainerInspectInfo, wanted: string | undefined): void {
  if (!wanted || HostConfig.Runtime === wanted) return;
  const hint = "Leave out --oci-runtime and oci_runtime. Podman takes its runtime from containers.conf.";
  throw new TagentError("container_failed", `The engine ignores the choice of the OCI runtime ${wanted}`, hint);
}

/** Whether the container is running, and was made from what the name `image` stands for now. */
export async function isCurrent({ api }: Engine, id: string, image: string): Promise<boolean> {
  try {
    const [container, { Id }] = await Promise.all([api.getContainer(id).inspect(), api.getImage(image).inspect()]);
    return container.State.Status === "running" && container.Image === Id;
  } catch (error) {
    if (statusOf(error) === 404) return false;
    throw error;
  }
}

/** Resolves when the container is gone, also if someone else had begun to remove it. */
export async function removeContainer(engine: Engine, id: string, owner: Owner, reason?: string): Promise<void> {
  for (const deadline = performance.now() + REMOVAL.giveUpMs; ; await delay(REMOVAL.retryMs)) {
    try {
      await engine.api.getContainer(id).remove({ force: true, v: true });
      return owner.noteRemoval(id, reason);
    } catch (error) {
      if (statusOf(error) === 404) return;
      if (statusOf(error) !== 409 || performance.now() > deadline) throw engine.failure("remove the container", error);
    }
  }
}
