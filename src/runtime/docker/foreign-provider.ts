import type Docker from "dockerode";
import { TagentError } from "../../protocol/errors.ts";
import type { Handover } from "../../pty/channel.ts";
import { OWNER_LABEL } from "../confinement.ts";
import type { RuntimeRecord } from "../kinds.ts";
import type { PlaceRequest, Provider, ProviderContext } from "../provider.ts";
import type { Runtime } from "../runtime.ts";
import type { Engine } from "./engine.ts";
import { engineAt, engineOfCaller } from "./engine-choice.ts";
import { ForeignContainer, inspect, isSameRun, nameOf } from "./foreign-container.ts";
import { isOriginal } from "./ownership.ts";

/** The engine takes any start of an id, so the mistaken name `db` could lead into a container whose id begins with that. */
const SHORTEST_ID = 4;

/** Running containers that are someone else's. tagent does not own them, so there is nothing to make, stop or sweep. */
export class ForeignProvider implements Provider {
  readonly #context: ProviderContext;

  constructor(context: ProviderContext) {
    this.#context = context;
  }

  async create({ container: name = "", user, ...caller }: PlaceRequest): Promise<Runtime> {
    const engine = await engineOfCaller(this.#context, caller);
    const info = await inspect(engine, name);
    if (!info || (name.length < SHORTEST_ID && nameOf(info) !== name)) {
      const hint = "`docker ps` lists the names, and `docker compose ps` those of services. For a box, use --box.";
      throw new TagentError("not_found", `There is no container ${name} on the engine at ${engine.host}`, hint);
    }
    if (await this.#isOwn(engine, info)) {
      const hint = "Use --box with its name in `tagent box list`, or --join with one of its sessions.";
      throw new TagentError("invalid_argument", `The container ${name} is one of tagent's own`, hint);
    }
    return ForeignContainer.open(engine, info, user);
  }

  /** A session that was handed over keeps its screen and its exit code, even if the container has stopped since. */
  async attach({ foreign }: RuntimeRecord, handover?: Handover): Promise<Runtime | undefined> {
    if (!foreign) return undefined;
    const engine = await engineAt(foreign.host, foreign.certificates, this.#context);
    const info = await inspect(engine, foreign.id);
    if (!info || !(handover || isSameRun(info, foreign))) return undefined;
    const runtime = new ForeignContainer(engine, info, foreign);
    if (!handover) await runtime.system.run(":");
    return runtime;
  }

  describe(): string {
    return "in a container that is someone else's";
  }

  check(): Promise<unknown> {
    return engineOfCaller(this.#context, {});
  }

  async #isOwn(engine: Engine, info: Docker.ContainerInspectInfo): Promise<boolean> {
    const { Labels } = info.Config;
    const isLabelled = Labels?.[OWNER_LABEL] === this.#context.owner.id;
    return isLabelled && isOriginal(engine, { Labels, Names: [`/${nameOf(info)}`], ImageID: info.Image });
  }
}
