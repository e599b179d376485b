import { resolve } from "node:path/posix";
import type Docker from "dockerode";
import type { ContainerSettings } from "../../protocol/operations.ts";

/** What an engine calls a volume that nobody has named. */
const UNNAMED = /^[0-9a-f]{64}$/;

/** The mounts that were asked for when the container was made. */
export function mountsOf({
  HostConfig,
  Mounts,
}: Docker.ContainerInspectInfo): NonNullable<ContainerSettings["mounts"]> {
  // Podman does not keep the request, so its mounts are told by their names.
  const asked =
    HostConfig.Mounts ??
    Mounts.filter(({ Name = "" }) => !UNNAMED.test(Name)).map(({ Name, Source, Destination, RW }) => ({
      Source: Name || Source,
      Target: Destination,
      ReadOnly: !RW,
    }));
  return asked.map(({ Source, Target, ReadOnly }) => ({
    source: Source,
    target: resolve("/", Target),
    read_only: ReadOnly,
  }));
}

/** Where the container has a volume of its own, made for a `VOLUME` of its image. Such a volume goes with the container. */
export function imageVolumes(info: Docker.ContainerInspectInfo): string[] {
  const asked = mountsOf(info).map(({ target }) => target);
  return info.Mounts.filter(({ Name, Destination }) => Name && !asked.includes(Destination)).map(
    ({ Destination }) => Destination,
  );
}
