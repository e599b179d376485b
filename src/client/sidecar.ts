import { setTimeout as delay } from "node:timers/promises";
import { TagentError } from "../protocol/errors.ts";
import { HANDOVER_VERSION } from "../protocol/handover.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { Call, CallOptions, Input, OperationName, Reply } from "../protocol/operations.ts";
import { pausePoint } from "../protocol/pause-points.ts";
import { withoutVariables } from "../settings/environment.ts";
import { buildId, buildRank, packagePath } from "../settings/package.ts";
import { isAlive } from "../settings/process-identity.ts";
import type { Settings } from "../settings/settings.ts";
import { Connection, Lost, Unreachable } from "./connection.ts";
import { isCutOff, outOfReach } from "./sandbox.ts";
import { type SidecarRecord, StateDirectory } from "./state.ts";

const LOCK = { retryMs: 25, giveUpMs: 40_000 };
const TAKEOVER_POLL_MS = 10;
/** Variables that the sidecar does not inherit: one caller's runtime must not become the default of all later ones. */
const PER_CALL = /^TAGENT_(RUNTIME|IMAGE)$/;

/** The most tries for work that was cut short. The work itself may be what crashes each sidecar. */
const MOST_TRIES = 3;

type Work<Result> = (connection: Connection, record?: SidecarRecord) => Promise<Result>;

/** The server ended during some work, which has changed nothing and can start again. */
export class CutShort extends TagentError {}

/** The server that a caller's settings lead to: the one at `url`, or else the state directory's own sidecar. */
export class Sidecar {
  readonly state: StateDirectory;
  readonly #remote: Connection | undefined;
  readonly #env: NodeJS.ProcessEnv;

  constructor(settings: Pick<Settings, "home" | "url" | "apiKey">, env: NodeJS.ProcessEnv) {
    this.state = new StateDirectory(settings.home);
    this.#remote = settings.url === undefined ? undefined : new Connection(settings.url, settings.apiKey);
    this.#env = env;
  }

  get isRemote(): boolean {
    return this.#remote !== undefined;
  }

  /** Carries out an operation, starting the sidecar if it is down. If that dies meanwhile, the next sidecar goes on with it. */
  readonly call: Call = async (name, input, options) => {
    if (this.#remote) return this.#remote.call(name, input, options);
    const id = `${process.pid}-${Math.random().toString(36).slice(2)}`;
    let pid = 0;
    try {
      return await this.use((connection, record) => {
        pid = record?.pid ?? 0;
        return connection.call(name, input, { ...options, attempt: { id, isRepeat: false } });
      });
    } catch (failure) {
      if (!(failure instanceof Lost) || pid === 0) throw failure;
      return this.repeat({ pid, failure }, name, input, { ...options, attempt: { id, isRepeat: true } });
    }
  };

  /** The sidecar `pid` gave no answer, so this sends the call to the next one. Throws `failure` if none takes over. */
  async repeat<Name extends OperationName>(
    lost: { pid: number; failure: unknown },
    name: Name,
    input: Input<Name>,
    options: CallOptions,
  ): Promise<Reply<Name>> {
    for (let { pid } = lost; ; ) {
      const next = await this.#awaitRecord(options.signal);
      if (!next?.handover?.after || next.pid === pid) throw lost.failure;
      pid = next.pid;
      try {
        return await new Connection(next.url, next.key).call(name, input, options);
      } catch (error) {
        if (!(error instanceof Lost || error instanceof Unreachable)) throw error;
      }
    }
  }

  /**
   * Runs `work` against the server, starting the sidecar if it is down. It is repeated if it reached nobody, or if it
   * throws `CutShort` and another sidecar takes over.
   */
  async use<Result>(work: Work<Result>): Promise<Result> {
    if (this.#remote) return work(this.#remote);
    for (let tries = 1; ; tries++) {
      let pid: number | undefined;
      try {
        return await this.#useOwn((connection, record) => {
          pid = record?.pid;
          return work(connection, record);
        });
      } catch (error) {
        if (!(error instanceof CutShort) || tries === MOST_TRIES) throw error;
        const next = await this.#awaitRecord(undefined, pid).catch(() => undefined);
        if (!next?.handover?.after) throw error;
      }
    }
  }

  async #useOwn<Result>(work: Work<Result>): Promise<Result> {
    const record = await this.#awaitRecord();
    try {
      if (record?.build === buildId()) return await work(new Connection(record.url, record.key), record);
    } catch (error) {
      if (!(error instanceof Unreachable)) throw error;
      this.#refuseIfCutOff(record, error);
    }
    // Spares of another image than this caller's would be of no use to it.
    const spares = {
      TAGENT_WARM_POOL_RUNTIME: this.#env.TAGENT_RUNTIME,
      TAGENT_WARM_POOL_IMAGE: this.#env.TAGENT_IMAGE,
    };
    const env = withoutVariables({ ...spares, ...this.#env }, PER_CALL);
    const { connection } = await this.start(env);
    return work(connection, this.state.find());
  }

  /** The server, if it is up. Starts nothing. */
  async find(): Promise<{ connection: Connection; status: Reply<"server/status"> } | undefined> {
    return this.ifRunning(async (connection) => ({ connection, status: await connection.call("server/status", {}) }));
  }

  /** Runs `work` against the server, unless that is down. */
  async ifRunning<Result>(work: (connection: Connection) => Promise<Result>): Promise<Result | undefined> {
    const record = this.#remote ? undefined : await this.#awaitRecord();
    const connection = this.#remote ?? (record && new Connection(record.url, record.key));
    try {
      return connection && (await work(connection));
    } catch (error) {
      if (error instanceof Unreachable) this.#refuseIfCutOff(record, error);
      if (error instanceof Unreachable) return undefined;
      if (error instanceof Lost && record && !isAlive(record)) return this.ifRunning(work);
      throw error;
    }
  }

  /** Makes sure that a sidecar runs. A sidecar of another build is replaced if that loses nothing, or else used. */
  async start(env = this.#env): Promise<{ connection: Connection; started: boolean }> {
    if (this.#remote) return { connection: this.#remote, started: false };
    return this.whileLocked(async () => {
      const recorded = await this.#awaitRecord();
      const isOurs = recorded?.build === buildId();
      const kept = isOurs ? (await this.find())?.connection : await this.retireIfIdle();
      if (kept && recorded && !isOurs && isOutdated(recorded)) await this.#replace(recorded, { if_safe: true });
      if (kept) return { connection: kept, started: false };
      // Whatever is still recorded takes no connections.
      if (recorded) this.state.withdraw(recorded.pid);
      await pausePoint("before booting a sidecar");
      const { bootSidecar } = await import("./boot.ts");
      await bootSidecar(this.state, env).catch((error: unknown) => {
        // A sidecar whose record was deleted may have put it back meanwhile.
        if (!this.state.find()) throw error;
      });
      const record = this.state.find();
      if (!record)
        throw new TagentError("server_unavailable", "Failed to start PTY server", `See ${this.state.logPath}.`);
      return { connection: new Connection(record.url, record.key), started: true };
    });
  }

  /** Replaces the sidecar with one of this build and this caller's settings, and keeps its sessions. False if none ran. */
  async restart(): Promise<boolean> {
    if (this.#remote) throw new TagentError("forbidden", "TAGENT_URL names this server", "Restart it where it runs.");
    const isRestarted = await this.whileLocked(async () => {
      const record = await this.#awaitRecord();
      if (!record) return false;
      if (record.handover?.version !== HANDOVER_VERSION) {
        if (await this.retireIfIdle()) throw cannotHandOver();
        return false;
      }
      const { sidecarEnvironment } = await import("./boot.ts");
      return this.#replace(record, { env: sidecarEnvironment(this.state, this.#env) });
    });
    await this.start();
    return isRestarted;
  }

  /** Stops the sidecar unless something would be lost. Returns the connection to it if it goes on running. */
  async retireIfIdle(): Promise<Connection | undefined> {
    return this.ifRunning(async (connection) =>
      (await connection.call("server/stop", { if_idle: true })).stopped ? undefined : connection,
    );
  }

  /** Runs `work` while no other caller starts a sidecar. */
  async whileLocked<Result>(work: () => Promise<Result>): Promise<Result> {
    this.state.prepare();
    for (const deadline = Date.now() + LOCK.giveUpMs; !this.state.tryLock(); ) {
      if (Date.now() > deadline) {
        const message = "Failed to start PTY server: other callers keep trying and failing";
        throw new TagentError("server_unavailable", message, `See ${this.state.logPath}.`);
      }
      await delay(LOCK.retryMs);
    }
    try {
      return await work();
    } finally {
      this.state.unlock();
    }
  }

  /** Throws if this process is what cannot connect. Otherwise a sidecar that takes no connections counts as down. */
  #refuseIfCutOff(record: SidecarRecord | undefined, { cause }: Unreachable): void {
    if (record && isCutOff(record.pid, cause) && isAlive(record))
      throw outOfReach(this.state.home, "this command cannot connect to it");
  }

  /** Has the sidecar make way for one of this build, and waits for the new one. The address and the key are kept. */
  async #replace(old: SidecarRecord & { key: string }, more: Partial<Input<"server/restart">>): Promise<boolean> {
    const request = { node: process.execPath, main: packagePath("bin/sidecar.cjs"), ...more };
    const reply = await this.state
      .withProof((proof) => new Connection(old.url, old.key).call("server/restart", { ...request, proof }))
      .catch((error: unknown) => (error instanceof Lost ? undefined : Promise.reject(error)));
    if (reply?.restarted === false) return false;
    const next = await this.#awaitRecord(undefined, old.pid);
    // With no reply, the old sidecar has either left in a hurry or crashed.
    if (next && (reply || next.handover?.after === "restart")) return true;
    if (next && more.if_safe) return false;
    const message = next ? "The PTY server crashed before it could restart" : "The new PTY server did not start";
    const hint = next ? "Its sessions go on, with the old settings. Try again." : `See ${this.state.logPath}.`;
    throw new TagentError("server_unavailable", message, hint);
  }

  /** The sidecar's record. If the next sidecar is on its way, or is to follow `leavingPid`, this waits for it. */
  async #awaitRecord(signal?: AbortSignal, leavingPid?: number): Promise<ReturnType<StateDirectory["find"]>> {
    for (const deadline = Date.now() + LIMITS.takeoverMs; ; await delay(TAKEOVER_POLL_MS, undefined, { signal })) {
      const record = this.state.find();
      if (record && record.pid !== leavingPid) return record;
      if (!record) this.state.refuseIfHidden();
      // The next sidecar records itself before it lets the standby go.
      if (!record && !this.state.findStandby()) return this.state.find();
      if (Date.now() > deadline) {
        const message = `The next PTY server was not ready within ${LIMITS.takeoverMs / 1000} s`;
        throw new TagentError("server_unavailable", message, `See ${this.state.logPath}.`);
      }
    }
  }
}

/** Whether the sidecar is older than this build, and can hand its sessions over to it. */
function isOutdated({ handover }: SidecarRecord): boolean {
  return (
    handover?.version === HANDOVER_VERSION && handover.rank.localeCompare(buildRank(), "en", { numeric: true }) < 0
  );
}

function cannotHandOver(): TagentError {
  const message = "The running server cannot hand its sessions over to this tagent, so it goes on with them";
  const hint =
    "Restart a `tagent serve` in the way that it was started. A sidecar of another version is replaced once its sessions are stopped.";
  return new TagentError("forbidden", message, hint);
}
