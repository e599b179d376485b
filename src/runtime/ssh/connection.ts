import { once } from "node:events";
import type { Duplex } from "node:stream";
import { setTimeout as delay } from "node:timers/promises";
import { TagentError } from "../../protocol/errors.ts";
import { KIB, LIMITS } from "../../protocol/limits.ts";
import { DEFAULT_SIZE, type Size } from "../../protocol/terminal.ts";
import type { PortAddress } from "../runtime.ts";
import type { SshChannel } from "./channel.ts";
import { lastWords } from "./login-errors.ts";
import { type Master, type SshTarget, startMaster } from "./master.ts";
import { ChannelRefusal, type ChannelRequest, Multiplexer } from "./multiplexer.ts";
import { asSocket } from "./streams.ts";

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
  #keeper: SshChannel | undefined;

  private constructor(destination: string, master: Master) {
    this.lostReason = `The connection to ${destination} was lost`;
    this.#destination = destination;
    this.#master = master;
    this.#multiplexer = new Multiplexer(master.socket);
  }

  static async open(route: SshTarget, signal?: AbortSignal): Promise<SshConnection> {
    const connection = new SshConnection(route.destination, await startMaster(route, signal));
    const giveUp = (): void => connection.#multiplexer.close();
    const timer = setTimeout(giveUp, LIMITS.sshLoginMs);
    signal?.addEventListener("abort", giveUp);
    try {
      await connection.#startKeeper();
      return connection;
    } catch (error) {
      await connection.close();
      signal?.throwIfAborted();
      throw error;
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener("abort", giveUp);
    }
  }

  get isLost(): boolean {
    return this.#multiplexer.isClosed;
  }

  /** A channel for one program, on a terminal if that has a size. Its `exec` request starts it. */
  async openSession(size?: Size): Promise<SshChannel> {
    const channel = await this.#open(["session"], (opened) => opened);
    if (channel instanceof ChannelRefusal) {
      const hint = "Stop a session that has joined, start one with --ssh, or raise MaxSessions in its sshd_config.";
      throw new TagentError("limit_reached", `${this.#destination} allows no more programs on one connection`, hint);
    }
    if (this.#master.configured("forwardagent").some((value) => value !== "no"))
      channel.tell("auth-agent-req@openssh.com");
    for (const entry of this.#master.configured("setenv")) channel.tell("env", ...entry.split(/=(.*)/s, 2));
    if (!size || (await channel.ask("pty-req", "xterm-256color", size.cols, size.rows, 0, 0, NO_MODES))) return channel;
    channel.close();
    this.requireUp();
    const hint = "Look for PermitTTY in its sshd_config, and for `restrict` or `no-pty` in authorized_keys.";
    throw new TagentError("spawn_failed", `${this.#destination} gives this login no terminal`, hint);
  }

  /** As `ssh -L` does. Unlike a program, it does not count toward the server's MaxSessions. */
  async connect({ address, port }: PortAddress): Promise<Duplex | undefined> {
    const opened = await this.#open(["direct-tcpip", address, port, "127.0.0.1", 0], asSocket);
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
    if (this.#keeper?.isClosed === false) {
      this.#keeper.write(Buffer.from("\n"));
      await Promise.race([once(this.#keeper, "close"), delay(patienceMs, undefined, { ref: false })]);
    }
    await this.#master.end();
    this.#multiplexer.close();
  }

  /** It has a terminal also because sshd delays small packets for good if a connection's first program has none. */
  async #startKeeper(): Promise<void> {
    const keeper = await this.openSession(DEFAULT_SIZE);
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
    this.#keeper = keeper;
    this.directory = ready[1] ?? "";
    this.home = Buffer.from(ready[2] ?? "/", "latin1").toString();
  }

  async #open<Opened>(
    request: ChannelRequest,
    adopt: (channel: SshChannel) => Opened,
  ): Promise<Opened | ChannelRefusal> {
    return (await this.#multiplexer.open(request, adopt)) ?? this.#throwLost();
  }

  #throwLost(): never {
    throw new TagentError("session_lost", this.lostReason, "`output` and `screen` still work; `start` another.");
  }
}
