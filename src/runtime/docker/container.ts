import { setTimeout as delay } from "node:timers/promises";
import type Docker from "dockerode";
import { TagentError } from "../../protocol/errors.ts";
import type { OpenChannel, SurvivingChannel } from "../../pty/channel.ts";
import type { RuntimeRecord } from "../kinds.ts";
import type { Owner } from "../provider.ts";
import { MemoryKills } from "../remote/memory-kills.ts";
import type { RelayedProcess } from "../remote/relay.ts";
import type { Environment, Runtime, TerminalRequest } from "../runtime.ts";
import { type ContainerRequest, containerSpec } from "./container-spec.ts";
import { EarlyTerminal } from "./early-terminal.ts";
import { type Engine, statusOf } from "./engine.ts";
import { ExecRuntime } from "./exec-runtime.ts";
import { awaitThaw } from "./freezing.ts";
import { hidesFiles, killProcesses } from "./hidden-files.ts";
import { inspectOwn } from "./ownership.ts";
import { mountsOf } from "./volumes.ts";
import { giveToUser } from "./work-directory.ts";

const REMOVAL = { retryMs: 100, giveUpMs: 30_000 };

/** A container of tagent's own. */
export class Container extends ExecRuntime {
  readonly record: RuntimeRecord;
  readonly sharing: Runtime["sharing"];
  protected readonly where = "in the container";
  readonly #owner: Owner;
  readonly #memoryKills = new MemoryKills(this.system);
  #early: EarlyTerminal | undefined;

  /** `image` is the name that was asked for. Podman reports a longer one. */
  private constructor(engine: Engine, owner: Owner, info: Docker.ContainerInspectInfo, image = info.Config.Image) {
    super(engine, info);
    const { Id, HostConfig } = info;
    this.#owner = owner;
    this.record = { kind: "docker", container: Id, image, engine: engine.host };
    this.sharing = { hasMounts: mountsOf(info).length > 0, network: HostConfig.NetworkMode };
  }

  static async create(engine: Engine, request: ContainerRequest, spec = containerSpec(request)): Promise<Container> {
    let container: Docker.Container | undefined;
    try {
      container = await engine.api.createContainer(spec);
      await container.start();
      const info = await container.inspect();
      requireRuntime(info, request.oci_runtime);
      const created = new Container(engine, request.owner, info, request.image);
      const size = request.firstTerminal;
      if (size) created.#early = new EarlyTerminal(size, (argv) => created.client(argv, size));
      await created.system.run(":");
      if (request.workDirectory) await giveToUser(container, created.system, request.workDirectory, mountsOf(info));
      return created;
    } catch (error) {
      if (container) await removeContainer(engine, container.id, request.owner, "it failed to start").catch(() => {});
      throw engine.failure(`start a container of ${request.image}`, error);
    }
  }

  /**
   * Opens a container of an earlier run. To keep only its files, the container is restarted, or started if it has
   * stopped. Undefined if it is gone or not `owner`'s.
   */
  static async adopt(
    engine: Engine,
    { container: id, image }: { container: string; image?: string },
    owner: Owner,
    keep: "processes" | "files",
  ): Promise<Container | undefined> {
    try {
      const info = await inspectOwn(engine.api.getContainer(id), owner);
      if (!info) return undefined;
      const adopted = new Container(engine, owner, info, image);
      if (keep === "processes") {
        // Earlier kills are not those of the next command.
        void adopted.#memoryKills.take();
        return adopted;
      }
      if (await hidesFiles(adopted.container, info)) await killProcesses(adopted.container);
      else await adopted.container.restart({ t: 0 });
      await adopted.system.run(":");
      return adopted;
    } catch (error) {
      if (statusOf(error) === 404) return undefined;
      throw engine.failure(`reopen the container ${id.slice(0, 12)}`, error);
    }
  }

  protected override onPipes(argv: string[], env: Environment): Promise<RelayedProcess> {
    // A spare may have been taken for jobs, which need no terminal.
    this.#takeEarly()?.close();
    return super.onPipes(argv, env);
  }

  protected async onTerminal(argv: string[], { size }: TerminalRequest): Promise<OpenChannel<SurvivingChannel>> {
    const early = await this.#takeEarly()?.use(argv, size);
    await awaitThaw(this.container.id);
    return early ?? this.client(argv, size);
  }

  #takeEarly(): EarlyTerminal | undefined {
    const early = this.#early;
    this.#early = undefined;
    return early;
  }

  /** How the container's engine is reached: see `Engine.route`. */
  get route(): string {
    return this.engine.route;
  }

  /** If the kernel has killed the container's main program, only the engine is left to ask. */
  async takeMemoryKill(): Promise<boolean> {
    const isKilled = await this.#memoryKills.take();
    return isKilled ?? (await this.container.inspect().catch(() => undefined))?.State.OOMKilled === true;
  }

  async destroy(reason?: string): Promise<void> {
    await this.disconnect();
    await removeContainer(this.engine, this.container.id, this.#owner, reason);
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
