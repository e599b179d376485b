// A box is a container or a pod that tagent keeps. It holds someone's work, so only a request removes it. When nobody
// needs it, it is stopped and keeps its files.
//
// The box's record in the ledger is the one moment at which a change happens. A container or a checkpoint is made before
// the record names it, and is removed after the record has stopped naming it. So a crash leaves the box as it was before or
// after, and the next server sweeps away what no record names.

import { attempt } from "../protocol/attempt.ts";
import { TagentError, toTagentError } from "../protocol/errors.ts";
import type { Reporter } from "../protocol/reporter.ts";
import { onlyKept } from "../protocol/step-text.ts";
import { LONGEST_TIMER_MS } from "../pty/bell.ts";
import { machineOf, type RuntimeRecord } from "../runtime/kinds.ts";
import type { Providers } from "../runtime/providers.ts";
import type { Runtime } from "../runtime/runtime.ts";
import type { Settings } from "../settings/settings.ts";
import type { BoxDetails, BoxRecord, Ledger } from "./ledger.ts";
import { type Hold, type Parting, Place } from "./place.ts";

/** Tells the first user of a box that has been started again what is gone. Undefined for any other user. */
export function takeRestartNotice({ place, runtime }: Pick<Hold, "place" | "runtime">): string | undefined {
  if (place.takeOrigin() !== "restarted") return undefined;
  return `The container had been stopped: ${filesAfterStop(runtime)}, and its processes are gone`;
}

export function filesAfterStop({ keptOnly }: Runtime): string {
  return keptOnly ? onlyKept(keptOnly) : "its files are kept";
}

/** What a box needs of the table that holds it. */
export interface BoxContext {
  providers: Providers;
  ledger: Ledger;
  limits: Settings["containers"];
  log: Reporter | undefined;
  /** Throws unless a box that has been stopped may run again. */
  admitAgain(box: Box): void;
  /** The box has stopped or has been removed. This is called before its container is removed. */
  onRest(box: Box): void;
  /** Removes the checkpoints at a site that no box needs any more. */
  sweepCheckpoints(site: RuntimeRecord): Promise<void>;
}

interface StopOptions {
  /** Stop it even if it is claimed. */
  isForced?: boolean;
  /** Keep it even if nobody named it and nothing was written in it. */
  isKept?: boolean;
}

export class Box extends Place {
  override readonly name: string;
  details: BoxDetails;
  isRemoved = false;
  readonly #context: BoxContext;
  #origin: ReturnType<Place["takeOrigin"]>;
  /** Its pool has given the box up, so its last holder removes it. */
  #isUnwanted = false;
  #timer: NodeJS.Timeout | undefined;
  #isClosed = false;
  /** Resolves when the containers that restores have replaced are gone. */
  #replaced = Promise.resolve();

  /** With no `record`, the first `hold` makes the container. */
  constructor(context: BoxContext, details: BoxDetails, record?: RuntimeRecord) {
    super(context.providers, record);
    this.name = details.name;
    this.details = details;
    this.#context = context;
    // What was left running in a box goes on through a restart. In a pool's box it may be a job that has lost its deadline.
    if (record && details.pool === undefined && details.stopped_at === undefined)
      this.handover = { descriptors: [], facts: {} };
  }

  /** Throws if the box's container has not been made yet. */
  get saved(): BoxRecord {
    if (!this.record || this.isRemoved) throw boxNotFound(this.name);
    return { ...this.details, runtime: this.record };
  }

  get isRunning(): boolean {
    return this.details.stopped_at === undefined || this.details.cannot_stop === true;
  }

  override takeOrigin(): ReturnType<Place["takeOrigin"]> {
    const origin = this.#origin;
    this.#origin = undefined;
    return origin;
  }

  override fateFor(parting: Parting | undefined): Parting["wish"] | undefined {
    const { lasts, pool } = this.details;
    if (this.#isUnwanted || !this.record) return "remove";
    if (lasts === "until_stopped") return parting?.wish ?? "stop";
    return pool === undefined && parting?.wish === "stop" ? "stop" : undefined;
  }

  /** Writes the record with these changes. If that fails, nothing has changed. */
  save(change: Partial<BoxDetails> = {}, runtime = this.saved.runtime): void {
    const details = { ...this.details, ...change };
    this.#context.ledger.saveBox({ ...details, runtime });
    this.details = details;
    this.record = runtime;
  }

  /** From now on, stopping the box's last session does not remove it. */
  keep(): void {
    this.details = { ...this.details, lasts: "if_written" };
    attempt(() => this.save());
  }

  /** Frees the box's key. The box then goes with its last holder. */
  leavePool(): void {
    if (this.record) this.#context.ledger.removeBox(this.saved);
    this.details = { ...this.details, pool: undefined, key: undefined, lasts: "until_stopped" };
    this.#isUnwanted = true;
    if (this.claims > 0) attempt(() => this.save());
  }

  /** Runs `work` while the box is neither opened, stopped nor changed by anyone else. */
  inTurn<Result>(work: (saved: BoxRecord) => Promise<Result>): Promise<Result> {
    return this.turns.run(() => work(this.saved));
  }

  /** Puts another container in place of the box's own, which is removed. Call this in the box's turn. */
  async replace(next: Runtime, reason: string): Promise<void> {
    const [{ runtime: record }, old] = [this.saved, this.runtime];
    await this.#adopt(next);
    this.handover = undefined;
    this.#origin = undefined;
    // A removal is slow, so the restore does not wait for it. The old processes are killed at its start.
    const removal = this.#destroy(record, old, reason).catch(this.#warn("a container was left for the next sweep"));
    this.#replaced = this.#replaced.then(() => removal);
  }

  /** Ends the box's processes, and keeps its files. */
  stop(reason: string, { isForced = false, isKept = false }: StopOptions = {}): Promise<void> {
    return this.turns.run(async () => {
      const { record, runtime } = this;
      const isWanted = (): boolean => !isForced && this.claims > 0;
      if (!record || this.isRemoved || isWanted() || (this.details.stopped_at !== undefined && !isKept)) return;
      this.runtime = undefined;
      this.handover = undefined;
      await runtime?.disconnect?.();
      const stopped = await (await this.providerOf(record)).stop?.(record);
      // A box whose container is not found stays on record: another engine may be answering at that address for now.
      if (stopped?.isUntouched && !isKept && this.details.lasts !== "until_removed" && !isWanted())
        return this.#remove(`${reason}, and nothing was written in it`);
      const lasts = this.details.lasts === "until_stopped" ? "if_written" : this.details.lasts;
      const rest = {
        stopped_at: Date.now(),
        bytes: stopped && (stopped.bytes || this.details.bytes),
        cannot_stop: stopped?.isRunning || undefined,
        is_lost: !stopped || undefined,
      };
      this.details = { ...this.details, ...rest, lasts };
      // Stopping must work on a full disk.
      attempt(() => this.save());
      this.#context.log?.info({ box: this.name, container: record.container, reason }, "box stopped");
      this.#context.onRest(this);
      this.watch();
    });
  }

  /** Removes the box with its files and its checkpoints, even if it is claimed. */
  remove(reason: string): Promise<void> {
    return this.turns.run(() => this.#remove(reason));
  }

  /** Sets the timer that stops a box which nobody uses, or removes a stopped one if the operator has chosen an expiry. */
  watch(): void {
    const { idleMs, expiryMs } = this.#context.limits;
    const { stopped_at: stoppedAt } = this.details;
    clearTimeout(this.#timer);
    if ((stoppedAt === undefined ? idleMs : expiryMs) === 0 || this.#isClosed || this.isRemoved) return;
    const leftMs = stoppedAt === undefined ? idleMs : stoppedAt + expiryMs - Date.now();
    const expire = async (): Promise<void> => {
      if (this.claims === 0 && this.details.stopped_at === stoppedAt) await this.#remove("it has passed box_expiry");
    };
    const act = (): void => {
      if (stoppedAt !== undefined && leftMs > LONGEST_TIMER_MS) this.watch();
      else {
        const work = stoppedAt === undefined ? this.stop(`it was idle for ${idleMs / 1000} s`) : this.turns.run(expire);
        work.catch((error: unknown) => {
          this.#warn("an idle box was left as it is")(error);
          if (stoppedAt === undefined) this.watch();
        });
      }
    };
    this.#timer = setTimeout(act, Math.min(leftMs, LONGEST_TIMER_MS)).unref();
  }

  /** The server is ending, so no timer may act any more. */
  close(): void {
    this.#isClosed = true;
    clearTimeout(this.#timer);
  }

  protected override async released(parting: Parting | undefined): Promise<void> {
    if (this.claims > 0) return;
    const reason = parting?.reason ?? "its last session or job has ended";
    const fate = this.fateFor(parting);
    this.watch();
    if (fate === "stop") await this.stop(reason);
    if (fate === "remove") await this.turns.run(async () => (this.claims === 0 ? this.#remove(reason) : undefined));
  }

  protected override async openNow(create: (() => Promise<Runtime>) | undefined): Promise<Runtime | undefined> {
    if (this.isRemoved) return create && Promise.reject(boxNotFound(this.name));
    if (this.runtime && (!create || !(await this.runtime.hasStopped?.()))) return this.runtime;
    if (this.details.stopped_at !== undefined) {
      this.#context.admitAgain(this);
      this.details = { ...this.details, ...RUNNING };
      // On a full disk, the files must still be within reach.
      attempt(() => this.save());
    }
    const found = await this.#reopen(create !== undefined);
    const runtime = found ?? (await create?.());
    if (!runtime || runtime === this.runtime) return runtime;
    if (found) this.runtime = found;
    else {
      await this.#adopt(runtime);
      this.#origin = "created";
    }
    return runtime;
  }

  /** Opens the box's container, with its processes if they are to be kept. With `mustRun`, one that has stopped is started. */
  async #reopen(mustRun: boolean): Promise<Runtime | undefined> {
    const keepsProcesses = this.handover !== undefined;
    const runtime = await this.attach();
    if (!keepsProcesses || !runtime?.survival) this.#origin = "restarted";
    else if (mustRun && (await runtime.hasStopped?.())) return this.#reopen(mustRun);
    return runtime;
  }

  /** Makes a new container the box's own. */
  async #adopt(runtime: Runtime): Promise<void> {
    try {
      this.save({ ...RUNNING, sharing: runtime.sharing }, runtime.record);
      this.runtime = runtime;
    } catch (error) {
      await runtime.destroy("its record could not be written");
      throw error;
    }
  }

  async #remove(reason: string): Promise<void> {
    if (this.isRemoved) return;
    const { record, runtime, details } = this;
    if (record) this.#context.ledger.removeBox(this.saved);
    this.isRemoved = true;
    clearTimeout(this.#timer);
    this.#context.onRest(this);
    if (!record) return;
    await Promise.all([this.#destroy(record, runtime, reason).catch(leftForSweep), this.#replaced]);
    if (details.lasts !== "until_stopped" || details.checkpoints.length > 0)
      await this.#context.sweepCheckpoints(record);
  }

  async #destroy(record: RuntimeRecord, runtime: Runtime | undefined, reason: string): Promise<void> {
    if (runtime) return runtime.destroy(reason);
    const own = machineOf(record);
    const provider = await this.providerOf(record);
    await provider.sweep?.(record.engine ?? "", (found) => machineOf(found.record) !== own, {
      reason,
      recorded: [own],
    });
  }

  #warn(message: string): (error: unknown) => void {
    return (error) => this.#context.log?.warn({ box: this.name, error: String(error) }, message);
  }
}

const RUNNING = { stopped_at: undefined, bytes: undefined, cannot_stop: undefined, is_lost: undefined };

function leftForSweep(cause: unknown): never {
  const { code, message } = toTagentError(cause);
  throw new TagentError(
    code,
    message,
    "The box is forgotten. Its container is removed when the server next starts or stops.",
  );
}

export function boxNotFound(name: string): TagentError {
  return new TagentError("box_not_found", `Box not found: ${name}`, "`tagent box list` shows the boxes.");
}
