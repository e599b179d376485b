import { type ErrorCode, sshRefused, TagentError } from "../../protocol/errors.ts";
import type {
  Call,
  CallOptions,
  Input,
  OperationName,
  Reply,
  SessionInfo,
  StepReply,
} from "../../protocol/operations.ts";
import { runsConfined } from "../../runtime/kinds.ts";
import { TurnQueue } from "../turn-queue.ts";

const GONE: readonly ErrorCode[] = ["session_not_found", "session_exited", "session_lost"];

/** Where a client's terminals run. */
export interface TerminalHost {
  call: Call;
  /** Starts a session where the operator wants it. */
  start(request: Input<"pty/start">, options: CallOptions): Promise<Reply<"pty/start">>;
  /** Whether the operator chose containers. */
  isConfined(): Promise<boolean>;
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

  async list(): Promise<SessionInfo[]> {
    const [{ sessions }, confined] = await Promise.all([this.#host.call("pty/list", {}), this.#host.isConfined()]);
    return confined ? sessions.filter(runsConfined) : sessions;
  }

  /** Carries out an operation on a session, if that may be used. */
  async call<Name extends OperationName>(
    name: Name,
    input: Input<Name> & { id: string },
    options: CallOptions,
  ): Promise<Reply<Name>> {
    return this.#host.call(name, { ...input, id: await this.admit(input.id) }, options);
  }

  /** Throws unless the session may be used. A checked name becomes an id, since names can change hands. */
  async admit(idOrName: string): Promise<string> {
    if (this.#started.has(idOrName) || !(await this.#host.isConfined())) return idOrName;
    const session = (await this.list()).find(({ id, name }) => idOrName === id || idOrName === name);
    if (session) return session.id;
    const hint = "Only sessions in containers can be used here. `list` shows them.";
    throw new TagentError("session_not_found", `Session not found: ${idOrName}`, hint);
  }

  /** Runs a command in the client's own session. Models send several at once, so they take turns. */
  runInOwn(input: Omit<Input<"pty/run">, "id">, options: CallOptions): Promise<StepReply> {
    const run = async (): Promise<StepReply> => {
      this.#own ??= (await this.start({}, options)).id;
      return this.#host.call("pty/run", { ...input, id: this.#own }, options);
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
}

function isGone(error: unknown): boolean {
  return error instanceof TagentError && GONE.includes(error.code);
}
