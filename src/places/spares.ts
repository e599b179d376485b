// Making a container is most of the time that a session needs to start. With the setting `warm_pool`, some are made
// ahead, and a request that would get an identical container is handed a spare instead. A spare leaves the list for
// good when it is taken, and is then like any other place, so none is used twice. Spares are in no record: those that a
// crash leaves are swept by the next server.

import { randomBytes } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import { succeeds } from "../protocol/attempt.ts";
import { CONTAINER_SETTINGS } from "../protocol/operations.ts";
import type { Reporter } from "../protocol/reporter.ts";
import { DEFAULT_SIZE } from "../protocol/terminal.ts";
import type { Bounds } from "../runtime/bounds.ts";
import { isConfined, type ProviderKind } from "../runtime/kinds.ts";
import type { PlaceRequest } from "../runtime/provider.ts";
import type { Providers } from "../runtime/providers.ts";
import type { Runtime } from "../runtime/runtime.ts";

const MADE_AT_ONCE = 4;
/** Making the next spare at once would slow the session that has just taken one. */
const REFILL_AFTER_MS = 500;
const RETRY_AFTER_MS = 30_000;
/** How long `end` waits. A spare may wait minutes for its image; if it is made too late, a sweep finds it. */
const END_TIMEOUT_MS = 10_000;
const ENDED = "it was a spare, and the server is ending";

interface SparesOptions {
  kind: ProviderKind;
  /** What spares are made with. No image means the provider's default. */
  request: Pick<PlaceRequest, "image" | "oci_runtime">;
  size: number;
  /** Spares only fill the room that the confined places in use leave under this number. */
  limit: number;
  countInUse(): number;
  providers: Providers;
  bounds: Bounds;
  log?: Reporter;
}

/** Supplies every new place, from the spares if one fits. */
export class Spares {
  readonly #options: SparesOptions;
  /** Oldest first. */
  readonly #ready: Runtime[] = [];
  /** A promise for each spare that is being made or removed. These never reject. */
  readonly #changes = new Set<Promise<unknown>>();
  /** Confined places that have been asked for and are not yet in use. */
  #awaited = 0;
  #timer: NodeJS.Timeout | undefined;
  #hasEnded = false;
  #isOpen = false;

  constructor(options: SparesOptions) {
    this.#options = options;
  }

  begin(): void {
    this.#isOpen = this.#options.size > 0 && !this.#hasEnded;
    this.#refill();
  }

  supply(kind: ProviderKind, request: PlaceRequest): Promise<Runtime> {
    return this.#options.bounds.admit(kind, request, (callerEnv) => this.#supply(kind, { ...request, callerEnv }));
  }

  async #supply(kind: ProviderKind, request: PlaceRequest): Promise<Runtime> {
    const provider = await this.#options.providers(kind);
    if (!this.#isOpen || !isConfined(kind)) return provider.create(request);
    this.#awaited++;
    try {
      const spare =
        kind === this.#options.kind && this.#hasSameSettings(request) ? await this.#take(request) : undefined;
      if (spare) return spare;
      await this.#makeRoom();
      return await provider.create(request);
    } finally {
      this.#awaited--;
      this.refillSoon();
    }
  }

  refillSoon(ms = REFILL_AFTER_MS): void {
    if (!this.#isOpen) return;
    this.#timer ??= setTimeout(() => {
      this.#timer = undefined;
      this.#refill();
    }, ms).unref();
  }

  async end(): Promise<void> {
    this.#hasEnded = true;
    this.#isOpen = false;
    for (const spare of this.#ready.splice(0)) this.#discard(spare, ENDED);
    await Promise.race([Promise.all(this.#changes), delay(END_TIMEOUT_MS, undefined, { ref: false })]);
  }

  get #spares(): number {
    return this.#ready.length + this.#changes.size;
  }

  /** How many more places the limit allows. */
  get #room(): number {
    return this.#options.limit - this.#options.countInUse() - this.#awaited - this.#spares;
  }

  /** Whether the request fits the spares in the settings that are fixed when a place is made. */
  #hasSameSettings(request: PlaceRequest): boolean {
    const own: Partial<PlaceRequest> = this.#options.request;
    const isSame = CONTAINER_SETTINGS.every((name) => request[name] === undefined || request[name] === own[name]);
    return isSame && request.workDirectory === undefined && Object.keys(request.env ?? {}).length === 0;
  }

  async #take(request: PlaceRequest): Promise<Runtime | undefined> {
    const provider = await this.#options.providers(this.#options.kind);
    for (let spare = this.#ready.shift(); spare; spare = this.#ready.shift()) {
      // If the request's site cannot be reached, `create` will say why.
      const fit = await provider.judgeSpare?.(spare, request).catch(() => undefined);
      if (fit === "fits" && (await succeeds(spare.resolve("/bin/sh", { cwd: "/" })))) return spare;
      if (this.#isOpen && fit !== "fits" && fit !== "stale") {
        this.#ready.unshift(spare);
        break;
      }
      this.#discard(spare, this.#isOpen ? "it was a spare that is outdated or has stopped" : ENDED);
    }
    return undefined;
  }

  /** Removes spares until there is room, so that a spare never makes a request exceed the limit. */
  async #makeRoom(): Promise<void> {
    while (this.#room < 0 && this.#spares > 0) {
      const spare = this.#ready.pop();
      if (spare) this.#discard(spare, "it was a spare, and a request needed its room");
      await Promise.race(this.#changes);
    }
  }

  #refill(): void {
    while (this.#isOpen && this.#spares < this.#options.size && this.#changes.size < MADE_AT_ONCE && this.#room > 0) {
      this.#track(this.#make(), "a spare container was not made");
    }
  }

  async #make(): Promise<void> {
    const { providers, kind, request, log } = this.#options;
    const key = randomBytes(4).toString("hex");
    const spare = await (await providers(kind)).create({ ...request, pool: "spare", key, firstTerminal: DEFAULT_SIZE });
    if (!this.#isOpen) return spare.destroy(ENDED);
    this.#ready.push(spare);
    log?.info({ container: spare.record.container }, "spare ready");
  }

  #discard(spare: Runtime, reason: string): void {
    this.#track(spare.destroy(reason), "a spare container was left for the next sweep");
  }

  #track(work: Promise<void>, failure: string): void {
    const change: Promise<unknown> = work
      .finally(() => this.#changes.delete(change))
      .then(
        () => this.refillSoon(0),
        (error: unknown) => {
          this.#options.log?.warn({ error: String(error) }, failure);
          this.refillSoon(RETRY_AFTER_MS);
        },
      );
    this.#changes.add(change);
  }
}
