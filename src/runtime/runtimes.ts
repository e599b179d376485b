import { randomUUID } from "node:crypto";
import { join } from "node:path";
import type { CallOptions, ContainerSettings } from "../protocol/operations.ts";
import { DEFAULT_IMAGE, type ImageBuild } from "../protocol/terminal.ts";
import { withoutServerKeys, withoutVariables } from "../settings/environment.ts";
import type { Settings } from "../settings/settings.ts";
import type { Owned } from "./docker/container.ts";
import type { Engine } from "./docker/engine.ts";
import type { Progress } from "./docker/image.ts";
import { Accounts } from "./local/accounts.ts";
import { LocalRuntime } from "./local/local-runtime.ts";
import { Ownership } from "./ownership.ts";
import type { Environment, Runtime, RuntimeRecord } from "./runtime.ts";

const ENGINE_CHOICE = /^DOCKER_(HOST|CONTEXT|CERT_PATH|TLS|TLS_VERIFY)$/;

export interface ContainerOptions extends ContainerSettings {
  image?: string;
  /** The session for which it is made; it goes on a label. */
  session: string;
  /** Set for everything that runs in the container. */
  env?: Environment;
  /** The caller's environment, which may name the engine. None of it enters the container. */
  callerEnv?: Environment;
  progress?: Progress;
}

/** Opens runtimes. Docker's code is loaded on first use, so that host sessions never pay for it. */
export class Runtimes {
  readonly #settings: Settings;
  readonly #cwd: string;
  readonly #env: Environment;
  readonly #ownership: Ownership;
  readonly #run = randomUUID();
  /** The engines on which this process has made containers. */
  readonly #used = new Set<string>();

  constructor(settings: Settings, server: { cwd: string; env: NodeJS.ProcessEnv }) {
    this.#settings = settings;
    this.#cwd = server.cwd;
    this.#env = withoutServerKeys(server.env);
    this.#ownership = new Ownership(settings.home);
  }

  get defaultImage(): string {
    return this.#settings.image ?? DEFAULT_IMAGE;
  }

  /** This host, with the caller's environment and directory or else the server's own. */
  local({ env = this.#env, cwd = this.#cwd }: { env?: Environment; cwd?: string } = {}): Runtime {
    const { home, probe } = this.#settings;
    return new LocalRuntime({ cwd, env, scratch: join(home, "shells"), probe });
  }

  /** The accounts of this host that stand for callers. Throws if the server cannot make any. */
  accounts(prefix: string): Promise<Accounts> {
    return Accounts.open(this.local(), prefix);
  }

  /** A new container. Its image is built or pulled if it is missing. */
  async container({ callerEnv, progress, image = this.defaultImage, ...request }: ContainerOptions): Promise<Runtime> {
    const engine = await this.#engine(callerEnv);
    const { ensureImage } = await import("./docker/image.ts");
    const { Container } = await import("./docker/container.ts");
    await ensureImage(engine, { ...this.#settings.build, tag: image }, progress ?? (() => {}));
    this.#used.add(engine.host);
    this.#ownership.addEngine(engine);
    return Container.create(engine, { ...request, image, owner: this.#ownership.owner, run: this.#run });
  }

  /** The container of an earlier run, with its files and no processes. Undefined if it is gone or belongs to another state directory. */
  async adopt({ container, engine }: RuntimeRecord): Promise<Runtime | undefined> {
    if (!container || !engine) return undefined;
    const { Container } = await import("./docker/container.ts");
    return Container.adopt(await this.#recordedEngine(engine), container, this.#ownership.owner);
  }

  /** Removes a container without opening it, if it is this state directory's. */
  async remove({ container, engine }: RuntimeRecord): Promise<void> {
    if (engine) await this.#removeWhere(engine, (owned) => owned.filter(({ id }) => id === container));
  }

  /** Removes the containers of earlier runs that are not among `kept`; with no `kept`, all of this state directory's. */
  async sweep(kept?: () => readonly RuntimeRecord[]): Promise<void> {
    const sweeps = this.#ownership.engines.map(async (host) => {
      const left = await this.#removeWhere(host, (owned) => {
        const named = new Set(kept?.().map(({ container }) => container));
        return owned.filter(({ id, run }) => !kept || (run !== this.#run && !named.has(id)));
      });
      if (left === 0 && !(kept && this.#used.has(host))) this.#ownership.removeEngine(host);
    });
    // One engine that is gone must not cut the others short.
    await Promise.allSettled(sweeps);
    await Promise.all(sweeps);
  }

  async buildImage(
    build: ImageBuild,
    callerEnv: Environment | undefined,
    { progress = () => {}, signal }: CallOptions,
  ): Promise<void> {
    const { buildImage } = await import("./docker/image.ts");
    const { args, network } = this.#settings.build;
    const merged = { tag: build.tag, args: { ...args, ...build.args }, network: build.network ?? network };
    await buildImage(await this.#engine(callerEnv), merged, progress, signal);
  }

  /** Throws if no engine answers. */
  async describeEngine(): Promise<{ host: string; hasImage: boolean }> {
    const engine = await this.#engine();
    const { hasImage } = await import("./docker/image.ts");
    return { host: engine.host, hasImage: await hasImage(engine, this.defaultImage) };
  }

  /** Returns how many are left. */
  async #removeWhere(host: string, choose: (owned: Owned[]) => Owned[]): Promise<number> {
    const { listContainers, removeContainer } = await import("./docker/container.ts");
    const engine = await this.#recordedEngine(host);
    const owned = await listContainers(engine, this.#ownership.owner);
    const removed = await Promise.all(choose(owned).map(({ id }) => removeContainer(engine, id)));
    return owned.length - removed.length;
  }

  #recordedEngine(host: string): Promise<Engine> {
    const certificates = this.#ownership.certificatesOf(host);
    return this.#engine({
      DOCKER_HOST: host,
      ...(certificates && { DOCKER_CERT_PATH: certificates, DOCKER_TLS_VERIFY: "1" }),
    });
  }

  async #engine(callerEnv?: Environment): Promise<Engine> {
    const { Engine } = await import("./docker/engine.ts");
    const rest = withoutVariables(this.#env, ENGINE_CHOICE);
    const callerChooses = callerEnv?.DOCKER_HOST || callerEnv?.DOCKER_CONTEXT;
    return Engine.connect(callerChooses ? { ...rest, ...callerEnv } : { ...callerEnv, ...this.#env });
  }
}
