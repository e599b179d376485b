import { once } from "node:events";
import type { Duplex } from "node:stream";
import { setTimeout as delay } from "node:timers/promises";
import { TagentError } from "../../protocol/errors.ts";
import { KIB, LIMITS } from "../../protocol/limits.ts";
import { DEFAULT_SIZE, type Size } from "../../protocol/terminal.ts";
import type { PortAddress } from "../runtime.ts";
import type { SshChannel } from "./channel.ts";
import { lastWords } from "./login-errors.ts";
import { inheritMaster, type Master, type MasterFacts, type SshTarget, startMaster } from "./master.ts";
import { type ChannelAddress, ChannelRefusal, type ChannelRequest, Multiplexer } from "./multiplexer.ts";
import { asSocket } from "./streams.ts";

/** The keeper, the probe's shell and a terminal. For any more, the lasting socket first tries whether there is room. */
const SESSIONS_OF_A_LOGIN = 3;
const KEPT_GREETING_LENGTH = 8 * KIB;
/** The end of a list of terminal modes. */
const NO_MODES = Buffer.of(0);

/**
 * Makes the connection's directory on the far side, and removes it when it is told to or hung up on. After a hang-up it
 * first lets the shells write their history there. It passes through the user's login shell, so it must stay on one line
 * and free of `'`, `\` and `!`: those are what sh, fish and csh read differently inside single quotes.
 */
const KEEPER = [
  "d=$(mktemp -d /dev/shm/.tagent-XXXXXXXXXX 2>/dev/null || mktemp -d /tmp/.tagent-XXXXXXXXXX) || exit",
  "trap : HUP",
  'echo "tagent-ready $d $PWD"',
  "read -r line || sleep 1",
  'rm -rf "$d"',
].join("; ");
const READY = /tagent-ready (\/[\w/]+\/\.tagent-\w+) (\/.*)\r?\n/;

/** What an heir needs to go on with a connection. */
export interface ConnectionFacts {
  master: MasterFacts;
  keeper: ChannelAddress;
  directory: string;
  home: string;
}

/** One login to a host, on which programs are started. */
export class SshConnection {
  /** A private directory there, which goes with the connection. */
  directory = "";
  /** Where programs start. */
  home = "";
  readonly lostReason: string;
  readonly #destination: string;
  readonly #master: Master;
  readonly #multiplexer: Multiplexer;
  /** Its socket lasts as long as the connection, also through a crash of the sidecar. */
  #keeper: [Multiplexer, SshChannel] | undefined;

  /** Sockets that must stay open, although the server has refused their terminal. */
  readonly #refused: Multiplexer[] = [];
  #sessionsOpened = 0;

  private constructor(destination: string, master: Master) {
    this.lostReason = `The connection to ${destination} was lost`;
    this.#destination = destination;
    this.#master = master;
    this.#multiplexer = Multiplexer.connect(master.path);
  }

  static async open(route: SshTarget, signal?: AbortSignal): Promise<SshConnection> {
    const connection = new SshConnection(route.destination, await startMaster(route, signal));
    const keeping = Multiplexer.connect(connection.#master.path);
    const giveUp = (): void => keeping.close();
    const timer = setTimeout(giveUp, LIMITS.sshLoginMs);
    signal?.addEventListener("abort", giveUp);
    try {
      await connection.#startKeeper(keeping);
      return connection;
    } catch (error) {
      giveUp();
      await connection.close();
      signal?.throwIfAborted();
      throw error;
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener("abort", giveUp);
    }
  }

  static inherit(destination: string, { master, keeper, directory, home }: ConnectionFacts): SshConnection {
    const connection = new SshConnection(destination, inheritMaster(master));
    connection.#keeper = Multiplexer.inherit(keeper);
    connection.#sessionsOpened = SESSIONS_OF_A_LOGIN;
    return Object.assign(connection, { directory, home });
  }

  /** Undefined once the connection has ended. */
  get facts(): ConnectionFacts | undefined {
    const { isHeld, end: _end, ...master } = this.#master;
    const keeper = this.#keeper?.[0].address;
    return keeper && isHeld() ? { master, keeper, directory: this.directory, home: this.home } : undefined;
  }

  get isLost(): boolean {
    return this.#multiplexer.isClosed;
  }

  /** A channel for one program, on a terminal if that has a size. Its `exec` request starts it. */
  async openSession(size?: Size, multiplexer = this.#multiplexer): Promise<SshChannel> {
    const [lasting, keeper] = this.#keeper ?? [];
    if (lasting && this.#sessionsOpened >= SESSIONS_OF_A_LOGIN) {
      (await this.#openBare(lasting)).close();
      // Any reply shows that the server has seen the close.
      await keeper?.ask("keepalive@openssh.com");
    }
    const channel = await this.#openBare(multiplexer);
    if (this.#master.forwardsAgent) channel.tell("auth-agent-req@openssh.com");
    for (const entry of this.#master.variables) channel.tell("env", ...entry.split(/=(.*)/s, 2));
    if (!size || (await channel.ask("pty-req", "xterm-256color", size.cols, size.rows, 0, 0, NO_MODES))) return channel;
    channel.close();
    if (multiplexer.isClosed) this.#throwLost();
    const hint = "Look for PermitTTY in its sshd_config, and for `restrict` or `no-pty` in authorized_keys.";
    throw new TagentError("spawn_failed", `${this.#destination} gives this login no terminal`, hint);
  }

  /** The same for a session's terminal, which has a socket to itself so that it can outlive the sidecar. */
  async openTerminal(size: Size): Promise<[Multiplexer, SshChannel]> {
    this.requireUp();
    const multiplexer = Multiplexer.connect(this.#master.path);
    try {
      return [multiplexer, await this.openSession(size, multiplexer)];
    } catch (error) {
      if (multiplexer.hasBeenRefused) this.#refused.push(multiplexer);
      else multiplexer.close();
      throw error;
    }
  }

  /** As `ssh -L` does. Unlike a program, it does not count toward the server's MaxSessions. */
  async connect({ address, port }: PortAddress): Promise<Duplex | undefined> {
    const opened = await this.#open(["direct-tcpip", address, port, "127.0.0.1", 0], asSocket, this.#keeper?.[0]);
    if (!(opened instanceof ChannelRefusal)) return opened;
    if (!opened.isProhibited) return undefined;
    const hint =
      "Look for AllowTcpForwarding and PermitOpen in its sshd_config, and for `restrict` or `permitopen` in authorized_keys.";
    throw new TagentError("forbidden", `${this.#destination} forbids forwarding to ${address} port ${port}`, hint);
  }

  requireUp(): void {
    if (this.isLost) this.#throwLost();
  }

  /** It waits for the directory to be gone, but no longer than `patienceMs`. */
  async close(patienceMs: number = LIMITS.linkSilenceMs): Promise<void> {
    const [keeping, keeper] = this.#keeper ?? [];
    if (keeper?.isClosed === false) {
      keeper.write(Buffer.from("\n"));
      await Promise.race([once(keeper, "close"), delay(patienceMs, undefined, { ref: false })]);
    }
    await this.#master.end();
    for (const multiplexer of [keeping, this.#multiplexer, ...this.#refused]) multiplexer?.close();
  }

  /** It has a terminal also because sshd delays small packets for good if a connection's first program has none. */
  async #startKeeper(multiplexer: Multiplexer): Promise<void> {
    const keeper = await this.openSession(DEFAULT_SIZE, multiplexer);
    let greeting = "";
    const ready = await new Promise<RegExpExecArray | undefined>((resolve) => {
      const onOutput = (chunk: Buffer): void => {
        greeting = (greeting + chunk.toString("latin1")).slice(-KEPT_GREETING_LENGTH);
        const match = READY.exec(greeting);
        if (match) resolve(match);
      };
      keeper
        .on("data", onOutput)
        .on("stderr", onOutput)
        .on("close", () => resolve(undefined));
      void keeper.ask("exec", `exec /bin/sh -c '${KEEPER}'`).then((isStarted) => isStarted || keeper.close());
    });
    if (!ready) {
      const said = lastWords(Buffer.from(greeting, "latin1").toString()) || "it did not answer";
      const hint = "It needs /bin/sh and a writable /tmp, no forced command, and startup files that ask nothing.";
      throw new TagentError(
        "spawn_failed",
        `Logged in to ${this.#destination}, but cannot run a command: ${said}`,
        hint,
      );
    }
    this.#keeper = [multiplexer, keeper];
    this.directory = ready[1] ?? "";
    this.home = Buffer.from(ready[2] ?? "/", "latin1").toString();
  }

  async #openBare(multiplexer: Multiplexer): Promise<SshChannel> {
    const channel = await this.#open(["session"], (opened) => opened, multiplexer);
    this.#sessionsOpened++;
    if (!(channel instanceof ChannelRefusal)) return channel;
    const hint = "Stop a session that has joined, start one with --ssh, or raise MaxSessions in its sshd_config.";
    throw new TagentError("limit_reached", `${this.#destination} allows no more programs on one connection`, hint);
  }

  async #open<Opened>(
    request: ChannelRequest,
    adopt: (channel: SshChannel) => Opened,
    multiplexer = this.#multiplexer,
  ): Promise<Opened | ChannelRefusal> {
    return (await multiplexer.open(request, adopt)) ?? this.#throwLost();
  }

  #throwLost(): never {
    throw new TagentError("session_lost", this.lostReason, "`output` and `screen` still work; `start` another.");
  }
}
