import type { Duplex } from "node:stream";
import { setTimeout as delay } from "node:timers/promises";
import { succeeds } from "../../protocol/attempt.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { OpenChannel } from "../../pty/channel.ts";
import { takenOver } from "../../pty/process.ts";
import type { Caller } from "../caller.ts";
import type { RuntimeRecord } from "../kinds.ts";
import { type RelayedProcess, RelayedRuntime } from "../remote/relay.ts";
import type { Environment, PortAddress, Survival, TerminalRequest } from "../runtime.ts";
import type { SshTarget } from "./command.ts";
import { type ConnectionFacts, SshConnection } from "./connection.ts";
import { tidyUp } from "./far-scripts.ts";
import { Forwarder } from "./forwarder.ts";
import { startOnPipes, unlessDisplaced } from "./pipes.ts";
import { pastStartupFiles } from "./startup.ts";
import { startOnTerminal, withFarExit } from "./terminal.ts";

/** How much later than the system's shell the keeper may fail, and still have its error reported. */
const KEEPER_LAG_MS = 500;

/** What the next sidecar needs to go on with a host. The caller's environment names the agent, and has the `SendEnv` values. */
export interface HostFacts extends Caller {
  connection: ConnectionFacts;
  command: SshTarget["command"];
}

/** Another machine, as the user whom ssh logs in. */
export class SshHost extends RelayedRuntime {
  readonly record: RuntimeRecord;
  readonly env: Environment = {};
  readonly survival: Survival = {
    handover: () => {
      const { facts: connection, target } = this.#connection;
      if (!connection) return undefined;
      const { command, host } = target;
      const facts: HostFacts = { connection, command, callerEnv: host.env, callerCwd: host.cwd };
      return { descriptors: connection.descriptors, facts };
    },
    takeOverTerminal: (handover) => withFarExit(takenOver(handover), this.#connection, this.system),
  };
  protected readonly where: string;
  #connection: SshConnection;
  #forwarder: Forwarder;
  #reconnecting: Promise<void> | undefined;

  constructor(connection: SshConnection) {
    super();
    const { destination } = connection.target;
    this.record = { kind: "ssh", destination };
    this.where = `on ${destination}`;
    this.#connection = connection;
    this.#forwarder = new Forwarder(connection, this.system);
  }

  static async open(target: SshTarget, signal?: AbortSignal): Promise<SshHost> {
    const connection = await SshConnection.start(target);
    const host = new SshHost(connection);
    try {
      await connection.awaitLogin(signal);
      const keeper = connection.awaitKeeper(signal);
      // The system's shell starts while the keeper does. If both fail, the keeper's error says more.
      const shell = unlessDisplaced(connection, host.system.run(":")).catch(async (error) => {
        await Promise.race([keeper, delay(KEEPER_LAG_MS)]);
        throw error;
      });
      await Promise.all([keeper, shell.then(() => pastStartupFiles(host.system, connection.pendingKeeper, keeper))]);
      return host;
    } catch (error) {
      await host.destroy();
      throw error;
    }
  }

  get cwd(): string {
    return this.#connection.home;
  }

  override scratchDirectory(id: string): string {
    return `${this.#connection.directory}/${id}`;
  }

  override connect(endpoint: PortAddress, signal: AbortSignal): Promise<Duplex | undefined> {
    return this.#forwarder.connect(endpoint, signal);
  }

  async reconnect(): Promise<void> {
    this.#reconnecting ??= this.#replaceIfLost().finally(() => {
      this.#reconnecting = undefined;
    });
    await this.#reconnecting;
  }

  async destroy(): Promise<void> {
    await this.#reconnecting?.catch(() => {});
    const isSilent = this.system.silentMs > LIMITS.linkSilenceMs;
    // On a link that hangs, the system's shell may still be starting. Closing the connection ends that wait.
    await Promise.all([this.system.close(), this.#connection.close(isSilent ? 0 : LIMITS.linkSilenceMs)]);
  }

  protected onPipes(argv: string[], env: Environment): Promise<RelayedProcess> {
    return startOnPipes(this.#connection, argv, env);
  }

  /** `argv` is `/bin/sh` and the launch script. */
  protected async onTerminal([, launch = ""]: string[], { size }: TerminalRequest): Promise<OpenChannel> {
    const connection = this.#connection;
    return withFarExit(await startOnTerminal(connection, this.system, launch, size), connection, this.system);
  }

  async #replaceIfLost(): Promise<void> {
    const old = this.#connection;
    if (await old.isUp()) return;
    const next = await SshHost.open(old.target);
    await next.system.close();
    const connection = next.#connection;
    this.#connection = connection;
    this.#forwarder = new Forwarder(connection, this.system);
    await Promise.all([succeeds(this.system.run(tidyUp(old.directory))), old.close()]);
  }
}
