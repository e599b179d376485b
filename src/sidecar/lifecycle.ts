import type { Logger } from "pino";

/** `stop` is the explicit `pty server stop`, which ends everything. After a `shutdown`, a server may come back. */
export type Ending = "stop" | "shutdown";

/** Something in the server that holds work. */
export interface Tenant {
  /** Takes over what an earlier server left, once the state directory is this one's. Requests do not wait for it. */
  begin?(): Promise<void>;
  /** Whether the server could be replaced now without loss. A tenant that lacks this is always idle. */
  isIdle?(): boolean;
  /** Rewrites the tenant's files that the next server needs, if someone has deleted them. Throws if it cannot. */
  saveAgain?(occasion: { forRestart: boolean }): Promise<void>;
  end?(ending: Ending): Promise<void>;
}

/** Ends the server's work in order, once. */
export class Lifecycle {
  /** Resolves when all work has ended. */
  readonly ended: Promise<void>;
  /** Set once the server has begun to end. */
  ending: Ending | undefined;
  readonly #tenants: Tenant[] = [];
  readonly #log: Logger;
  #errands = 0;
  #startEnding: (ending: Ending) => void = () => {};

  constructor(log: Logger) {
    this.#log = log;
    this.ended = new Promise<Ending>((resolve) => {
      this.#startEnding = resolve;
    }).then((ending) => this.#endTenants(ending));
  }

  get isIdle(): boolean {
    return this.isIdleBut(undefined);
  }

  isIdleBut(busy: Tenant | undefined): boolean {
    return this.#errands === 0 && this.#tenants.every((tenant) => tenant === busy || (tenant.isIdle?.() ?? true));
  }

  /** Tenants end in the reverse of the order in which they were added. */
  add(tenant: Tenant): void {
    this.#tenants.unshift(tenant);
  }

  /** Counts the server as busy during work that no tenant holds. */
  async whileBusy<Result>(work: () => Promise<Result>): Promise<Result> {
    this.#errands++;
    try {
      return await work();
    } finally {
      this.#errands--;
    }
  }

  begin(): void {
    for (const tenant of this.#tenants.toReversed()) {
      tenant.begin?.().catch((err: unknown) => this.#log.error({ err }, "something was not restored"));
    }
  }

  async saveAgain(occasion: { forRestart: boolean }): Promise<void> {
    for (const tenant of this.#tenants) await tenant.saveAgain?.(occasion);
  }

  end(ending: Ending): Promise<void> {
    this.ending ??= ending;
    this.#startEnding(ending);
    return this.ended;
  }

  async #endTenants(ending: Ending): Promise<void> {
    this.#log.info({ ending }, "server ending");
    for (const tenant of this.#tenants) {
      await tenant.end?.(ending).catch((err: unknown) => this.#log.error({ err }, "something did not end cleanly"));
    }
  }
}
