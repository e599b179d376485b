import { resolve } from "node:path";
import { TagentError } from "../../protocol/errors.ts";
import type { Settings } from "../../settings/settings.ts";
import { type Caller, originOf, settingsAt } from "../caller.ts";
import type { ProviderContext } from "../provider.ts";
import type { Environment } from "../runtime.ts";
import { kubeconfigPaths, loadKubeconfig } from "./kubeconfig.ts";
import { Namespace } from "./namespace.ts";

/** A namespace, and what it was reached with. */
export interface Access {
  namespace: Namespace;
  /** The kubeconfig's files, as a value of `KUBECONFIG`. */
  paths: string;
  env: Environment;
  settings: Settings["kubernetes"];
}

/** The namespace that the operator, or a sidecar's caller, chose. */
export async function accessFor(context: ProviderContext, caller: Caller = {}): Promise<Access> {
  if (!context.followsCallers) refuseOtherSettings(context, caller);
  const origin = originOf(context, caller);
  const settings = (await settingsAt(context, origin)).kubernetes;
  const paths = kubeconfigPaths(origin.env, origin.cwd);
  const config = await loadKubeconfig(paths, origin.env);
  if (settings.context !== undefined) config.currentContext = settings.context;
  return { namespace: new Namespace(config, settings.namespace), paths, env: origin.env, settings };
}

/**
 * Reaches the namespace that a record names, whatever the kubeconfig's current context is by now. A pod that was sought
 * in another namespace would seem gone.
 */
export async function recordedNamespace(context: ProviderContext, host: string, lastUsed?: Access): Promise<Namespace> {
  const { env = context.env, settings = context.settings.kubernetes } = lastUsed ?? {};
  const paths =
    context.owner.sites.find((site) => site.host === host)?.certificates ?? kubeconfigPaths(env, context.cwd);
  const config = await loadKubeconfig(paths, env);
  config.currentContext = settings.context ?? config.currentContext;
  return Namespace.recorded(config, host);
}

/**
 * The operator chooses the context, the namespace, the template and the storage class. A caller who sets others is
 * refused, and not given a pod in an unexpected place.
 */
function refuseOtherSettings({ settings, env }: ProviderContext, { callerEnv = {}, callerCwd = "/" }: Caller): void {
  const { context, namespace, podTemplate, storageClass } = settings.kubernetes;
  const own = { CONTEXT: context, NAMESPACE: namespace, POD_TEMPLATE: podTemplate, STORAGE_CLASS: storageClass };
  const [other] = Object.entries(own).flatMap(([key, value]) => {
    const name = `TAGENT_KUBERNETES_${key}`;
    const wish = callerEnv[name];
    return !wish || wish === value || wish === env[name] || resolve(callerCwd, wish) === value ? [] : name;
  });
  if (!other) return;
  const hint = "Unset it, use another TAGENT_HOME, or start the server anew with it.";
  throw new TagentError("invalid_settings", `The running server does not have this ${other}`, hint);
}
