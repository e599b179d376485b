// Lets sessions outlive the sidecar. A terminal lives for as long as any process holds its descriptor, so a standby
// process holds them all, and starts the heir when the sidecar dies (`sidecar/standby.ts`). This is the sessions' side of
// that. It says what the standby has to hold, keeps each session's checkpoint, and makes the sessions again in the heir.
import { closeSync } from "node:fs";
import { join } from "node:path";
import type { Handover } from "../../pty/channel.ts";
import { openTerminals } from "../../pty/launch.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { adopt } from "../restoring/same-terminal.ts";
import type { Session, SessionState } from "../session.ts";
import type { SessionRecord, Store } from "../store.ts";
import { keepScreen } from "./screen-keeping.ts";
import { readCheckpoint } from "./state-file.ts";

const CHECKPOINT_FILE = "checkpoint";

/** What the standby holds of one session. Sessions that share a place have the same `placeId`. */
export interface SessionHandover {
  placeId: string;
  place: Handover;
  terminal: Handover | undefined;
}

export interface Forwarded {
  port: number;
  local: number;
}

export interface HandoversOptions {
  key: Buffer;
  /** If false, sessions survive only a restart that is asked for. */
  isOn: boolean;
  /** By their sessions' ids. */
  inherited: Map<string, SessionHandover>;
  /** Why the last sidecar had no heir, if it should have had one. */
  lostReason?: string;
  /** The standby has to be replaced. `now` if a caller is about to rely on that. */
  onChange(when: "now" | "soon"): void;
}

interface Kept {
  session: Session;
  begin(): void;
  ending: AbortController;
}

export class Handovers {
  readonly lostReason: string | undefined;
  /** The sidecar is about to make way for its heir. */
  isHandingOver = false;
  readonly #options: HandoversOptions;
  readonly #kept = new Map<string, Kept>();
  readonly #placeIds = new WeakMap<Runtime, string>();
  /** Those that have not been adopted yet. */
  readonly #waiting: Map<string, SessionHandover>;

  constructor(options: HandoversOptions) {
    this.lostReason = options.lostReason;
    this.#options = options;
    this.#waiting = options.inherited;
  }

  /** Whether an heir would have anything to do. It gives a pod's session a fresh shell. */
  get hasSessions(): boolean {
    return this.#kept.size + this.#waiting.size > 0;
  }

  get sessions(): Map<string, SessionHandover> {
    const sessions = new Map(this.#waiting);
    for (const { session } of this.#kept.values()) {
      const { id, runtime, terminal } = session;
      const place = runtime.survival?.handover();
      const { channel } = terminal;
      if (place)
        sessions.set(id, {
          placeId: this.#placeIds.get(runtime) ?? id,
          place,
          terminal: channel.survives ? channel.handover : undefined,
        });
    }
    return sessions;
  }

  handoverOf(id: string): SessionHandover | undefined {
    return this.#waiting.get(id);
  }

  /** Of the inherited sessions, only these still count. The others had been stopped. */
  retain(records: readonly SessionRecord[]): void {
    const ids = new Set(records.map(({ id }) => id));
    const stopped = [...this.#waiting].filter(([id]) => !ids.has(id));
    for (const [id] of stopped) this.forgo(id);
    const used = new Set([...this.#waiting.values()].flatMap(descriptorsOf));
    closeInherited(stopped.flatMap(([, { place }]) => place.descriptors).filter((fd) => !used.has(fd)));
  }

  /** Hangs up on the terminal of an inherited session that will not be adopted. */
  forgo(id: string): void {
    const legacy = this.#waiting.get(id);
    if (!legacy) return;
    this.#waiting.delete(id);
    closeInherited(legacy.terminal?.descriptors ?? []);
    this.#options.onChange("soon");
  }

  /** Undefined if the session cannot be adopted. `keep` is told of it before it reads any output. */
  async adopt(
    store: Store,
    record: SessionRecord,
    runtime: Runtime,
    keep: (session: Session, forwards: Forwarded[]) => Promise<void>,
  ): Promise<Session | undefined> {
    const legacy = this.#waiting.get(record.id);
    const directory = store.directoryOf(record.id);
    const path = join(directory, CHECKPOINT_FILE);
    const saved = legacy && readCheckpoint<SessionState & { forwards: Forwarded[] }>(path, this.#options.key);
    if (!saved) return void this.forgo(record.id);
    this.#placeIds.set(runtime, legacy.placeId);
    let isTaken = false;
    const takeTerminal = (): Handover | undefined => {
      isTaken = true;
      return legacy.terminal;
    };
    const onRestored = (session: Session): Promise<void> => {
      if (isTaken) this.#waiting.delete(record.id);
      else this.forgo(record.id);
      return keep(session, saved.state.forwards);
    };
    return adopt(store.reopen(record), runtime, { ...saved, directory, takeTerminal, onRestored });
  }

  /** From now on the session outlives this process, if its place lets it. */
  keep(session: Session, directory: string, forwards: () => Forwarded[]): void {
    const { id, record, runtime, terminal, checkpoint } = session;
    if (record.transient) return;
    const { key, isOn, onChange } = this.#options;
    const ending = new AbortController();
    const begin = (): void => {
      if (!runtime.survival?.handover()) return;
      checkpoint.begin(join(directory, CHECKPOINT_FILE), key, () => ({ ...session.state, forwards: forwards() }));
    };
    if (!this.#placeIds.has(runtime)) this.#placeIds.set(runtime, id);
    this.drop(id);
    this.#kept.set(id, { session, begin, ending });
    if (isOn) begin();
    if (runtime.survival?.handover()) keepScreen(session, directory, ending.signal).catch(() => {});
    // A terminal hangs up only when the standby has let go of it too.
    terminal.bell
      .until(() => terminal.exitCode !== undefined, Number.POSITIVE_INFINITY, ending.signal)
      .then(() => onChange("soon"))
      .catch(() => {});
    onChange(session.isInherited ? "soon" : "now");
  }

  drop(id: string): void {
    const kept = this.#kept.get(id);
    if (!kept) return;
    this.#kept.delete(id);
    kept.ending.abort();
    kept.session.checkpoint.end();
    this.#options.onChange("soon");
  }

  /** Whether a restart would leave the session's programs running. */
  canHandOver({ id, runtime }: Session): boolean {
    return this.#kept.has(id) && runtime.survival?.handover() !== undefined;
  }

  /** Brings the session to rest at a point from which the heir loses nothing. */
  async handOver(session: Session): Promise<void> {
    await session.freeze();
    if (!this.#options.isOn) this.#kept.get(session.id)?.begin();
    session.checkpoint.save();
  }
}

export function descriptorsOf({ place, terminal }: SessionHandover): number[] {
  return [...place.descriptors, ...(terminal?.descriptors ?? [])];
}

export function closeInherited(descriptors: readonly number[]): void {
  for (const fd of descriptors) if (openTerminals.delete(fd)) closeSync(fd);
}
