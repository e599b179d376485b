// Logs in with the system's `ssh`, so that the user's configuration, agent and jump hosts all count. That `ssh` stays as
// the connection's ControlMaster, and has no terminal here on which it could ask anything. Its own command is the keeper.
// The keeper has a far terminal, because sshd delays small packets for good if a connection's first program has none.

import { existsSync } from "node:fs";
import { mkdtemp, writeFile } from "node:fs/promises";
import { connect, Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { finished } from "node:stream/promises";
import { setTimeout as delay } from "node:timers/promises";
import { succeeds } from "../../protocol/attempt.ts";
import { errnoOf, TagentError } from "../../protocol/errors.ts";
import { KIB, LIMITS } from "../../protocol/limits.ts";
import { Bell } from "../../pty/bell.ts";
import { descriptorOf, keepNonBlocking } from "../../pty/descriptors.ts";
import { type Launch, openTerminals } from "../../pty/launch.ts";
import { clientLaunch, masterCommand, readConfiguration, type SshTarget } from "./command.ts";
import { JUMP_HOST_ASKS, keeperError, loginError } from "./errors.ts";
import { KEEPER, KEEPER_DONE, KEEPER_READY } from "./far-scripts.ts";
import type { PendingCommand } from "./startup.ts";

const SOCKET_POLL_MS = 2;
/** How long the master gets to end, once it has been told to or has removed its socket. */
const END_MS = 1000;
const KEPT_OUTPUT_LENGTH = 8 * KIB;

/**
 * Becomes the master. The script's standard input is the lifeline: when that closes, as it does if the sidecar dies with
 * no takeover, the directory `$0` is removed and the master is ended. The standard output is a socket, so it can serve as
 * all three streams of the master.
 */
const LIFELINE = `exec 3<&0
(read -r _ <&3; rm -rf "$0"; kill -CONT 0; kill 0) >/dev/null 2>&1 &
exec "$@" <&1 2>&1 3<&-`;

/**
 * The `ssh` that reaches a jump host does not inherit BatchMode. With nobody to ask, it would send three empty passwords,
 * which can lock the account. So this script ends that `ssh` when the server asks a question. To any other question, such
 * as whether to trust a key, the script's failure means no.
 */
const ASKPASS = `#!/bin/sh
case $1 in *[Pp]assword:\\ | \\(*) printf '${JUMP_HOST_ASKS} %s\\n' "$1" >&2; kill $PPID ;; esac
exit 1
`;

/** What the next sidecar needs to go on with a connection. */
export interface ConnectionFacts {
  /** The path of the control socket, in a private directory on this host. */
  socket: string;
  /** The patterns of the user's `SendEnv`. */
  sendEnv: string[];
  directory: string;
  home: string;
  isShellReplaced: boolean;
  descriptors: [lifeline: number, streams: number];
}

/** One login to a host. */
export class SshConnection {
  readonly target: SshTarget;
  readonly socket: string;
  /** A private directory on the far side, which goes with the connection. */
  directory = "";
  /** Where programs start. */
  home = "";
  /** A startup file there puts an interactive shell in the place of each command on a terminal: see `startup.ts`. */
  isShellReplaced = false;
  /** True once `close` has been called. The end of the connection is then no loss. */
  isClosing = false;
  /** These grow whenever the master reports that the server has refused a channel, and that it forbids such a channel. */
  readonly refusals = { all: 0, prohibited: 0 };
  readonly #sendEnv: string[];
  readonly #lifeline: Socket;
  /** The keeper's input and output, mixed with the master's own messages. */
  readonly #streams: Socket;
  /** Rings when `#streams` has output or closes. */
  readonly #bell = new Bell();
  #output = "";

  private constructor(target: SshTarget, socket: string, sendEnv: string[], lifeline: Socket, streams: Socket) {
    this.target = target;
    this.socket = socket;
    this.#sendEnv = sendEnv;
    this.#lifeline = lifeline;
    this.#streams = streams;
    for (const stream of [lifeline, streams]) {
      const fd = descriptorOf(stream) ?? -1;
      keepNonBlocking(stream.on("error", () => {}));
      // After a takeover, `openTerminals` has the descriptor. Its number may be reused before the `close` event comes.
      const destroy = stream.destroy.bind(stream);
      stream.destroy = (error): Socket => {
        if (!stream.destroyed) openTerminals.delete(fd);
        return destroy(error);
      };
    }
    streams.setEncoding("utf8").on("close", () => this.#bell.ring());
    streams.on("data", (text: string) => {
      if (text.includes("open failed: ")) this.refusals.all++;
      if (text.includes("open failed: administratively prohibited")) this.refusals.prohibited++;
      this.#output = (this.#output + text).slice(-KEPT_OUTPUT_LENGTH);
      this.#bell.ring();
    });
  }

  /** Starts the master. `awaitLogin` and `awaitKeeper` must follow, and `close` if either fails. */
  static async start(target: SshTarget): Promise<SshConnection> {
    const { host } = target;
    const configured = await readConfiguration(target);
    // A socket's path has room for about 100 bytes, and ssh would expand a `%` in it.
    const directory = await mkdtemp(join(/^[\w/.-]{1,55}$/.test(tmpdir()) ? tmpdir() : "/tmp", "tagent-ssh-"));
    const [socket, askpass] = [join(directory, "s"), join(directory, "askpass")];
    await writeFile(askpass, ASKPASS, { mode: 0o700 });
    // With no terminal, ssh uses that program if there seems to be a display.
    const env = { SSH_ASKPASS: askpass, SSH_ASKPASS_REQUIRE: "", DISPLAY: host.env.DISPLAY || "none" };
    const argv = ["/bin/sh", "-c", LIFELINE, directory, ...masterCommand(target, configured, socket), KEEPER];
    const { stdin, stdout, stderr } = await host.spawn({ argv, env });
    stderr.resume();
    // On this host, a child's pipes are sockets.
    return new SshConnection(target, socket, configured("sendenv"), stdin as Socket, stdout as Socket);
  }

  /** Goes on with the connection of an earlier sidecar. */
  static takeOver(target: SshTarget, { socket, sendEnv, descriptors, ...far }: ConnectionFacts): SshConnection {
    const [lifeline, streams] = [new Socket({ fd: descriptors[0] }), new Socket({ fd: descriptors[1] })];
    return Object.assign(new SshConnection(target, socket, sendEnv, lifeline, streams), far);
  }

  /** Undefined once the connection has ended. */
  get facts(): ConnectionFacts | undefined {
    const [lifeline, streams] = [descriptorOf(this.#lifeline), descriptorOf(this.#streams)];
    if (lifeline === undefined || streams === undefined) return undefined;
    const { socket, directory, home, isShellReplaced } = this;
    return { socket, sendEnv: this.#sendEnv, directory, home, isShellReplaced, descriptors: [lifeline, streams] };
  }

  get lostReason(): string {
    return `The connection to ${this.target.destination} was lost`;
  }

  /** Returns when the master has made its socket, which it does once it has logged in. Clients can then be started. */
  async awaitLogin(signal?: AbortSignal): Promise<void> {
    const { destination } = this.target;
    const deadline = performance.now() + LIMITS.sshLoginMs;
    while (!existsSync(this.socket)) {
      if (this.#streams.closed) throw loginError(destination, this.#output);
      if (performance.now() > deadline)
        throw loginError(destination, `${this.#output}\nthe login took more than ${LIMITS.sshLoginMs / 1000} s`);
      await delay(SOCKET_POLL_MS, undefined, { signal });
    }
  }

  /** The keeper, for as long as it has not begun. */
  get pendingKeeper(): PendingCommand {
    const type = (text: string): void => {
      this.isShellReplaced = true;
      this.#streams.write(text);
    };
    return { destination: this.target.destination, command: KEEPER, output: () => this.#output, type };
  }

  /** Returns when `directory` and `home` are known. */
  async awaitKeeper(signal?: AbortSignal): Promise<void> {
    await this.#bell.until(() => KEEPER_READY.test(this.#output) || this.#streams.closed, LIMITS.sshLoginMs, signal);
    signal?.throwIfAborted();
    const [, directory, home] = KEEPER_READY.exec(this.#output) ?? [];
    if (!directory || !home) throw keeperError(this.target.destination, this.#output);
    Object.assign(this, { directory, home });
  }

  /** How to start an `ssh` on this connection. The command for the far side, if any, goes after its `argv`. */
  client(flags: readonly string[]): Launch {
    if (this.#streams.closed) this.#throwLost();
    return clientLaunch(this.target, { socket: this.socket, sendEnv: this.#sendEnv }, flags);
  }

  /**
   * Whether the master still runs. A master that is ending closes its clients and forwarded connections before it exits.
   * So this waits for the greeting on the control socket, which only a master that goes on sends.
   */
  async isUp(): Promise<boolean> {
    if (this.#streams.closed) return false;
    const probe = connect(this.socket);
    const outcome = await new Promise<string | undefined>((resolve) => {
      probe.once("data", () => resolve("greeted")).on("error", (error) => resolve(errnoOf(error)));
      probe.once("end", () => resolve("ECONNRESET")).setTimeout(LIMITS.linkSilenceMs, () => resolve("slow"));
    });
    probe.destroy();
    // The socket is missing also when someone has cleared the temporary directory.
    if (outcome === "ENOENT") return !(await this.#bell.until(() => this.#streams.closed, END_MS));
    return outcome !== "ECONNREFUSED" && outcome !== "ECONNRESET";
  }

  async requireUp(): Promise<void> {
    if (!(await this.isUp())) this.#throwLost();
  }

  /** Waits up to `patienceMs` for the keeper to remove the far directory, and then ends the master. */
  async close(patienceMs: number = LIMITS.linkSilenceMs): Promise<void> {
    this.isClosing = true;
    const hasEnded = (): boolean => this.#streams.closed;
    if (this.directory && !hasEnded()) {
      this.#streams.write("end\n");
      await this.#bell.until(() => hasEnded() || this.#output.includes(KEEPER_DONE), patienceMs);
    }
    // A standby may hold the lifeline too, so closing this descriptor is not enough. `end` shuts the socket down for both.
    await succeeds(finished(this.#lifeline.end(), { readable: false }));
    await this.#bell.until(hasEnded, END_MS);
    for (const stream of [this.#lifeline, this.#streams]) stream.destroy();
  }

  #throwLost(): never {
    throw new TagentError("session_lost", this.lostReason, "`output` and `screen` still work; `start` another.");
  }
}
