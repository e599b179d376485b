import { hostname } from "node:os";
import type { Duplex } from "node:stream";
import { messageOf, TagentError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Input, Reply } from "../../protocol/operations.ts";
import { pausePoint } from "../../protocol/pause-points.ts";
import type { SessionInfo } from "../../protocol/replies.ts";
import type { Reporter } from "../../protocol/reporter.ts";
import { SerialQueue } from "../../protocol/serial-queue.ts";
import { isThisHost } from "../../runtime/kinds.ts";
import { LocalSystem } from "../../runtime/local/local-system.ts";
import { loopbackListeners } from "../../runtime/ports.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { notAnswering, SILENT, unlessSilent } from "../../runtime/silence.ts";
import type { ForwardedPort } from "../../state/state.ts";
import type { Session } from "../session.ts";
import { Forward, HERE } from "./forward.ts";

/** The forwarded ports of all sessions. */
export class Forwards {
  /** Maps each forward to the id of its session. */
  readonly #all = new Map<Forward, string>();
  readonly #findLive: (id: string) => Session | undefined;
  readonly #log: Reporter;
  /** Forwards are opened one at a time, so that two calls for one port get one address. */
  readonly #openings = new SerialQueue();

  constructor(findLive: (id: string) => Session | undefined, log: Reporter) {
    this.#findLive = findLive;
    this.#log = log;
  }

  async open(
    session: Session,
    { port, local }: Input<"pty/forward">,
    signal = new AbortController().signal,
  ): Promise<Reply<"pty/forward">> {
    session.requireAlive();
    const { id, runtime } = session;
    const listeners = await unlessSilent(runtime.system, loopbackListeners(runtime.system, port));
    if (listeners === SILENT) throw notAnswering("Nothing was forwarded.");
    const reply = { ok: true, port, hostname: hostname(), listening: listeners && listeners.length > 0 } as const;
    if (isThisHost(runtime.record) && (local ?? port) === port) {
      const isOnlyIpv6 = reply.listening && listeners?.every(({ address }) => address !== HERE);
      return { ...reply, address: `${isOnlyIpv6 ? "[::1]" : HERE}:${port}`, local: port, direct: true };
    }
    await requireWayIn(runtime, port, signal);
    await pausePoint("before opening a forward");
    const isSame = (other: Forward): boolean => other.port === port && (local ?? other.local) === other.local;
    const forward = await this.#openings.run(
      async () => this.#of(id).find(isSame) ?? this.#listen(session, port, local),
    );
    if (await leadsToItself(forward, runtime)) {
      this.#close(forward);
      const message = "The session shares this host's network, so that forward would lead to itself";
      throw new TagentError("invalid_argument", message, `Use ${HERE}:${port} itself, or leave out --local.`);
    }
    this.#notePorts(id);
    return { ...reply, address: forward.address, local: forward.local };
  }

  /** Opens a forward of an earlier sidecar again, at the same address. */
  async reopen(session: Session, { port, local }: ForwardedPort): Promise<void> {
    await this.#listen(session, port, local).catch((error: unknown) =>
      this.#log.warn({ id: session.id, port, error: messageOf(error) }, "not forwarded"),
    );
  }

  describe(id: string): SessionInfo["forwards"] {
    const forwards = this.#of(id).map(({ port, address }) => ({ port, address }));
    return forwards.length > 0 ? forwards : undefined;
  }

  /**
   * Closes a session's forwards, or those to one port, and cuts their connections. It is no error if there are none.
   */
  close(id: string, port?: number): void {
    for (const forward of this.#of(id)) if (forward.port === (port ?? forward.port)) this.#close(forward);
    this.#notePorts(id);
  }

  /** The next sidecar opens the forwards that the session's state names. */
  #notePorts(id: string): void {
    const ports = this.#of(id).map(({ port, local }) => ({ port, local }));
    this.#findLive(id)?.state.change({ type: "forwards", ports });
  }

  #of(id: string): Forward[] {
    return [...this.#all].flatMap(([forward, owner]) => (owner === id ? forward : []));
  }

  async #listen({ id, runtime }: Session, port: number, local: number | undefined): Promise<Forward> {
    if (this.#of(id).length >= LIMITS.forwards) {
      const hint = "Close one with `tagent pty forward --close <id> <port>`.";
      throw new TagentError("limit_reached", `The session already has ${LIMITS.forwards} forwards`, hint);
    }
    const onFailure = (error: unknown): void => this.#log.warn({ id, port, error: messageOf(error) }, "not forwarded");
    const forward = await Forward.listen({ runtime, port, admit: () => this.#admit(id), onFailure }, local);
    this.#all.set(forward, id);
    if (this.#findLive(id)) return forward;
    this.#close(forward);
    throw new TagentError("session_not_found", `Session ${id} has been stopped`, "`start` another.");
  }

  #admit(id: string): void {
    const count = (forwards: Forward[]): number => forwards.reduce((sum, { connections }) => sum + connections, 0);
    if (count(this.#of(id)) >= LIMITS.forwardedConnections)
      throw new Error(`The session already has ${LIMITS.forwardedConnections} forwarded connections`);
    if (count([...this.#all.keys()]) >= LIMITS.allForwardedConnections)
      throw new Error(`There are already ${LIMITS.allForwardedConnections} forwarded connections`);
  }

  #close(forward: Forward): void {
    this.#all.delete(forward);
    forward.close();
  }
}

/**
 * Throws if the runtime cannot make connections at all. Some servers, such as debuggers, take only one connection,
 * which this test must not use up. So it tries port 0, where nothing listens. It tries the real port only if that
 * throws, because an ssh server may permit single ports.
 */
async function requireWayIn(runtime: Runtime, port: number, signal: AbortSignal): Promise<void> {
  const attempt = (at: number): Promise<Duplex | undefined> => runtime.connect({ address: HERE, port: at }, signal);
  (await attempt(0).catch(() => attempt(port)))?.destroy();
}

/**
 * Whether the forward would connect to its own listener. That happens if the place shares this host's network, and the
 * local port is the forwarded port.
 */
async function leadsToItself({ port, local }: Forward, { system }: Runtime): Promise<boolean> {
  if (local !== port) return false;
  const here = await loopbackListeners(new LocalSystem({ probe: true }), port);
  const there = await unlessSilent(system, loopbackListeners(system, port));
  return there !== SILENT && there?.some(({ inode }) => here?.some((own) => own.inode === inode)) === true;
}
