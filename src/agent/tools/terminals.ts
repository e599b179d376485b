import { withBudget } from "../../protocol/budget.ts";
import { type ErrorCode, sshRefused, TagentError } from "../../protocol/errors.ts";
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
import { runsConfined } from "../../runtime/kinds.ts";
import { TurnQueue } from "../turn-queue.ts";

const GONE: readonly ErrorCode[] = ["session_not_found", "session_exited", "session_lost"];
/** A step that comes late, as after waiting for its turn, still needs the time to type. */
const LEAST_STEP_MS = 1000;

/** Where a client's terminals run. */
export interface TerminalHost {
  call: Call;
  /** Starts a session where the operator wants it. */
  start(request: Input<"pty/start">, options: CallOptions): Promise<Reply<"pty/start">>;
  /** The setting `max_bytes`. */
  maxBytes?: number;
  /** Whether the operator chose containers. */
  isConfined(): Promise<boolean>;
}

export interface SessionCallOptions extends CallOptions {
  /** Hears which session the call goes to, before it does. */
  onSession?(id: string): void;
  /** A step returns by this time of `performance.now()`, whatever timeout it asks for. */
  deadline?: number;
  /** How much output the model's client shows, if that is less than a reader's budget. */
  readerBytes?: number;
}

/** The sessions as one model may use them. If the operator chose containers, those on the host do not exist for it. */
export class Terminals {
  readonly #host: TerminalHost;
  readonly #started = new Set<string>();
  readonly #ownRuns = new TurnQueue();
  /** The session for commands that name none. */
  #own: string | undefined;

  constructor(host: TerminalHost) {
    this.#host = host;
  }

  async start(request: Input<"pty/start">, options: CallOptions): Promise<Reply<"pty/start">> {
    if (request.ssh !== undefined && (await this.#host.isConfined())) throw sshRefused();
    const reply = await this.#host.start(request, options);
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

  /** Carries out an operation on a session, if that may be used. */
  async call<Name extends OperationName>(
    name: Name,
    input: Omit<Input<Name>, "id"> & { id?: string },
    options: SessionCallOptions,
  ): Promise<Reply<Name>> {
    const id = await this.admit(input.id);
    options.onSession?.(id);
    return this.#callWithin(name, { ...input, id } as Input<Name>, options);
  }

  async waitMany(input: Input<"pty/wait-many">, options: SessionCallOptions): Promise<Reply<"pty/wait-many">> {
    const ids = await Promise.all(input.ids.map((id) => this.admit(id)));
    return this.#callWithin("pty/wait-many", { ...input, ids }, options);
  }

  /** Throws unless the session may be used. A checked name becomes an id, since names can change hands. */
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

  /** Runs a command in the client's own session. Models send several at once, so they take turns. */
  runInOwn(input: Omit<Input<"pty/run">, "id">, options: SessionCallOptions): Promise<StepReply> {
    const run = async (): Promise<StepReply> => {
      this.#own ??= (await this.start({}, options)).id;
      return this.call("pty/run", input, options);
    };
    return this.#ownRuns.run(options.signal, async () => {
      const reused = this.#own;
      try {
        return await run();
      } catch (error) {
        if (reused === undefined || !isGone(error)) throw error;
        await this.stop(reused).catch(() => {});
        return run();
      }
    });
  }

  stop(id: string): Promise<Reply<"pty/stop">> {
    this.#started.delete(id);
    if (this.#own === id) this.#own = undefined;
    return this.#host.call("pty/stop", { id });
  }

  /** The client has gone. Nobody asked for its own session, so that goes too, unless a command still runs there. */
  async leave(): Promise<void> {
    await this.#ownRuns.run(undefined, async () => {
      const own = this.#own && (await this.list()).find(({ id }) => id === this.#own);
      if (own && !own.app_active) await this.stop(own.id);
    });
  }

  async stopAll(): Promise<void> {
    await Promise.allSettled([...this.#started].map((id) => this.stop(id)));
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

function isGone(error: unknown): boolean {
  return error instanceof TagentError && GONE.includes(error.code);
}
