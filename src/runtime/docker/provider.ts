import type { CallOptions } from "../../protocol/operations.ts";
import { DEFAULT_IMAGE, type ImageBuild } from "../../protocol/terminal.ts";
import type { Handover } from "../../pty/channel.ts";
import type { Caller } from "../caller.ts";
import { RUN_LABEL } from "../confinement.ts";
import { machineOf, type RuntimeRecord } from "../kinds.ts";
import type {
  Checkpoints,
  FoundPlace,
  PlaceRequest,
  Provider,
  ProviderContext,
  SpareFit,
  StoppedPlace,
  Sweep,
} from "../provider.ts";
import type { Environment, Runtime } from "../runtime.ts";
import { DockerCheckpoints } from "./checkpoints.ts";
import { Container, isCurrent, removeContainer } from "./container.ts";
import type { Engine } from "./engine.ts";
import { engineAt, engineOfCaller } from "./engine-choice.ts";
import { buildImage, ensureImage, hasImage } from "./image.ts";
import { isOriginal, listLabelled } from "./ownership.ts";
import { stopContainer } from "./stop.ts";

/** Containers on the Docker engine that the server, or a sidecar's caller, names. */
export class DockerProvider implements Provider {
  readonly defaultImage: string;
  readonly checkpoints: Checkpoints;
  readonly #context: ProviderContext;
  /** The engine at each address, as it was last reached. It may need a caller's ssh agent, which the sidecar lacks. */
  readonly #lastUsed = new Map<string, Engine>();

  constructor(context: ProviderContext) {
    this.defaultImage = context.settings.image ?? DEFAULT_IMAGE;
    this.#context = context;
    this.checkpoints = new DockerCheckpoints(context.owner, (host) => this.#recordedEngine(host));
  }

  /** The image is built or pulled if it is missing. */
  async create({ progress, image = this.defaultImage, ...request }: PlaceRequest): Promise<Runtime> {
    const { settings, owner } = this.#context;
    const engine = await this.#engine(request);
    await ensureImage(engine, { ...settings.build, tag: image }, progress ?? (() => {}));
    owner.addSite({ kind: "docker", host: engine.host, certificates: engine.certificates });
    this.#lastUsed.set(engine.host, engine);
    return Container.create(engine, {
      ...request,
      oci_runtime: request.oci_runtime ?? settings.ociRuntime,
      image,
      owner,
    });
  }

  async attach({ container, engine, image }: RuntimeRecord, handover?: Handover): Promise<Runtime | undefined> {
    if (!container || !engine) return undefined;
    const keep = handover ? "processes" : "files";
    return Container.adopt(await this.#recordedEngine(engine), { container, image }, this.#context.owner, keep);
  }

  async stop({ container, engine }: RuntimeRecord): Promise<StoppedPlace | undefined> {
    if (!container || !engine) return undefined;
    return stopContainer(await this.#recordedEngine(engine), container, this.#context.owner);
  }

  async survey(host: string): Promise<Map<string, "running" | "stopped">> {
    const labelled = await listLabelled(await this.#recordedEngine(host), this.#context.owner.id);
    return new Map(labelled.map(({ Id, State }) => [Id, /^(running|paused)$/.test(State) ? "running" : "stopped"]));
  }

  async sweep(host: string, isWanted: (found: FoundPlace) => boolean, sweep?: Sweep): Promise<number> {
    const { owner } = this.#context;
    const engine = await this.#recordedEngine(host);
    const labelled = await listLabelled(engine, owner.id);
    const unwanted = labelled.filter(
      ({ Id, Labels }) => !isWanted({ record: { kind: "docker", container: Id }, run: Labels[RUN_LABEL] }),
    );
    const removals = unwanted.map(async (found) => {
      const isOwn = sweep?.recorded?.includes(found.Id) || (await isOriginal(engine, found));
      if (isOwn) await removeContainer(engine, found.Id, owner, sweep?.reason);
    });
    await Promise.all(removals);
    return labelled.length - unwanted.length;
  }

  async judgeSpare(spare: Runtime, { image = this.defaultImage, ...caller }: PlaceRequest): Promise<SpareFit> {
    const engine = image === spare.record.image ? await this.#engine(caller) : undefined;
    if (!(spare instanceof Container) || engine?.route !== spare.route) return "differs";
    return (await isCurrent(engine, machineOf(spare.record), image)) ? "fits" : "stale";
  }

  describe(): string {
    return `in a Linux container of the image ${this.defaultImage}`;
  }

  async check(): Promise<{ host: string; hasImage: boolean }> {
    const engine = await this.#engine();
    return { host: engine.host, hasImage: await hasImage(engine, this.defaultImage) };
  }

  async buildImage(
    build: ImageBuild,
    callerEnv: Environment | undefined,
    { progress = () => {}, signal }: CallOptions,
  ): Promise<void> {
    const { args, network } = this.#context.settings.build;
    const merged = { tag: build.tag, args: { ...args, ...build.args }, network: build.network ?? network };
    await buildImage(await this.#engine({ callerEnv }), merged, progress, signal);
  }

  #recordedEngine(host: string): Promise<Engine> {
    const { owner, env, cwd } = this.#context;
    const certificates = owner.sites.find((site) => site.host === host)?.certificates;
    return engineAt(host, certificates, { env: this.#lastUsed.get(host)?.client.env ?? env, cwd });
  }

  #engine(caller: Caller = {}): Promise<Engine> {
    return engineOfCaller(this.#context, caller);
  }
}
