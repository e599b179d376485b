import type { Logger } from "pino";
import type { ExecuteSessions } from "../jobs/execute/sessions.ts";
import type { Jobs } from "../jobs/jobs.ts";
import type { Places } from "../places/places.ts";
import type { Call } from "../protocol/operations.ts";
import type { Registry, SessionOptions } from "../sessions/registry.ts";
import type { Deployment } from "../settings/deployment.ts";
import type { Settings } from "../settings/settings.ts";
import type { Access } from "./access.ts";
import type { Failover } from "./failover/failover.ts";
import type { Lifecycle } from "./lifecycle.ts";
import type { Cluster } from "./redis/cluster.ts";
import type { Tickets } from "./streams/tickets.ts";

/** What every family of routes is given. The command policy is not here, because `call` and `jobs` apply it. */
export interface Services extends CoreServices {
  /** Validates and carries out a native operation. */
  call: Call;
  /** Like `call`, but the session may belong to another replica. */
  callAnywhere: Call;
  /** Makes a `call` that starts its sessions with these options. */
  callWith(options: SessionOptions): Call;
}

export interface CoreServices {
  settings: Settings;
  /** Set only under `tagent serve`. The auto-started sidecar reads no other system's settings. */
  deployment: Deployment | undefined;
  log: Logger;
  access: Access;
  lifecycle: Lifecycle;
  places: Places;
  registry: Registry;
  jobs: Jobs;
  executeSessions: ExecuteSessions;
  tickets: Tickets;
  /** Only in the auto-started sidecar. */
  failover: Failover | undefined;
  /** Set only if the server has a Redis. */
  cluster: Cluster | undefined;
  /** Where callers on this machine reach the server. Empty until it listens. */
  url: string;
}
