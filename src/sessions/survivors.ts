import { TagentError } from "../protocol/errors.ts";
import type { SessionInfo } from "../protocol/operations.ts";
import { lease } from "../runtime/leases.ts";
import { Family } from "../runtime/processes/family.ts";
import type { Runtime } from "../runtime/runtime.ts";
import type { Runtimes } from "../runtime/runtimes.ts";
import { familyTag } from "./launch.ts";
import { closeInterrupted } from "./relaunch.ts";
import type { SessionRecord, Store, StoredSession } from "./store.ts";

/** No process has this pid, so a family with it as its leader is known by its tag alone. */
const NO_LEADER = -1;

export interface Share {
  runtime: Runtime;
  release(): Promise<void>;
}

export interface Outcomes {
  /** The session's container is back. Once this has resolved, the share is the caller's. */
  revive(record: SessionRecord, share: Share): Promise<void>;
  lost(stored: StoredSession): void;
}

interface Survivor {
  record: SessionRecord;
  share?: Share;
}

/** The sessions that an earlier server did not stop, until each is revived or forgotten. */
export class Survivors {
  readonly #store: Store;
  readonly #runtimes: Runtimes;
  readonly #outcomes: Outcomes;
  readonly #survivors = new Map<string, Survivor>();
  readonly #attempts = new Map<string, Promise<void>>();

  constructor(store: Store, runtimes: Runtimes, outcomes: Outcomes) {
    this.#store = store;
    this.#runtimes = runtimes;
    this.#outcomes = outcomes;
  }

  load(): void {
    for (const record of this.#store.records().filter(({ stopped_at }) => stopped_at === undefined)) {
      if (record.transient) this.forget(record).catch(() => {});
      else this.#survivors.set(record.id, { record });
    }
  }

  records(): SessionRecord[] {
    return [...this.#survivors.values()].map(({ record }) => record);
  }

  find(idOrName: string): SessionRecord | undefined {
    return this.#survivors.get(idOrName)?.record ?? this.records().findLast(({ name }) => name === idOrName);
  }

  isPending(id: string): boolean {
    const survivor = this.#survivors.get(id);
    return survivor !== undefined && !survivor.record.lost;
  }

  /** One container at a time, after the host sessions, which need no engine. */
  async recoverAll(onFailure: (id: string, error: unknown) => void): Promise<void> {
    const order = ({ runtime }: SessionRecord): number => (runtime.container ? 1 : 0);
    for (const record of this.records().sort((one, other) => order(one) - order(other))) {
      await this.recover(record).catch((error: unknown) => onFailure(record.id, error));
    }
  }

  /** Revives the session, with all that share its container, or finds it lost. It stays if its engine is down. */
  recover({ id, runtime }: SessionRecord): Promise<void> {
    const place = runtime.container ?? id;
    const attempt = this.#attempts.get(place) ?? this.#recover(place).finally(() => this.#attempts.delete(place));
    this.#attempts.set(place, attempt);
    return attempt;
  }

  /** Stops a session that has no terminal. A container that cannot be reached now is left to a later sweep. */
  async forget(record: SessionRecord): Promise<void> {
    const share = this.#survivors.get(record.id)?.share;
    this.#survivors.delete(record.id);
    this.#store.markStopped(record);
    await share?.release();
    if (record.runtime.container) return;
    // Whatever ignored the hang-up when its server died.
    const host = this.#runtimes.local();
    await new Family(host.system, NO_LEADER, familyTag(record)).kill();
    await host.system.removeDirectory(host.scratchDirectory(record.id));
  }

  /** Lets go of the lost sessions whose logs have passed retention. */
  async prune(): Promise<void> {
    const host = this.#runtimes.local();
    for (const { id } of this.records().filter(({ id, lost }) => lost && !this.#store.has(id))) {
      this.#survivors.delete(id);
      await host.system.removeDirectory(host.scratchDirectory(id));
    }
  }

  async #recover(place: string): Promise<void> {
    const group = [...this.#survivors.values()].filter(
      ({ record }) => !record.lost && (record.runtime.container ?? record.id) === place,
    );
    if (group[0] && !group[0].share) {
      const runtime = await this.#runtimes.adopt(group[0].record.runtime);
      for (const survivor of group) survivor.share = runtime && { runtime, release: lease(runtime) };
    }
    for (const survivor of group) {
      const { record, share } = survivor;
      if (!this.#survivors.has(record.id)) await share?.release();
      else if (!share) await this.#markLost(survivor);
      else {
        await this.#outcomes.revive(record, share);
        this.#survivors.delete(record.id);
      }
    }
  }

  async #markLost(survivor: Survivor): Promise<void> {
    const stored = this.#store.open({ ...survivor.record, lost: true });
    await closeInterrupted(stored);
    stored.log.append({ type: "lost" });
    stored.log.close();
    survivor.record = stored.record;
    this.#outcomes.lost(stored);
  }
}

export function describeSurvivor({
  id,
  name,
  shell,
  cwd,
  rows,
  cols,
  started_at,
  runtime,
  lost,
}: SessionRecord): SessionInfo {
  return {
    id,
    pid: 0,
    shell,
    cwd,
    rows,
    cols,
    started_at,
    last_activity: started_at,
    app_active: false,
    exited: lost === true,
    exit_code: null,
    name,
    container: runtime.container,
    image: runtime.image,
    recovery: lost ? "lost" : "pending",
  };
}

/** Why a survivor cannot be typed into. */
export function unusable({ id, lost }: SessionRecord): TagentError {
  if (!lost) return new TagentError("busy", `Session ${id} has not been restored yet`, "Try again in a moment.");
  const hint = "`output` still works, and `stop` forgets it; `start` another.";
  return new TagentError("session_lost", `Session ${id} was lost when its server ended`, hint);
}
