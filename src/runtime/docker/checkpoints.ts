// A checkpoint is an image that `docker commit` makes. The image keeps the container's variables, user and work
// directory by itself, and a label keeps its other settings. So it needs nothing of the container that it was made from.

import { randomBytes } from "node:crypto";
import type Docker from "dockerode";
import { TagentError } from "../../protocol/errors.ts";
import type { ContainerSettings } from "../../protocol/operations.ts";
import { SerialQueue } from "../../protocol/serial-queue.ts";
import { parseRecord } from "../../settings/record-file.ts";
import { OWNER_LABEL } from "../confinement.ts";
import { machineOf, type RuntimeRecord } from "../kinds.ts";
import type { CheckpointRequest, Checkpoints, Owner } from "../provider.ts";
import { CHECKPOINT_LABEL, CheckpointImages } from "./checkpoint-images.ts";
import { Container, removeContainer } from "./container.ts";
import { containerSpec, settingsOf } from "./container-spec.ts";
import { type Engine, statusOf } from "./engine.ts";
import { withoutStarts } from "./freezing.ts";
import { hidesFiles } from "./hidden-files.ts";
import { inspectOwn } from "./ownership.ts";
import { followEvents } from "./progress.ts";
import { imageVolumes } from "./volumes.ts";

/** Docker allows an image 125 layers, and each round of checkpoint and restore adds one. */
const FLATTEN_AT_LAYERS = 120;
const LABEL_VERSION = 1;
const SWEEP_TRIES = 3;

/** What a checkpoint's label holds. */
interface Saved {
  settings: ContainerSettings;
  /** See `imageVolumes`. */
  volumes: string[];
}

export class DockerCheckpoints implements Checkpoints {
  readonly #owner: Owner;
  /** Two sweeps at once would remove the same images. */
  readonly #sweeps = new SerialQueue();
  readonly #engineAt: (host: string) => Promise<Engine>;

  constructor(owner: Owner, engineAt: (host: string) => Promise<Engine>) {
    this.#owner = owner;
    this.#engineAt = engineAt;
  }

  /** The engine freezes the container while it copies the files, and lets it go on even if this process dies. */
  async save(record: RuntimeRecord, id: string): ReturnType<Checkpoints["save"]> {
    const engine = await this.#engineAt(record.engine ?? "");
    const images = new CheckpointImages(engine, this.#owner);
    const container = engine.patientApi.getContainer(machineOf(record));
    const sizeOf = async (image: string): Promise<number> => (await images.inspect(image))?.Size ?? 0;
    try {
      const info = await this.#findContainer(engine, record);
      if (!info) throw containerGone();
      if (await hidesFiles(container, info)) throw filesHidden();
      const saved: Saved = { settings: settingsOf(info), volumes: imageVolumes(info) };
      const label = Buffer.from(JSON.stringify({ version: LABEL_VERSION, ...saved })).toString("hex");
      const changes = [`LABEL ${CHECKPOINT_LABEL}=${label}`, `LABEL ${OWNER_LABEL}=`];
      const name = images.nameOf(id);
      const query = { container: info.Id, repo: images.repository, tag: id, comment: name, changes, pause: true };
      // Podman needs a body, and dockerode would not send an empty one.
      const committed = withoutStarts(engine.api, info.Id, () =>
        container.commit({ _query: query, _body: { Labels: {} } }),
      );
      const [before] = await Promise.all([sizeOf(info.Image), committed]);
      return { bytes: Math.max(0, (await sizeOf(name)) - before), mounts: leftOut(saved) };
    } catch (error) {
      throw engine.failure("save the container's files", error);
    }
  }

  async start(record: RuntimeRecord, id: string, asked: CheckpointRequest): ReturnType<Checkpoints["start"]> {
    const engine = await this.#engineAt(record.engine ?? "");
    const images = new CheckpointImages(engine, this.#owner);
    try {
      const image = await images.inspect(images.nameOf(id));
      if (!image) throw imageGone(images.nameOf(id));
      const { Env, User, WorkingDir, Labels } = image.Config;
      const saved = parseRecord<Saved>(Buffer.from(Labels[CHECKPOINT_LABEL] ?? "", "hex").toString(), LABEL_VERSION);
      if (!saved)
        throw new TagentError("image_unavailable", "The checkpoint is from a newer tagent", "Upgrade tagent.");
      const request = { ...saved.settings, ...asked, image: record.image ?? "", owner: this.#owner };
      const isDeep = (image.RootFS.Layers?.length ?? 0) >= FLATTEN_AT_LAYERS;
      const Image = isDeep ? await this.#flatten(engine, images, id) : images.nameOf(id);
      // A flat image has only files, so it is given all that the checkpoint's own image would bring along.
      const spec = { ...containerSpec(request), Image, Env, User, WorkingDir };
      // Volumes that are handed on like this have no name, so the engine removes them with the last of their containers.
      const old = asked.isReplacement && saved.volumes.length > 0 && (await this.#findContainer(engine, record));
      if (old) spec.HostConfig = { ...spec.HostConfig, VolumesFrom: [old.Id] };
      else spec.Volumes = Object.fromEntries(saved.volumes.map((path) => [path, {}]));
      return { runtime: await Container.create(engine, request, spec), mounts: leftOut(saved) };
    } catch (error) {
      throw engine.failure("start a container of the checkpoint", error);
    }
  }

  async sweep(host: string, isWanted: (id: string) => boolean): Promise<void> {
    const engine = await this.#engineAt(host);
    const images = new CheckpointImages(engine, this.#owner);
    // The engine fails a listing or a removal if someone else removes an image at that moment.
    const sweep = (tries: number): Promise<void> =>
      images.sweep(isWanted).catch((error: unknown) => {
        if (statusOf(error) === 500 && tries > 1) return sweep(tries - 1);
        throw engine.failure("remove a checkpoint", error);
      });
    await this.#sweeps.run(() => sweep(SWEEP_TRIES));
  }

  /** The name of an image with the files of a checkpoint in one layer. It is made once, and goes with the checkpoint. */
  async #flatten(engine: Engine, images: CheckpointImages, id: string): Promise<string> {
    const made = await images.findFlat(id);
    if (made) return made;
    // Two calls may get here at once. If they used one name, the image of the first would be left with none.
    const name = images.flatNameOf(id, randomBytes(4).toString("hex"));
    // This container never runs. It has tagent's labels, so it is swept like any other after a crash.
    const spec = containerSpec({ key: id, image: images.nameOf(id), network: "none", owner: this.#owner });
    const source = await engine.patientApi.createContainer(spec);
    const hangUp = new AbortController();
    try {
      const files = await source.export({ abortSignal: hangUp.signal });
      const options = { repo: name, message: name, changes: [`LABEL ${CHECKPOINT_LABEL}=flat`] };
      await followEvents(await engine.patientApi.importImage(files, options), () => {});
      return name;
    } finally {
      // An export that nobody reads any more would block the removal.
      hangUp.abort();
      await removeContainer(engine, source.id, this.#owner, "it served to flatten a checkpoint");
    }
  }

  #findContainer(engine: Engine, record: RuntimeRecord): Promise<Docker.ContainerInspectInfo | undefined> {
    return inspectOwn(engine.api.getContainer(machineOf(record)), this.#owner).catch((error: unknown) =>
      statusOf(error) === 404 ? undefined : Promise.reject(error),
    );
  }
}

function leftOut({ settings, volumes }: Saved): string[] {
  return [...(settings.mounts ?? []).map(({ target }) => target), ...volumes].sort();
}

function containerGone(): TagentError {
  const hint = "`tagent box restore` brings back an earlier checkpoint, if the box has one.";
  return new TagentError("container_failed", "The box's container has been removed from outside, with its files", hint);
}

function filesHidden(): TagentError {
  const message = "The box's OCI runtime hides its files from the engine, so a checkpoint would lack them";
  return new TagentError(
    "container_failed",
    message,
    "For gVisor, add --overlay2=none to its runtimeArgs in daemon.json.",
  );
}

function imageGone(name: string): TagentError {
  const hint = "`docker image prune --all` does that. Use another checkpoint, and remove this one.";
  return new TagentError("image_unavailable", `The checkpoint's image ${name} has been removed from outside`, hint);
}
