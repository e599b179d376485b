import type Docker from "dockerode";
import { MIB } from "../../protocol/limits.ts";
import type { ContainerSettings } from "../../protocol/operations.ts";
import { gitIdentity } from "../git-identity.ts";
import type { Environment } from "../runtime.ts";

/** Holds the identity of the state directory that owns the container. No other container is ever touched. */
export const OWNER_LABEL = "tagent.owner";
/** Tells the containers that this process made, or is making, from those of an earlier one. */
export const RUN_LABEL = "tagent.run";
const SESSION_LABEL = "tagent.session";

const DEFAULTS = { memory: 2048 * MIB, pids: 1024 };
/** What apt, apk, pip and npm need to unpack files with their owners and to drop to their own users. */
const CAPABILITIES = ["CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "SETGID", "SETUID"];
/** Waits on a standard input that never closes. It outlives a `pkill sh` or `kill -1` in a session. */
const IDLE = ["/bin/sh", "-c", "trap '' HUP INT TERM; read -r _"];

export interface ContainerRequest extends ContainerSettings {
  image: string;
  owner: string;
  run: string;
  session: string;
  env?: Environment;
}

export function containerSpec(request: ContainerRequest): Docker.ContainerCreateOptions {
  const memory = request.memory ?? DEFAULTS.memory;
  return {
    Image: request.image,
    Entrypoint: IDLE,
    Cmd: [],
    OpenStdin: true,
    User: request.user,
    Env: Object.entries({ ...gitIdentity(request), ...request.env }).map(([name, value]) => `${name}=${value}`),
    Labels: { [OWNER_LABEL]: request.owner, [RUN_LABEL]: request.run, [SESSION_LABEL]: request.session },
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
