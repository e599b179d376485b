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
import { refuseBorrowed } from "../../runtime/kinds.ts";
import { TurnQueue } from "../turn-queue.ts";
import { type BoxSource, OwnBoxes } from "./own-boxes.ts";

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
  /** Where a confined client gets its boxes. Without this, `start` itself chooses each session's box. */
  boxes?: BoxSource;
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

/** The sessions as one model may use them. If the operator chose containers, it sees only those in its own boxes. */
export class Terminals {
  readonly #host: TerminalHost;
  readonly #boxes: OwnBoxes | undefined;
  readonly #started = new Set<string>();
  /** The boxes that the host has chosen for this client's sessions. */
  readonly #hostBoxes = new Set<string>();
  readonly #ownRuns = new TurnQueue();
  /** What the model has yet to be told. */
  readonly #notices = new Set<string>();
  /** The session for commands that name none. */
  #own: string | undefined;
  /** The id of the own session, once the model has been told that this session's shell has ended. */
  #toldEnded: string | undefined;

  constructor(host: TerminalHost) {
    this.#host = host;
    this.#boxes = host.boxes && new OwnBoxes(host.call, host.boxes, (notice) => this.#notices.add(notice));
  }

  /**
   * Carries out one call of a tool, and gives what else the model has to be told. A stopped box is started first, so that the
   * model learns of the stop whichever tool it calls. A cancelled call tells nothing, so its notices wait for the next.
   */
  async serve<Result>(options: CallOptions, work: () => Promise<Result>): Promise<[Result, notices: string[]]> {
    const own = this.#own;
    let hasShellEnded = false;
    try {
      hasShellEnded = (await this.#boxes?.wake(options)) ?? false;
      return [await work(), this.#takeNotices()];
    } catch (error) {
      if (options.signal?.aborted || !(error instanceof TagentError)) throw error;
      hasShellEnded ||= error.code === "box_not_found" && this.#boxes?.main === undefined;
      const message = [...this.#takeNotices(), error.message].join(". ");
      throw new TagentError(error.code, message, error.hint, { step: error.step });
    } finally {
      if (hasShellEnded && this.#own === own && !options.signal?.aborted) this.#toldEnded = own;
    }
  }

  /** Carries out an operation on the client's main box. */
  async callBox<Name extends OperationName>(
    name: Name,
    input: Omit<Input<Name>, "box">,
    options: CallOptions,
  ): Promise<Reply<Name> & { box: string }> {
    if (!this.#boxes) throw new TagentError("forbidden", "You have no box", "Use a terminal.");
    return this.#boxes.use(undefined, options, async (box) => {
      const reply = await this.#host.call(name, { ...input, box } as Input<Name>, options);
      if ("notice" in reply && reply.notice) this.#notices.add(reply.notice);
      return { ...reply, box };
    });
  }

  /** The model is told of the fresh shells with the result, so its next command is not refused. */
  async restore(checkpoint: string, options: CallOptions): Promise<Reply<"box/restore">> {
    const reply = await this.callBox("box/restore", { checkpoint }, options);
    const own = this.#own;
    // A step takes the news of the fresh shell off the session.
    if (own !== undefined && reply.sessions.includes(own)) await this.call("pty/wait", { timeout_ms: 1 }, options);
    else this.#toldEnded = own;
    return reply;
  }

  /** The names of the main box's checkpoints. */
  async checkpoints(): Promise<string[]> {
    return (await this.#boxes?.describe())?.checkpoints ?? [];
  }

  async start(request: Input<"pty/start">, options: CallOptions): Promise<Reply<"pty/start">> {
    const isConfined = await this.#host.isConfined();
    if (isConfined) refuseBorrowed(request);
    const { image, ...rest } = request;
    const boxes = isConfined ? this.#boxes : undefined;
    const reply = await (boxes?.use(image, options, (box) => this.#host.start({ ...rest, box }, options)) ??
      this.#host.start(request, options));
    this.#started.add(reply.id);
    if (!boxes && reply.box !== undefined) this.#hostBoxes.add(reply.box);
    if (reply.notice !== undefined) this.#notices.add(reply.notice);
    return reply;
  }

  /** The session for calls that name none. The first command that names none starts it. */
  get own(): string | undefined {
    return this.#own;
  }

  async list(query: Input<"pty/list"> = {}): Promise<SessionInfo[]> {
    const [{ sessions }, confined] = await Promise.all([this.#host.call("pty/list", query), this.#host.isConfined()]);
    if (!confined) return sessions;
    return sessions.filter((session) => this.#hostBoxes.has(session.box ?? "") || this.#boxes?.contains(session));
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
    const hint = "Only the sessions in your own box can be used here. `list` shows them.";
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

  async stop(idOrName: string | undefined): Promise<Reply<"pty/stop">> {
    const given = await this.admit(idOrName);
    const id = this.#started.has(given) ? given : ((await this.list()).find(({ name }) => name === given)?.id ?? given);
    this.#forget(id);
    return this.#host.call("pty/stop", { id });
  }

  /**
   * Tidies up after a client that has gone. A confined one's terminals end, and its boxes stop. On the host, only its own
   * session is closed, unless a command still runs there.
   */
  async leave(): Promise<void> {
    await this.#ownRuns.run(undefined, async () => {
      if (await this.#host.isConfined()) return this.stopAll().then(() => this.#boxes?.stop());
      const own = this.#own && (await this.list()).find(({ id }) => id === this.#own);
      if (own && !own.app_active) await this.#close(own.id);
    });
  }

  async stopAll(): Promise<void> {
    const ids = [...this.#started];
    for (const id of ids) this.#forget(id);
    await Promise.allSettled(ids.map((id) => this.#host.call("pty/stop", { id })));
  }

  async #renewOwn(options: CallOptions): Promise<void> {
    const old = this.#own;
    this.#own = (await this.start({}, options)).id;
    if (old !== undefined) await this.#close(old);
  }

  #takeNotices(): string[] {
    const notices = [...this.#notices];
    this.#notices.clear();
    return notices;
  }

  /** Throws if the shell was replaced, as it is in a box after a restore, a restart of the server or a lost link. */
  async #requireSameShell({ signal }: CallOptions): Promise<void> {
    if (!(await this.#host.isConfined())) return;
    const { fresh_shell } = await this.call("pty/poll", { timeout_ms: 1 }, { signal });
    if (fresh_shell) throw new TagentError("session_exited", "The shell has been replaced", "");
  }

  /** Closes a session but, unlike a stop, leaves its daemons running. The session may be gone or lost already. */
  async #close(id: string): Promise<void> {
    await this.#host.call("pty/close", { id }).catch(() => {});
  }

  #forget(id: string): void {
    if (this.#own === id) this.#own = undefined;
    this.#started.delete(id);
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
