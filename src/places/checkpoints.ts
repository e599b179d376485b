// Saving a box's files, going back to them, and making another box of them. The provider keeps the files, under an id.
// The box's record gives that id a name.

import { randomBytes } from "node:crypto";
import { TagentError } from "../protocol/errors.ts";
import { LIMITS } from "../protocol/limits.ts";
import { DEFAULT_SIZE, type Size } from "../protocol/terminal.ts";
import { providerOf, type RuntimeRecord } from "../runtime/kinds.ts";
import type { Checkpoints, Provider, Site } from "../runtime/provider.ts";
import type { Providers } from "../runtime/providers.ts";
import type { Runtime } from "../runtime/runtime.ts";
import type { Settings } from "../settings/settings.ts";
import type { Box } from "./box.ts";
import { requireDisk } from "./box-room.ts";
import type { Boxes } from "./boxes.ts";
import type { BoxRecord, CheckpointRecord } from "./ledger.ts";

/** Where the box has mounts, whose files are in no checkpoint. */
type Mounts = string[];

export interface RestoreOptions {
  /** A terminal of this size will be opened in the box at once. */
  firstTerminal?: Size;
  /** Called when the new container runs, just before it takes the place of the old one. It must not fail. */
  beforeSwitch(next: Runtime): Promise<void>;
}

export class BoxCheckpoints {
  readonly #boxes: Boxes;
  readonly #providers: Providers;
  readonly #limits: Settings["containers"];
  /** The ids that are in use although no record may name them. An id is in here once for each use. */
  readonly #pinned: string[] = [];

  constructor(boxes: Boxes, providers: Providers, limits: Settings["containers"]) {
    this.#boxes = boxes;
    this.#providers = providers;
    this.#limits = limits;
  }

  /** Without a name, the checkpoint gets the next number. A box that has a checkpoint is kept until it is removed. */
  save(box: Box, given: string | undefined, call: string | undefined): Promise<{ name: string; mounts: Mounts }> {
    return box.inTurn(async ({ runtime, checkpoints }) => {
      const keeper = await this.#keeperOf(runtime);
      const earlier = checkpoints.find((it) => call !== undefined && it.call === call);
      if (earlier) return { name: earlier.name, mounts: [] };
      const name = given ?? nextNumber(checkpoints);
      requireRoom(box, name);
      requireDisk(this.#boxes.list(), this.#limits);
      return this.#pin(newId(), async (id) => {
        const { bytes, mounts } = await keeper.save(runtime, id);
        const saved = { name, id, created_at: Date.now(), bytes, call };
        box.save({ checkpoints: [...checkpoints, saved], lasts: "until_removed" });
        return { name, mounts };
      });
    });
  }

  async restore(box: Box, name: string, { firstTerminal, beforeSwitch }: RestoreOptions): Promise<Mounts> {
    const { release } = box.claim();
    const work = async (saved: BoxRecord): Promise<Mounts> => {
      const keeper = await this.#keeperOf(saved.runtime);
      const { id } = find(saved, name);
      this.#boxes.admitAgain(box);
      const request = { key: saved.key ?? saved.name, pool: saved.pool, firstTerminal, isReplacement: true };
      const { runtime, mounts } = await keeper.start(saved.runtime, id, request);
      await beforeSwitch(runtime);
      await box.replace(runtime, `its box was restored to the checkpoint ${name}`);
      return mounts;
    };
    return box.inTurn(work).finally(release);
  }

  /** Makes the box `name` of a checkpoint of `source`, or else of its files as they are now. */
  async fork(source: Box, name: string, checkpoint: string | undefined, call: string | undefined): Promise<Mounts> {
    const keeper = await this.#keeperOf(source.saved.runtime);
    const chosen = checkpoint === undefined ? undefined : find(source.saved, checkpoint).id;
    this.#boxes.requireInBounds(source);
    const fork = this.#boxes.add({ name, call, lasts: "until_removed", copy: source.details.copy });
    let mounts: Mounts = [];
    const create = async (id: string): Promise<Runtime> => {
      const record = await source.inTurn(async ({ runtime }) => {
        if (chosen === undefined) await keeper.save(runtime, id);
        return runtime;
      });
      const started = await keeper.start(record, id, { key: name, firstTerminal: DEFAULT_SIZE, isReplacement: false });
      mounts = started.mounts;
      return started.runtime;
    };
    const { release } = await this.#pin(chosen ?? newId(), (id) => fork.hold(() => create(id)));
    fork.takeOrigin();
    await release();
    return mounts;
  }

  /** Takes the name off a checkpoint. Its files go with the next sweep, unless a box or a later checkpoint needs them. */
  forget(box: Box, name: string): Promise<void> {
    return box.inTurn(async (saved) => {
      const unwanted = find(saved, name);
      box.save({ checkpoints: saved.checkpoints.filter((other) => other !== unwanted) });
    });
  }

  /** Removes the checkpoints at a site that no record names. */
  async sweep({ kind, host }: Site): Promise<void> {
    const provider: Provider = await this.#providers(kind);
    const isNamed = (id: string): boolean =>
      this.#boxes.list().some(({ details }) => details.checkpoints.some((checkpoint) => checkpoint.id === id));
    await provider.checkpoints?.sweep(host, (id) => this.#pinned.includes(id) || isNamed(id));
  }

  async #keeperOf(record: RuntimeRecord): Promise<Checkpoints> {
    const { checkpoints }: Provider = await this.#providers(providerOf(record));
    if (checkpoints) return checkpoints;
    const message = `A box on ${record.kind} cannot be checkpointed, restored or forked`;
    throw new TagentError("invalid_argument", message, "Save its work with `box diff` or `pty cp`, or use Docker.");
  }

  async #pin<Result>(id: string, work: (id: string) => Promise<Result>): Promise<Result> {
    this.#pinned.push(id);
    return work(id).finally(() => this.#pinned.splice(this.#pinned.indexOf(id), 1));
  }
}

function newId(): string {
  return randomBytes(8).toString("hex");
}

function nextNumber(checkpoints: readonly CheckpointRecord[]): string {
  return String(Math.max(0, ...checkpoints.map(({ name }) => (/^\d{1,9}$/.test(name) ? Number(name) : 0))) + 1);
}

function requireRoom({ name: box, details: { checkpoints } }: Box, name: string): void {
  const remove = `\`tagent box remove ${box} --checkpoint`;
  if (checkpoints.some((other) => other.name === name)) {
    const hint = `Choose another name, or leave it out. ${remove} ${name}\` frees this one.`;
    throw new TagentError("name_in_use", `The box ${box} already has a checkpoint named ${name}`, hint);
  }
  if (checkpoints.length >= LIMITS.checkpoints) {
    const message = `The box ${box} already has ${LIMITS.checkpoints} checkpoints`;
    throw new TagentError("limit_reached", message, `Remove some with ${remove} <name>\`.`);
  }
}

function find({ name: box, checkpoints }: BoxRecord, name: string): CheckpointRecord {
  const found = checkpoints.find((checkpoint) => checkpoint.name === name);
  if (found) return found;
  const latest = checkpoints.slice(-10).map((checkpoint) => checkpoint.name);
  const hint = latest.length > 0 ? `Its latest are: ${latest.join(", ")}.` : "It has none yet.";
  throw new TagentError("not_found", `The box ${box} has no checkpoint named ${name}`, hint);
}
