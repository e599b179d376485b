import { ChatAgent, DEFAULT_CONVERSATION, type SendOptions } from "../../agent/chat-agent.ts";
import { ConversationStore } from "../../agent/conversation-store.ts";
import { type Endpoint, resolveEndpoint } from "../../agent/model/endpoint.ts";
import { StateDirectory } from "../../client/state.ts";
import type { Pool } from "../../places/pool.ts";
import type { AgentEvent, AgentReply, MessageRequest } from "../../protocol/chat.ts";
import type { TranscriptReply } from "../../protocol/chat-page.ts";
import { serverStopping, TagentError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Services } from "../services.ts";
import { Approvals } from "./approvals.ts";
import { RunningCall } from "./running-call.ts";
import { itemsOf } from "./transcript.ts";
import { Workspace } from "./workspace.ts";

const SIDECAR_HAS_NO_MODEL =
  "Run `tagent serve` with OPENROUTER_API_KEY, or set TAGENT_LLM_BASE_URL and TAGENT_LLM_MODEL and then run " +
  "`tagent pty server restart`.";

/** With no `message`, the agent resumes the unanswered one. */
type Request = Partial<MessageRequest>;
type Listeners = Pick<SendOptions, "signal" | "onEvent" | "onStored">;

/** The server's chat agent, with a workspace for each conversation. */
export class Chat {
  readonly agent: ChatAgent;
  readonly approvals = new Approvals();
  readonly #services: Services;
  readonly #pool: Pool;
  readonly #endpoint: Endpoint;
  /** Used only to read conversations. The agent writes them. */
  readonly #store: ConversationStore;
  readonly #calls = new Map<string, RunningCall>();
  readonly #workspaces = new Map<string, Workspace>();
  /** The messages that run or wait. */
  readonly #messages = new Map<AbortController, { conversation: string; reply: Promise<unknown> }>();
  /** For each conversation, the latest deletion under way. These promises never reject. */
  readonly #deletions = new Map<string, Promise<unknown>>();

  constructor(services: Services, pool: Pool) {
    const { settings, log } = services;
    this.#services = services;
    this.#pool = pool;
    this.#endpoint = endpointOf(services);
    const directory = new StateDirectory(settings.home).conversationsPath;
    const { maxRounds, contextBytes } = settings.agent;
    const onWarning = (message: string): void => log.warn(message);
    this.agent = new ChatAgent({ endpoint: this.#endpoint, directory, maxRounds, contextBytes, onWarning });
    this.#store = new ConversationStore(directory, onWarning);
  }

  get isIdle(): boolean {
    return this.#messages.size + this.#deletions.size === 0;
  }

  send(request: Request, { signal: gone, onEvent, onStored }: Listeners): Promise<AgentReply> {
    const { message, conversation = DEFAULT_CONVERSATION, model, max_rounds: maxRounds, approval } = request;
    const workspace = this.#workspaceOf(conversation);
    // At the limit of conversations, keep no workspace: the agent is about to refuse this conversation.
    if (this.#workspaces.size < LIMITS.conversations) this.#workspaces.set(conversation, workspace);
    const cancel = new AbortController();
    const options: SendOptions = {
      conversation,
      model,
      maxRounds,
      onEvent: (event) => {
        this.#follow(conversation, event);
        onEvent?.(event);
      },
      onStored: () => {
        if (this.#calls.get(conversation)?.isOver) this.#calls.delete(conversation);
        onStored?.();
      },
      tools: workspace.tools,
      signal: gone ? AbortSignal.any([gone, cancel.signal]) : cancel.signal,
      approve: approval ? (call, signal) => this.approvals.ask({ ...call, conversation }, signal) : undefined,
    };
    // Wait for a deletion that is under way, since it would remove this message's container too.
    const reply = Promise.resolve(this.#deletions.get(conversation)).then(() =>
      message === undefined ? this.agent.resume(options) : this.agent.send(message, options),
    );
    this.#messages.set(cancel, { conversation, reply });
    return reply.finally(() => this.#messages.delete(cancel));
  }

  /** Sends a message, and resolves once it is stored. The agent works on, and the transcript shows the outcome. */
  begin(request: Request & { conversation: string }): Promise<void> {
    if (this.#isWorking(request.conversation)) {
      throw new TagentError("busy", "The agent is still working in this conversation", "Wait for it, or stop it.");
    }
    return new Promise((onStored, reject) => void this.send(request, { onStored }).catch(reject));
  }

  /** Cancels the conversation's messages, and waits for their end. */
  async stop(conversation: string): Promise<void> {
    const messages = [...this.#messages].filter(([, message]) => message.conversation === conversation);
    for (const [cancel] of messages) cancel.abort();
    await Promise.allSettled(messages.map(([, { reply }]) => reply));
  }

  async transcript(conversation: string, known: string | undefined): Promise<TranscriptReply> {
    const working = this.#isWorking(conversation);
    const call = this.#calls.get(conversation);
    const pending = this.approvals.list().find((waiting) => waiting.conversation === conversation);
    const revision = `${(await this.#store.summary(conversation))?.updated_at} ${working}`;
    const messages = revision === known ? undefined : await this.#store.read(conversation);
    const live = working ? await call?.describe() : undefined;
    // Start again if the state has moved on meanwhile, or a call could be shown with the output or approval of another.
    if (working !== this.#isWorking(conversation) || (call && call !== this.#calls.get(conversation))) {
      return this.transcript(conversation, known);
    }
    const { model, missing } = this.#endpoint;
    return {
      ok: true,
      model,
      missing,
      working,
      revision,
      items: messages && itemsOf(messages, working),
      live: live && { ...live, approval: pending && { id: pending.id, arguments: pending.arguments } },
    };
  }

  /** Cancels the conversation's messages, and removes it with its terminals and its container. */
  delete(conversation: string): Promise<boolean> {
    const workspace = this.#workspaceOf(conversation);
    this.#workspaces.delete(conversation);
    const earlier = [this.#deletions.get(conversation), this.stop(conversation)];
    const deleted = Promise.allSettled(earlier).then(() =>
      this.agent.delete(conversation).finally(() => workspace.remove()),
    );
    const over: Promise<void> = Promise.allSettled([deleted]).then(() => {
      if (this.#deletions.get(conversation) === over) this.#deletions.delete(conversation);
    });
    this.#deletions.set(conversation, over);
    return deleted;
  }

  async cancelAll(): Promise<void> {
    for (const cancel of this.#messages.keys()) cancel.abort(serverStopping());
    await Promise.allSettled([...this.#messages.values()].map(({ reply }) => reply));
    await Promise.all(this.#deletions.values());
  }

  #isWorking(conversation: string): boolean {
    return [...this.#messages.values()].some((message) => message.conversation === conversation);
  }

  #follow(conversation: string, event: AgentEvent): void {
    if (event.type === "call") this.#calls.set(conversation, new RunningCall(this.#services));
    const call = this.#calls.get(conversation);
    if (event.type === "output") call?.add(event.text, event.session);
    if (event.type === "result" && call) call.isOver = true;
  }

  #workspaceOf(key: string): Workspace {
    return this.#workspaces.get(key) ?? new Workspace(this.#services, this.#pool, key);
  }
}

function endpointOf({ settings, deployment }: Services): Endpoint {
  const endpoint = resolveEndpoint(settings.llm, deployment?.settingsEnv ?? {});
  return endpoint.missing && !deployment ? { ...endpoint, missing: SIDECAR_HAS_NO_MODEL } : endpoint;
}
