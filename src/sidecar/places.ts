import type { Environment } from "../runtime/runtime.ts";
import { ContainerPool, type Hold, type PooledOptions } from "../sessions/container-pool.ts";
import type { Settings } from "../settings/settings.ts";
import type { Services } from "./services.ts";

interface PlacesOptions extends Partial<Pick<Settings["containers"], "idleMs">> {
  /** For programs on the host, in place of the server's own. */
  hostEnv?: Environment;
}

/** Where one API's callers work: in a container for each key if the operator chose containers, else on this host. */
export class Places {
  readonly isConfined: boolean;
  readonly #pool: ContainerPool;
  readonly #host: () => Hold;

  /** Whatever works in these places joins the lifecycle afterwards, so that it ends first. */
  constructor(
    name: string,
    { settings, runtimes, lifecycle, log }: Services,
    { hostEnv, ...limits }: PlacesOptions = {},
  ) {
    const containers = { ...settings.containers, ...limits };
    this.isConfined = settings.runtime === "docker";
    this.#pool = new ContainerPool(name, { ...settings, containers }, runtimes, log);
    this.#host = () => ({ runtime: runtimes.local({ env: hostEnv }), origin: undefined, release: () => {} });
    lifecycle.add(this.#pool);
  }

  /** The key's place, which does not expire until `release`. */
  async hold(key: string, options?: PooledOptions): Promise<Hold> {
    return this.isConfined ? this.#pool.hold(key, options) : this.#host();
  }

  /** Removes the key's container, if it has one. */
  remove(key: string): Promise<void> {
    return this.#pool.remove(key);
  }
}
