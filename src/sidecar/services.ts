import type { Logger } from "pino";
import type { ExecuteSessions } from "../jobs/execute/sessions.ts";
import type { Jobs } from "../jobs/jobs.ts";
import type { Places } from "../places/places.ts";
import type { Call } from "../protocol/operations.ts";
import type { Registry, SessionOptions } from "../sessions/registry.ts";
import type { Deployment } from "../settings/deployment.ts";
import type { Settings } from "../settings/settings.ts";
import type { Access } from "./access.ts";
import type { Failover } from "./failover.ts";
import type { Lifecycle } from "./lifecycle.ts";
import type { Cluster } from "./redis/cluster.ts";
import type { Tickets } from "./streams/tickets.ts";

/** What every family of routes is given. It has no command policy, because `call` and `jobs` apply that. */
export interface Services extends CoreServices {
  /** Validates and carries out a native operation. */
  call: Call;
  /** The same, for a caller who may name a session of another replica. */
  callAnywhere: Call;
  /** The same as `call`, with these options for the sessions that it starts. */
  callWith(options: SessionOptions): Call;
}

export interface CoreServices {
  settings: Settings;
  /** Only under `tagent serve`. The auto-started sidecar reads no other system's settings. */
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
  /** Only with a Redis. */
  cluster: Cluster | undefined;
  /** Where callers on this machine reach the server. Empty until it listens. */
  url: string;
}
