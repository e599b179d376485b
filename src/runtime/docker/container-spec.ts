import type Docker from "dockerode";
import type { ContainerSettings } from "../../protocol/operations.ts";
import { CAPABILITIES, DEFAULT_MEMORY } from "../confinement.ts";
import { gitIdentity } from "../git-identity.ts";
import type { Owner, PlaceRequest } from "../provider.ts";
import { newIdentity } from "./ownership.ts";
import { mountsOf } from "./volumes.ts";

const DEFAULT_PIDS = 1024;
/**
 * The container's main program. It waits on a standard input that never closes, and outlives a `pkill sh` or `kill -1`
 * in a session.
 */
const IDLE = ["/bin/sh", "-c", "trap '' HUP INT TERM; read -r _"];

export type ContainerRequest = PlaceRequest & { image: string; owner: Owner };

export function containerSpec(request: ContainerRequest): Docker.ContainerCreateOptions {
  const memory = request.memory ?? DEFAULT_MEMORY;
  return {
    Image: request.image,
    Entrypoint: IDLE,
    Cmd: [],
    OpenStdin: true,
    // Podman sends the stop signal even before a forced removal. With any other signal it would then wait 10 s.
    StopSignal: "SIGKILL",
    User: request.user,
    WorkingDir: request.workDirectory,
    Env: Object.entries({ ...gitIdentity(request), ...request.env }).map(([name, value]) => `${name}=${value}`),
    ...newIdentity(request.owner, request),
    Healthcheck: { Test: ["NONE"] },
    HostConfig: {
      Init: true,
      Runtime: request.oci_runtime,
      Memory: memory,
      MemorySwap: memory,
      PidsLimit: request.pids_limit ?? DEFAULT_PIDS,
      NanoCpus: request.cpus && Math.round(request.cpus * 1e9),
      NetworkMode: request.network,
      CapDrop: ["ALL"],
      CapAdd: CAPABILITIES,
      SecurityOpt: ["no-new-privileges"],
      // Unlike `Binds`, a mount whose source is missing is an error, not a new empty directory owned by root.
      Mounts: request.mounts?.map(({ source, target, read_only }) => ({
        Type: source.startsWith("/") ? "bind" : "volume",
        Source: source,
        Target: target,
        ReadOnly: read_only,
      })),
    },
  };
}

/** The settings for which `containerSpec` gives this container's `HostConfig`. */
export function settingsOf(info: Docker.ContainerInspectInfo): ContainerSettings {
  const { Memory, PidsLimit, NanoCpus, NetworkMode, Runtime } = info.HostConfig;
  // Podman calls every named network "bridge".
  const [named = NetworkMode] = NetworkMode === "bridge" ? Object.keys(info.NetworkSettings.Networks ?? {}) : [];
  const cpus = NanoCpus ? NanoCpus / 1e9 : undefined;
  return { memory: Memory, pids_limit: PidsLimit, cpus, network: named, oci_runtime: Runtime, mounts: mountsOf(info) };
}
