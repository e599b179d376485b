import { resolve } from "node:path/posix";
import type Docker from "dockerode";

/** Where the container has what its maker asked to have mounted. Podman lists mounts as `Binds`. */
export function mountTargets({ HostConfig }: Docker.ContainerInspectInfo): string[] {
  const binds = (HostConfig.Binds ?? []).map((bind) => bind.split(":")[1] ?? bind);
  return [...(HostConfig.Mounts ?? []).map(({ Target }) => Target), ...binds].map((path) => resolve("/", path));
}

/** Where the container has a volume of its own, made for a `VOLUME` of its image. Such a volume goes with the container. */
export function imageVolumes(info: Docker.ContainerInspectInfo): string[] {
  const asked = mountTargets(info);
  return info.Mounts.filter(({ Name, Destination }) => Name && !asked.includes(Destination)).map(
    ({ Destination }) => Destination,
  );
}
