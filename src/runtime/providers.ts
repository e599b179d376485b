import type { DockerProvider } from "./docker/provider.ts";
import type { ProviderKind } from "./kinds.ts";
import type { KubernetesProvider } from "./kubernetes/provider.ts";
import type { Provider, ProviderContext } from "./provider.ts";

const LOADERS = {
  local: async (context): Promise<Provider> => new (await import("./local/provider.ts")).LocalProvider(context),
  account: async (context): Promise<Provider> => (await import("./account/provider.ts")).onThisHost(context),
  ssh: async (context): Promise<Provider> => new (await import("./ssh/provider.ts")).SshProvider(context),
  docker: async (context): Promise<DockerProvider> =>
    new (await import("./docker/provider.ts")).DockerProvider(forEngine(context)),
  foreign: async (context): Promise<Provider> =>
    new (await import("./docker/foreign-provider.ts")).ForeignProvider(forEngine(context)),
  kubernetes: async (context): Promise<KubernetesProvider> =>
    new (await import("./kubernetes/provider.ts")).KubernetesProvider(forEngine(context)),
} satisfies Record<ProviderKind, (context: ProviderContext) => Promise<Provider>>;

function forEngine(context: ProviderContext): ProviderContext {
  return { ...context, env: { ...context.env, ...context.settings.engineVariables } };
}

export type Providers = <Kind extends ProviderKind>(kind: Kind) => ReturnType<(typeof LOADERS)[Kind]>;

/** Each provider's code is loaded on first use, so that nobody pays for a kind of place that they do not use. */
export function lazyProviders(context: ProviderContext): Providers {
  const loaded: Partial<Record<ProviderKind, Promise<Provider>>> = {};
  return ((kind) => {
    loaded[kind] ??= LOADERS[kind](context);
    return loaded[kind];
  }) as Providers;
}
