import { machine, release, type } from "node:os";
import { join } from "node:path";
import { accountEnvironment } from "../../settings/account-environment.ts";
import type { PlaceRequest, Provider, ProviderContext } from "../provider.ts";
import type { Runtime } from "../runtime.ts";
import { LocalRuntime } from "./local-runtime.ts";

/** This host. It is always there, so nothing is made and nothing is left behind. */
export class LocalProvider implements Provider {
  readonly #context: ProviderContext;

  constructor(context: ProviderContext) {
    this.#context = context;
  }

  async create({ callerEnv, callerCwd }: Partial<PlaceRequest>): Promise<Runtime> {
    const { settings, cwd, env: own, followsCallers } = this.#context;
    const env = callerEnv ?? (followsCallers ? accountEnvironment(own) : own);
    const scratch = join(settings.home, "shells");
    return new LocalRuntime({ cwd: callerCwd ?? cwd, env, scratch, probe: settings.probe });
  }

  attach(): Promise<Runtime> {
    return this.create({});
  }

  describe(): string {
    return describeHost();
  }

  async check(): Promise<void> {}
}

export function describeHost(): string {
  return `on ${type()} ${release()} (${machine()})`;
}
