import { randomBytes } from "node:crypto";
import { rmSync } from "node:fs";
import { attempt } from "../protocol/attempt.ts";
import type { BoxState } from "../protocol/box-operations.ts";
import { serverStopping, TagentError } from "../protocol/errors.ts";
import type { Handover } from "../pty/channel.ts";
import type { Bounds } from "../runtime/bounds.ts";
import { machineOf, type ProviderKind, providerOf, type RuntimeRecord } from "../runtime/kinds.ts";
import type { PlaceRequest, Provider } from "../runtime/provider.ts";
import type { Runtime } from "../runtime/runtime.ts";
import { Box, type BoxContext, boxNotFound } from "./box.ts";
import { requireRoomToKeep, requireRoomToRun } from "./box-room.ts";
import type { BoxDetails, BoxRecord, KeyRecord } from "./ledger.ts";
import type { Claim, Hold } from "./place.ts";
import type { Spares } from "./spares.ts";

/** Why `server stop` stops a box, for the log. */
export const SERVER_STOPPED = "the server was stopped";

export interface CreateOptions {
  name?: string;
  /** The box may go when it stops with nothing written in it. */
  isTemporary?: boolean;
  /** The id of the call that asks, by which a repeat of that call finds the box. */
  call?: string;
  /** Puts a copy of a directory into the new container. The box exists only once this has succeeded. */
  fill?(runtime: Runtime): Promise<BoxDetails["copy"]>;
}

type Parts = Omit<BoxContext, "admitAgain" | "onRest"> & { spares: Spares; bounds: Bounds };

/** The table of boxes, by name. */
export class Boxes {
  readonly #parts: Parts;
  readonly #context: BoxContext;
  /** A box is in here from the moment at which it is asked for, so that two cannot take one name. */
  readonly #table = new Map<string, Box>();
  /** The boxes that have been removed, while their containers are still being removed. */
  readonly #leaving = new Set<Box>();
  #isClosed = false;

  constructor(parts: Parts) {
    this.#parts = parts;
    this.#context = { ...parts, admitAgain: (box) => this.admitAgain(box), onRest: (box) => this.#noteRest(box) };
    for (const { runtime, ...details } of parts.ledger.boxes()) this.#enter(details, runtime);
    for (const { pool, record, remove } of parts.ledger.keyRecords()) {
      if (this.adoptKey(pool, record)) remove();
    }
  }

  /** The boxes that have been made, oldest first. */
  list(): Box[] {
    return this.#all
      .filter(({ record }) => record)
      .sort((one, other) => one.details.created_at - other.details.created_at);
  }

  find(name: string): Box | undefined {
    const box = this.#table.get(name);
    return box?.record && box;
  }

  get(name: string): Box {
    const box = this.find(name);
    if (!box) throw boxNotFound(name);
    return box;
  }

  /** The box of a pool's key, also while it is being made. */
  ofKey(pool: string, key: string): Box | undefined {
    return this.#all.find(({ details }) => details.pool === pool && details.key === key);
  }

  /** Makes a box that lasts without any session. */
  async create(kind: ProviderKind, request: Omit<PlaceRequest, "key">, options: CreateOptions = {}): Promise<Box> {
    const { name, isTemporary, call, fill } = options;
    const box = this.add({ name, call, lasts: isTemporary ? "if_written" : "until_removed" });
    const { release } = await box.hold(async () => {
      const runtime = await this.#parts.spares.supply(kind, { ...request, key: box.name });
      try {
        box.details = { ...box.details, copy: await fill?.(runtime) };
        return runtime;
      } catch (error) {
        await runtime.destroy("its copy failed").catch(() => {});
        throw error;
      }
    });
    box.takeOrigin();
    await release();
    return box;
  }

  /** Lists a new box, if there is room. The caller must `hold` it at once, which makes its container. */
  add({ name = this.#newName(), ...details }: Partial<BoxDetails> & Pick<BoxDetails, "lasts">): Box {
    if (this.#isClosed) throw serverStopping();
    if (this.#table.has(name)) {
      const hint = "Choose another name, or remove that box with `tagent box remove`.";
      throw new TagentError("name_in_use", `There is already a box named ${name}`, hint);
    }
    requireRoomToRun(this.#all, details.pool, this.#parts.limits);
    requireRoomToKeep(this.#all, this.#parts.limits);
    return this.#enter({ name, created_at: Date.now(), checkpoints: [], ...details });
  }

  /** Holds a box that a caller has named, and starts it if it is stopped. */
  async hold(name: string): Promise<Hold> {
    const box = this.get(name);
    this.requireInBounds(box);
    // Whoever reaches a box by its name does not expect the end of a session to remove it.
    if (box.details.lasts === "until_stopped") box.keep();
    const hold = await box.hold(() => Promise.reject(containerGone(box)));
    try {
      this.#parts.bounds.admitAgain(hold.runtime);
      return hold;
    } catch (error) {
      await hold.release();
      throw error;
    }
  }

  /** An earlier server, which may have had other bounds, may have made the box. */
  requireInBounds({ saved: { runtime, sharing } }: Box): void {
    this.#parts.bounds.admitAgain({ record: runtime, sharing });
  }

  /** Throws unless a box that is stopped may run again. */
  admitAgain(box: Box): void {
    if (this.#isClosed) throw serverStopping();
    this.requireInBounds(box);
    if (!box.isRunning) requireRoomToRun(this.#all, box.details.pool, this.#parts.limits);
  }

  /** Claims the box of a session of an earlier run, without reaching it. With a handover, it keeps its processes. */
  reclaim(name: string | undefined, record: RuntimeRecord, handover: Handover | undefined): Claim {
    // A session that names a box has lost that box's record, which may have said that the box is to be kept.
    const lasts = name === undefined ? "until_stopped" : "until_removed";
    const box = this.find(name ?? "") ?? this.#ofContainer(record) ?? this.#adopt(record, { name, lasts });
    if (box.claims === 0 && !box.runtime) box.handover = handover;
    return box.claim();
  }

  /** Makes a box of a pool's container that has only a `KeyRecord`. Says whether the box's record is on disk. */
  adoptKey(pool: string, { key, runtime }: KeyRecord): boolean {
    const box = this.ofKey(pool, key) ?? this.#adopt(runtime, { pool, key, lasts: "if_written" });
    return this.#parts.ledger.hasBox(box.name);
  }

  /** Takes up a box that another replica had. */
  takeUp({ runtime, ...details }: BoxRecord): void {
    if (this.#table.has(details.name)) return;
    const box = this.#enter(details, runtime);
    box.save();
    box.watch();
  }

  /** Looks after the running boxes of an earlier run that no session has claimed. */
  async begin(): Promise<void> {
    for (const box of this.list()) if (box.claims === 0) box.watch();
    for (const box of this.list()) {
      if (this.#isClosed || box.claims > 0 || box.runtime || box.details.stopped_at !== undefined) continue;
      const { pool, lasts } = box.details;
      // Reopening a pool's box ends the jobs that the earlier run left in it.
      const work = pool !== undefined ? box.open() : lasts === "until_stopped" && box.stop("its session is gone");
      await Promise.resolve(work).catch(this.#warn(box, "container not reopened"));
    }
    await this.states();
  }

  /** Asks each site what has become of its boxes. A box that has been stopped from outside counts as stopped from then on. */
  async states(): Promise<Map<Box, BoxState>> {
    const surveys = new Map<string, Promise<Map<string, BoxState> | undefined>>();
    const survey = async (record: RuntimeRecord): Promise<Map<string, BoxState> | undefined> => {
      const provider: Provider = await this.#parts.providers(providerOf(record));
      return provider.survey?.(record.engine ?? "");
    };
    const stateOf = async (box: Box): Promise<[Box, BoxState]> => {
      const { runtime: record } = box.saved;
      const { details, claims } = box;
      const site = record.engine ?? "";
      if (!surveys.has(site))
        surveys.set(
          site,
          survey(record).catch(() => undefined),
        );
      const found = await surveys.get(site);
      const state = found ? (found.get(machineOf(record)) ?? "lost") : "unknown";
      const isUnchanged = box.details === details && claims + box.claims === 0;
      if (isUnchanged && (state === "stopped" || state === "lost"))
        await box.stop("it was stopped from outside").catch(this.#warn(box, "box not looked at"));
      // A box that has changed meanwhile is as this server has just left it.
      const recorded = box.details.is_lost ? "lost" : box.isRunning ? "running" : "stopped";
      return [box, box.details === details || isUnchanged ? state : recorded];
    };
    return new Map((await Promise.all(this.list().map(stateOf))).filter(([box]) => !box.isRemoved));
  }

  /** Writes the records that have been deleted. Without one, the next server would take the box for a stray. */
  saveIfMissing(): void {
    for (const box of this.list()) if (!this.#parts.ledger.hasBox(box.name)) box.save();
  }

  /** A `stop` stops every box. A `shutdown` leaves them as they are, for the next run. */
  async end(ending: "stop" | "shutdown"): Promise<void> {
    this.#isClosed = true;
    const ends = [...this.#all, ...this.#leaving].map((box) => {
      box.close();
      if (ending === "stop")
        return box.stop(SERVER_STOPPED, { isForced: true }).catch(this.#warn(box, "box not stopped"));
      return undefined;
    });
    await Promise.all(ends);
  }

  get #all(): Box[] {
    return [...this.#table.values()];
  }

  #enter(details: BoxDetails, record?: RuntimeRecord): Box {
    const box = new Box(this.#context, details, record);
    this.#table.set(box.name, box);
    return box;
  }

  #ofContainer(record: RuntimeRecord): Box | undefined {
    return this.list().find((box) => machineOf(box.saved.runtime) === machineOf(record));
  }

  /** Makes a box of a container that only another kind of record names. */
  #adopt(
    record: RuntimeRecord,
    { name = this.#newName(), ...details }: Partial<BoxDetails> & Pick<BoxDetails, "lasts">,
  ): Box {
    const box = this.#enter({ name, created_at: Date.now(), checkpoints: [], ...details }, record);
    // On a full disk, the next server adopts it once more.
    attempt(() => box.save());
    return box;
  }

  #noteRest(box: Box): void {
    this.#parts.spares.refillSoon();
    if (!box.isRemoved) return;
    this.#table.delete(box.name);
    this.#leaving.add(box);
    void box.settled().then(() => this.#leaving.delete(box));
    const { copy } = box.details;
    if (copy && !this.#all.some(({ details }) => details.copy?.id === copy.id))
      attempt(() => rmSync(this.#parts.ledger.copyDirectory(copy.id), { recursive: true, force: true }));
  }

  #newName(): string {
    const name = `box-${randomBytes(4).toString("hex")}`;
    return this.#table.has(name) ? this.#newName() : name;
  }

  #warn({ name }: Box, message: string): (error: unknown) => void {
    return (error) => this.#parts.log?.warn({ box: name, error: String(error) }, message);
  }
}

function containerGone({ name, details }: Box): TagentError {
  const restore = details.checkpoints.length > 0 ? "`tagent box restore` brings back a checkpoint, and " : "";
  const message = `The container of the box ${name} has been removed from outside, with its files`;
  return new TagentError("container_failed", message, `${restore}\`tagent box remove\` forgets the box.`);
}
