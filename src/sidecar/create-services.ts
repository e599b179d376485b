import { Places } from "../places/places.ts";
import { isConfined } from "../runtime/kinds.ts";
import { ExecuteSessions } from "../sessions/execute/execute-sessions.ts";
import { Registry } from "../sessions/registry.ts";
import type { Deployment } from "../settings/deployment.ts";
import { Access, type AccessRules } from "./access.ts";
import { createCall } from "./api/call.ts";
import { createHandlers } from "./api/handlers.ts";
import { withPolicy } from "./api/policing.ts";
import { withRecovery } from "./api/recovering.ts";
import { Lifecycle } from "./lifecycle.ts";
import { Policy } from "./policy.ts";
import { Cluster } from "./redis/cluster.ts";
import type { Services } from "./services.ts";
import { Tickets } from "./streams/tickets.ts";

export interface ServicesOptions extends Pick<Services, "settings" | "cwd" | "env" | "log"> {
  access: AccessRules;
  deployment?: Deployment;
}

/** All of a server but its routes. */
export function createServices({ settings, cwd, env, log, access, deployment }: ServicesOptions): Services {
  const places = new Places({ settings, cwd, env }, log);
  const registry = new Registry(settings, places, log);
  const lifecycle = new Lifecycle(log);
  const executeSessions = new ExecuteSessions(settings, places, log);
  // An operator started this one, so no newer client may replace it.
  if (deployment) lifecycle.add({ isIdle: () => false, end: async () => {} });
  const services = {
    settings,
    deployment,
    cwd,
    env,
    log,
    access: new Access(access, isConfined(settings.runtime) || deployment?.openTerminal.multiUser === true),
    lifecycle,
    policy: new Policy(settings.policy, log),
    places,
    registry,
    executeSessions,
    tickets: new Tickets(access.key),
    cluster: undefined as Cluster | undefined,
    url: "",
  };
  const cluster = settings.redisUrl === undefined ? undefined : new Cluster(settings.redisUrl, services);
  services.cluster = cluster;
  services.access.accept((request) => services.tickets.admits(request) || cluster?.admits(request) === true);
  if (cluster) lifecycle.add(cluster);
  lifecycle.add(places);
  lifecycle.add({
    begin: () => registry.begin(),
    isIdle: () => registry.isIdle,
    end: (ending) => registry.end(ending),
  });
  lifecycle.add(executeSessions);
  return Object.assign(services, {
    call: createCall(withRecovery(withPolicy(createHandlers(services), services), registry), log),
  });
}
