// Lets sessions outlive the sidecar. A terminal lives for as long as any process holds its descriptor, so a standby
// process holds them all, and starts the next sidecar when this one dies (`sidecar/failover/`). This is the sessions' side
// of that. It says what the standby has to hold, keeps each session's state in a file, and gives both to the next sidecar.
import { closeSync } from "node:fs";
import type { PlaceHandover } from "../../places/place.ts";
import type { Handover } from "../../pty/channel.ts";
import { openTerminals } from "../../pty/launch.ts";
import type { Session } from "../session.ts";
import type { SessionRecord } from "../store.ts";
import { keepScreen, saveScreen } from "./screen-keeping.ts";
import { readStateFile, type SavedState, StateFile } from "./state-file.ts";

/** What the standby holds of one session. */
export interface SessionHandover {
  place: PlaceHandover;
  /** Undefined if the terminal has closed. */
  terminal: Handover | undefined;
}

/** A session as the last sidecar left it. */
export interface HandedOver extends SavedState, SessionHandover {
  directory: string;
}

export interface HandoversOptions {
  /** Encrypts the state files. */
  key: Buffer;
  /** If false, sessions survive only a restart that is asked for. */
  survivesCrashes: boolean;
  /** What the last sidecar has handed over, by the sessions' ids. */
  received: Map<string, SessionHandover>;
  /** Why the last sidecar's sessions were not handed over, if they should have been. */
  lostReason?: string;
  /** Called when the standby has to be replaced: with `now` if a caller is about to rely on the new one. */
  onChange(when: "now" | "soon"): void;
}

interface Kept {
  session: Session;
  placeId: string;
  directory: string;
  file?: StateFile;
  ending: AbortController;
}

export class Handovers {
  readonly lostReason: string | undefined;
  /** This sidecar is about to make way for the next one. */
  isHandingOver = false;
  readonly #options: HandoversOptions;
  readonly #kept = new Map<string, Kept>();
  /** The received sessions that have not been restored yet. */
  readonly #waiting: Map<string, SessionHandover>;

  constructor(options: HandoversOptions) {
    this.lostReason = options.lostReason;
    this.#options = options;
    this.#waiting = options.received;
  }

  /** Whether the next sidecar would have anything to do. A pod's session counts too, since it would get a fresh shell. */
  get hasSessions(): boolean {
    return this.#kept.size > 0 || this.hasWaiting;
  }

  get hasWaiting(): boolean {
    return this.#waiting.size > 0;
  }

  /** All that the standby has to hold now, by the sessions' ids. */
  get sessions(): Map<string, SessionHandover> {
    const sessions = new Map(this.#waiting);
    for (const { session, placeId } of this.#kept.values()) {
      const place = session.runtime.survival?.handover();
      const { channel } = session.terminal;
      const terminal = channel.survives ? channel.handover : undefined;
      if (!place) continue;
      const { descriptors, facts } = place;
      sessions.set(session.id, { place: { id: placeId, descriptors, facts }, terminal });
    }
    return sessions;
  }

  waitingFor(id: string): SessionHandover | undefined {
    return this.#waiting.get(id);
  }

  /** Lets go of the received sessions that are not among `records`. They were stopped after the standby had started. */
  retain(records: readonly SessionRecord[]): void {
    const ids = new Set(records.map(({ id }) => id));
    const stopped = [...this.#waiting].filter(([id]) => !ids.has(id));
    for (const [id] of stopped) this.forgo(id);
    const used = new Set([...this.#waiting.values()].flatMap(descriptorsOf));
    closeReceived(stopped.flatMap(([, { place }]) => place.descriptors).filter((fd) => !used.has(fd)));
  }

  /** Hangs up on the terminal of a received session that is not going to be restored with it. */
  forgo(id: string): void {
    const handover = this.#waiting.get(id);
    if (!handover) return;
    this.#waiting.delete(id);
    closeReceived(handover.terminal?.descriptors ?? []);
    this.#options.onChange("soon");
  }

  /** Reads a received session's state. Undefined if the session was not handed over, or its state cannot be read. */
  open(id: string, directory: string): HandedOver | undefined {
    const handover = this.#waiting.get(id);
    const saved = handover && readStateFile(directory, this.#options.key);
    return saved && { ...saved, ...handover, directory };
  }

  /** From now on the session outlives this process, if its place lets it. */
  keep(session: Session, placeId: string, directory: string): void {
    const { id, record, runtime, terminal } = session;
    if (record.transient) return;
    const { survivesCrashes, onChange } = this.#options;
    // A channel that survives has taken the received terminal over. Any other means that the terminal had ended.
    if (terminal.channel.survives) this.#waiting.delete(id);
    else this.forgo(id);
    this.drop(id);
    const kept: Kept = { session, placeId, directory, ending: new AbortController() };
    this.#kept.set(id, kept);
    if (runtime.survival && survivesCrashes) this.#saveState(kept);
    if (runtime.survival) keepScreen(session, directory, kept.ending.signal).catch(() => {});
    // A terminal hangs up only when the standby has let go of it too.
    void terminal.ended.then(() => onChange("soon"));
    onChange(session.isTakenOver ? "soon" : "now");
  }

  drop(id: string): void {
    const kept = this.#kept.get(id);
    if (!kept) return;
    this.#kept.delete(id);
    kept.ending.abort();
    kept.session.state.keepIn(undefined);
    kept.file?.remove();
    this.#options.onChange("soon");
  }

  /** Writes the state files that are missing, damaged or not yet begun. Throws if one still would not open. */
  async saveAgain({ forRestart }: { forRestart: boolean }): Promise<void> {
    for (const kept of this.#kept.values()) {
      if (!kept.session.runtime.survival || kept.file?.isWhole || !(kept.file || forRestart)) continue;
      this.#saveState(kept).requireWhole();
      await saveScreen(kept.session, kept.directory, kept.ending.signal);
    }
  }

  /** Whether a restart would leave the session's programs running. */
  canHandOver({ id, runtime }: Session): boolean {
    return this.#kept.has(id) && runtime.survival?.handover() !== undefined;
  }

  #saveState(kept: Kept): StateFile {
    const { session, directory, file: old } = kept;
    old?.close();
    kept.file = new StateFile(directory, this.#options.key, session.terminal.isHolding || session.log.isBehind);
    session.state.keepIn(kept.file);
    return kept.file;
  }
}

export function descriptorsOf({ place, terminal }: SessionHandover): number[] {
  return [...place.descriptors, ...(terminal?.descriptors ?? [])];
}

/** Closes descriptors that came from the last sidecar. */
export function closeReceived(descriptors: readonly number[]): void {
  for (const fd of descriptors) if (openTerminals.delete(fd)) closeSync(fd);
}
