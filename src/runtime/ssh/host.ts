// sshd gives each command to the user's login shell, which may be any shell and may print things of its own. So the
// command is only ever `exec /bin/sh`, which all shells read alike and which gives nothing away. What is to run follows
// on the standard input, or lies in a file.

import { randomUUID } from "node:crypto";
import { addAbortSignal, type Duplex } from "node:stream";
import { TagentError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { OpenChannel } from "../../pty/channel.ts";
import type { RuntimeRecord } from "../kinds.ts";
import { execScript, type RelayedProcess, RelayedRuntime, readPast } from "../remote/relay.ts";
import type { Environment, PortAddress, Survival, TerminalRequest } from "../runtime.ts";
import { type ConnectionFacts, SshConnection } from "./connection.ts";
import type { SshTarget } from "./master.ts";
import { type ChannelAddress, Multiplexer } from "./multiplexer.ts";
import { asPipes, asTerminal } from "./streams.ts";

export interface HostFacts {
  connection: ConnectionFacts;
  command: SshTarget["command"];
}

/** Another machine, as the user whom ssh logs in. */
export class SshHost extends RelayedRuntime {
  readonly record: RuntimeRecord;
  readonly cwd: string;
  readonly env: Environment = {};
  protected readonly where: string;
  readonly #route: SshTarget;
  #connection: SshConnection;
  #reconnecting: Promise<void> | undefined;

  private constructor(route: SshTarget, connection: SshConnection) {
    super();
    this.record = { kind: "ssh", destination: route.destination };
    this.cwd = connection.home;
    this.where = `on ${route.destination}`;
    this.#route = route;
    this.#connection = connection;
  }

  static async open(route: SshTarget, signal: AbortSignal): Promise<SshHost> {
    const host = new SshHost(route, await SshConnection.open(route, signal));
    try {
      await host.system.run(":");
      return host;
    } catch (error) {
      await host.#connection.close();
      throw error;
    }
  }

  static inherit(route: SshTarget, { connection }: HostFacts): SshHost {
    return new SshHost(route, SshConnection.inherit(route.destination, connection));
  }

  readonly survival: Survival = {
    handover: () => {
      const connection = this.#connection.facts;
      const facts: HostFacts | undefined = connection && { connection, command: this.#route.command };
      return facts && { descriptors: [facts.connection.master.lifeline, facts.connection.keeper.fd], facts };
    },
    takeOverTerminal:
      ({ facts }) =>
      (listener) =>
        asTerminal(Multiplexer.inherit(facts as ChannelAddress), listener, this.#connection.lostReason),
  };

  override scratchDirectory(id: string): string {
    return `${this.#connection.directory}/${id}`;
  }

  override async connect(endpoint: PortAddress, signal: AbortSignal): Promise<Duplex | undefined> {
    const socket = await this.#connection.connect(endpoint);
    if (signal.aborted) socket?.destroy();
    signal.throwIfAborted();
    return socket && addAbortSignal(signal, socket);
  }

  async reconnect(): Promise<void> {
    if (!this.#connection.isLost) return;
    this.#reconnecting ??= SshConnection.open(this.#route)
      .then(async (connection) => {
        const old = this.#connection;
        this.#connection = connection;
        // The far side may not have noticed the loss yet.
        await Promise.all([this.system.removeDirectory(old.directory), old.close()]);
      })
      .finally(() => {
        this.#reconnecting = undefined;
      });
    await this.#reconnecting;
  }

  async destroy(): Promise<void> {
    await this.#reconnecting?.catch(() => {});
    const isSilent = this.system.silentMs > LIMITS.linkSilenceMs;
    // On a link that hangs, the shell may still be opening. That ends with the connection.
    await Promise.all([this.system.close(), this.#connection.close(isSilent ? 0 : LIMITS.linkSilenceMs)]);
  }

  protected async onPipes(argv: string[], env: Environment): Promise<RelayedProcess> {
    const connection = this.#connection;
    const channel = await connection.openSession();
    const child = asPipes(channel);
    const marker = randomUUID();
    channel.tell("exec", "exec /bin/sh");
    // The shell has read the whole group before it prints the marker, so later input is the program's.
    child.stdin.write(`{ cd /; echo ${marker}; echo ${marker} >&2; ${execScript(argv, env)}\n}\n`);
    const timer = setTimeout(child.close, LIMITS.sshLoginMs);
    const found = await Promise.all([child.stdout, child.stderr].map((stream) => readPast(stream, `${marker}\n`)));
    clearTimeout(timer);
    if (found.every(({ isFound }) => isFound)) return child;
    child.close();
    connection.requireUp();
    const hint = "The login shell's startup files must not read input, or start another program in its place.";
    throw new TagentError("spawn_failed", `Failed to start ${argv[0]} ${this.where}`, hint);
  }

  /** `argv` names the launch script, whose path needs no quotes. */
  protected async onTerminal(argv: string[], { size }: TerminalRequest): Promise<OpenChannel> {
    const connection = this.#connection;
    const [multiplexer, channel] = await connection.openTerminal(size);
    return (listener) => {
      channel.tell("exec", `exec ${argv.join(" ")}`);
      return asTerminal([multiplexer, channel], listener, connection.lostReason);
    };
  }
}
