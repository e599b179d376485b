import type { AccountProvider } from "./account/provider.ts";
import type { DockerProvider } from "./docker/provider.ts";
import type { ProviderKind } from "./kinds.ts";
import type { Provider, ProviderContext } from "./provider.ts";

interface ProviderOfKind {
  local: Provider;
  account: AccountProvider;
  docker: DockerProvider;
}

const LOADERS: { [Kind in ProviderKind]: (context: ProviderContext) => Promise<ProviderOfKind[Kind]> } = {
  local: async (context) => new (await import("./local/provider.ts")).LocalProvider(context),
  account: async (context) => {
    const host = await (await LOADERS.local(context)).create({ key: "accounts" });
    return new (await import("./account/provider.ts")).AccountProvider(host, process.getuid?.());
  },
  docker: async (context) => new (await import("./docker/provider.ts")).DockerProvider(context),
};

export type Providers = <Kind extends ProviderKind>(kind: Kind) => Promise<ProviderOfKind[Kind]>;

/** Each provider's code is loaded on first use, so that nobody pays for a kind of place that they do not use. */
export function lazyProviders(context: ProviderContext): Providers {
  const loaded: { [Kind in ProviderKind]?: Promise<ProviderOfKind[Kind]> } = {};
  return (kind) => {
    const provider = loaded[kind] ?? LOADERS[kind](context);
    Object.assign(loaded, { [kind]: provider });
    return provider;
  };
}
