import { Connection } from "../client/connection.ts";
import { ExecuteSessions } from "../jobs/execute/sessions.ts";
import { Jobs } from "../jobs/jobs.ts";
import { Places } from "../places/places.ts";
import { Policy } from "../policy/gate.ts";
import { Bounds } from "../runtime/bounds.ts";
import { Registry } from "../sessions/registry.ts";
import type { Deployment } from "../settings/deployment.ts";
import { Access, type AccessRules } from "./access.ts";
import { createCall } from "./api/call.ts";
import { createHandlers } from "./api/handlers.ts";
import type { Failover } from "./failover/failover.ts";
import { Lifecycle } from "./lifecycle.ts";
import { Cluster } from "./redis/cluster.ts";
import type { Services } from "./services.ts";
import { Tickets } from "./streams/tickets.ts";

export interface ServicesOptions extends Pick<Services, "settings" | "log"> {
  /** The server's own directory and environment, keys included. */
  cwd: string;
  env: NodeJS.ProcessEnv;
  access: AccessRules;
  deployment?: Deployment;
  failover?: Failover;
}

/** All of a server but its routes. */
export function createServices(options: ServicesOptions): Services {
  const { settings, cwd, env, log, access, deployment, failover } = options;
  const bounds = new Bounds(
    deployment && { settings, env, hasKey: !access.noAuth, hasAccounts: deployment.openTerminal.multiUser },
  );
  // Only the sidecar that starts by itself has a failover.
  const places = new Places({ settings, cwd, env, bounds, followsCallers: failover !== undefined }, log);
  if (access.noAuth && places.boxes.list().some(({ isRunning }) => isRunning)) bounds.noteContainers();
  const registry = new Registry(settings, places, log, failover?.handovers);
  const lifecycle = new Lifecycle(log);
  const policy = new Policy(settings.policy, log);
  const jobs = new Jobs(policy, registry, log);
  const executeSessions = new ExecuteSessions(settings, { store: registry.store, jobs, places }, log);
  // An operator started this server, so no newer client may replace it.
  if (deployment) lifecycle.add({ isIdle: () => false });
  const services = {
    settings,
    deployment,
    failover,
    log,
    access: new Access(access),
    lifecycle,
    jobs,
    places,
    registry,
    executeSessions,
    tickets: new Tickets(access.key),
    cluster: undefined as Cluster | undefined,
    url: "",
  };
  const cluster = settings.redisUrl === undefined ? undefined : new Cluster(settings.redisUrl, services);
  services.cluster = cluster;
  services.access.accept((request) => services.tickets.admits(request));
  if (failover) lifecycle.add({ saveAgain: () => failover.saveAgain() });
  if (cluster) lifecycle.add(cluster);
  // Tenants end in reverse order. So a job's session is hung up like any other, and places outlast all work.
  for (const tenant of [places, jobs, registry, executeSessions]) lifecycle.add(tenant);
  lifecycle.add({ end: async () => places.cancelStarts() });
  const callWith: Services["callWith"] = (options) =>
    createCall(createHandlers(services, options, callAnywhere), policy, services);
  // Only HTTP requests are routed among replicas, so a replica sends this call to itself over HTTP.
  const callAnywhere: Services["call"] = (name, input, options) =>
    cluster?.replicas
      ? new Connection(services.url, access.key).call(name, input, options)
      : call(name, input, options);
  const call = callWith({});
  return Object.assign(services, { call, callAnywhere, callWith });
}
