import { withoutVariables } from "../../settings/environment.ts";
import { type Caller, type Origin, originOf } from "../caller.ts";
import type { ProviderContext } from "../provider.ts";
import type { Environment } from "../runtime.ts";
import { Engine } from "./engine.ts";

const ENGINE_CHOICE = /^DOCKER_(HOST|CONTEXT|CERT_PATH|TLS|TLS_VERIFY)$/;

/** The engine that the server, or a sidecar's caller, names. */
export function engineOfCaller(context: ProviderContext, caller: Caller): Promise<Engine> {
  // If a caller names an engine, that engine is used, also on a server. `Bounds` has refused callers who may not do so.
  const namesEngine = Boolean(caller.callerEnv?.DOCKER_HOST || caller.callerEnv?.DOCKER_CONTEXT);
  const { env, cwd } = originOf(namesEngine ? { ...context, followsCallers: true } : context, caller);
  return Engine.connect(env, cwd);
}

/** The engine that a record names, whichever one `env` names. */
export function engineAt(host: string, certificates: string | undefined, { env, cwd }: Origin): Promise<Engine> {
  const tls: Environment = certificates ? { DOCKER_CERT_PATH: certificates, DOCKER_TLS_VERIFY: "1" } : {};
  return Engine.connect({ ...withoutVariables(env, ENGINE_CHOICE), ...tls, DOCKER_HOST: host }, cwd);
}
