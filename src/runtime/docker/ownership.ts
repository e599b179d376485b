// A label alone does not say who made a container. `docker commit` copies a container's labels into the image, and every
// container of that image inherits them. So tagent's labels count only where they differ from those of the image, which
// means that they were set when the container was created. One label holds the container's name, which is new each time.
// That label also exposes a tool that has copied a container's whole configuration, since the copy needs another name.

import { randomBytes } from "node:crypto";
import type Docker from "dockerode";
import { OWNER_LABEL, RUN_LABEL, SESSION_LABEL, sessionLabel } from "../confinement.ts";
import type { Owner, PlaceRequest } from "../provider.ts";
import { type Engine, statusOf } from "./engine.ts";

const NAME_LABEL = "tagent.name";
const LABELS = [OWNER_LABEL, RUN_LABEL, SESSION_LABEL, NAME_LABEL];

/** The name and the labels of a new container. */
export function newIdentity(
  owner: Owner,
  request: PlaceRequest,
): Pick<Docker.ContainerCreateOptions, "name" | "Labels"> {
  const name = `tagent-${randomBytes(8).toString("hex")}`;
  const labels = { [OWNER_LABEL]: owner.id, [RUN_LABEL]: owner.run, [SESSION_LABEL]: sessionLabel(request) };
  return { name, Labels: { ...labels, [NAME_LABEL]: name } };
}

/** Looks at a container that a record names. Undefined if it is another owner's. */
export async function inspectOwn(
  container: Docker.Container,
  owner: Owner,
): Promise<Docker.ContainerInspectInfo | undefined> {
  const info = await container.inspect();
  return info.Config.Labels[OWNER_LABEL] === owner.id ? info : undefined;
}

/** The containers that bear `owner`'s label, running or not. Some may be a user's copies. */
export function listLabelled(engine: Engine, owner: string): Promise<Docker.ContainerInfo[]> {
  return engine.api
    .listContainers({ all: true, filters: { label: [`${OWNER_LABEL}=${owner}`] } })
    .catch((error: unknown) => Promise.reject(engine.failure("list the containers", error)));
}

/** Whether it is certain that tagent made this container, and that it is no user's copy. */
export async function isOriginal(
  engine: Engine,
  { Labels, Names, ImageID }: Pick<Docker.ContainerInfo, "Labels" | "Names" | "ImageID">,
): Promise<boolean> {
  const name = Labels[NAME_LABEL];
  if (name !== undefined && !Names.includes(`/${name}`)) return false;
  try {
    const inherited = (await engine.api.getImage(ImageID).inspect()).Config?.Labels ?? {};
    return LABELS.some((label) => Labels[label] !== inherited[label]);
  } catch (error) {
    // The image has been removed by force, so only the name is left to go by.
    if (statusOf(error) === 404) return name !== undefined;
    throw engine.failure("look at a container's image", error);
  }
}
