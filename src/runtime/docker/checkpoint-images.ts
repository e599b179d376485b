// Which images are one owner's checkpoints. Labels cannot say, as an image that a user makes of a checkpoint inherits
// them. A name and a comment are not inherited. So tagent removes only its own names, and the engine removes an image with
// the last of its names. The comment repeats the name, for an image that a full disk has left without one.

import type Docker from "dockerode";
import type { Owner } from "../provider.ts";
import { type Engine, reasonOf, statusOf } from "./engine.ts";

export const CHECKPOINT_LABEL = "tagent.checkpoint";
const PREFIX = "tagent-checkpoint-";
const FLAT = ".flat-";
/** Podman puts a registry before each name. */
const REGISTRY = /^(localhost|docker\.io\/library)\//;

/** One of the owner's images, under one of its names. */
interface Found {
  image: Docker.ImageInfo;
  name: string;
  /** What removes it: its name, or its hash if it has lost the name. */
  handle: string;
}

export function isCheckpoint(image: string): boolean {
  return image.replace(REGISTRY, "").startsWith(PREFIX);
}

export class CheckpointImages {
  readonly repository: string;
  readonly #engine: Engine;

  constructor(engine: Engine, owner: Owner) {
    this.repository = PREFIX + owner.id;
    this.#engine = engine;
  }

  nameOf(id: string): string {
    return `${this.repository}:${id}`;
  }

  flatNameOf(id: string, suffix: string): string {
    return this.nameOf(id + FLAT + suffix);
  }

  inspect(image: string): Promise<Docker.ImageInspectInfo | undefined> {
    return this.#engine.api
      .getImage(image)
      .inspect()
      .catch((error: unknown) => (statusOf(error) === 404 ? undefined : Promise.reject(error)));
  }

  async findFlat(id: string): Promise<string | undefined> {
    return (await this.#list()).find(({ handle }) => handle.startsWith(this.flatNameOf(id, "")))?.handle;
  }

  /**
   * An image keeps its name until the checkpoints on top of it have gone. Otherwise only the engine's pruning of unnamed
   * parents could remove it, and that would go on to a user's own unnamed image below.
   */
  async sweep(isWanted: (id: string) => boolean): Promise<void> {
    const all = await this.#list();
    const sweepFrom = async ({ image, name, handle }: Found): Promise<boolean> => {
      let isNeeded = false;
      for (const child of all) if (child.image.ParentId === image.Id && !(await sweepFrom(child))) isNeeded = true;
      const [id = ""] = name.slice(this.nameOf("").length).split(FLAT);
      return !isNeeded && !isWanted(id) && this.#remove(handle);
    };
    const hashes = new Set(all.map(({ image }) => image.Id));
    for (const found of all) if (!hashes.has(found.image.ParentId)) await sweepFrom(found);
  }

  async #list(): Promise<Found[]> {
    const labelled = await this.#engine.api.listImages({ filters: { label: [CHECKPOINT_LABEL] } });
    const found = labelled.map(async (image): Promise<Found[]> => {
      const tags = (image.RepoTags ?? []).filter((tag) => tag !== "<none>:<none>");
      if (tags.length === 0) return [{ image, name: (await this.inspect(image.Id))?.Comment ?? "", handle: image.Id }];
      return tags.map((tag) => tag.replace(REGISTRY, "")).map((name) => ({ image, name, handle: name }));
    });
    return (await Promise.all(found)).flat().filter(({ name }) => name.startsWith(this.nameOf("")));
  }

  /** False if a container still needs the image. */
  async #remove(handle: string): Promise<boolean> {
    try {
      await this.#engine.patientApi.getImage(handle).remove({ noprune: true });
      return true;
    } catch (error) {
      if (statusOf(error) === 409 || /in use/.test(reasonOf(error))) return false;
      if (statusOf(error) === 404) return true;
      throw error;
    }
  }
}
