import { TagentError } from "../protocol/errors.ts";
import type { Call, Reply } from "../protocol/operations.ts";
import { pausePoint } from "../protocol/pause-points.ts";
import { withoutVariables } from "../settings/environment.ts";
import { buildId } from "../settings/package.ts";
import type { Settings } from "../settings/settings.ts";
import { Connection, Unreachable } from "./connection.ts";
import { StateDirectory } from "./state.ts";

const LOCK = { retryMs: 25, giveUpMs: 40_000 };
/** Each call says where it wants to run. One caller's choice must not become the default of all later ones. */
const PER_CALL = /^TAGENT_(RUNTIME|IMAGE)$/;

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

  /** Carries out an operation, starting the sidecar if it is down. */
  readonly call: Call = (name, input, options) => this.use((connection) => connection.call(name, input, options));

  /** Runs `work` against the server, starting the sidecar if it is down. It is repeated only if it reached nobody. */
  async use<Result>(work: (connection: Connection) => Promise<Result>): Promise<Result> {
    if (this.#remote) return work(this.#remote);
    const record = this.state.find();
    try {
      if (record?.build === buildId()) return await work(new Connection(record.url, record.key));
    } catch (error) {
      if (!(error instanceof Unreachable)) throw error;
    }
    // Spares of another image than this caller's would be of no use to it.
    const spares = {
      TAGENT_WARM_POOL_RUNTIME: this.#env.TAGENT_RUNTIME,
      TAGENT_WARM_POOL_IMAGE: this.#env.TAGENT_IMAGE,
    };
    const env = withoutVariables({ ...spares, ...this.#env }, PER_CALL);
    return work((await this.start(env)).connection);
  }

  /** The server, if it is up. Starts nothing. */
  async find(): Promise<{ connection: Connection; status: Reply<"server/status"> } | undefined> {
    return this.ifRunning(async (connection) => ({ connection, status: await connection.call("server/status", {}) }));
  }

  /** Runs `work` against the server, unless that is down. */
  async ifRunning<Result>(work: (connection: Connection) => Promise<Result>): Promise<Result | undefined> {
    const record = this.#remote ? undefined : this.state.find();
    const connection = this.#remote ?? (record && new Connection(record.url, record.key));
    try {
      return connection && (await work(connection));
    } catch (error) {
      if (error instanceof Unreachable) return undefined;
      throw error;
    }
  }

  /** Makes sure that a sidecar runs. One of another build is replaced if it is idle, and otherwise used as it is. */
  async start(env = this.#env): Promise<{ connection: Connection; started: boolean }> {
    if (this.#remote) return { connection: this.#remote, started: false };
    return this.whileLocked(async () => {
      const recorded = this.state.find();
      const kept = recorded?.build === buildId() ? (await this.find())?.connection : await this.retireIfIdle();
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

  /** Stops the sidecar unless something would be lost. Returns it if it goes on running. */
  async retireIfIdle(): Promise<Connection | undefined> {
    // Not through `find`: the first release cannot tell its status once its files have been removed.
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
      await new Promise((resolve) => setTimeout(resolve, LOCK.retryMs));
    }
    try {
      return await work();
    } finally {
      this.state.unlock();
    }
  }
}
