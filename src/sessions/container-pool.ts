import { createHash } from "node:crypto";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { serverStopping, TagentError } from "../protocol/errors.ts";
import { LONGEST_TIMER_MS } from "../pty/bell.ts";
import { isShared, lease } from "../runtime/leases.ts";
import type { Runtime, RuntimeRecord } from "../runtime/runtime.ts";
import type { ContainerOptions, Runtimes } from "../runtime/runtimes.ts";
import { namesIn, readRecord, writeRecord } from "../settings/record-file.ts";
import type { Settings } from "../settings/settings.ts";
import type { Reporter } from "./reporter.ts";

const VERSION = 1;
const DIRECTORY = "containers";

/** How a key's container is made, if it has none. */
export type PooledOptions = Omit<ContainerOptions, "session">;

export interface Hold {
  runtime: Runtime;
  /** Told to the first holder only. A `restored` container has its files, and none of its processes. */
  origin: "created" | "restored" | undefined;
  release(): void;
}

interface PoolRecord {
  key: string;
  runtime: RuntimeRecord;
}

interface Slot {
  record?: RuntimeRecord;
  open?: { runtime: Runtime; giveUp(): Promise<void> };
  /** The attempt of `begin`, which makes nothing new and never rejects. */
  resuming?: Promise<unknown>;
  opening?: Promise<Runtime>;
  origin?: Hold["origin"];
  holders: number;
  expiry?: NodeJS.Timeout;
}

/**
 * A container for each key: made once, on first use; limited in number; removed when idle; found again after a
 * restart. A terminal session that runs in one keeps it from expiring. Add the pool to the server's lifecycle.
 */
export class ContainerPool {
  readonly #directory: string;
  readonly #name: string;
  readonly #limits: Settings["containers"];
  readonly #runtimes: Runtimes;
  readonly #log: Reporter;
  readonly #slots = new Map<string, Slot>();
  #isClosed = false;

  /** `name` tells this pool's records from those of others. */
  constructor(name: string, settings: Pick<Settings, "home" | "containers">, runtimes: Runtimes, log: Reporter) {
    this.#directory = join(settings.home, DIRECTORY, name);
    this.#name = name;
    this.#limits = settings.containers;
    this.#runtimes = runtimes;
    this.#log = log;
    for (const { key, runtime } of readRecords(this.#directory)) this.#slots.set(key, { record: runtime, holders: 0 });
  }

  /** Reopens the containers of an earlier run, which ends whatever that left running in them. */
  async begin(): Promise<void> {
    for (const [key, slot] of [...this.#slots]) {
      if (this.#isClosed || this.#slots.get(key) !== slot || slot.open || slot.opening) continue;
      this.#expireLater(key, slot);
      slot.resuming = this.#reopen(slot).catch((error: unknown) =>
        this.#log.warn({ error: String(error) }, "container not reopened"),
      );
      await slot.resuming;
    }
  }

  isIdle(): boolean {
    return [...this.#slots.values()].every((slot) => slot.holders === 0);
  }

  recordOf(key: string): RuntimeRecord | undefined {
    return this.#slots.get(key)?.record;
  }

  /** The key's container, which does not expire until `release`. */
  async hold(key: string, options: PooledOptions = {}): Promise<Hold> {
    const slot = this.#slots.get(key) ?? this.#admit(key);
    let held = true;
    const release = (): void => {
      if (!held) return;
      held = false;
      if (--slot.holders > 0 || this.#slots.get(key) !== slot) return;
      if (slot.record) this.#expireLater(key, slot);
      else this.#slots.delete(key);
    };
    slot.holders++;
    try {
      await slot.resuming;
      slot.opening ??= this.#open(key, slot, options).finally(() => {
        slot.opening = undefined;
      });
      const runtime = await slot.opening;
      const { origin } = slot;
      slot.origin = undefined;
      return { runtime, origin, release };
    } catch (error) {
      release();
      throw error;
    }
  }

  /** Removes the key's container with its files, once no terminal session runs in it. */
  async remove(key: string): Promise<void> {
    const slot = this.#slots.get(key);
    if (!slot) return;
    this.#slots.delete(key);
    clearTimeout(slot.expiry);
    rmSync(this.#pathOf(key), { force: true });
    await slot.resuming;
    await slot.opening?.catch(() => {});
    try {
      await (slot.open ? slot.open.giveUp() : slot.record && this.#runtimes.remove(slot.record));
    } catch (error) {
      this.#log.warn({ error: String(error) }, "a container was left for the next sweep");
    }
  }

  /** A `shutdown` leaves the containers for the next run. */
  async end(ending: "stop" | "shutdown"): Promise<void> {
    this.#isClosed = true;
    for (const slot of this.#slots.values()) clearTimeout(slot.expiry);
    if (ending === "stop") await Promise.all([...this.#slots.keys()].map((key) => this.remove(key)));
  }

  #admit(key: string): Slot {
    if (this.#isClosed) throw serverStopping();
    if (this.#slots.size >= this.#limits.max) {
      const hint = "End a session, wait until an idle one expires, or raise the setting max_containers.";
      throw new TagentError("limit_reached", `There are already ${this.#limits.max} containers`, hint);
    }
    const slot = { holders: 0 };
    this.#slots.set(key, slot);
    return slot;
  }

  async #open(key: string, slot: Slot, options: PooledOptions): Promise<Runtime> {
    if (slot.open && (await answers(slot.open.runtime))) return slot.open.runtime;
    const reopened = await this.#reopen(slot);
    if (reopened) return reopened;
    const runtime = await this.#runtimes.container({ ...options, session: `${this.#name}:${key}` });
    try {
      if (this.#slots.get(key) === slot) writeRecord(this.#pathOf(key), VERSION, { key, runtime: runtime.record });
    } catch (error) {
      await runtime.destroy();
      throw error;
    }
    return fill(slot, runtime, "created");
  }

  async #reopen(slot: Slot): Promise<Runtime | undefined> {
    const runtime = slot.record && (await this.#runtimes.adopt(slot.record));
    return runtime && fill(slot, runtime, "restored");
  }

  #expireLater(key: string, slot: Slot): void {
    const { idleMs } = this.#limits;
    clearTimeout(slot.expiry);
    if (idleMs === 0 || this.#isClosed) return;
    const expire = (): void => {
      if (slot.holders > 0) return;
      if (slot.open && isShared(slot.open.runtime)) this.#expireLater(key, slot);
      else this.remove(key).catch((error: unknown) => this.#log.warn({ error: String(error) }, "expiry failed"));
    };
    slot.expiry = setTimeout(expire, Math.min(idleMs, LONGEST_TIMER_MS)).unref();
  }

  #pathOf(key: string): string {
    return join(this.#directory, `${createHash("sha256").update(key).digest("hex")}.json`);
  }
}

/** The containers of every pool of a state directory, whether or not this server has opened that pool. */
export function pooledContainers(home: string): RuntimeRecord[] {
  const root = join(home, DIRECTORY);
  return namesIn(root).flatMap((name) => readRecords(join(root, name)).map(({ runtime }) => runtime));
}

export function forgetPools(home: string): void {
  rmSync(join(home, DIRECTORY), { recursive: true, force: true });
}

function readRecords(directory: string): PoolRecord[] {
  const names = namesIn(directory).filter((name) => name.endsWith(".json"));
  return names.flatMap((name) => readRecord<PoolRecord>(join(directory, name), VERSION) ?? []);
}

function fill(slot: Slot, runtime: Runtime, origin: Hold["origin"]): Runtime {
  Object.assign(slot, { record: runtime.record, open: { runtime, giveUp: lease(runtime) }, origin });
  return runtime;
}

/** Someone may have stopped or removed the container from outside. */
function answers(runtime: Runtime): Promise<boolean> {
  return runtime.resolve("/bin/sh", { cwd: "/" }).then(
    () => true,
    () => false,
  );
}
