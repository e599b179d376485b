import type Docker from "dockerode";
import { MIB } from "../../protocol/limits.ts";
import { gitIdentity } from "../git-identity.ts";
import type { Owner, PlaceRequest } from "../provider.ts";

/** Holds the identity of the state directory that owns the container. No other container is ever touched. */
export const OWNER_LABEL = "tagent.owner";
export const RUN_LABEL = "tagent.run";
const SESSION_LABEL = "tagent.session";

const DEFAULTS = { memory: 2048 * MIB, pids: 1024 };
/** What apt, apk, pip and npm need to unpack files with their owners and to drop to their own users. */
const CAPABILITIES = ["CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "SETGID", "SETUID"];
/** Waits on a standard input that never closes. It outlives a `pkill sh` or `kill -1` in a session. */
const IDLE = ["/bin/sh", "-c", "trap '' HUP INT TERM; read -r _"];

export type ContainerRequest = PlaceRequest & { image: string; owner: Owner };

export function containerSpec(request: ContainerRequest): Docker.ContainerCreateOptions {
  const { owner, pool, key } = request;
  const memory = request.memory ?? DEFAULTS.memory;
  return {
    Image: request.image,
    Entrypoint: IDLE,
    Cmd: [],
    OpenStdin: true,
    User: request.user,
    Env: Object.entries({ ...gitIdentity(request), ...request.env }).map(([name, value]) => `${name}=${value}`),
    Labels: { [OWNER_LABEL]: owner.id, [RUN_LABEL]: owner.run, [SESSION_LABEL]: pool ? `${pool}:${key}` : key },
    Healthcheck: { Test: ["NONE"] },
    HostConfig: {
      Init: true,
      Memory: memory,
      MemorySwap: memory,
      PidsLimit: request.pids_limit ?? DEFAULTS.pids,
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
