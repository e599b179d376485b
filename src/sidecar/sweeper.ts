import { forgetPools, pooledContainers } from "../sessions/container-pool.ts";
import type { Ending, Tenant } from "./lifecycle.ts";
import type { Services } from "./services.ts";

/** Removes this state directory's containers that no record names, and on an explicit stop all that remain. */
export function containerSweeper(services: Pick<Services, "settings" | "runtimes" | "registry">): Tenant {
  const { settings, runtimes, registry } = services;
  return {
    begin: () =>
      runtimes.sweep(() => [...registry.records().map(({ runtime }) => runtime), ...pooledContainers(settings.home)]),
    isIdle: () => true,
    async end(ending: Ending): Promise<void> {
      if (ending !== "stop") return;
      forgetPools(settings.home);
      await runtimes.sweep();
    },
  };
}
