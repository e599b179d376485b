import { withBudget } from "../../protocol/budget.ts";
import { type ErrorCode, TagentError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import {
  type Call,
  type CallOptions,
  type Input,
  OPERATIONS,
  type OperationName,
  type Reply,
} from "../../protocol/operations.ts";
import type { SessionInfo, StepReply } from "../../protocol/replies.ts";
import { refuseBorrowed, runsConfined } from "../../runtime/kinds.ts";
import { TurnQueue } from "../turn-queue.ts";
import { OwnContainer } from "./own-container.ts";

const GONE: readonly ErrorCode[] = ["session_not_found", "session_exited", "session_lost"];
/** The least time that a step gets. Even if it has waited past its deadline, it needs time to type. */
const LEAST_STEP_MS = 1000;

/** Where a client's terminals run. */
export interface TerminalHost {
  call: Call;
  /** Starts a session where the operator wants it. */
  start(request: Input<"pty/start">, options: CallOptions): Promise<Reply<"pty/start">>;
  /** The setting `max_bytes`. */
  maxBytes?: number;
  /** The image of a container that names none, if that is known. */
  image?: string;
  /** Whether `start` itself puts all sessions into one container, which outlives them. */
  keepsContainer?: boolean;
  /** Whether the operator chose containers. */
  isConfined(): Promise<boolean>;
}

export interface SessionCallOptions extends CallOptions {
  /** Called with the session's id, before the call is made. */
  onSession?(id: string): void;
  /** A step returns by this time of `performance.now()`, whatever timeout it asks for. */
  deadline?: number;
  /** How much output the model's client shows, if that is less than a reader's budget. */
  readerBytes?: number;
}

/** The sessions as one model may use them. If the operator chose containers, sessions on the host are hidden. */
export class Terminals {
  readonly #host: TerminalHost;
  readonly #container: OwnContainer;
  readonly #started = new Set<string>();
  readonly #ownRuns = new TurnQueue();
  /** The session for commands that name none. */
  #own: string | undefined;
  /** The id of the own session, once the model has been told that this session has ended. */
  #toldEnded: string | undefined;

  constructor(host: TerminalHost) {
    this.#host = host;
    this.#container = new OwnContainer(host.start);
  }

  async start(request: Input<"pty/start">, options: CallOptions): Promise<Reply<"pty/start">> {
    const isConfined = await this.#host.isConfined();
    if (isConfined) refuseBorrowed(request);
    const isShared = isConfined && !this.#host.keepsContainer && (await this.#fitsContainer(request));
    // Start a plain session first: the variables of a container's first session would be set for all later ones.
    if (isShared && request.env && !this.#container.isMade)
      await this.#ownRuns.run(options.signal, async () => this.#container.isMade || this.#renewOwn(options));
    const reply = await (isShared
      ? this.#container.start({ ...request, image: undefined }, options)
      : this.#host.start(request, options));
    this.#started.add(reply.id);
    return reply;
  }

  /** The session for calls that name none. The first command that names none starts it. */
  get own(): string | undefined {
    return this.#own;
  }

  async list(query: Input<"pty/list"> = {}): Promise<SessionInfo[]> {
    const [{ sessions }, confined] = await Promise.all([this.#host.call("pty/list", query), this.#host.isConfined()]);
    return confined ? sessions.filter(runsConfined) : sessions;
  }

  /** Carries out an operation on a session, if the model may use that session. */
  async call<Name extends OperationName>(
    name: Name,
    input: Omit<Input<Name>, "id"> & { id?: string },
    options: SessionCallOptions,
  ): Promise<Reply<Name>> {
    const id = await this.admit(input.id);
    options.onSession?.(id);
    const reply = await this.#callWithin(name, { ...input, id } as Input<Name>, options);
    if (id === this.#own && "evidence" in reply && reply.state === "exited") this.#toldEnded = id;
    return reply;
  }

  async waitMany(input: Input<"pty/wait-many">, options: SessionCallOptions): Promise<Reply<"pty/wait-many">> {
    const ids = await Promise.all(input.ids.map((id) => this.admit(id)));
    return this.#callWithin("pty/wait-many", { ...input, ids }, options);
  }

  /** Throws unless the session may be used. Turns a checked name into an id, since a name can be reused. */
  async admit(idOrName = this.#own): Promise<string> {
    if (idOrName === undefined) {
      const hint = "Give a session's `id`, which `list` shows. `run` without one starts your own.";
      throw new TagentError("session_not_found", "No `id` was given, and you have no session of your own", hint);
    }
    if (this.#started.has(idOrName) || !(await this.#host.isConfined())) return idOrName;
    const session = (await this.list()).find(({ id, name }) => idOrName === id || idOrName === name);
    if (session) return session.id;
    const hint = "Only sessions in containers can be used here. `list` shows them.";
    throw new TagentError("session_not_found", `Session not found: ${idOrName}`, hint);
  }

  /**
   * Runs a command in the client's own session. Models send several at once, so they take turns. If the shell has ended
   * and the model has not been told, the command is refused: a new shell has another directory and other variables.
   */
  runInOwn(input: Omit<Input<"pty/run">, "id">, options: SessionCallOptions): Promise<StepReply> {
    const knownToHaveEnded = this.#toldEnded;
    return this.#ownRuns.run(options.signal, async () => {
      const earlier = this.#own;
      if (earlier === undefined || earlier === knownToHaveEnded) await this.#renewOwn(options);
      try {
        if (this.#own === earlier) await this.#requireSameShell(options);
        return await this.call("pty/run", input, options);
      } catch (error) {
        if (!(error instanceof TagentError && GONE.includes(error.code))) throw error;
        this.#toldEnded = this.#own;
        throw shellEnded(error);
      }
    });
  }

  /** Stops a session. To keep the client's container, first starts a new own session there if needed. */
  async stop(idOrName: string | undefined, options: CallOptions): Promise<Reply<"pty/stop">> {
    const given = await this.admit(idOrName);
    const id = this.#started.has(given) ? given : ((await this.list()).find(({ name }) => name === given)?.id ?? given);
    if (this.#container.has(id) && (this.#own ?? id) === id) {
      this.#own = (await this.start({}, options).catch((error: unknown) => Promise.reject(notStopped(error)))).id;
    }
    this.#forget(id);
    return this.#host.call("pty/stop", { id });
  }

  /** Tidies up after a client that has gone: closes its own session, unless a command still runs there. */
  async leave(): Promise<void> {
    await this.#ownRuns.run(undefined, async () => {
      const own = this.#own && (await this.list()).find(({ id }) => id === this.#own);
      if (own && !own.app_active) await this.#close(own.id);
    });
  }

  async stopAll(): Promise<void> {
    const ids = [...this.#started];
    for (const id of ids) this.#forget(id);
    await Promise.allSettled(ids.map((id) => this.#host.call("pty/stop", { id })));
  }

  /** Replaces the own session. The new one starts first, since the old one may be all that keeps the container. */
  async #renewOwn(options: CallOptions): Promise<void> {
    const old = this.#own;
    this.#own = (await this.start({}, options)).id;
    if (old !== undefined) await this.#close(old);
  }

  /** Throws if the shell was replaced, as it is in a container when the server restarts or the link is lost. */
  async #requireSameShell({ signal }: CallOptions): Promise<void> {
    if (!(await this.#host.isConfined())) return;
    const { fresh_shell } = await this.call("pty/poll", { timeout_ms: 1 }, { signal });
    if (fresh_shell) throw new TagentError("session_exited", "The shell has been replaced", "");
  }

  /** Closes a session but, unlike a stop, leaves its daemons running. The session may be gone or lost already. */
  async #close(id: string): Promise<void> {
    this.#container.forget(id);
    await this.#host.call("pty/close", { id }).catch(() => {});
  }

  #forget(id: string): void {
    if (this.#own === id) this.#own = undefined;
    this.#started.delete(id);
    this.#container.forget(id);
  }

  /** Whether a new session belongs in the client's container. A request for another image gets another container. */
  async #fitsContainer({ image }: Input<"pty/start">): Promise<boolean> {
    if (image === undefined || image === this.#host.image) return true;
    return (await this.list()).some((session) => session.image === image && this.#container.has(session.id));
  }

  /** Keeps a step within the bytes and the time that the model's client allows. */
  #callWithin<Name extends OperationName>(
    name: Name,
    given: Input<Name>,
    options: SessionCallOptions,
  ): Promise<Reply<Name>> {
    const { deadline, readerBytes = LIMITS.readerBytes } = options;
    const input = withBudget(name, given, this.#host.maxBytes ?? readerBytes);
    if (deadline === undefined || !("timeout_ms" in OPERATIONS[name].input.shape))
      return this.#host.call(name, input, options);
    const { timeout_ms: askedMs = LIMITS.defaultStepMs } = input as { timeout_ms?: number };
    const leftMs = Math.max(LEAST_STEP_MS, Math.round(deadline - performance.now()));
    return this.#host.call(name, { ...input, timeout_ms: Math.min(askedMs || leftMs, leftMs) }, options);
  }
}

function notStopped(cause: unknown): unknown {
  if (!(cause instanceof TagentError) || cause.code === "session_lost") return cause;
  const message = `The session was not stopped, since no other could be started to keep your container. ${cause.message}`;
  return new TagentError(cause.code, message, "`signal` with KILL ends what runs in it.");
}

function shellEnded({ code, message }: TagentError): TagentError {
  const gone = "Your shell has ended, so its directory, variables and functions are gone";
  const next = "The next call goes to a fresh shell, in the directory where the first one started.";
  // A link may also drop while the command runs.
  if (code === "session_lost")
    return new TagentError(
      "shell_ended",
      `${message}. ${gone}`,
      `If the command had started, its end is not known. ${next}`,
    );
  return new TagentError("shell_ended", gone, `Nothing was run. ${next}`);
}
